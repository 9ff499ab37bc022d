"""What every measure of opinion change starts from: each persona's change, and the clusters of its interval."""

import math

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.intervals import MIN_CLUSTERS
from simworld.core.metrics import effective_size, normalise
from simworld.core.random import transition_probabilities
from simworld.evaluate import failed_talk
from simworld.evaluate.answers import answers_across_replicates, expected
from simworld.graphs.network import Network
from simworld.simulation.answers import COMMITTED, FITTED_RULE, RULE
from simworld.store.reader import StoredRun
from simworld.store.records import FAILED, OK, Step
from simworld.survey.question import Item

_MODERATED = """
SELECT min(h.listener_id) OVER (PARTITION BY utterance_id) AS first, h.listener_id
FROM v_utterances u JOIN v_heard h USING (run_id, arm, replicate, round, utterance_id)
WHERE run_id = :run_id AND arm = :arm AND replicate = :replicate AND persona_id = -1
"""


def last_rounds(run: StoredRun, what: str) -> dict[str, int]:
    """Each arm that has got past its start, with its last round. `what` names the measure, for the error."""
    if not run.plan.deliberation:
        raise InputError(f"run {run.id} is a plain survey, and {what} needs a deliberation.")
    return {arm: round for arm, round in run.reached.items() if round}


def check_begun(run: StoredRun) -> None:
    """Refuse a run that was stopped before all of its arms had a round, since that is why it seems to lack one."""
    if run.status != "finished" and (waiting := [arm for arm in run.plan.arms if not run.reached.get(arm)]):
        raise InputError(
            f"run {run.id} stopped before {listing(waiting)} had a round. Go on with: simworld resume {run.id}"
        )


def one_group(arm: str) -> str:
    """The note on an arm whose people all reach each other."""
    return f"Everyone in {arm} is in one connected group, so it has no interval. Add groups, or replicates that differ."


def single_items(run: StoredRun) -> list[Item]:
    """The one item of each single-choice question."""
    return [question.items()[0] for question in run.questions if question.kind.one_choice]


def scale_items(run: StoredRun) -> list[Item]:
    """The one item of each single-choice question that is ordered or two-way."""
    return [question.items()[0] for question in run.questions if question.kind.has_scale]


