"""Where each persona began and where it stands, which every measure of opinion change starts from."""

import math

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.metrics import normalise
from simworld.core.wavering import following
from simworld.evaluate.base import expected, plan_of, pooled
from simworld.store.reader import StoredRun
from simworld.store.records import OK, Step
from simworld.survey.question import Item
from simworld.world.imposing import COMMITTED, FITTED_RULE, RULE


def last_rounds(run: StoredRun, what: str) -> dict[str, int]:
    """Each arm that has got past its start, with its last round."""
    if not run.study["deliberation"]:
        raise InputError(f"run {run.id} is a plain survey, and {what} needs a deliberation.")
    return {arm: round for arm, round in run.reached.items() if round}


def single_items(run: StoredRun) -> list[Item]:
    return [question.items()[0] for question in run.questions if question.type == "single"]


def scale_items(run: StoredRun) -> list[Item]:
    return [item for item in single_items(run) if not np.isnan(item.values).all()]


def usable(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    answers = pooled(run, item, arm, round)
    return answers[answers["status"] == OK].set_index(["replicate", "persona"], drop=False).rename_axis(["r", "p"])


def moves(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    """A row for each persona, in each replicate, who answered both times. Committed agents are left out.

    `before` and `after` are the drawn answers' places on the scale. `start` and `end` are the expected places, which
    are free of the draw's noise. After a recorded start, they are expected given that start.
    """
    plan = plan_of(run)
    first, last = usable(run, item, arm, 0).align(usable(run, item, arm, round), join="inner", axis=0)
    free = (last["source"] != COMMITTED) & (first["source"] != COMMITTED)
    first, last = first[free], last[free]
    p, q = expected(item, first), expected(item, last).copy()
    ruled = last["source"].isin([RULE, FITTED_RULE]).to_numpy()
    given = first["given"].to_numpy(bool) & (plan.arm(arm).start == "recorded")
    if (rows := given & ~ruled).any():
        kept = math.prod(plan.arm(arm, each).persistence for each in range(1, round + 1))
        q[rows] = following(p[rows], first["choice"].to_numpy()[rows], q[rows], kept)
    return first[["replicate", "persona", "weight"]].assign(
        before=first["value"],
        after=last["value"],
        changed=(first["choice"] != last["choice"]).astype(float),
        start=np.where(given | ruled, first["value"], mean_place(item, p)),
        end=np.where(last["source"] == RULE, last["value"], mean_place(item, q)),
    )


def mean_place(item: Item, probabilities: np.ndarray) -> np.ndarray:
    on = ~np.isnan(item.values)
    return normalise(probabilities[:, on]) @ item.values[on] if on.any() else np.full(len(probabilities), np.nan)


def heard_at_start(run: StoredRun, item: Item, arm: str, round: int) -> np.ndarray:
    """Replicates by personas: the mean first answer of each one's neighbours up to a round, committed or not."""
    found = np.full((run.study["replicates"], len(run.people)), np.nan)
    for replicate, row in enumerate(found):
        answers = run.columns(item, Step(arm, replicate, 0))
        row[answers.personas] = answers.values
        steps = (Step(arm, replicate, n) for n in range(1, round + 1))
        means = np.array([network.heard_mean(row) for step in steps if (network := run.network(step))])
        with np.errstate(invalid="ignore"):
            row[:] = np.nansum(means, axis=0) / (~np.isnan(means)).sum(axis=0)
    return found


def each(table: np.ndarray, who: pd.DataFrame) -> np.ndarray:
    """The entries of a replicates by personas table for these rows."""
    return table[who["replicate"].to_numpy(), who["persona"].to_numpy()]


def towards(target: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """1, 0 or -1. Rounded, so that the error in a mean does not make a direction out of none."""
    return np.sign(np.round(np.asarray(target - origin, float), 9))
