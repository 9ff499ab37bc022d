"""Simulated opinion change against what the same real people did."""

from functools import partial

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import jackknifed
from simworld.core.text import require
from simworld.evaluate.base import tidy
from simworld.evaluate.dynamics import group_changes
from simworld.evaluate.moves import each, last_rounds, moves, scale_items
from simworld.evaluate.units import groups, units
from simworld.store.reader import StoredRun
from simworld.survey.matching import answers_by_id
from simworld.survey.question import Item
from simworld.survey.survey import Survey
from simworld.world.imposing import recorded

_ERRORS = ("start_error", "person_rmse", "mean_error", "group_mean_error")


def real_answers(run: StoredRun, after: Survey | None, item: Item) -> tuple[np.ndarray, np.ndarray]:
    """The options that the personas' real people chose before and after, or -1."""
    real = run.comparison if after is None else after
    if not isinstance(real, Survey):
        raise InputError("this needs the same people's later survey. Pass it, or give it as `compare_with`.")
    return recorded(run.people, item.question), answers_by_id(real.people, item, run.people.source_ids)


class RealChange:
    """Each arm's end against the personas' own later answers, matched by id. `after` defaults to `compare_with`.

    Errors stand beside "no change", and the rest beside what the real people did. `by` is a field such as party.
    """

    def __init__(self, after: Survey | None = None, by: str | None = None) -> None:
        self.after, self.by = after, by

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows = []
        for arm, round in last_rounds(run, "a comparison with real change").items():
            table = self.table(run, arm, round)
            baselines = scores(as_real(table))
            for metric, estimate in jackknifed(partial(_of_rows, table), table["unit"]).items():
                about = {"metric": metric, "arm": arm, "round": round, "n": len(table), "baseline": baselines[metric]}
                about |= {"baseline_name": "no change" if metric in _ERRORS else "the real people"}
                about |= {"by": self.by if metric == "group_mean_error" else ""}
                low = (
                    np.maximum(estimate.low, 0) if metric in (*_ERRORS, "share_changed", "mean_move") else estimate.low
                )
                basis = f"{table['persona'].nunique():,} real people in {table['unit'].nunique():,} groups"
                rows.append(about | estimate._asdict() | {"low": low, "basis": basis})
        return tidy(rows, evaluator="replay")

    def applies(self, run: StoredRun) -> bool:
        """Whether the comparison holds the same people, with other answers than they began with."""
        pairs = (real_answers(run, self.after, item) for item in scale_items(run))
        return any(((before >= 0) & (after >= 0) & (before != after)).any() for before, after in pairs)

    def table(self, run: StoredRun, arm: str, round: int) -> pd.DataFrame:
        """A row per persona, replicate and question, for those with a place on the scale both times."""
        parts = []
        for item in scale_items(run):
            part, places = moves(run, item, arm, round), np.append(item.values, np.nan)
            before, after = (places[choices[part["persona"]]] for choices in real_answers(run, self.after, item))
            parts.append(part.assign(question=item.question.id, real_before=before, real_after=after).dropna())
        if not sum(map(len, parts)):
            raise InputError(
                "no persona has a real answer on a scale both before and after. Take the people from the first "
                "survey, and give both surveys the same ids, texts and options."
            )
        table = pd.concat(parts, ignore_index=True)
        table["group"], table["unit"] = each(groups(run, arm), table), each(units(run, arm, together=True), table)
        if self.by:
            kinds = run.people.column(require(self.by, run.people.fields, "field", "`by`"))
            table["kind"] = kinds.cat.codes.to_numpy()[table["persona"]]
        return table.astype({"question": "category"})


def as_real(table: pd.DataFrame) -> pd.DataFrame:
    """The real people's answers in place of the drawn ones, and "no change" in place of the expected ones."""
    before, after = table["real_before"], table["real_after"]
    return table.assign(before=before, after=after, changed=before != after, end=before)


def _of_rows(table: pd.DataFrame, rows: np.ndarray) -> dict[str, float]:
    return scores(table[rows])


def scores(table: pd.DataFrame) -> dict[str, float]:
    """Of a table from `RealChange.table`, or several joined."""
    weights, missed = table["weight"], table["end"] - table["real_after"]

    def mean(values: pd.Series) -> float:
        return float(np.average(values, weights=weights))

    def means(values: pd.Series, *keys: str) -> pd.Series:
        cells = [table[key] for key in keys]
        return (values * weights).groupby(cells).sum() / weights.groupby(cells).sum()

    found = {
        "start_error": mean((table["before"] - table["real_before"]).abs()),
        "person_rmse": np.sqrt(mean(missed**2)),
        "mean_error": means(missed, "question").abs().mean(),
    }
    if "kind" in table:
        found["group_mean_error"] = means(missed, "question", "kind").drop(-1, level=1, errors="ignore").abs().mean()
    within = group_changes(table, ["question", "replicate", "group"]).mean()
    return found | {
        "share_changed": mean(table["changed"]),
        "mean_move": means(table["after"] - table["before"], "question").abs().mean(),
        "homogenisation": within["homogenisation"],
        "polarisation": within["polarisation"],
        "room_pull": _room_pull(table),
    }


def _room_pull(table: pd.DataFrame) -> float:
    """The slope of a last answer on the rest of the room's first ones, given one's own and the question.

    Holding one's own first answer fixed takes out regression to the mean, which otherwise looks like influence.
    """
    room = table.groupby(["question", "replicate", "group"])["before"]
    others = (room.transform("sum") - table["before"]) / (room.transform("size") - 1).replace(0, np.nan)
    columns = table[["after", "before"]].assign(others=others).dropna()
    centred = columns - columns.groupby(table["question"]).transform("mean")
    if len(centred) < 3 or np.linalg.matrix_rank(centred[["before", "others"]]) < 2:
        return np.nan
    return float(np.linalg.lstsq(centred[["before", "others"]], centred["after"])[0][1])
