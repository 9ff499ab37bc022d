"""A question that was asked at several dates. One wave sets the level, and the others lend the gaps between groups."""

from collections.abc import Sequence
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
        if not fit.wave or not (found := (values := fit.in_order(fit.wave))[answered].dropna().unique()).size:
            return None
        labels = list(found)
        if all(map(readings, labels)):
            clear = all(is_later(a, b) is not None for a in labels for b in labels if a != b)
            # Of 03/04/2020, take the reading that the other dates all allow.
            day_first = not any(len(each := readings(x)) == 1 and _is_month_first(x, each[0]) for x in labels)
            days = {label: readings(label)[0 if day_first else -1] for label in labels}
            distinct = sorted(set(days.values()))
            places = {label: distinct.index(days[label]) for label in labels}
        else:
            numbered = all(any(map(str.isdigit, label)) and not readings(label) for label in labels)
            labels = [label for label in values.cat.categories if label in labels] if numbered else labels
            places, clear = {label: n for n, label in enumerate(labels)}, numbered or len(labels) == 1
        dates = [next(label for label in labels if places[label] == n) for n in range(max(places.values()) + 1)]
        target = len(dates) - 1 if as_of is None else _up_to(as_of, dates)
        codes = np.array([*(places.get(label, target) for label in values.cat.categories), target])
        return cls(dates, codes[values.cat.codes], target, clear)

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


def _is_month_first(text: str, day: tuple[int, int, int]) -> bool:
    return "/" in text and day[2] > 12 and text.strip().lstrip("0").startswith(f"{day[1]}/")


def _up_to(as_of: str, dates: list[str]) -> int:
    named = [n for n, date in enumerate(dates) if normalise_label(date) == normalise_label(as_of)]
    if not (found := named or [n for n, date in enumerate(dates) if is_later(date, as_of) is False]):
        raise InputError(f"`as_of` is {as_of!r}, and no wave is of that date or before it. They are {listing(dates)}.")
    return found[-1]
