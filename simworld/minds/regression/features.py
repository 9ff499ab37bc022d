"""People as rows of numbers: their profile, and the principal components of their other recorded answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import listing
from simworld.core.text import lookup, normalise_label
from simworld.survey.binning import banded
from simworld.survey.harmonise import matching_question, normalised_labels, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Item, Question, Questions
from simworld.survey.subgroups import band_starts

LEVELS = 60  # a field's rarer values count as average
_COMPONENTS = 80
_MOST_ROWS = 20_000


@dataclass
class Features:
    """Every column is centred, so a missing or unseen value counts as the average."""

    fields: dict[str, dict[str, Any]]  # by profile field: its levels, their shares and any bands
    inputs: list[str]  # ids of the fit's questions whose answers are used
    means: np.ndarray
    components: np.ndarray  # answer columns by principal components

    @classmethod
    def learn(cls, fit: Population, fields: list[str], inputs: list[Question]) -> "Features":
        learned = {name: _learn_field(fit, name) for name in fields}
        if not inputs:
            return cls(learned, [], np.zeros(0), np.zeros((0, 0)))
        sample = fit.take(np.arange(0, len(fit), 1 + len(fit) // _MOST_ROWS))
        columns = _answer_columns(sample, Questions(inputs), fit)
        means = np.nansum(columns, axis=0) / np.maximum((~np.isnan(columns)).sum(axis=0), 1)
        centred = np.nan_to_num(columns - means)
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        top = np.argsort(-variances)[:_COMPONENTS]
        top = top[variances[top] > 1e-9]
        return cls(learned, [question.id for question in inputs], means, directions[:, top])

    @property
    def groups(self) -> np.ndarray:
        """Each column's group: the profile, the few strongest components, or the rest."""
        levels = sum(len(field["levels"]) for field in self.fields.values())
        return np.r_[np.zeros(1 + levels, int), np.where(np.arange(self.components.shape[1]) < 8, 1, 2)]

    def of(self, people: Population, fit: Population) -> np.ndarray:
        """People by features. The first is the constant."""
        blocks = [np.ones((len(people), 1))]
        for name, field in self.fields.items():
            codes = _level_codes(people.column(name), field)
            table = np.vstack([np.eye(len(field["levels"])) - field["shares"], np.zeros(len(field["levels"]))])
            blocks.append(table[codes])
        if self.inputs:
            inputs = Questions(fit.questions[id] for id in self.inputs)
            parts = np.array_split(np.arange(len(people)), 1 + len(people) // _MOST_ROWS)
            columns = (_answer_columns(people.take(rows), inputs, fit) for rows in parts)
            blocks.append(np.vstack([np.nan_to_num(each - self.means) @ self.components for each in columns]))
        return np.hstack(blocks)

    def share_of(self, questions: list[Question], fit: Population) -> np.ndarray:
        """The part of the fit's components that comes from these of the inputs, given in their order."""
        inputs = (fit.questions[id] for id in self.inputs)
        widths = [1 if each.kind.is_number else sum(_coded(item).shape[1] for item in each.items()) for each in inputs]
        own = np.repeat([id in Questions(questions) for id in self.inputs], widths)
        return np.nan_to_num(_answer_columns(fit, Questions(questions), fit) - self.means[own]) @ self.components[own]

    def unseen(self, people: Population) -> list[str]:
        """Notes on what these people's profiles hold that the fit cannot use."""
        notes = []
        if unknown := [name for name in people.profiles if not lookup(name, self.fields)]:
            notes.append(f"The fit has no profile field {listing(unknown)}, so its predictions ignore that.")
        for name, field in self.fields.items():
            values = people.column(name)
            if (unlearned := values[(_level_codes(values, field) < 0) & values.notna()]).size:
                notes.append(
                    f"{len(unlearned):,} of {len(people):,} personas have a value of {name} that the fit has not "
                    f"learned ({listing(unlearned.unique(), 4)}), and count as average in it. It knows "
                    f"{listing(field['levels'], 6)}."
                )
        return notes


def _learn_field(fit: Population, name: str) -> dict[str, Any]:
    starts = band_starts(fit, name)
    values = banded(fit.profiles[name], starts) if starts else fit.profiles[name]
    counts = values.value_counts().iloc[:LEVELS]
    counts = counts[counts > 0]
    return {"levels": list(counts.index), "shares": (counts / counts.sum()).tolist(), "bands": starts}


def _level_codes(values: pd.Series, field: dict[str, Any]) -> np.ndarray:
    labels = normalised_labels(banded(values, field["bands"]) if field["bands"] else values)
    return pd.Index([normalise_label(level) for level in field["levels"]], dtype=object).get_indexer(labels)


def _answer_columns(people: Population, inputs: Questions, fit: Population) -> np.ndarray:
    """One column per option and one for the position on a scale, NaN where there is no answer."""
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
