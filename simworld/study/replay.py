"""Making a run again from its stored replies, with no key and no language model."""

from itertools import product

import numpy as np

from simworld.core.display import showing_steps
from simworld.minds.backends.replay import ReplayExecutor
from simworld.store.history import copy_replies
from simworld.store.reader import StoredRun
from simworld.study.design import Design

_COMPARED = {
    "answers": "persona_id, question_id, item, status, answer",
    "utterances": "persona_id, question_id, turn, kind, text",
    "actions": "persona_id, topic, turn, answer",
    "votes": "persona_id, question_id, vote",
}
_ROUNDING = 1e-5  # of a probability, between machines


def executor_of(run: StoredRun) -> ReplayExecutor:
    """Stand-ins for the run's models."""
    return ReplayExecutor([run.mind.get("backend"), *run.mind.get("arms", {}).values()])


def replay(run: StoredRun, design: Design, progress: bool | None) -> str:
    """Play the run's design as a new run in the same database, and return its id."""
    with showing_steps(progress):
        runner = design.begin(run.database.path, executor_of(run))
    try:
        copy_replies(run.database, run.id, runner.writer.run_id)
    except BaseException:
        runner.writer.close()
        raise
    runner.run(None, progress, None)
    return runner.writer.run_id


def differences(run: StoredRun, other: StoredRun) -> int:
    """How many answers, remarks, actions and votes are in one of two runs of a database, and not in the other."""
    count = 0
    for view, columns in _COMPARED.items():
        rows = f"SELECT arm, replicate, round, {columns} FROM v_{view} WHERE run_id = "
        sql = f"SELECT count(*) FROM ({rows} :first EXCEPT {rows} :second)"
        pairs = (run.id, other.id), (other.id, run.id)
        count += max(int(run.query(sql, first=first, second=second).iloc[0, 0]) for first, second in pairs)
    return count or _other_probabilities(run, other)


def _other_probabilities(run: StoredRun, other: StoredRun) -> int:
    """A few draws may be the same by chance, and shares are made from the probabilities."""
    count = 0
    for step, item in product(run.steps, (item for question in run.questions for item in question.items())):
        ours, theirs = (each.columns(item, step).probabilities for each in (run, other))
        count += int((np.abs(ours - theirs) > _ROUNDING).any(axis=1).sum())
    return count
