"""What a score rests on, and above all whether the fit had seen the answers that it is scored against."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from simworld.evaluate.base import plan_of
from simworld.evaluate.real import Respondents, Toplines
from simworld.minds.fitted.knowledge import standing
from simworld.minds.trained.card import Card
from simworld.store.reader import StoredRun
from simworld.survey.matching import row_keys, same_people
from simworld.survey.population import Population, has_answer
from simworld.survey.question import Question

OWN_MIND = "a mind of your own"
STARTED = "personas who started from these very answers"
_NEGLIGIBLE = 0.03


def bases(run: StoredRun, real: Respondents | Toplines) -> dict[str, str]:
    """By question id."""
    found, plan = _of_mind(run, real), plan_of(run)
    if isinstance(real, Respondents) and any(plan.arm(name).start != "predicted" for name in plan.arms):
        own = len(np.unique(same_people(run.people, real.survey.people)[0])) / len(run.people)
        if own > _NEGLIGIBLE:
            return dict.fromkeys(found, STARTED)
    return found


def _of_mind(run: StoredRun, real: Respondents | Toplines) -> dict[str, str]:
    found = {id: run.basis.get(id, OWN_MIND) for id in run.questions.ids}
    if data := run.file("card"):
        card = Card.from_bytes(data)
        for question in (each for each in run.questions if run.mind["questions"][each.id]["kind"] == "trained"):
            found[question.id] += f", {_trained(card, question, real)}"
    if not run.fit:
        return found
    fit = run.fit.people
    overlap = _Overlap(real.survey.people, fit) if isinstance(real, Respondents) else None
    for question in run.questions:
        kind, _, source = standing(fit, question)
        answers = real.answers(question.items()[0]) if isinstance(real, Respondents) else None
        if source and overlap is None:
            found[question.id] += ", which may be the source of these shares"
        elif source and overlap and answers is not None and has_answer(answers).any():
            people = overlap.described(has_answer(answers), has_answer(fit.recorded[source.items()[0].key]))
            found[question.id] = people if kind == "known" else f"{found[question.id]}, {people}"
    return found


def _trained(card: Card, question: Question, real: Respondents | Toplines) -> str:
    lesson, answers = (
        card.lesson(question),
        real.answers(question.items()[0]) if isinstance(real, Respondents) else None,
    )
    if not (lesson and isinstance(real, Respondents) and answers is not None and has_answer(answers).any()):
        return "which may be the source of these shares"
    by_id, same = card.overlap(real.survey.people.take(np.flatnonzero(has_answer(answers))), lesson)
    if by_id > _NEGLIGIBLE and same < by_id / 2:
        return "which may be in-sample, since the ids are the same and the profiles are not"
    return _overlap(same)


def _overlap(share: float, noise: float = 0.0) -> str:
    return (
        "in-sample" if share > 0.95 else f"{share:.0%} in-sample" if share > _NEGLIGIBLE + noise else "held-out people"
    )


def joined(each: Iterable[str]) -> str:
    """The basis of a score over several questions."""
    return "; ".join(sorted(set(each)))


class _Overlap:
    def __init__(self, real: Population, fit: Population) -> None:
        self._real, self._fit = real, fit
        self._pairs = same_people(real, fit)

    @cached_property
    def _keys(self) -> tuple[pd.Series, pd.Series]:
        return row_keys(self._real, self._fit)

    def described(self, scored: np.ndarray, seen: np.ndarray) -> str:
        """`scored` marks the real people who answered the question, and `seen` the fit's who did."""
        ours, theirs = self._pairs
        share, noise = scored[np.unique(ours[seen[theirs]])].sum() / scored.sum(), 0.0
        if share <= 0.95 and (self._real.numbered or self._fit.numbered) and not self._two_halves():
            # Row numbers differ between copies of a table, so go by equal rows, beyond how often rows are equal anyway.
            real, fit = self._keys[0][scored], self._keys[1][seen]
            chance = fit.duplicated(keep=False).mean()
            if chance > 0.8:
                return "people who may be in the fit, since there are no ids"
            share = (real.isin(fit).mean() - chance) / (1 - chance)
            noise = 3 * np.sqrt(chance / (1 - chance) * (1 / len(real) + 2 / len(fit)))
        return _overlap(share, noise)

    def _two_halves(self) -> bool:
        """Two separate files would both have a row 1."""
        return (
            self._real.numbered and self._fit.numbered and set(self._real.source_ids).isdisjoint(self._fit.source_ids)
        )
