"""Recognising the same question, field or person in two sources."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.text import fold, lookup
from simworld.survey.bands import banded
from simworld.survey.population import Population, has_answer
from simworld.survey.question import Item, Question, Questions


def counterpart(question: Question, among: Questions) -> Question | None:
    """The question with the same text and options, or the one that `same_as` names. An id alone proves nothing."""
    if question.same_as and (named := lookup(question.same_as, among.ids)):
        other: Question = among[named]
        if other.type != question.type or len(other.options) != len(question.options):
            raise InputError(
                f"question {question.id!r} cannot be the same as {named!r}: one is {question.type} with "
                f"{len(question.options)} options and the other {other.type} with {len(other.options)}."
            )
        return other
    matches = [other for other in among if _wording(other) == _wording(question)]
    same_id = [other for other in matches if fold(other.id) == fold(question.id)]
    if len(matches) > 1 and not same_id:
        raise InputError(
            f"question {question.id!r} reads the same as {listing(m.id for m in matches)}. Pick one with `same_as:`."
        )
    return next(iter(same_id or matches), None)


def option_positions(question: Question, other: Question) -> list[int]:
    """Where each of the question's options stands in its counterpart: by label, and reworded ones in order."""
    theirs = {fold(label): position for position, label in enumerate(other.options)}
    shared = [theirs.get(fold(label)) for label in question.options]
    if None in shared and any(found not in (None, position) for position, found in enumerate(shared)):
        raise InputError(
            f"question {question.id!r} both rewords and reorders the options of {other.id!r}, so they cannot be "
            f"paired. List them in this order: {listing(other.options)}."
        )
    return [position if found is None else found for position, found in enumerate(shared)]


def recorded_answers(people: Population, item: Item, other: Question) -> np.ndarray:
    """What people answered to `other`, the item's counterpart, in the item's own option order."""
    question = item.question
    positions = option_positions(question, other)
    if item.name:
        return people.recorded[other.items()[positions[question.options.index(item.name)]].key]
    values = people.recorded[other.id]
    return np.append(np.argsort(positions), -1)[values] if question.type == "single" else values


def answers_by_id(people: Population, item: Item, ids: np.ndarray) -> np.ndarray:
    """The options that the people with these ids chose, or -1. For two waves of a panel, whose answers differ."""
    other = counterpart(item.question, people.questions)
    if other is None:
        return np.full(len(ids), -1)
    answers = pd.Series(recorded_answers(people, item, other), people.source_ids)
    return answers[~answers.index.duplicated()].reindex(ids, fill_value=-1).to_numpy(int)


def aligned(people: Population, name: str, like: Population) -> pd.Series:
    """A column of `people`, with bare numbers put into the bands that `like` uses for that field."""
    field = lookup(name, like.bands)
    return banded(people.column(name), like.bands[field]) if field else people.column(name)


def folded(values: pd.Series) -> np.ndarray:
    """A categorical column in the form in which labels are compared, with "" for missing."""
    return np.array([*map(fold, values.cat.categories), ""], object)[values.cat.codes]


def same_people(people: Population, others: Population) -> tuple[np.ndarray, np.ndarray]:
    """Paired rows of those who are in both: the same id, and the same values wherever both have one.

    Ids alone would not do, since two files are often both numbered from 1.
    """
    sides = (pd.DataFrame({"id": each.source_ids}).reset_index() for each in (people, others))
    ours, theirs = pd.merge(*sides, on="id")[["index_x", "index_y"]].to_numpy().T
    for own, other_own in _shared_columns(people, others):
        a, b = own[ours], other_own[theirs]
        agree = (a == b) | ~has_answer(a) | ~has_answer(b)
        ours, theirs = ours[agree], theirs[agree]
    return ours, theirs


def row_keys(people: Population, others: Population) -> tuple[pd.Series, pd.Series]:
    """A hash of each row's values in the columns that both have, for when there are no ids to go by."""
    ours, theirs = (pd.DataFrame(dict(enumerate(side))) for side in zip(*_shared_columns(people, others), strict=True))
    return pd.util.hash_pandas_object(ours, index=False), pd.util.hash_pandas_object(theirs, index=False)


def _shared_columns(people: Population, others: Population) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for name in people.profiles:
        if lookup(name, others.profiles):
            pair = folded(aligned(people, name, others)), folded(aligned(others, name, people))
            if set(pair[0]) & set(pair[1]) - {""}:  # a field that was recoded tells nothing
                yield pair
    for question in people.questions:
        if other := counterpart(question, others.questions):
            for item in question.items():
                own = people.recorded[item.key]
                yield own, recorded_answers(others, item, other).astype(own.dtype)


def _wording(question: Question) -> tuple[object, ...]:
    return question.type, fold(question.text), frozenset(map(fold, question.options))
