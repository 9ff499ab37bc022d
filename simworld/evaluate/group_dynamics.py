"""What happens within groups, by the measures of Luskin, Sood, Fishkin and Hahn, and how far like hears like."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.intervals import clustered_mean
from simworld.core.text import require
from simworld.evaluate.base import ALL, score_frame
from simworld.evaluate.change import (
    analysis_clusters,
    change_scores,
    groups,
    last_rounds,
    lookup_rows,
    scale_items,
    towards,
)
from simworld.store.reader import StoredRun
from simworld.store.records import Step

# Means over 2,601 group and issue pairs in 21 Deliberative Polls, from the authors' replication tables.
HUMAN = {"homogenisation": 0.013, "polarisation": -0.022, "domination": -0.015}


def group_changes(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each group, from its members' `before` and `after`, and from `advantaged` if that is there."""
    table = table.dropna(subset=["before", "after"])
    grouped = table.groupby(keys)[["before", "after"]]
    mean, spread = grouped.mean(), grouped.std()
    move, lean = mean["after"] - mean["before"], towards(mean["before"], np.array(0.5))
    found = {"homogenisation": spread["before"] - spread["after"], "polarisation": (move * lean).where(lean != 0)}
    if "advantaged" in table:
        theirs = table[table["advantaged"]].groupby(keys)["before"].mean().reindex(mean.index)
        mixed = table.groupby(keys)["advantaged"].nunique() == 2
        found["domination"] = (move * towards(theirs, mean["before"])).where(mixed)
    return pd.DataFrame(found)[grouped.size() > 1]


class GroupChange:
    """Homogenisation and polarisation of the drawn answers, beside published Deliberative Polls.

    `advantaged` is a condition such as {"gender": "Male"}, or several. Each adds a row for domination. With
    `control`, every other arm also gets its difference from that one.
    """

    def __init__(
        self, advantaged: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (), control: str | None = None
    ) -> None:
        self.control = control
        self.advantaged = [advantaged] if isinstance(advantaged, Mapping) else list(advantaged)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows, notes = [], []
        for arm, round in last_rounds(run, "group change").items() if scale_items(run) else ():
            parts = [
                change_scores(run, item, arm, round).assign(question=item.question.id) for item in scale_items(run)
            ]
            table = pd.concat(parts, ignore_index=True)
            table["group"] = lookup_rows(groups(run, arm), table)
            # Where nobody hears anybody, the people who would have sat together are still measured together.
            linked = lookup_rows(analysis_clusters(run, arm, together=True), table)
            table["unit"] = pd.Series(linked).groupby([table["replicate"], table["group"]]).transform("min")
            keys, about = ["question", "unit", "replicate", "group"], {"arm": arm, "round": round}
            found = group_changes(table, keys)
            rows += [about | row for row in _means(found)]
            if (level := found["polarisation"].isna().mean()) > 0.25:
                notes.append(
                    f"In {arm}, {level:.0%} of groups start exactly in the middle, so polarisation omits them."
                )
            for condition in self.advantaged:
                meets = run.people.meets_all(condition)
                changes = group_changes(table.assign(advantaged=meets[table["persona"]]), keys)
                who = {"by": ", ".join(condition), "group": ", ".join(map(str, condition.values()))}
                rows += [about | who | row for row in _means(changes[["domination"]])]
        if self.control:
            rows += list(_gaps(rows, require(self.control, run.plan.arms, "arm")))
        return score_frame(rows, notes, evaluator="groups", baseline_name="published polls")


def _gaps(rows: list[dict[str, Any]], control: str) -> Iterator[dict[str, Any]]:
    """The arms' groups may differ, so they are not paired. Their errors add as if they were independent."""

    def key(row: dict[str, Any]) -> tuple[Any, ...]:
        return row["metric"], row["question"], row.get("by"), row.get("group")

    theirs = {key(row): row for row in rows if row["arm"] == control}
    for row in rows:
        if row["arm"] != control and (other := theirs.get(key(row))):
            gap, half = (
                row["value"] - other["value"],
                np.hypot(*(each["high"] - each["value"] for each in (row, other))),
            )
            about = {
                "metric": f"{row['metric']}_gap",
                "control": control,
                "baseline": 0.0,
                "baseline_name": "no difference",
            }
            yield row | about | {"value": gap, "low": gap - half, "high": gap + half}


def _means(changes: pd.DataFrame) -> Iterator[dict[str, Any]]:
    parts = list(changes.groupby("question", sort=False))
    for question, part in [(ALL, changes)] * (len(parts) > 1) + parts:
        for metric in part:
            if len(values := part[metric].dropna()):
                unit = values.index.get_level_values("unit")
                about = {"metric": metric, "question": question, "n": len(values), "baseline": HUMAN[metric]}
                estimate = clustered_mean(values, np.ones(len(values)), unit)
                yield about | estimate._asdict() | {"basis": f"{unit.nunique():,} simulated groups"}


class Assortativity:
    """The correlation between the opinions at the two ends of a tie, in every round. Ties count by their weights."""

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows = []
        for arm, last in last_rounds(run, "assortativity").items():
            unit = analysis_clusters(run, arm, together=True)
            for item, round in ((item, round) for item in scale_items(run) for round in range(last + 1)):
                terms = []
                for replicate in range(len(unit)):
                    step, places = Step(arm, replicate, round), np.full(len(run.people), np.nan)
                    if network := run.network(step):
                        answers, ties = run.columns(item, step), network.others.tocoo()
                        places[answers.personas] = answers.values
                        terms.append([places[ties.row], places[ties.col], ties.data, unit[replicate, ties.col]])
                columns = np.hstack(terms) if terms else np.zeros((4, 0))
                first, second, weights, units_of = columns[:, ~np.isnan(columns).any(axis=0)]
                if len(weights) and np.ptp(first) > 1e-9 and np.ptp(second) > 1e-9:
                    products = _standard(first, weights) * _standard(second, weights)
                    value, low, high = np.clip(clustered_mean(products, weights, units_of), -1, 1)
                    about = {"metric": "assortativity", "arm": arm, "round": round, "question": item.question.id}
                    basis = f"{len(set(units_of)):,} simulated groups"
                    rows.append(about | {"value": value, "low": low, "high": high, "n": len(weights), "basis": basis})
        return score_frame(rows, evaluator="assortativity", baseline=0.0, baseline_name="random ties")


def _standard(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=weights)
    return centred / np.sqrt(np.average(centred**2, weights=weights))
