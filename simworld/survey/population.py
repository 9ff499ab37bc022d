"""The people who take part: writing them, and choosing, weighting and drawing among them."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from simworld.core.errors import InputError, listing
from simworld.core.metrics import effective_size
from simworld.core.random import shuffled, uniforms
from simworld.core.text import as_text, lookup, normalise_label, normalise_name, repeated, require
from simworld.survey.biographies import Biographies, biographies_for
from simworld.survey.codebook import Coding, field_key
from simworld.survey.conditions import described, holds
from simworld.survey.question import MAX_TEXT, Question, Questions
from simworld.survey.scales import natural_order
from simworld.survey.weights import Margins, apportion, as_shares, fill_quotas, rake

MAX_SIZE = 10_000_000
_GIVE_PEOPLE = 'Give a list of dicts, such as [{"age": 34, "party": "Democrat"}], or a pandas.DataFrame.'


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Weighted people, held as columns. A persona's id is its row number.

    Get one from `Population.of`, `Population.from_margins`, `read_cells` or a survey's `people`. Its methods return new
    populations.

    Attributes:
        profiles: What each persona knows of itself, as categorical columns.
        weights: Each person's survey weight.
        source_ids: Each person's id in the survey or list that they came from, as text.
        extra: More categorical columns, for grouping. They are never shown to a mind.
        bands: For each field that was a number, where its bands start.
        questions: The questions to which there are recorded answers.
        recorded: The real answers, by item key: option positions with -1 for none, numbers with NaN, or texts with "".
        notes: Sentences on how these people were chosen or weighted.
        chosen_by: The fields and questions that they were written, filtered or weighted by.
        numbered: Whether the people come from a table with no ids, so that theirs are only its row numbers.
        twins: By question id, the questions and profile fields that are read from the same column as it.
        sampled: Whether this is a draw that stands for a larger population, with sampling error of its own.
        biographies: Each person's biography or interview, or None if nobody has one. See `with_biographies`.
        wave: The extra field that holds the date on which each person answered, if they are from several waves.
        areas: What is known of each area, as texts with a row for each area, or None. See `read_cells`.
        codebook: The codes that the source's table gave to each question's options and each field's values.
        warnings: What was left out of the source or looks wrong in it, by question id, and under "" for all of it.

    Example:
        >>> people = sw.Population.of([{"age": 34, "party": "Left"}, {"age": 61, "party": "Right", "weight": 3}])
        >>> people.where(age={"min": 50})
        Population(1 people; profile: age, party)
        >>> people.rake({"party": {"Left": 0.75, "Right": 0.25}}).weights.round(2).tolist()
        [1.5, 0.5]
    """

    profiles: pd.DataFrame
    weights: np.ndarray
    source_ids: np.ndarray
    extra: pd.DataFrame
    bands: dict[str, tuple[float, ...]] = field(default_factory=dict)
    questions: Questions = field(default_factory=Questions)
    recorded: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    chosen_by: tuple[str, ...] = ()
    numbered: bool = False
    twins: dict[str, tuple[str, ...]] = field(default_factory=dict)
    sampled: bool = False
    biographies: np.ndarray | None = None
    wave: str | None = None
    areas: pd.DataFrame | None = None
    codebook: dict[str, Coding] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, personas: Iterable[Mapping[str, Any]] | pd.DataFrame) -> "Population":
        """Make a population of written personas.

        Args:
            personas: A dict for each person, or a frame with a row for each, which gives the same as its rows as
                dicts. The keys `id` and `weight`, in any letter case, are the persona's id and weight, and so is a
                frame's index if it is named `id`. The other keys are its profile. Missing values are left out, and a
                list reads as "cat, dog". Of two keys in a dict that differ only in case, the later one's value is kept.

        Raises:
            InputError: If there is nobody, an id is repeated, a weight is not above 0, or two of a
                frame's columns have the same name in any letter case.
        """
        texts = _frame_as_texts(personas) if isinstance(personas, pd.DataFrame) else _rows_as_texts(personas)
        if not len(texts):
            raise InputError("there are no personas. Write at least one, such as {age: 34, party: Democrat}.")
        if (long := np.flatnonzero(np.any([texts[name].str.len() > MAX_TEXT for name in texts], axis=0))).size:
            raise InputError(
                f"persona {long[0] + 1} has a value longer than the limit of {MAX_TEXT:,} characters. "
                "Give a long biography with `with_biographies`, or `biographies:` in a study file."
            )
        typed = texts.reindex(columns=["id", "weight"]).astype(object)
        ids = typed["id"].fillna(pd.Series(numbered_ids(len(texts)), dtype=object))
        if ids.duplicated().any():
            raise InputError(f"duplicate persona id {ids[ids.duplicated()].iloc[0]!r}. Give each persona its own.")
        weights = pd.to_numeric(typed["weight"].fillna(1), errors="coerce").to_numpy(float)
        if (bad := np.flatnonzero(~((weights > 0) & np.isfinite(weights)))).size:
            weight = typed["weight"][bad[0]]
            raise InputError(
                f"persona {bad[0] + 1} has the weight {weight!r}. A survey weight must be above 0. For a table of "
                "counts with empty cells, use `read_cells`, or `cells:` in a study file."
            )
        profiles = texts.drop(columns=list(typed), errors="ignore").apply(one_spelling)
        return cls(profiles, weights, ids.to_numpy(), pd.DataFrame(index=ids.index), chosen_by=tuple(profiles))

    @classmethod
    def from_margins(cls, margins: Margins, size: int, seed: int = 0) -> "Population":
        """Invent people who meet each margin to the nearest person. The fields are independent of each other.

        Args:
            margins: For each field, each value's share, as fractions, percentages or counts:
                `{"sex": {"female": 51, "male": 49}}`.
            size: How many people to make.
            seed: Seeds which values go together.
        """
        rows = np.arange(_checked_size(size))
        columns = {}
        for name, shares in as_shares(margins).items():
            codes = np.repeat(np.arange(len(shares)), apportion(shares.to_numpy(), size))
            order = shuffled(rows, seed, "margins", name)
            columns[name] = pd.Categorical.from_codes(codes[order], list(shares.index))
        note = "The personas were made from margins alone, so their profile fields are unrelated to each other."
        profiles, extra = pd.DataFrame(columns), pd.DataFrame(index=range(size))
        return cls(profiles, np.ones(size), numbered_ids(size), extra, notes=(note,), chosen_by=tuple(columns))

    @classmethod
    def crossed(cls, margins: Margins) -> "Population":
        """Make one persona for each combination of the fields' values, weighted as if the fields were independent.

        Args:
            margins: For each field, each value's share, as for `from_margins`.
        """
        shares = {name: own[own > 0] for name, own in as_shares(margins).items()}
        _checked_size(math.prod(map(len, shares.values())))
        cells = pd.MultiIndex.from_product([own.index for own in shares.values()], names=list(shares))
        columns = {name: pd.Categorical(cells.get_level_values(name), own.index) for name, own in shares.items()}
        weights = np.prod([own[cells.get_level_values(name)] for name, own in shares.items()], axis=0)
        note = f"The personas are the {len(cells):,} combinations of {', '.join(shares)}, weighted as if unrelated."
        profiles, extra = pd.DataFrame(columns), pd.DataFrame(index=range(len(cells)))
        return cls(profiles, weights, numbered_ids(len(cells)), extra, notes=(note,), chosen_by=tuple(columns))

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
        """Return everyone's value of a field, as a categorical column.

        Args:
            name: A profile or extra field, in any letter case.
        """
        name = require(name, self.fields, "profile or extra field")
        return self.profiles[name] if name in self.profiles else self.extra[name]

    def in_order(self, name: str) -> pd.Series:
        """Return a field as `column` does, with its values in the order in which a table should list them.

        That is the order of the source's codes, if it had any. Bands and known scales run from one end to the other.

        Args:
            name: A profile or extra field, in any letter case.
        """
        values = self.column(name)
        labels, coding = list(values.cat.categories), self.codebook.get(field_key(str(values.name)))
        if coding and coding.numbers(labels):
            listed = {normalise_label(label): place for place, label in enumerate(coding.codes)}
            labels.sort(key=lambda label: listed[normalise_label(label)])
        return values.cat.reorder_categories(natural_order(labels))

    def name(self, persona: int) -> str:
        """Return the one name that a persona has in prompts, the store and reports, such as "Person 7".

        If the profile has a field `name`, it is that. A name that several people have is followed by the persona's id.

        Args:
            persona: The persona's id.
        """
        return (self.own_names and self.own_names[persona]) or f"Person {persona}"

    @cached_property
    def own_names(self) -> list[str | None]:
        """Each persona's name if the profile has a field `name`, or None where it has none. Otherwise it is empty."""
        if not (column := lookup("name", self.profiles)):
            return []
        names = self.profiles[column].astype(object)
        names = names.where(~names.str.fullmatch(r"Person \d+", case=False, na=True))
        shared = names.duplicated(keep=False).tolist()
        return [
            (f"{name} {persona}" if shared[persona] else name) if isinstance(name, str) else None
            for persona, name in enumerate(names)
        ]

    def with_biographies(self, source: Biographies) -> "Population":
        """Give the people their biographies or interviews, which a language model reads with their profiles.

        Args:
            source: A folder with a .txt or .md file for each person, named for their id. Or a dict by id, whose
                values are texts or `pathlib.Path`s. Those whom it leaves out keep any that they have.

        Example:
            >>> people = sw.Population.of([{"id": "a", "age": 34}]).with_biographies({"a": "I drive a bus."})
            >>> people.biographies.tolist()
            ['I drive a bus.']
        """
        texts = biographies_for(self.source_ids.tolist(), source)
        return replace(
            self, biographies=texts if self.biographies is None else np.where(texts == "", self.biographies, texts)
        )

    def take(self, rows: np.ndarray) -> "Population":
        """Return the people at some rows, numbered from 0 again.

        Args:
            rows: Row numbers, which may repeat.
        """
        return replace(
            self,
            profiles=self.profiles.iloc[rows].reset_index(drop=True),
            extra=self.extra.iloc[rows].reset_index(drop=True),
            weights=self.weights[rows],
            source_ids=self.source_ids[rows],
            recorded={key: values[rows] for key, values in self.recorded.items()},
            biographies=None if self.biographies is None else self.biographies[rows],
        )

    def sample(self, size: int, seed: int = 0) -> "Population":
        """Draw people by weight, with replacement. Each drawn persona has weight 1.

        Args:
            size: How many to draw.
            seed: Seeds the draw.
        """
        return self._drawn(self._draw(np.arange(len(self)), _checked_size(size), seed, "sample"))

    def where(self, condition: Mapping[str, Any] | None = None, /, **more: Any) -> "Population":
        """Return those who meet a condition: `where(party="Democrat", Q20="Yes", age={"min": 30})`.

        Args:
            condition: By field or question id, a wanted value, a list of them, or a range with `min`, `max` or both.
                All of the names must hold.
            **more: The same, as keywords.

        Raises:
            InputError: If a name or value is unknown, or nobody meets the condition.
        """
        wanted = {**(condition or {}), **more}
        keep = self.meets_all(wanted)
        if not self.weights[keep].any():
            raise InputError(f"nobody meets the filter {wanted}. Loosen it.")
        notes = *self.notes, f"The people are only those whose {described(wanted)}."
        return replace(self.take(np.flatnonzero(keep)), notes=notes, chosen_by=(*self.chosen_by, *wanted))

    def meets_all(self, condition: Mapping[str, Any]) -> np.ndarray:
        """Return, for each person, whether they meet a condition.

        Args:
            condition: Wanted values by field or question id, as for `where`. Everyone meets an empty one.
        """
        return np.all([np.ones(len(self), bool), *(self.meets(*pair) for pair in condition.items())], axis=0)

    def meets(self, name: str, wanted: Any) -> np.ndarray:
        """Return, for each person, whether they have a wanted value in a field or gave a wanted recorded answer.

        Args:
            name: A field or a question's id.
            wanted: A value, a list of values, or a range with `min`, `max` or both.
        """
        if lookup(name, self.fields):
            return holds(name, self.column(name), wanted)
        question = self.questions[require(name, [*self.fields, *self.questions.ids], "field or question")]
        return question.kind.matches([self.recorded[item.key] for item in question.items()], wanted)

    def rake(self, margins: Margins, trim: float | None = None) -> "Population":
        """Reweight the people to target shares, starting from their present weights.

        Args:
            margins: For each field, each value's share, as fractions, percentages or counts. People with no value for
                a field keep their share of the weight.
            trim: The largest weight allowed, as a multiple of the mean.

        Raises:
            InputError: If the targets cannot be met, or a value has no target.
        """
        targets = as_shares(margins)
        weights = rake(self.weights, {name: self.column(name) for name in targets}, targets, trim)
        note = (
            f"Weights were raked to {', '.join(targets)}: {len(self):,} people have an effective size of "
            f"{effective_size(weights):,.0f}, and the largest weight is {weights.max():.1f} times the mean."
        )
        return replace(self, weights=weights, notes=(*self.notes, note), chosen_by=(*self.chosen_by, *targets))

    def quota(self, quotas: Margins, size: int, seed: int = 0) -> "Population":
        """Draw people by weight, with replacement, so as to fill each quota to the nearest person.

        Args:
            quotas: For each field, each value's share, as fractions, percentages or counts.
            size: How many to draw.
            seed: Seeds the draw.

        Raises:
            InputError: If no draw of this size can fill all the quotas.
        """
        targets = as_shares(quotas)
        cells = fill_quotas(self.weights, {n: self.column(n) for n in targets}, targets, _checked_size(size))
        rows = np.concatenate([self._draw(pool, count, seed, "quota", n) for n, (pool, count) in enumerate(cells)])
        # Shuffled, or the first small group would hold only the first cell.
        drawn = self._drawn(rows[shuffled(size, seed, "quota order")])
        return replace(drawn, chosen_by=(*self.chosen_by, *targets))

    def segments(self, fields: Iterable[str]) -> "Population":
        """Make one persona for each combination of some fields' values, weighted by its real share.

        Args:
            fields: Profile fields. The personas have only these, and no recorded answers.
        """
        names = [require(name, self.profiles, "profile field") for name in fields]
        if not names:
            raise InputError("segments need at least one profile field.")
        cells = self.profiles.groupby(names, observed=True, dropna=False).ngroup().to_numpy()
        weights = np.bincount(cells, self.weights) / self.weights.sum()
        first = np.unique(cells, return_index=True)[1][weights > 0]
        profiles = self.profiles[names].iloc[first].reset_index(drop=True)
        ids = numbered_ids(len(first))
        note = f"The personas are {len(first)} segments by {', '.join(names)}, each weighted by its real share."
        note += " Skip logic, rankings and numbers get one draw per segment, so they need many `replicates`."
        extra = pd.DataFrame(index=profiles.index)
        notes = *self.notes, note
        people = Population(profiles, weights[weights > 0], ids, extra, self.bands, areas=self.areas)
        return replace(people, notes=notes, chosen_by=self.chosen_by, codebook=self.codebook)

    def _draw(self, pool: np.ndarray, size: int, *key: object) -> np.ndarray:
        cumulative = np.cumsum(self.weights[pool])
        return pool[np.searchsorted(cumulative, uniforms(np.arange(size), *key) * cumulative[-1], side="right")]

    def _drawn(self, rows: np.ndarray) -> "Population":
        return replace(self.take(rows), weights=np.ones(len(rows)), sampled=True)


