"""People grouped by one profile field at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simworld.core.metrics import effective_size, normalise
from simworld.core.text import normalise_label
from simworld.survey.binning import as_numbers, banded
from simworld.survey.harmonise import normalised_labels
from simworld.survey.population import Population

_MOST_LEVELS = 12


class Crosstab(NamedTuple):
    shares: np.ndarray  # groups by options; NaN for a group with no answers
    sizes: np.ndarray  # each group's effective number of respondents


@dataclass(frozen=True)
class Subgroups:
    """Group 0 is everyone. The others are the common values of each field."""

    labels: list[tuple[str, str]]  # field and value
    bands: dict[str, tuple[float, ...]]

    @classmethod
    def of(cls, people: Population, fields: list[str], least: int = 30, most: int = _MOST_LEVELS) -> "Subgroups":
        """Group by each field's `most` commonest values among those that at least `least` people have."""
        labels, bands = [("", "")], {}
        for name in fields:
            bands[name] = starts = band_starts(people, name)
            counts = (banded(people.column(name), starts) if starts else people.column(name)).value_counts()
            common = counts[counts >= least].index[:most]
            if len(common) > 1:
                labels += [(name, label) for label in common]
        return cls(labels, bands)

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(field for field, _ in self.labels[1:]))

    def within(self, field: str) -> np.ndarray:
        """The numbers of a field's groups."""
        return np.flatnonzero([name == field for name, _ in self.labels])

    def members(self, people: Population) -> np.ndarray:
        """Groups by people: whether each person is in each group."""
        members = np.ones((len(self.labels), len(people)), bool)
        for name in self.fields:
            values = people.column(name)
            labels = normalised_labels(banded(values, self.bands[name]) if self.bands[name] else values)
            for group in self.within(name):
                members[group] = labels == normalise_label(self.labels[group][1])
        return members


def band_starts(people: Population, name: str) -> tuple[float, ...]:
    """The field's declared bands, or sixths if it is bare numbers with too many values to treat as labels."""
    values = people.column(name)
    numbers = as_numbers(values.cat.categories)
    if name in people.bands or len(numbers) <= _MOST_LEVELS or np.isnan(numbers).any() or values.isna().all():
        return people.bands.get(name, ())
    sixths = np.nanquantile(np.append(numbers, np.nan)[values.cat.codes], np.arange(1, 6) / 6)
    return tuple(np.unique(sixths).tolist())


def composition(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Groups by groups: the share of each row's group that is in each column's. Row 0 is everyone's."""
    return normalise(members * weights) @ members.T


def indicators(choices: np.ndarray, count: int) -> np.ndarray:
    """Choices as rows of zeros and a one. A missing choice is all zeros."""
    return np.eye(count + 1, count)[choices]


def cross_tabulate(members: np.ndarray, weights: np.ndarray, answers: np.ndarray) -> Crosstab:
    """Each group's weighted mean of `answers`, which are indicators or probabilities."""
    weighted = members * (weights * answers.any(axis=1))
    return Crosstab(normalise(weighted @ answers), np.array([effective_size(row) for row in weighted]))
