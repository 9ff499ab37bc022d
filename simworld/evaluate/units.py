"""What counts as one observation. People who could influence each other are never counted apart."""

import numpy as np
import pandas as pd

from simworld.core.intervals import LEAST_UNITS
from simworld.core.metrics import effective_size
from simworld.core.network import Network
from simworld.evaluate.base import plan_of
from simworld.store.reader import StoredRun
from simworld.store.records import Step

_PLENARY = """
SELECT min(h.listener_id) OVER (PARTITION BY utterance_id) AS first, h.listener_id
FROM v_utterances u JOIN v_heard h USING (run_id, arm, replicate, round, utterance_id)
WHERE run_id = :run_id AND arm = :arm AND replicate = :replicate AND kind = 'moderator'
"""


def groups(run: StoredRun, arm: str) -> np.ndarray:
    """Replicates by personas: the connected group that each sits in as the talk begins, even if it hears nobody."""
    plan, found = plan_of(run), []
    # A fork that changed the graph is about its new groups.
    first = 1 + max(
        (past.round for past in plan.past if past.deliberation.resolved[arm].graph != plan.arm(arm).graph), default=0
    )
    for replicate in range(plan.replicates):
        network = run.network(Step(arm, replicate, first)) or run.network(Step(arm, replicate, 0))
        found.append(network.groups if network else np.arange(len(run.people)))
    return np.array(found)


def units(run: StoredRun, *arms: str, together: bool = False) -> np.ndarray:
    """Replicates by personas: a number for each unit, joining all who are linked in any round of any of these arms.

    The same group in several replicates is one unit, since it has the same people. But where that is everyone, as in
    one connected graph, each replicate counts for itself. With `together`, neighbours are joined
    even in an arm where they do not hear each other.
    """
    plan, size = plan_of(run), len(run.people)
    steps = [step for step in run.steps if step.arm in arms and step.round]
    steps = [step for step in steps if together or plan.arm(step.arm, step.round).hears == "others"]
    found = np.array([_linked(run, [s for s in steps if s.replicate == n]) for n in range(plan.replicates)])
    if (found == found[0]).all() and effective_size(np.bincount(found[0], run.people.weights)) >= LEAST_UNITS:
        return found
    return found + size * np.arange(len(found))[:, None]


def regrouped(unit: np.ndarray, who: pd.DataFrame) -> np.ndarray | None:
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