def distribution_key(question: Question) -> str:
    """Where `recorded` keeps people by options, if the survey gave whole distributions."""
    return f"{question.id}\ndistribution"


def has_answer(coded: np.ndarray) -> np.ndarray:
    """Which of an item's coded answers are not missing."""
    if coded.dtype == object:
        return coded != ""
    return ~np.isnan(coded) if coded.dtype == float else coded >= 0


def records(frame: pd.DataFrame) -> list[dict[str, str]]:
    """Each row's values by column, without the missing ones."""
    rows = frame.astype(object).to_numpy().tolist()
    names = list(frame)
    return [{name: value for name, value in zip(names, row, strict=True) if isinstance(value, str)} for row in rows]


def one_spelling(values: pd.Series) -> pd.Series:
    """Texts as a categorical column, in which each label is spelt as it first was."""
    first: dict[str, str] = {}
    spelling = {text: first.setdefault(normalise_label(text), text) for text in values.dropna().unique()}
    return values.map(spelling).astype("category")


def numbered_ids(count: int) -> np.ndarray:
    """Ids from "1" on, for people who have none of their own."""
    return np.arange(1, count + 1).astype(str).astype(object)


def _rows_as_texts(personas: Any) -> pd.DataFrame:
    if isinstance(personas, str | PathLike):
        raise InputError(
            f"the people are the text {str(personas)[:60]!r}. {_GIVE_PEOPLE} For a file, pass "
            "pandas.read_csv(path), or sw.read_survey(path).people."
        )
    if isinstance(personas, Mapping):
        raise InputError("the people are one dict. Put one persona in a list, or columns in a pandas.DataFrame.")
    if not np.iterable(personas):
        raise InputError(f"the people are {personas!r:.60}. {_GIVE_PEOPLE}")
    spelling = {"id": "id", "weight": "weight"}
    rows = []
    for number, persona in enumerate(personas, 1):
        if not hasattr(persona, "items"):
            raise InputError(f"persona {number} is {persona!r:.60}. {_GIVE_PEOPLE}")
        texts = {key: _profile_text(value) for key, value in persona.items()}
        rows.append({_field_name(key, spelling): text for key, text in texts.items() if text is not None})
    return pd.DataFrame(rows, index=range(len(rows)))


