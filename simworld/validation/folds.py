"""Ways to hold real answers out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from simworld.core.errors import InputError
from simworld.core.random import shuffled
from simworld.minds.regression.coverage import blocks, question_coverage
from simworld.survey.population import Population
from simworld.survey.question import Item, Question, Questions
from simworld.survey.survey import Survey


class Fold(NamedTuple):
    """One set of held-out answers.

    Attributes:
        fit: What a predictor may learn from.
        personas: The people of `truth`, without the answers that are held out.
        questions: The questions to predict.
        truth: The people, with their real answers.
    """

    fit: Survey
    personas: Population
    questions: list[Question]
    truth: Population

    @property
    def items(self) -> list[Item]:
        return [item for question in self.questions for item in question.items()]


def by_people(past: Survey, fresh: Survey, use_answers: bool) -> list[Fold]:
    """Other people, or a later wave. Each block is predicted from the profile and the other blocks."""
    known = [each for each in _scorable(fresh) if question_coverage(past.people, each).source]
    if not known:
        raise InputError(f"{fresh.name} shares no question with {past.name}. Pair them with `same_as:`.")
    if not use_answers:
        return [Fold(past, without(fresh.people, list(fresh.questions)), known, fresh.people)]
    return [Fold(past, without(fresh.people, block), block, fresh.people) for block in _blocks(known)]


def by_blocks(survey: Survey) -> Iterator[Fold]:
    """Each block as if nobody had been asked it."""
    personas = without(survey.people, list(survey.questions))
    for block in _blocks([each for each in _scorable(survey) if each.kind.one_choice]):
        gone = [each for each in survey.questions if each in block or (each.block and each.block == block[0].block)]
        yield Fold(replace(survey, people=without(survey.people, gone)), personas, block, survey.people)


def by_pilots(survey: Survey, size: int, draws: int, seed: int, use_answers: bool) -> Iterator[Fold]:
    """Each block as if only a random `size` of the people had been asked it."""
    people = survey.people
    if not 2 <= size < len(people) / 2:
        raise InputError(f"a pilot must be from 2 to under half of the {len(people):,} people, and is {size:,}.")
    for block in _blocks(_scorable(survey)):
        personas = without(people, block if use_answers else list(survey.questions))
        for draw in range(draws):
            others = shuffled(len(people), seed, "pilot", block[0].id, draw)[size:]
            recorded = dict(people.recorded)
            for item in (item for question in block for item in question.items()):
                recorded[item.key] = recorded[item.key].copy()
                recorded[item.key][others] = item.question.kind.blank(len(others))
            yield Fold(replace(survey, people=replace(people, recorded=recorded)), personas, block, people)


def without(people: Population, questions: list[Question]) -> Population:
    """The same people, as if they had never been asked these questions."""
    ids = {question.id for question in questions}
    kept = [question for question in people.questions if question.id not in ids]
    recorded = {item.key: people.recorded[item.key] for question in kept for item in question.items()}
    return replace(people, questions=Questions(kept), recorded=recorded)


def _scorable(survey: Survey) -> list[Question]:
    with_shares = [each for each in survey.questions if each.kind.has_shares]
    found = [each for each in with_shares if question_coverage(survey.people, each).source]
    if not found:
        raise InputError(f"{survey.name} has no single-choice or multi-select answers to test on.")
    return found


def _blocks(questions: list[Question]) -> list[list[Question]]:
    numbers = blocks(questions)
    return [[each for each, own in zip(questions, numbers, strict=True) if own == n] for n in range(numbers.max() + 1)]