def first_and_last(run: StoredRun, item: Item, arm: str, round: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers at the start and in this round, row for row, of those who gave both.

    A replicate is left out if most of its answers failed either time, or most of a round's speeches did in between.
    So is a persona who lost half of its talk.
    """
    left_out = failed_talk.deprived(run, item, arm, round)
    left_out[failed_talk.silenced(run, item, arm, round)] = True

    def indexed(round: int) -> pd.DataFrame:
        answers = answers_across_replicates(run, item, arm, round)
        ok, failed = (answers["status"] == status for status in (OK, FAILED))
        if failed.any():
            lead = failed.astype(int) - (ok & (answers["source"] != COMMITTED))
            ok &= lead.groupby(answers["replicate"]).transform("sum") <= 0
        answers = answers[ok & ~lookup_rows(left_out, answers)]
        return answers.set_index(["replicate", "persona"], drop=False).rename_axis(["r", "p"])

    return indexed(0).align(indexed(round), join="inner", axis=0)


def change_scores(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    """A row for each persona, in each replicate, who answered both times. Committed agents are left out.

    `before` and `after` are the drawn answers' places on the scale. `start` and `end` are the expected places, which
    are free of the draw's noise. After a recorded start, they are expected given that start.
    """
    first, last = first_and_last(run, item, arm, round)
    free = (last["source"] != COMMITTED) & (first["source"] != COMMITTED)
    first, last = first[free], last[free]
    p, q = expected(item, first), expected(item, last).copy()
    ruled = last["source"].isin([RULE, FITTED_RULE]).to_numpy()
    given = first["given"].to_numpy(bool) & (run.plan.arm(arm).start == "recorded")
    if (rows := given & ~ruled).any():
        kept = math.prod(run.plan.arm(arm, each).persistence_in(each) for each in range(1, round + 1))
        q[rows] = transition_probabilities(p[rows], first["choice"].to_numpy()[rows], q[rows], kept)
    return first[["replicate", "persona", "weight"]].assign(
        before=first["value"],
        after=last["value"],
        changed=(first["choice"] != last["choice"]).astype(float),
        start=np.where(given | ruled, first["value"], _mean_place(item, p)),
        end=np.where(last["source"] == RULE, last["value"], _mean_place(item, q)),
        question=item.question.id,
    )


def paired_changes(run: StoredRun, item: Item, arm: str, other: str, round: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The change scores in two arms, row for row, of the personas who are in both."""
    ours, theirs = (change_scores(run, item, each, min(round, run.reached[each])) for each in (arm, other))
    return ours.align(theirs, join="inner", axis=0)


def common_round(run: StoredRun, *arms: str) -> int:
    """The last round in which these arms can be compared. One that ended early keeps its answers up to its `rounds`."""
    reached, finished = run.reached, run.status == "finished"
    return min(max(reached[arm] for arm in arms), *(run.plan.rounds(arm) if finished else reached[arm] for arm in arms))


def _mean_place(item: Item, probabilities: np.ndarray) -> np.ndarray:
    on = ~np.isnan(item.values)
    return normalise(probabilities[:, on]) @ item.values[on] if on.any() else np.full(len(probabilities), np.nan)


def places(run: StoredRun, item: Item, step: Step) -> np.ndarray:
    """Each persona's drawn place on the scale in one step, or NaN. It is NaN for all after talk that mostly failed."""
    answers, found = run.columns(item, step), np.full(len(run.people), np.nan)
    if step.replicate not in failed_talk.silenced(run, item, step.arm, step.round):
        found[answers.personas] = answers.values
    return found


def towards(target: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """1, 0 or -1. Rounded, so that the error in a mean does not make a direction out of none."""
    return np.sign(np.round(np.asarray(target - origin, float), 9))


def lookup_rows(table: np.ndarray, who: pd.DataFrame) -> np.ndarray:
    """The entries of a replicates by personas table for these rows."""
    return table[who["replicate"].to_numpy(), who["persona"].to_numpy()]


def groups(run: StoredRun, arm: str) -> np.ndarray:
    """Replicates by personas: the connected group that each sits in as the talk begins, even if it hears nobody."""
    plan, found = run.plan, []
    # A fork that changed the graph is about its new groups.
    forks = [past.round for past in plan.past if past.deliberation.resolved[arm].graph != plan.arm(arm).graph]
    first = 1 + max(forks, default=0)
    for replicate in range(plan.replicates):
        network = run.network(Step(arm, replicate, first)) or run.network(Step(arm, replicate, 0))
        found.append(network.groups if network else np.arange(len(run.people)))
    return np.array(found)


def with_groups(run: StoredRun, arm: str, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Change scores in one table, with each row's `group` and its cluster, `unit`.

    Where nobody hears anybody, the people who would have sat together are still measured together.
    """
    table, clusters = pd.concat(tables, ignore_index=True), analysis_clusters(run, arm, together=True)
    return table.assign(group=lookup_rows(groups(run, arm), table), unit=lookup_rows(clusters, table))


def analysis_clusters(run: StoredRun, *arms: str, together: bool = False) -> np.ndarray:
    """Replicates by personas: a number for each cluster, joining all who are linked in any round of any of these arms.

    The same group in several replicates is one cluster, since it has the same people. But where that is everyone, as
    in one connected graph, each replicate counts for itself. With `together`, neighbours are joined even in an arm
    where they do not hear each other.
    """
    plan, size = run.plan, len(run.people)
    steps = [step for step in run.steps if step.arm in arms and step.round]
    steps = [step for step in steps if together or plan.arm(step.arm, step.round).hears == "others"]
    found = np.array([_linked(run, [s for s in steps if s.replicate == n]) for n in range(plan.replicates)])
    if (found == found[0]).all() and effective_size(np.bincount(found[0], run.people.weights)) >= MIN_CLUSTERS:
        return found
    return found + size * np.arange(len(found))[:, None]


def second_clusters(clusters: np.ndarray, who: pd.DataFrame) -> np.ndarray | None:
    """These rows' personas, if replicates deal the same people into several groups. They then link those groups."""
    return who["persona"].to_numpy() if len(clusters) > 1 and has_several(clusters) else None


def has_several(clusters: np.ndarray) -> bool:
    """Whether the first replicate alone has enough clusters for an interval."""
    return effective_size(np.unique(clusters[0], return_counts=True)[1]) >= MIN_CLUSTERS


def moderator_ties(run: StoredRun, arm: str, replicate: int) -> np.ndarray:
    """Two rows, which tie the first listener of each of the moderator's remarks to everyone who heard it."""
    return run.query(_MODERATED, arm=arm, replicate=replicate).to_numpy(int).T


def _linked(run: StoredRun, steps: list[Step]) -> np.ndarray:
    size = len(run.people)
    ends = [np.zeros((2, 0), int)]
    for network in {each for step in steps if (each := run.network(step))}:
        ends.append(np.array([np.arange(size), np.unique(network.groups, return_index=True)[1][network.groups]]))
    ends += [moderator_ties(run, arm, replicate) for arm, replicate in {step[:2] for step in steps}]
    return Network(size, *np.hstack(ends)).groups
