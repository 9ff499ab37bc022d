"""Who is left out of measures of change because speeches failed. Lost talk would look like talk that moved nobody."""

import numpy as np
import pandas as pd

from simworld.core.errors import listing
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.survey.question import Item

_SPEECHES = """
SELECT replicate, round, question_id, persona_id, 1 AS failed FROM v_failures
WHERE run_id = :run_id AND arm = :arm AND purpose = 'speech'
UNION ALL
SELECT replicate, round, question_id, persona_id, 0 FROM v_utterances
WHERE run_id = :run_id AND arm = :arm AND kind IN ('speech', 'pass')
"""
_ANY_FAILED = "SELECT 1 FROM v_failures WHERE run_id = :run_id AND arm = :arm AND purpose = 'speech' LIMIT 1"


def notes(run: StoredRun) -> list[str]:
    """A note for each arm in which most of some round's speeches failed, and one for the arms that lost fewer."""
    found, fewer = [], []
    for arm in run.plan.arms:
        if (talk := _speeches(run, arm)).empty:
            continue
        shares = talk.groupby(["replicate", "round", "question_id"], as_index=False)["failed"].mean()
        if (lost := shares[shares["failed"] > 0.5]).empty:
            fewer.append(arm)
            continue
        which = f" of replicate {listing(lost['replicate'].unique())}" if run.plan.replicates > 1 else ""
        found.append(
            f"In {arm}, most speeches on {listing(lost['question_id'].unique())} failed in round "
            f"{lost['round'].min()}{which}, so no change or effect is reported there from that round on."
        )
    if fewer:
        found.append(
            f"Some speeches failed in {listing(fewer)}. Personas who lost half or more of their own, or of those that "
            "they should have heard, are left out of changes and effects. If the failures fall on one side, what the "
            "rest heard is biased too."
        )
    return found


def silenced(run: StoredRun, item: Item, arm: str, round: int) -> list[int]:
    """The replicates in which most of some round's speeches failed."""
    if (talk := _bearing_on(run, item, arm, round)).empty:
        return []
    shares = talk.groupby(["replicate", "round"], as_index=False)["failed"].mean()
    return shares.loc[shares["failed"] > 0.5, "replicate"].tolist()


def deprived(run: StoredRun, item: Item, arm: str, round: int) -> np.ndarray:
    """Replicates by personas: who lost half or more of their own speeches so far, or of their neighbours'."""
    size = len(run.people)
    if (talk := _bearing_on(run, item, arm, round)).empty:
        return np.zeros((run.plan.replicates, size), bool)
    counts = np.zeros((run.plan.replicates, 2, 2, size))  # own and neighbours', by failed and tried
    for (replicate, each), said in talk.groupby(["replicate", "round"]):
        own = np.array([np.bincount(said["persona_id"], weights, size) for weights in (said["failed"], None)])
        counts[replicate, 0] += own
        step = Step(arm, int(replicate), int(each))
        if run.plan.arm(arm, step.round).hears == "others" and (network := run.network(step)):
            counts[replicate, 1] += own @ (network.others != 0)
    failed, tried = counts[:, :, 0], counts[:, :, 1]
    return np.asarray(((failed > 0) & (2 * failed >= tried)).any(axis=1))


def _speeches(run: StoredRun, arm: str) -> pd.DataFrame:
    """A row for each speech that was tried, with whether it `failed`. It is empty if none did."""
    if not run.plan.deliberation or run.query(_ANY_FAILED, arm=arm).empty:
        return pd.DataFrame()
    return run.query(_SPEECHES, arm=arm)


def _bearing_on(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    """The speeches on a question up to a round. A question off the agenda rests on all talk."""
    if not round or (talk := _speeches(run, arm)).empty:
        return pd.DataFrame()
    own, keys = talk["question_id"] == item.question.id, [talk["replicate"], talk["round"]]
    return talk[(own | ~own.groupby(keys).transform("any")) & (talk["round"] <= round)]
