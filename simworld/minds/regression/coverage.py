"""What the fit knows of a question, and which recorded answers may be used to predict it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from simworld.core.text import normalise_name
from simworld.survey.binning import bin_of
from simworld.survey.harmonise import SOURCE, matching_question, recorded_answers
from simworld.survey.population import Population, has_answer
from simworld.survey.question import Item, Question, Questions

_SPLIT_BALLOT = 0.3  # a third, less those who skipped the question


class Coverage(NamedTuple):
    """How well the fit's real answers cover a question."""

    kind: Literal["known", "reworded", "piloted", "new"]
    answers: int = 0  # how many real people answered
    source: Question | None = None  # the fit's version of the question


def question_coverage(fit: Population, question: Question) -> Coverage:
    """A question is piloted if under half of the fit answered it, and neither skip logic nor a split ballot is why."""
    source = matching_question(question, fit.questions)
    if source is None or question.kind.is_text:
        return Coverage("new")
    answers = min(int((has_answer(fit.recorded[item.key]) & (fit.weights > 0)).sum()) for item in source.items())
    if not answers:
        return Coverage("new")
    if answers < len(fit) / 2 and not (source.ask_if or source.skip_if or _is_split_ballot(fit, source)):
        return Coverage("piloted", answers, source)
    same_text = normalise_name(source.text) == normalise_name(question.text)
    return Coverage("known" if same_text else "reworded", answers, source)


def _is_split_ballot(fit: Population, source: Question) -> bool:
    """Whether a good part of the people answered, in the same survey as most of the rest."""
    answered = has_answer(fit.recorded[source.items()[0].key])
    asked = same_surveys(fit, answered)
    return bool(asked.mean() >= 0.5 and answered.sum() >= _SPLIT_BALLOT * asked.sum())


def same_surveys(fit: Population, some: np.ndarray) -> np.ndarray:
    """Who is from the same of the pooled surveys as any of these people."""
    surveys = fit.extra[SOURCE].cat.codes.to_numpy() if SOURCE in fit.extra else np.zeros(len(fit), int)
    return np.isin(surveys, surveys[some])


def choices(fit: Population, item: Item, source: Question) -> np.ndarray:
    """Each real person's option, or -1 if they gave none or have no weight."""
    answers = recorded_answers(fit, item, source)
    return np.where(fit.weights > 0, bin_of(item.question, answers) if source.kind.is_number else answers, -1)


def answered_by_most(fit: Population, among: Iterable[Question]) -> list[Question]:
    """Those that at least half of these people answered. The rest would be mostly filled in, and mislead."""
    closed = (each for each in among if not each.kind.is_text)
    return [each for each in closed if has_answer(fit.recorded[each.items()[0].key]).mean() >= 0.5]


def aliases(people: Population, question: Question) -> tuple[str, ...]:
    """The questions and profile fields that hold the personas' own answer to this question, under another name."""
    own = matching_question(question, people.questions)
    return people.twins.get(own.id if own else question.id, ())


def non_leaking_features(
    known: Questions, people: Population, asked: Questions, writing: bool = False
) -> list[Question]:
    """The known questions that the personas have answered too, less any that could give an asked answer away.

    Open ones count only with `writing`.
    """
    names = {normalise_name(name) for each in asked for name in (each.id, each.same_as or each.id)}
    names |= {normalise_name(other.id) for each in asked if (other := matching_question(each, known))}
    names |= {normalise_name(name) for each in asked for name in aliases(people, each)}
    texts = {normalise_name(each.text) for each in asked}
    inputs = {}
    for own in people.questions:
        other = matching_question(own, known)
        versions = [own, other] if other else [own]
        # Having an answer to a follow-up reveals the answer that led to it.
        gates = {normalise_name(name) for each in versions for rule in (*each.ask_if, *each.skip_if) for name in rule}
        is_asked = any(normalise_name(each.id) in names or normalise_name(each.text) in texts for each in versions)
        if is_asked or gates & names:
            names |= {normalise_name(each.id) for each in versions}
        elif other and (writing or not other.kind.is_text) and has_answer(people.recorded[own.items()[0].key]).any():
            inputs[other.id] = other
    return list(inputs.values())


def blocks(questions: list[Question]) -> np.ndarray:
    """Each question's block as a number. A question with no block is one by itself."""
    names = [f"block {each.block}" if each.block else f"question {each.id}" for each in questions]
    return pd.Index(names).factorize()[0]


def complete_choices(fit: Population, most: int) -> list[Question]:
    """Single choices that most of the fit answered, spread evenly over the questionnaire."""
    found = answered_by_most(fit, [each for each in fit.questions if each.kind.one_choice])
    return [found[n] for n in np.linspace(0, len(found) - 1, min(most, len(found))).round().astype(int)]
