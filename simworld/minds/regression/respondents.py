"""Who answered a question and when, what follows from that for its fit, and what a reader should be told of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from simworld.core.errors import listing
from simworld.minds.regression.coverage import same_surveys
from simworld.minds.regression.skew import Comparison, Skew
from simworld.minds.regression.waves import Waves
from simworld.survey.harmonise import unmatched_labels
from simworld.survey.population import Population

_COMPARED_UNDER = 0.75  # of the fit. If more than that answered, they are not compared with the rest.
_NAMED = 5


@dataclass
class Respondents:
    """Those of the fit's people who answered one question."""

    answered: np.ndarray
    is_gated: bool  # whether only some kinds of people were asked
    is_dated: bool = False  # whether the fit's other answers are of other times, and so must not predict these
    waves: Waves | None = None  # if there are several
    skews: list[Skew] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)  # to store with the question's basis
    notes: list[str] = field(default_factory=list)


class Assessor:
    """Sets each question's respondents beside the rest of one fit."""

    def __init__(self, fit: Population, as_of: str | None) -> None:
        self._fit, self._as_of = fit, as_of

    def assess(self, found: Respondents) -> None:
        """Fill in all but who answered."""
        if waves := Waves.of(self._fit, found.answered, self._as_of):
            self._date(found, waves)
        if not (found.waves or found.is_gated) and found.answered.mean() < _COMPARED_UNDER:
            self._compare(found)
        held = {name: set(self._fit.profiles[name][found.answered].unique()) for name in self._unmatched}
        # None of them has these labels, and they may well be here under other names.
        lacking = {name: [x for x in labels if x not in held[name]] for name, labels in self._unmatched.items()}
        if unmatched := {name: labels for name, labels in lacking.items() if labels}:
            found.about["unmatched"] = unmatched

    def _date(self, found: Respondents, waves: Waves) -> None:
        found.about["date"] = waves.date
        if undated := int(self._fit.column(str(self._fit.wave))[found.answered].isna().sum()):
            found.notes.append(f"{undated:,} answers have no `date`, and are taken to be of {waves.date}.")
        if len(waves.dates) == 1:
            return
        found.waves, found.is_dated = waves, True
        fresh = int((found.answered & (waves.of_people == waves.target)).sum())
        lent = f"with the gaps between groups from {found.answered.sum() - fresh:,} at other dates"
        found.about |= {"kind": "known", "basis": f"{fresh:,} real answers of {waves.date}, {lent}"}
        others = listing(date for date in waves.dates if date != waves.date)
        doubt = "" if waves.is_clear else " The dates' order is unclear. Write them like 2020-10-31, or set `as_of`."
        found.notes.append(
            f"estimated for {waves.date}. The answers of {others} lend only the gaps between groups.{doubt}"
        )

    def _compare(self, found: Respondents) -> None:
        fit, answered = self._fit, found.answered
        skews, count = self._comparison.skews(answered), f"{answered.sum():,} real answers"
        if "date" in found.about and (moved := [each.name for each in skews if not each.is_field]):
            dates = fit.column(str(fit.wave))
            if (dates[~answered].dropna() != found.about["date"]).mean() > 0.5:
                found.is_dated, skews = True, [each for each in skews if each.is_field]
                found.about |= {"kind": "known", "basis": count}
                found.notes.append(
                    f"those who answered differ from the rest of the fit on {listing(moved, 4)}. They are of another "
                    "date, so that is taken for a change of opinion, and only their profiles are adjusted for."
                )
        # A whole survey of one kind of people is a skewed pilot, and no follow-up.
        gates = [each for each in skews if each.only and answered[same_surveys(fit, answered)].mean() < 0.9]
        if gates:  # nothing can be learned of the rest, so there is no adjusting for them
            gate, found.is_gated = max(gates, key=lambda each: each.gap), True
            only = {"field": gate.name, "values": gate.only} if gate.is_field else {}
            found.about |= {"kind": "known", "basis": f"{count}, from only some kinds of people", "only": only}
            found.notes.append(
                f"only those whose {gate.name} is {listing(gate.only)} answered, so nothing is known of any others, "
                "and shares that include them have no interval. If it is a follow-up, give it an `ask_if` in the "
                "survey file."
            )
        elif skews:
            found.skews = skews
            found.notes.append(_skew_note(skews))

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._fit)

    @cached_property
    def _unmatched(self) -> dict[str, list[str]]:
        """By field, the labels that only some of the surveys have, where each of two has such labels."""
        found = unmatched_labels(self._fit)
        return {name: [x for own in by.values() for x in own] for name, by in found.items() if len(by) > 1}


def _skew_note(skews: list[Skew]) -> str:
    named = [f"{each.name} “{each.value}” ({each.theirs:.0%} against {each.others:.0%})" for each in skews[:_NAMED]]
    more = f", and they differ in {listing((each.name for each in skews[_NAMED:]), 4)}" if skews[_NAMED:] else ""
    return (
        f"those who answered are unlike the rest of the fit. They have more of {', '.join(named)}{more}. The estimate "
        "adjusts for that, and its interval is wider, since they may also differ in ways that were not measured."
    )