def _frame_as_texts(frame: pd.DataFrame) -> pd.DataFrame:
    """What `_rows_as_texts` makes of the frame's rows, but a column at a time."""
    columns = [*_id_levels(frame), *frame.items()]
    if again := repeated(str(key) for key, _ in columns):
        raise InputError(
            f"the frame has more than one column named {listing(dict.fromkeys(again))}, in any letter case. "
            "Rename or drop the others. An index named id counts as a column."
        )
    spelling = {"id": "id", "weight": "weight"}
    named = {_field_name(key, spelling): _column_as_texts(cells) for key, cells in columns}
    texts = pd.DataFrame(named, index=range(len(frame))).dropna(axis="columns", how="all")
    # In rows, a field takes its place from the first persona that has a value for it.
    return texts[sorted(texts, key=lambda name: texts[name].first_valid_index())]


def _id_levels(frame: pd.DataFrame) -> list[tuple[object, pd.Index]]:
    """The levels of the index that are named id, unless they only repeat the id column."""
    levels = [frame.index.get_level_values(n) for n, key in enumerate(frame.index.names) if normalise_name(key) == "id"]
    own = [pd.Index(cells) for key, cells in frame.items() if normalise_name(key) == "id"]
    return [(ids.name, ids) for ids in levels if not any(map(ids.equals, own))]


