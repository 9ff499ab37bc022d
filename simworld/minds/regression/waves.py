"""A question that was asked at several dates. One wave sets the level, and the others lend the gaps between groups."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simworld.core.errors import InputError, listing
from simworld.core.text import normalise_label
from simworld.minds.regression.design import Codes, Term, among
from simworld.minds.regression.logit import START, Effects
from simworld.survey.dates import in_years, is_later, readings
from simworld.survey.population import Population

DRIFT = 0.05  # the variance by which a group's gap moves in a year or less, as a multiple of `START`
_LEVEL = 200.0  # likewise for a wave's own level, which is as good as free
_WAVE = "\nwave"
_MOST_STEPS, _MOST_CELLS = 5, 100


class Waves(NamedTuple):
    """The dates of those who answered one question."""

    dates: list[str]  # in order
    of_people: np.ndarray  # each person's place among them. Those with no date count as the target's.
    target: int
    is_clear: bool  # whether the dates themselves told their order

    @classmethod
    def of(cls, fit: Population, answered: np.ndarray, as_of: str | None) -> "Waves | None":
        """None if none of them has a date. Dates that cannot be put in order keep that in which they were given."""
        if not fit.wave or not (found := (values := fit.column(fit.wave))[answered].dropna().unique()).size:
            return None
        places, is_clear = _in_order(list(found))
        dates = [next(label for label in places if places[label] == n) for n in range(max(places.values()) + 1)]
        target = len(dates) - 1 if as_of is None else _up_to(as_of, dates)
        codes = np.array([*(places.get(label, target) for label in values.cat.categories), target])
        return cls(dates, codes[values.cat.codes], target, is_clear)

    @property
    def date(self) -> str:
        return self.dates[self.target]

    def codes(self) -> Codes:
        """Factors that tell the other waves from the target, so that people who lack them stand for the target."""
        found = {_WAVE: np.where(self.of_people == self.target, -1, self.of_people)}
        return found | {name: np.where(beyond[self.of_people], 0, -1) for name, beyond, _ in self._steps()}

    def effects(self, fields: Sequence[str], codes: Codes, rows: np.ndarray) -> list[Effects]:
        """Each other wave's level, and a random walk in each field's gaps, so that nearer waves count for more."""
        codes = among(codes, rows)
        found = [Effects(Term.of([_WAVE], codes, len(self.dates)), _LEVEL * START, 1e9)]
        for name, _, years in self._steps():
            start = DRIFT * START * np.sqrt(max(years, 1))
            found += [Effects(Term.of([name, each], codes, _MOST_CELLS), start, 2, f"drift\n{each}") for each in fields]
        return found

    def _steps(self) -> list[tuple[str, np.ndarray, float]]:
        """Each step of the walk: its name, the waves beyond it and its length in years. Far waves share a step."""
        times = np.arange(len(self.dates), dtype=float)
        if all(map(readings, self.dates)):
            times = np.array([in_years(readings(date)[0]) for date in self.dates])
        steps = []
        for side in (-1, 1):
            away = side * (np.arange(len(self.dates)) - self.target)
            firsts = sorted(set(np.geomspace(1, away.max(), _MOST_STEPS).round().tolist())) if away.max() else []
            reached = 0.0
            for first, last in zip(firsts, [*firsts[1:], np.inf], strict=False):
                distance = np.abs(times - times[self.target])[(away >= first) & (away < last)].mean()
                steps.append((f"{_WAVE} {side * first:.0f}", away >= first, distance - reached))
                reached = distance
        return steps


def _in_order(labels: list[str]) -> tuple[dict[str, int], bool]:
    """Each label's wave, and whether the labels themselves tell that. Two spellings of one date are one wave."""
    numbers = {label: [int(each) for each in re.findall(r"\d+", label)] for label in labels}
    is_series = len({re.sub(r"\d+", "", normalise_label(label)) for label in labels}) == 1
    keys: dict[str, tuple[int, ...]]
    if all(map(readings, labels)):
        # Of 03/04/2020, take the reading that the other dates allow.
        day_first = not any(len(each := readings(x)) == 1 and _is_month_first(x, each[0]) for x in labels)
        days = {label: readings(label)[0 if day_first else -1] for label in labels}
        # A date of which only the year was understood may differ from another in the rest.
        rest = {label: numbers[label] if is_series else [n] for n, label in enumerate(labels)}
        keys = {label: day if day[1] else (*day, *rest[label]) for label, day in days.items()}
        pairs = ((a, b) for a, b in combinations(sorted(labels, key=keys.__getitem__), 2) if keys[a] != keys[b])
        is_clear = all(is_later(b, a) or (is_series and not days[a][1]) for a, b in pairs)
    else:
        is_clear = len(labels) == 1 or (is_series and all(len(each) == 1 for each in numbers.values()))
        keys = {label: tuple(numbers[label]) if is_clear else (n,) for n, label in enumerate(labels)}
    distinct = sorted(set(keys.values()))
    return {label: distinct.index(key) for label, key in keys.items()}, is_clear


def _is_month_first(text: str, day: tuple[int, int, int]) -> bool:
    return "/" in text and day[2] > 12 and text.strip().lstrip("0").startswith(f"{day[1]}/")


def _up_to(as_of: str, dates: list[str]) -> int:
    named = [n for n, date in enumerate(dates) if normalise_label(date) == normalise_label(as_of)]
    if not (found := named or [n for n, date in enumerate(dates) if is_later(date, as_of) is False]):
        raise InputError(f"`as_of` is {as_of!r}, and no wave is of that date or before it. They are {listing(dates)}.")
    return found[-1]
