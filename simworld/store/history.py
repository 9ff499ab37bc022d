"""Changing what is stored: copying a run's past into its fork, and removing a run or its failures."""

import json

from sqlalchemy import Connection

from simworld.store.database import Database, holding
from simworld.store.records import FAILED

# Each step of the parent that is copied, beside its copy.
_PAIRS = """
WITH pairs AS (
    SELECT old.key AS old, new.key AS new FROM steps old JOIN steps new USING (arm, replicate, round)
    WHERE old.run = :parent AND new.run = :run
)"""
_COPIES = (
    """INSERT INTO graphs SELECT NULL, :run, digest FROM graphs WHERE key IN (
        SELECT graph FROM steps WHERE run = :parent AND round <= :round AND arm IN (SELECT value FROM json_each(:arms))
    )""",
    """INSERT INTO edges SELECT new.key, speaker, listener, weight
    FROM graphs new JOIN graphs old USING (digest) JOIN edges ON edges.graph = old.key
    WHERE old.run = :parent AND new.run = :run""",
    """INSERT INTO steps SELECT NULL, :run, arm, replicate, round,
        (SELECT new.key FROM graphs new JOIN graphs old USING (digest) WHERE old.key = graph AND new.run = :run)
    FROM steps WHERE run = :parent AND round <= :round AND arm IN (SELECT value FROM json_each(:arms)) ORDER BY key""",
    _PAIRS
    + """INSERT INTO answers
    SELECT pairs.new, ours.key, persona, status, given, choice, value, a.text, source, probabilities, details
    FROM pairs JOIN answers a ON a.step = pairs.old JOIN items theirs ON theirs.key = a.item
    JOIN items ours ON (ours.run, ours.question_id, ours.item) = (:run, theirs.question_id, theirs.item)""",
    _PAIRS
    + """INSERT INTO utterances SELECT new, id, question_id, turn, persona, stance, text, opening, error, call, kind
    FROM pairs JOIN utterances ON step = old""",
    _PAIRS + "INSERT INTO heard SELECT new, turn, listener, utterance FROM pairs JOIN heard ON step = old",
    _PAIRS + "INSERT INTO states SELECT new, persona, state FROM pairs JOIN states ON step = old",
    _PAIRS
    + """INSERT INTO probes SELECT new, question_id, probe, number, persona, probabilities, text, details
    FROM pairs JOIN probes ON step = old""",
    # The calls behind the past, and those behind no step, such as a mind's test of itself. The fork paid for none.
    """WITH used AS (
        SELECT run, call FROM steps JOIN utterances ON step = key WHERE run IN (:parent, :run) AND call IS NOT NULL
        UNION SELECT run, each.value FROM steps JOIN answers ON step = steps.key, json_each(details, '$.calls') each
        WHERE run IN (:parent, :run)
        UNION SELECT run, each.value FROM steps JOIN probes ON step = steps.key, json_each(details, '$.calls') each
        WHERE run IN (:parent, :run)
    )
    INSERT INTO calls (run, id, prompt, reply, scope)
    SELECT :run, id, prompt, reply, scope FROM calls WHERE run = :parent AND reply IS NOT NULL
    AND json_extract(reply, '$.error') IS NULL
    AND (id IN (SELECT call FROM used WHERE run = :run) OR id NOT IN (SELECT call FROM used))""",
)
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


def copy_past(db: Connection, run: int, parent_id: str, round: int, arms: list[str]) -> None:
    parent = db.exec_driver_sql("SELECT key FROM runs WHERE id = ?", (parent_id,)).scalar_one()
    for statement in _COPIES:
        db.exec_driver_sql(statement, {"run": run, "parent": parent, "round": round, "arms": json.dumps(arms)})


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
