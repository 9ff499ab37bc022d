"""Copying a run's past into its fork, so that the fork stands alone."""

import json

from sqlalchemy import Connection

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


def copy_past(db: Connection, run: int, parent_id: str, round: int, arms: list[str]) -> None:
    parent = db.exec_driver_sql("SELECT key FROM runs WHERE id = ?", (parent_id,)).scalar_one()
    for statement in _COPIES:
        db.exec_driver_sql(statement, {"run": run, "parent": parent, "round": round, "arms": json.dumps(arms)})
