"""People as rows of numbers: their profile, and the principal components of their other recorded answers."""

import dataclasses
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import listing
from simworld.core.text import lookup, normalise_label, normalise_name
from simworld.survey.binning import as_numbers, banded
from simworld.survey.harmonise import matching_question, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Item, Question, Questions
from simworld.survey.subgroups import band_starts

LEVELS = 60  # without the multilevel method, a field's rarer values count as average
_FEW_LEVELS = 12  # a field with more has a variance of its own, as areas do
_COMPONENTS, _EXACT_UP_TO = 80, 600
_MOST_ROWS = 20_000
_MOST_CROSSED = 40
EXACT = "\nexact"  # after a field's name, its numbers themselves and not their bands
_CODE = re.compile(r"(.*[ _.])?(id|code|number|no)|.*(fips|geoid).*")


@dataclass
class Features:
    """Every column is centred, so a missing or unseen value counts as the average."""

    fields: dict[str, dict[str, Any]]  # by profile field: its levels, their shares and any bands
    inputs: list[str]  # ids of the fit's questions whose answers are used
    means: np.ndarray
    components: np.ndarray  # answer columns by principal components
    multilevel: bool = False
    # The levels of the fields that are no columns.
    many_valued: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    # The field of areas, its levels and their predictors, if there are any.
    areas: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def learn(
        cls, fit: Population, fields: list[str], inputs: list[Question], multilevel: bool, areas: pd.DataFrame | None
    ) -> "Features":
        """`areas` is what the personas' table knows of each area."""
        predictors = _area_predictors(areas, fields) if multilevel and areas is not None else {}
        learned, many_valued = {}, {}
        for name in fields:
            counts, bands = fit.profiles[name].value_counts(), band_starts(fit, name)
            if multilevel and (name == predictors.get("field") or ((counts > 0).sum() > _FEW_LEVELS and not bands)):
                many_valued[name] = list(counts.index[counts > 0])
            else:
                learned[name] = _learn_field(fit, name)
                if multilevel and bands and name not in fit.bands:  # the numbers may be codes, such as of states
                    many_valued[name + EXACT] = list(counts.index[counts > 0])
        rest = multilevel, many_valued, predictors
        if not inputs:
            return cls(learned, [], np.zeros(0), np.zeros((0, 0)), *rest)
        sample = fit.take(np.arange(0, len(fit), 1 + len(fit) // _MOST_ROWS))
        columns = _answer_columns(sample, Questions(inputs), fit)
        means = np.nansum(columns, axis=0) / np.maximum((~np.isnan(columns)).sum(axis=0), 1)
        centred = np.nan_to_num(columns - means)
        is_wide = multilevel and centred.shape[1] > _EXACT_UP_TO
        variances, directions = _strongest(centred) if is_wide else np.linalg.eigh(centred.T @ centred / len(centred))
        top = np.argsort(-variances)[:_COMPONENTS]
        top = top[variances[top] > 1e-9]
        return cls(learned, [question.id for question in inputs], means, directions[:, top], *rest)

    def described(self) -> dict[str, Any]:
        """All but the arrays, as JSON values."""
        return {name: getattr(self, name) for name in ("fields", "inputs", "multilevel", "many_valued", "areas")}

    @property
    def groups(self) -> np.ndarray:
        """Each column's group: the profile, the few strongest components, the rest, or the predictors of areas."""
        levels = sum(len(field["levels"]) for field in self.fields.values())
        predictors = np.full(len(self.areas["values"][0]) if self.areas else 0, 3)
        return np.r_[np.zeros(1 + levels, int), predictors, np.where(np.arange(self.components.shape[1]) < 8, 1, 2)]

    @property
    def profile_width(self) -> int:
        """The number of columns before the components."""
        return len(self.groups) - self.components.shape[1]

    @property
    def crossed(self) -> list[str]:
        """The fields that may interact."""
        names = [name for name, field in self.fields.items() if len(field["levels"]) > 1]
        names += [name for name in self.many_valued if not name.endswith(EXACT)]
        return names[:_MOST_CROSSED] if self.multilevel else []

    def columns_of(self, name: str) -> list[int]:
        """A field's columns, if it has any."""
        owners = [own for own, field in self.fields.items() for _ in field["levels"]]
        return [n for n, own in enumerate(owners, 1) if own == name]

    def codes(self, people: Population) -> dict[str, np.ndarray]:
        """By field: each person's level, or -1 for none. Areas that the fit lacks are numbered after its own."""
        found = {name: _level_codes(people.column(name), field) for name, field in self.fields.items()}
        for name, levels in self.many_valued.items():
            values = people.column(name.removesuffix(EXACT))
            known, own = _level_codes(values, {"levels": levels, "bands": ()}), values.cat.codes.to_numpy(int)
            found[name] = np.where((known < 0) & (own >= 0), len(levels) + own, known)
        return found

    def of(self, people: Population, fit: Population) -> np.ndarray:
        """People by features. The first is the constant."""
        blocks = [np.ones((len(people), 1))]
        for name, field in self.fields.items():
            codes = _level_codes(people.column(name), field)
            table = np.vstack([np.eye(len(field["levels"])) - field["shares"], np.zeros(len(field["levels"]))])
            blocks.append(table[codes])
        if self.areas:
            table = np.array(self.areas["values"])
            codes = _level_codes(people.column(self.areas["field"]), self.areas)
            blocks.append(np.vstack([table, np.zeros(table.shape[1])])[codes])
        if self.inputs:
            inputs = Questions(fit.questions[id] for id in self.inputs)
            parts = np.array_split(np.arange(len(people)), 1 + len(people) // _MOST_ROWS)
            columns = (_answer_columns(people.take(rows), inputs, fit) for rows in parts)
            blocks.append(np.vstack([np.nan_to_num(each - self.means) @ self.components for each in columns]))
        return np.hstack(blocks)

    def share_of(self, questions: list[Question], fit: Population) -> np.ndarray:
        """The part of the fit's components that comes from these of the inputs, given in their order."""
        if not self._widths:
            for each in (fit.questions[id] for id in self.inputs):
                self._widths.append(1 if each.kind.is_number else sum(_coded(item).shape[1] for item in each.items()))
        wanted = Questions(questions)
        own = np.repeat([id in wanted for id in self.inputs], self._widths)
        return np.nan_to_num(_answer_columns(fit, wanted, fit) - self.means[own]) @ self.components[own]

    @cached_property
    def _widths(self) -> list[int]:
        """The number of answer columns of each input, once `share_of` has needed them."""
        return []

    def unseen(self, people: Population) -> list[str]:
        """Notes on what these people's profiles hold that the fit cannot use."""
        notes = []
        used = [*self.fields, *self.many_valued, *self.areas.get("names", ())]
        if unknown := [name for name in people.profiles if not lookup(name, used)]:
            notes.append(f"The fit has no profile field {listing(unknown)}, so its predictions ignore that.")
        for name, field in self.fields.items():
            values = people.column(name)
            if (unlearned := values[(_level_codes(values, field) < 0) & values.notna()]).size:
                notes.append(
                    f"{len(unlearned):,} of {len(people):,} personas have a value of {name} that the fit has not "
                    f"learned ({listing(unlearned.unique(), 4)}), and count as average in it. It knows "
                    f"{listing(field['levels'], 6)}."
                )
        if self.areas:
            notes.append(f"The predictors of each {self.areas['field']} are {listing(self.areas['names'])}.")
        for name, codes in self.codes(people).items():
            levels = self.many_valued.get(name)
            if levels and not name.endswith(EXACT) and (new := people.column(name)[codes >= len(levels)].unique()).size:
                notes.append(
                    f"The fit has nobody whose {name} is {listing(new, 6)}, so those estimates rest on other people. "
                    f"It does have people from {listing(levels, 4)}."
                )
        return notes


def _learn_field(fit: Population, name: str) -> dict[str, Any]:
    starts = band_starts(fit, name)
    values = banded(fit.profiles[name], starts) if starts else fit.profiles[name]
    counts = values.value_counts().iloc[:LEVELS]
    counts = counts[counts > 0]
    return {"levels": list(counts.index), "shares": (counts / counts.sum()).tolist(), "bands": starts}


def _area_predictors(areas: pd.DataFrame, fields: list[str]) -> dict[str, Any]:
    """Standardised numbers, and a centred column for each value of the rest. The fit's own fields are left out."""
    keys = [name for name in areas if lookup(name, fields) and areas[name].is_unique]
    columns, names = [], []
    for name in areas:
        values = areas[name].dropna()
        numbers = as_numbers(areas[name].tolist())
        if lookup(name, fields) or _CODE.fullmatch(normalise_name(name)) or values.nunique() < 2:
            continue
        if np.isfinite(numbers).sum() == len(values):
            columns.append(np.nan_to_num((numbers - np.nanmean(numbers)) / np.nanstd(numbers))[:, None])
        elif values.nunique() <= min(len(areas) / 2, LEVELS):
            indicators = pd.get_dummies(areas[name]).to_numpy(float)
            columns.append((indicators - indicators.mean(axis=0)) / 2)
        else:
            continue
        names.append(name)
    if not (keys and columns):
        return {}
    about = {
        "field": lookup(keys[0], fields),
        "levels": areas[keys[0]].fillna("").tolist(),
        "bands": (),
        "names": names,
    }
    return about | {"columns": list(areas), "values": np.hstack(columns).tolist()}


def _strongest(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading variances and directions by subspace iteration, whose cost grows only in step with the columns."""
    directions = np.random.default_rng(0).standard_normal((centred.shape[1], _COMPONENTS + 20))
    for _ in range(4):
        directions = np.linalg.qr(centred.T @ (centred @ directions))[0]
    scores = centred @ directions
    variances, turns = np.linalg.eigh(scores.T @ scores / len(centred))
    return variances, directions @ turns


def _level_codes(values: pd.Series, field: dict[str, Any]) -> np.ndarray:
    values = banded(values, field["bands"]) if field["bands"] else values
    places = {normalise_label(level): n for n, level in enumerate(field["levels"])}
    return np.array([*(places.get(normalise_label(label), -1) for label in values.cat.categories), -1])[
        values.cat.codes
    ]


def _answer_columns(people: Population, inputs: Questions, fit: Population) -> np.ndarray:
    """One column per option and one for the position on a scale, NaN where there is no answer."""
    theirs = {question.id: question for question in inputs}
    if people.questions is not fit.questions or any(each.same_as for each in fit.questions):
        theirs = {other.id: each for each in people.questions if (other := matching_question(each, fit.questions))}
    blocks = []
    for question in inputs:
        for item in question.items():
            answers = recorded_answers(people, item, theirs[question.id])
            is_number = question.kind.is_number
            blocks.append(_ranked(answers, fit.recorded[item.key]) if is_number else _coded(item)[answers])
    return np.hstack(blocks)


def _coded(item: Item) -> np.ndarray:
    """The columns for each option, and a last row of NaN for no answer."""
    count = len(item.options)
    position = np.full(count, np.nan)
    position[item.on_scale] = np.linspace(-1, 1, item.on_scale.sum())
    columns = [] if item.question.kind.joint_items else list(np.eye(count) / 2)
    if item.ordered or not columns:
        columns.append(position)
    return np.vstack([np.column_stack(columns), np.full(len(columns), np.nan)])


def _ranked(numbers: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Numbers as their rank among the fit's, from -1 to 1, so that an outlier cannot take over."""
    known = np.sort(reference[~np.isnan(reference)])
    rank = (np.searchsorted(known, numbers) + np.searchsorted(known, numbers, side="right")) / max(len(known), 1)
    return np.where(np.isnan(numbers), np.nan, rank - 1)[:, None]