def _column_as_texts(cells: pd.Series | pd.Index) -> pd.Series:
    """Each distinct value is read once. Objects are all read, since they may be lists, or hold both 1 and True."""
    if cells.dtype.kind == "O" and infer_dtype(cells) not in ("string", "categorical"):
        rows = codes = np.arange(len(cells))
    else:
        _, rows, codes = np.unique(pd.factorize(cells)[0], return_index=True, return_inverse=True)
    texts = [_profile_text(value) for value in cells.take(rows).tolist()]
    return pd.Series(pd.array(texts, "str")[codes])


def _profile_text(value: Any) -> str | None:
    """A value as a persona is shown it, or None if it is missing."""
    if isinstance(value, Mapping) or not is_list_like(value):
        return None if pd.isna(value) else as_text(value)
    texts = [text for text in map(_profile_text, value) if text is not None]
    return ", ".join(sorted(texts) if isinstance(value, Set) else texts) or None


def _field_name(key: object, spelling: dict[str, str]) -> str:
    return spelling.setdefault(normalise_name(key), key if isinstance(key, str) else as_text(key))


def _checked_size(size: int) -> int:
    if not 1 <= size <= MAX_SIZE:
        raise InputError(f"size must be from 1 to {MAX_SIZE:,}, and is {size:,}.")
    return size
