"""Taking things out of the store: a whole run, or its failures so that they are asked again."""

from sqlalchemy import Connection

from simworld.store.database import Database
from simworld.store.locks import holding
from simworld.store.records import FAILED

_CALLS = "coalesce(json_extract(details, '$.unusable'), json_extract(details, '$.calls'))"
# A fork's past was made under other settings, so it is never asked again.
_FAILURES = f"""CREATE TEMP TABLE failures AS
WITH own AS (SELECT key FROM steps WHERE run = :run AND round > :past)
SELECT step, persona, 'answer' AS kind, {_CALLS} AS calls
FROM answers WHERE step IN own AND status = {FAILED}
UNION ALL SELECT step, persona, 'speech', json_array(call) FROM utterances WHERE step IN own AND text IS NULL
UNION ALL SELECT step, persona, 'probe', {_CALLS}
FROM probes WHERE step IN own AND json_extract(details, '$.error') IS NOT NULL"""
# Errors behind no answer or speech are of a panel's synthesis, or of a mind's test of itself, on which estimates rest.
_LOOSE = "SELECT id FROM calls WHERE run = :run AND json_extract(reply, '$.error') IS NOT NULL"
_ESTIMATES = f"""INSERT INTO failures SELECT DISTINCT step, NULL, 'speech', NULL FROM steps JOIN answers ON step = key
WHERE run = :run AND round > :past AND source LIKE 'estimate%'
AND EXISTS ({_LOOSE} AND id NOT IN (SELECT value FROM failures, json_each(calls)))"""
# A new answer can change the later rounds, and a new speech its own round too. Prompts that come out the same are
# answered from the ledger.
_STALE = """CREATE TEMP TABLE stale AS
SELECT DISTINCT later.key FROM (SELECT DISTINCT step, kind FROM failures WHERE kind != 'probe')
JOIN steps failed ON failed.key = step JOIN steps later USING (run, arm, replicate)
WHERE later.round > failed.round - (kind = 'speech')"""
_AFRESH = "(step, persona) IN (SELECT step, persona FROM failures WHERE kind = 'answer')"
_CHANGED = "(SELECT key FROM stale UNION SELECT step FROM failures WHERE kind = 'answer')"
_REMOVALS = (
    f"""UPDATE calls SET rejected = reply, reply = NULL, scope = NULL
    WHERE run = :run AND reply IS NOT NULL AND id IN (SELECT value FROM failures, json_each(calls) UNION {_LOOSE})""",
    *(f"DELETE FROM {table} WHERE step IN stale" for table in ("answers", "utterances", "heard", "probes")),
    *(f"DELETE FROM {table} WHERE step IN {_CHANGED}" for table in ("votes", "states")),
    f"DELETE FROM answers WHERE {_AFRESH}",
    "DELETE FROM probes WHERE (step, persona) IN (SELECT step, persona FROM failures)",
    # Only a graph drawn after round 0 rests on that round's answers. Later ones rest on the round before.
    f"UPDATE steps SET graph = NULL WHERE key IN stale OR (round = 0 AND key IN {_CHANGED})",
    "DELETE FROM graphs WHERE run = :run AND key NOT IN (SELECT graph FROM steps WHERE graph IS NOT NULL)",
    "DELETE FROM files WHERE run = :run AND derived",
    "DROP TABLE failures",
    "DROP TABLE stale",
)


def drop_failures(db: Connection, run: int, past: int) -> None:
    """Also all that followed from them. `past` is the last round that is left alone, or -1."""
    for statement in (_FAILURES, _ESTIMATES, _STALE, *_REMOVALS):
        db.exec_driver_sql(statement, {"run": run, "past": past})


def remove_run(database: Database, run_id: str) -> None:
    with holding(database, run_id), database.writing() as db:
        db.exec_driver_sql("PRAGMA secure_delete = ON")  # a run holds real people's answers
        # An audit means nothing without the run that it varies. Its other runs stay.
        db.exec_driver_sql(
            "DELETE FROM sweeps WHERE id IN (SELECT sweep_id FROM v_sweeps WHERE run_id = ? AND settings = '{}')",
            (run_id,),
        )
        db.exec_driver_sql("DELETE FROM runs WHERE id = ?", (run_id,))
        db.exec_driver_sql("DELETE FROM sweeps WHERE key NOT IN (SELECT sweep FROM swept)")
