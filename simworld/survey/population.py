"""The people who take part."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.metrics import effective_size
from simworld.core.random import uniforms
from simworld.core.text import as_text, lookup, normalise_label, normalise_name, require
from simworld.survey.conditions import described, holds
from simworld.survey.question import MAX_TEXT, Question, Questions
from simworld.survey.weights import Margins, apportion, as_shares, fill_quotas, rake

MAX_SIZE = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Weighted people, held as columns. A persona's id is its row number."""

    profiles: pd.DataFrame  # categorical columns: what a persona knows of itself
    weights: np.ndarray
    source_ids: np.ndarray
    extra: pd.DataFrame  # categorical columns for grouping, never shown to a mind
    bands: dict[str, tuple[float, ...]] = field(default_factory=dict)  # for profile fields that were numbers
    questions: Questions = field(default_factory=Questions)  # those with recorded answers
    # By item key: option positions with -1 for missing, numbers with NaN, or texts with "".
    recorded: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # how these people were chosen or weighted
    chosen_by: tuple[str, ...] = ()  # the fields and questions that they were written, filtered or weighted by
    numbered: bool = False  # the ids are only row numbers
    twins: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # questions and fields read from a question's column
    sampled: bool = False  # a draw that stands for a larger population, with sampling error of its own

    @classmethod
    def of(cls, personas: Iterable[Mapping[str, Any]]) -> "Population":
        """Written personas. The keys `id` and `weight` are the persona's id and weight; the rest is its profile."""
        spelling: dict[str, str] = {"id": "id", "weight": "weight"}
        rows = [
            {
                spelling.setdefault(normalise_name(key), key): as_text(value)
                for key, value in each.items()
                if not pd.isna(value)
            }
            for each in personas
        ]
        if not rows:
            raise InputError("there are no personas. Write at least one, such as {age: 34, party: Democrat}.")
        if long := [n for n, row in enumerate(rows, 1) if any(len(value) > MAX_TEXT for value in row.values())]:
            raise InputError(f"persona {long[0]} has a value longer than the limit of {MAX_TEXT:,} characters.")
        ids = pd.Series([row.pop("id", str(number)) for number, row in enumerate(rows, 1)], dtype=object)
        if ids.duplicated().any():
            raise InputError(f"duplicate persona id {ids[ids.duplicated()].iloc[0]!r}. Give each persona its own.")
        typed = [row.pop("weight", "1") for row in rows]
        weights = pd.to_numeric(pd.Series(typed), errors="coerce").to_numpy(float)
        if (bad := np.flatnonzero(~((weights > 0) & np.isfinite(weights)))).size:
            raise InputError(f"persona {bad[0] + 1} has the weight {typed[bad[0]]!r}. A survey weight must be above 0.")
        profiles = pd.DataFrame(rows, index=ids.index).apply(one_spelling)
        return cls(profiles, weights, ids.to_numpy(), pd.DataFrame(index=ids.index), chosen_by=tuple(profiles))

    @classmethod
    def from_margins(cls, margins: Margins, size: int, seed: int = 0) -> "Population":
        """Invented people who meet each margin to the nearest person. The fields are independent of each other."""
        rows = np.arange(_checked_size(size))
        columns = {}
        for name, shares in as_shares(margins).items():
            codes = np.repeat(np.arange(len(shares)), apportion(shares.to_numpy(), size))
            order = np.argsort(uniforms(rows, seed, "margins", name))
            columns[name] = pd.Categorical.from_codes(codes[order], list(shares.index))
        note = "The personas were made from margins alone, so their profile fields are unrelated to each other."
        ids = (rows + 1).astype(str).astype(object)
        return cls(
            pd.DataFrame(columns),
            np.ones(size),
            ids,
            pd.DataFrame(index=range(size)),
            notes=(note,),
            chosen_by=tuple(columns),
        )

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"Population({len(self):,} people; profile: {', '.join(self.profiles)})"

    @property
    def effective_size(self) -> float:
        """How many equally weighted people these are worth."""
        return effective_size(self.weights)

    @property
    def fields(self) -> list[str]:
        """The columns that people can be grouped by."""
        return [*self.profiles, *self.extra]

    def column(self, name: str) -> pd.Series:
        name = require(name, self.fields, "profile or extra field")
        return self.profiles[name] if name in self.profiles else self.extra[name]

    def take(self, rows: np.ndarray) -> "Population":
        """The people at these row numbers."""
        return replace(
            self,
            profiles=self.profiles.iloc[rows].reset_index(drop=True),
            extra=self.extra.iloc[rows].reset_index(drop=True),
            weights=self.weights[rows],
            source_ids=self.source_ids[rows],
            recorded={key: values[rows] for key, values in self.recorded.items()},
        )

    def sample(self, size: int, seed: int = 0) -> "Population":
        """A weighted draw with replacement. Each drawn persona has weight 1."""
        return self._drawn(self._draw(np.arange(len(self)), _checked_size(size), seed, "sample"))

    def where(self, condition: Mapping[str, Any] | None = None, /, **more: Any) -> "Population":
        """Those who meet every condition: `where(party="Democrat", Q20="Yes", age={"min": 30})`."""
        wanted = {**(condition or {}), **more}
        keep = self.meets_all(wanted)
        if not self.weights[keep].any():
            raise InputError(f"nobody meets the filter {wanted}. Loosen it.")
        notes = *self.notes, f"The people are only those whose {described(wanted)}."
        return replace(self.take(np.flatnonzero(keep)), notes=notes, chosen_by=(*self.chosen_by, *wanted))

    def meets_all(self, condition: Mapping[str, Any]) -> np.ndarray:
        return np.all([np.ones(len(self), bool), *(self.meets(*pair) for pair in condition.items())], axis=0)

    def meets(self, name: str, wanted: Any) -> np.ndarray:
        """Who has a wanted value in a field, or gave a wanted recorded answer to a question."""
        if lookup(name, self.fields):
            return holds(name, self.column(name), wanted)
        question = self.questions[require(name, [*self.fields, *self.questions.ids], "field or question")]
        return question.kind.matches([self.recorded[item.key] for item in question.items()], wanted)

    def rake(self, margins: Margins, trim: float | None = None) -> "Population":
        """Reweight to target shares. `trim` caps a weight at that many times the mean."""
        targets = as_shares(margins)
        weights = rake(self.weights, {name: self.column(name) for name in targets}, targets, trim)
        note = (
            f"Weights were raked to {', '.join(targets)}: {len(self):,} people have an effective size of "
            f"{effective_size(weights):,.0f}, and the largest weight is {weights.max():.1f} times the mean."
        )
        return replace(self, weights=weights, notes=(*self.notes, note), chosen_by=(*self.chosen_by, *targets))

    def quota(self, quotas: Margins, size: int, seed: int = 0) -> "Population":
        """A weighted draw with replacement that fills each quota exactly, to the nearest person."""
        targets = as_shares(quotas)
        cells = fill_quotas(self.weights, {n: self.column(n) for n in targets}, targets, _checked_size(size))
        rows = np.concatenate([self._draw(pool, count, seed, "quota", n) for n, (pool, count) in enumerate(cells)])
        # Shuffled, or the first small group would hold only the first cell.
        drawn = self._drawn(rows[np.argsort(uniforms(np.arange(size), seed, "quota order"))])
        return replace(drawn, chosen_by=(*self.chosen_by, *targets))

    def segments(self, fields: Iterable[str]) -> "Population":
        """One persona for each combination of these fields, weighted by its real share."""
        names = [require(name, self.profiles, "profile field") for name in fields]
        if not names:
            raise InputError("segments need at least one profile field.")
        cells = self.profiles.groupby(names, observed=True, dropna=False).ngroup().to_numpy()
        weights = np.bincount(cells, self.weights) / self.weights.sum()
        first = np.unique(cells, return_index=True)[1][weights > 0]
        profiles = self.profiles[names].iloc[first].reset_index(drop=True)
        ids = np.arange(1, len(first) + 1).astype(str).astype(object)
        note = f"The personas are {len(first)} segments by {', '.join(names)}, each weighted by its real share."
        note += " Skip logic, rankings and numbers get one draw per segment, so they need many `replicates`."
        extra = pd.DataFrame(index=profiles.index)
        return Population(
            profiles, weights[weights > 0], ids, extra, self.bands, notes=(*self.notes, note), chosen_by=self.chosen_by
        )

    def _draw(self, pool: np.ndarray, size: int, *key: object) -> np.ndarray:
        cumulative = np.cumsum(self.weights[pool])
        return pool[np.searchsorted(cumulative, uniforms(np.arange(size), *key) * cumulative[-1], side="right")]

    def _drawn(self, rows: np.ndarray) -> "Population":
        return replace(self.take(rows), weights=np.ones(len(rows)), sampled=True)


def distribution_key(question: Question) -> str:
    """Where `recorded` keeps people by options, if the survey gave whole distributions."""
    return f"{question.id}\ndistribution"


def has_answer(coded: np.ndarray) -> np.ndarray:
    return coded != "" if coded.dtype == object else ~np.isnan(coded) if coded.dtype == float else coded >= 0


def records(frame: pd.DataFrame) -> list[dict[str, str]]:
    """Each row's values by column, without the missing ones."""
    rows = frame.astype(object).to_numpy().tolist()
    names = list(frame)
    return [{name: value for name, value in zip(names, row, strict=True) if isinstance(value, str)} for row in rows]


def one_spelling(values: pd.Series) -> pd.Series:
    first: dict[str, str] = {}
    return values.map(lambda value: first.setdefault(normalise_label(value), value), na_action="ignore").astype(
        "category"
    )


def _checked_size(size: int) -> int:
    if not 1 <= size <= MAX_SIZE:
        raise InputError(f"size must be from 1 to {MAX_SIZE:,}, and is {size:,}.")
    return size
