"""What happens within groups, by the measures of Luskin, Sood, Fishkin and Hahn, and how far like hears like."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.intervals import CHANGE, Estimate, clustered_mean
from simworld.core.text import counted, require
from simworld.evaluate import change
from simworld.evaluate.base import ScoreRow, by_question, difference, score_frame, score_row
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.survey.question import Item

# Means over 2,601 group and issue pairs in 21 Deliberative Polls, from the authors' replication tables.
_PUBLISHED = {"homogenisation": 0.013, "polarisation": -0.022, "domination": -0.015}


class GroupChange:
    """Measures how each group's opinions changed by the end of a deliberation, beside published Deliberative Polls.

    It uses the drawn answers to ordered and two-way questions, on a scale of 0 to 1, with no survey weights.

    Metrics:
        homogenisation: The fall in a group's standard deviation.
        polarisation: The move of a group's mean towards the end that it first leaned to. A group that starts exactly
            in the middle has none.
        domination: The move of a group's mean towards the first mean of its `advantaged` members.

    Args:
        advantaged: A condition such as `{"gender": "Male"}`, or a list of them. Each adds rows for domination.
        control: The name of an arm. Every other arm then also gets its difference from that one, in metrics such as
            `polarisation_gap`.
    """

    def __init__(
        self, advantaged: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (), control: str | None = None
    ) -> None:
        self.control = control
        self.advantaged = [advantaged] if isinstance(advantaged, Mapping) else list(advantaged)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        items, keys = change.scale_items(run), ["question", "unit", "replicate", "group"]
        rounds = change.last_rounds(run, "group change") if items else {}
        rows, notes = [], []
        for arm, round in rounds.items():
            table = change.with_groups(run, arm, [change.change_scores(run, item, arm, round) for item in items])
            table["unit"] = table.groupby(["replicate", "group"])["unit"].transform("min")
            found = group_changes(table, keys)
            rows += _means(found, arm=arm, round=round)
            if (even := found["polarisation"].isna().mean()) > 0.25:
                notes.append(f"In {arm}, {even:.0%} of groups start exactly in the middle, so polarisation omits them.")
            for condition in self.advantaged:
                table["advantaged"] = run.people.meets_all(condition)[table["persona"]]
                by, group = ", ".join(condition), ", ".join(map(str, condition.values()))
                rows += _means(group_changes(table, keys)[["domination"]], arm=arm, round=round, by=by, group=group)
        if self.control:
            rows += _gaps(rows, require(self.control, run.plan.arms, "arm"))
        return score_frame(rows, notes, evaluator="groups", baseline_name="published polls")


def group_changes(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The measures for each group, from its members' `before` and `after`, and from `advantaged` if that is there."""
    table = table.dropna(subset=["before", "after"])
    grouped = table.groupby(keys)[["before", "after"]]
    mean, spread = grouped.mean(), grouped.std()
    move, lean = mean["after"] - mean["before"], change.towards(mean["before"], np.array(0.5))
    found = {"homogenisation": spread["before"] - spread["after"], "polarisation": (move * lean).where(lean != 0)}
    if "advantaged" in table:
        theirs = table[table["advantaged"]].groupby(keys)["before"].mean().reindex(mean.index)
        mixed = table.groupby(keys)["advantaged"].nunique() == 2
        found["domination"] = (move * change.towards(theirs, mean["before"])).where(mixed)
    return pd.DataFrame(found)[grouped.size() > 1]


def _means(changes: pd.DataFrame, **about: Any) -> list[ScoreRow]:
    rows = []
    for question, part in by_question(changes):
        for metric in part:
            if len(values := part[metric].dropna()):
                clusters = values.index.get_level_values("unit")
                estimate = clustered_mean(values, np.ones(len(values)), clusters, within=CHANGE)
                row = score_row(metric, estimate, question=question, n=len(values), baseline=_PUBLISHED[metric])
                rows.append(about | row | {"basis": counted(clusters.nunique(), "simulated group")})
    return rows


def _gaps(rows: list[ScoreRow], control: str) -> list[ScoreRow]:
    """Each other arm less the control. The arms' groups may differ, so they are not paired."""

    def key(row: ScoreRow) -> tuple[Any, ...]:
        return row["metric"], row["question"], row.get("by"), row.get("group")

    theirs, gaps = {key(row): row for row in rows if row["arm"] == control}, []
    about = {"control": control, "baseline": 0.0, "baseline_name": "no difference"}
    for row in rows:
        if row["arm"] != control and (other := theirs.get(key(row))):
            first, second = (Estimate(each["value"], each["low"], each["high"]) for each in (row, other))
            gaps.append(row | score_row(f"{row['metric']}_gap", difference(first, second), **about))
    return gaps


class Assortativity:
    """Measures how far people are tied to others who think as they do, in every round of a deliberation.

    Metrics:
        assortativity: The correlation between the drawn opinions at the two ends of a tie, beside the 0 of random
            ties. Ties count by their weights. It is given for ordered and two-way questions.
    """

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows = []
        for arm, last in change.last_rounds(run, "assortativity").items():
            clusters = change.analysis_clusters(run, arm, together=True)
            for item in change.scale_items(run):
                for round in range(last + 1):
                    about = {"arm": arm, "round": round, "question": item.question.id}
                    if row := _assortativity(run, item, arm, round, clusters):
                        rows.append(about | row)
        return score_frame(rows, evaluator="assortativity", baseline=0.0, baseline_name="random ties")


def _assortativity(run: StoredRun, item: Item, arm: str, round: int, clusters: np.ndarray) -> ScoreRow | None:
    """None if there are no ties, or if opinions do not vary."""
    terms: list[Any] = [np.zeros((4, 0))]
    for replicate in range(run.plan.replicates):
        if network := run.network(step := Step(arm, replicate, round)):
            places, ties = change.places(run, item, step), network.others.tocoo()
            terms.append([places[ties.row], places[ties.col], ties.data, clusters[replicate, ties.col]])
    columns = np.hstack(terms)
    first, second, weights, own = columns[:, ~np.isnan(columns).any(axis=0)]
    if not len(weights) or min(np.ptp(first), np.ptp(second)) <= 1e-9:
        return None
    products = _standardised(first, weights) * _standardised(second, weights)
    estimate = Estimate(*np.clip(clustered_mean(products, weights, own, within=CHANGE), *CHANGE))
    return score_row("assortativity", estimate, n=len(weights), basis=counted(len(set(own)), "simulated group"))


def _standardised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=weights)
    return centred / np.sqrt(np.average(centred**2, weights=weights))
