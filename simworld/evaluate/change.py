"""What every measure of opinion change starts from: each persona's change, and the clusters of its interval."""

import math

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import LEAST_UNITS
from simworld.core.metrics import effective_size, normalise
from simworld.core.random import transition_probabilities
from simworld.evaluate.base import answers_across_replicates, expected
from simworld.graphs.network import Network
from simworld.simulation.answers import COMMITTED, FITTED_RULE, RULE
from simworld.store.reader import StoredRun
from simworld.store.records import OK, Step
from simworld.survey.question import Item

_PLENARY = """
SELECT min(h.listener_id) OVER (PARTITION BY utterance_id) AS first, h.listener_id
FROM v_utterances u JOIN v_heard h USING (run_id, arm, replicate, round, utterance_id)
WHERE run_id = :run_id AND arm = :arm AND replicate = :replicate AND kind = 'moderator'
"""


def last_rounds(run: StoredRun, what: str) -> dict[str, int]:
    """Each arm that has got past its start, with its last round."""
    if not run.plan.deliberation:
        raise InputError(f"run {run.id} is a plain survey, and {what} needs a deliberation.")
    return {arm: round for arm, round in run.reached.items() if round}


def single_items(run: StoredRun) -> list[Item]:
    return [question.items()[0] for question in run.questions if question.kind.one_choice]


def scale_items(run: StoredRun) -> list[Item]:
    return [item for item in single_items(run) if not np.isnan(item.values).all()]


def usable(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    answers = answers_across_replicates(run, item, arm, round)
    return answers[answers["status"] == OK].set_index(["replicate", "persona"], drop=False).rename_axis(["r", "p"])


def change_scores(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    """A row for each persona, in each replicate, who answered both times. Committed agents are left out.

    `before` and `after` are the drawn answers' places on the scale. `start` and `end` are the expected places, which
    are free of the draw's noise. After a recorded start, they are expected given that start.
    """
    plan = run.plan
    first, last = usable(run, item, arm, 0).align(usable(run, item, arm, round), join="inner", axis=0)
    free = (last["source"] != COMMITTED) & (first["source"] != COMMITTED)
    first, last = first[free], last[free]
    p, q = expected(item, first), expected(item, last).copy()
    ruled = last["source"].isin([RULE, FITTED_RULE]).to_numpy()
    given = first["given"].to_numpy(bool) & (plan.arm(arm).start == "recorded")
    if (rows := given & ~ruled).any():
        kept = math.prod(plan.arm(arm, each).persistence for each in range(1, round + 1))
        q[rows] = transition_probabilities(p[rows], first["choice"].to_numpy()[rows], q[rows], kept)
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
    found = np.full((run.plan.replicates, len(run.people)), np.nan)
    for replicate, row in enumerate(found):
        answers = run.columns(item, Step(arm, replicate, 0))
        row[answers.personas] = answers.values
        steps = (Step(arm, replicate, n) for n in range(1, round + 1))
        means = np.array([network.heard_mean(row) for step in steps if (network := run.network(step))])
        with np.errstate(invalid="ignore"):
            row[:] = np.nansum(means, axis=0) / (~np.isnan(means)).sum(axis=0)
    return found


def lookup_rows(table: np.ndarray, who: pd.DataFrame) -> np.ndarray:
    """The entries of a replicates by personas table for these rows."""
    return table[who["replicate"].to_numpy(), who["persona"].to_numpy()]


def towards(target: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """1, 0 or -1. Rounded, so that the error in a mean does not make a direction out of none."""
    return np.sign(np.round(np.asarray(target - origin, float), 9))


def groups(run: StoredRun, arm: str) -> np.ndarray:
    """Replicates by personas: the connected group that each sits in as the talk begins, even if it hears nobody."""
    plan, found = run.plan, []
    # A fork that changed the graph is about its new groups.
    first = 1 + max(
        (past.round for past in plan.past if past.deliberation.resolved[arm].graph != plan.arm(arm).graph), default=0
    )
    for replicate in range(plan.replicates):
        network = run.network(Step(arm, replicate, first)) or run.network(Step(arm, replicate, 0))
        found.append(network.groups if network else np.arange(len(run.people)))
    return np.array(found)


def analysis_clusters(run: StoredRun, *arms: str, together: bool = False) -> np.ndarray:
    """Replicates by personas: a number for each unit, joining all who are linked in any round of any of these arms.

    The same group in several replicates is one unit, since it has the same people. But where that is everyone, as in
    one connected graph, each replicate counts for itself. With `together`, neighbours are joined
    even in an arm where they do not hear each other.
    """
    plan, size = run.plan, len(run.people)
    steps = [step for step in run.steps if step.arm in arms and step.round]
    steps = [step for step in steps if together or plan.arm(step.arm, step.round).hears == "others"]
    found = np.array([_linked(run, [s for s in steps if s.replicate == n]) for n in range(plan.replicates)])
    if (found == found[0]).all() and effective_size(np.bincount(found[0], run.people.weights)) >= LEAST_UNITS:
        return found
    return found + size * np.arange(len(found))[:, None]


def second_clusters(unit: np.ndarray, who: pd.DataFrame) -> np.ndarray | None:
    """These rows' personas, if replicates deal the same people into several groups. They then link those groups."""
    several = len(unit) > 1 and effective_size(np.unique(unit[0], return_counts=True)[1]) >= LEAST_UNITS
    return who["persona"].to_numpy() if several else None


def _linked(run: StoredRun, steps: list[Step]) -> np.ndarray:
    size = len(run.people)
    ends = [np.zeros((2, 0), int)]
    for network in {each for step in steps if (each := run.network(step))}:
        ends.append(np.array([np.arange(size), np.unique(network.groups, return_index=True)[1][network.groups]]))
    for arm, replicate in {step[:2] for step in steps}:
        ends.append(run.query(_PLENARY, arm=arm, replicate=replicate).to_numpy(int).T)
    return Network(size, *np.hstack(ends)).groups
