"""Recognising the same question, field or person in two sources, and pooling surveys into one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.text import first_spellings, lookup, normalise_label, normalise_name
from simworld.survey.binning import as_numbers, banded
from simworld.survey.codebook import Coding
from simworld.survey.population import Population, has_answer, one_spelling
from simworld.survey.question import Item, Question, Questions
from simworld.survey.survey import Fieldwork, Survey

SOURCE, DATE = "(survey)", "(date)"  # the extra fields that say where each person of a pooled survey comes from
_MOST_CODES = 12


def matching_question(question: Question, among: Questions) -> Question | None:
    """The question with the same text and options, or the one that `same_as` names. An id alone proves nothing."""
    if question.same_as and (named := lookup(question.same_as, among.ids)):
        other: Question = among[named]
        if other.type != question.type or len(other.options) != len(question.options):
            raise InputError(
                f"question {question.id!r} cannot be the same as {named!r}: one is {question.type} with "
                f"{len(question.options)} options and the other {other.type} with {len(other.options)}."
            )
        return other
    matches = among.worded_like(question)
    same_id = [other for other in matches if normalise_name(other.id) == normalise_name(question.id)]
    if len(matches) > 1 and not same_id:
        raise InputError(
            f"question {question.id!r} reads the same as {listing(m.id for m in matches)}. Pick one with `same_as:`."
        )
    return next(iter(same_id or matches), None)


def coding_of(question: Question, sources: Sequence[Population]) -> Coding:
    """The codes that the first of these people who have the question gave to its options."""
    for people in sources:
        alike = people.questions.worded_like(question)
        ids = [each.id for each in alike if each.id == question.id or len(alike) == 1]
        ids += [question.same_as] if question.same_as else []
        ids += [question.id] if question.id not in people.questions else []  # as a study file wrote it out
        for coding in filter(None, map(people.codebook.get, ids)):
            if coding.numbers(question.options) or not question.options:
                return coding
    return Coding({}, [])


def option_positions(question: Question, other: Question) -> list[int]:
    """Where each of the question's options stands in `other`: by label, and reworded ones in order."""
    theirs = {normalise_label(label): position for position, label in enumerate(other.options)}
    shared = [theirs.get(normalise_label(label)) for label in question.options]
    if None in shared and any(found not in (None, position) for position, found in enumerate(shared)):
        raise InputError(
            f"question {question.id!r} both rewords and reorders the options of {other.id!r}, so they cannot be "
            f"paired. List them in this order: {listing(other.options)}."
        )
    return [position if found is None else found for position, found in enumerate(shared)]


def recorded_answers(people: Population, item: Item, other: Question) -> np.ndarray:
    """What people answered to `other`, which matches the item's question, in the item's own option order."""
    question = item.question
    positions = option_positions(question, other)
    if item.name:
        return people.recorded[other.items()[positions[question.options.index(item.name)]].key]
    values = people.recorded[other.id]
    return np.append(np.argsort(positions), -1)[values] if question.kind.one_choice else values


def answers_by_id(people: Population, item: Item, ids: np.ndarray) -> np.ndarray:
    """The options that the people with these ids chose, or -1. For two waves of a panel, whose answers differ."""
    other = matching_question(item.question, people.questions)
    if other is None:
        return np.full(len(ids), -1)
    answers = pd.Series(recorded_answers(people, item, other), people.source_ids)
    return answers[~answers.index.duplicated()].reindex(ids, fill_value=-1).to_numpy(int)


def aligned(people: Population, name: str, like: Population) -> pd.Series:
    """A column of `people`, with bare numbers put into the bands that `like` uses for that field."""
    field = lookup(name, like.bands)
    return banded(people.column(name), like.bands[field]) if field else people.column(name)


def normalised_labels(values: pd.Series) -> np.ndarray:
    """A categorical column in the form in which labels are compared, with "" for missing."""
    return np.array([*map(normalise_label, values.cat.categories), ""], object)[values.cat.codes]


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


def pool_surveys(surveys: Sequence[Survey]) -> Survey:
    """Join surveys into one. Fields are paired by name, and questions by their text and options or by `same_as`."""
    if len(surveys) == 1:
        return surveys[0]
    sources: list[tuple[Question, dict[int, Question]]] = []  # each question, and its version in each survey
    for number, survey in enumerate(surveys):
        earlier = Questions(question for question, _ in sources)
        places = {normalise_name(id): place for place, id in enumerate(earlier.ids)}
        for own in survey.questions:
            if same := matching_question(own, earlier):
                sources[places[normalise_name(same.id)]][1][number] = own
            else:
                id = f"{own.id} ({number + 1})" if normalise_name(own.id) in places else own.id
                sources.append((own.changed(id=id), {number: own}))
    recorded, fieldwork, codebook = {}, {}, {}
    for question, versions in sources:
        for item in question.items():
            parts = [
                recorded_answers(each.people, item, versions[n]) if n in versions else question.kind.blank(len(each))
                for n, each in enumerate(surveys)
            ]
            recorded[item.key] = np.concatenate(parts)
        works = [surveys[n].fieldwork.get(own.id, Fieldwork()) for n, own in versions.items()]
        dates = " and ".join(dict.fromkeys(work.date for work in works if work.date))
        fieldwork[question.id] = Fieldwork(dates or None, max(work.design_effect for work in works))
        first = min(versions)
        if coding := surveys[first].people.codebook.get(versions[first].id):
            codebook[question.id] = coding
    profiles, bands = _pooled_profiles([survey.people for survey in surveys])
    weights = np.concatenate([each.people.weights / each.people.weights.mean() for each in surveys])
    ids = np.concatenate([each.people.source_ids for each in surveys])
    questions = Questions(question for question, _ in sources)
    numbered = any(each.people.numbered for each in surveys)
    people = Population(profiles, weights, ids, _origins(surveys), bands, questions, recorded, numbered=numbered)
    warnings = {"": [text for each in surveys for text in each.people.warnings.get("", ())]}
    for question, versions in sources:
        warnings[question.id] = [x for n, own in versions.items() for x in surveys[n].people.warnings.get(own.id, ())]
    people = replace(people, wave=DATE, codebook=codebook, warnings={id: own for id, own in warnings.items() if own})
    return Survey(" and ".join(survey.name for survey in surveys), people, fieldwork)


def unmatched_labels(pooled: Population) -> dict[str, dict[str, list[str]]]:
    """By field and then by survey: its labels that another of the pooled surveys lacks, though that has the field."""
    found: dict[str, dict[str, list[str]]] = {}
    for name, values in pooled.profiles.items() if SOURCE in pooled.extra else ():
        counts = pd.crosstab(values, pooled.extra[SOURCE])
        if counts.empty or (not np.isnan(as_numbers(list(counts.index))).any() and len(counts) > _MOST_CODES):
            continue  # amounts, such as ages
        partly = (counts == 0).any(axis=1)
        by_survey = {str(survey): list(counts.index[partly & (own > 0)]) for survey, own in counts.items()}
        if by_survey := {survey: labels for survey, labels in by_survey.items() if labels}:
            found[str(name)] = by_survey
    return found


def _origins(surveys: Sequence[Survey]) -> pd.DataFrame:
    """Each person's survey and date."""
    parts, names = [], [survey.name for survey in surveys]
    for number, survey in enumerate(surveys, 1):
        people = survey.people
        name = survey.name if names.count(survey.name) == 1 else f"{survey.name} {number}"
        date = next((work.date for work in survey.fieldwork.values()), None)
        dates = people.column(people.wave) if people.wave else date
        parts.append(
            pd.DataFrame({SOURCE: people.extra.get(SOURCE, name), DATE: dates}, people.profiles.index, dtype=object)
        )
    return pd.concat(parts, ignore_index=True).apply(one_spelling)


def _pooled_profiles(populations: list[Population]) -> tuple[pd.DataFrame, dict[str, tuple[float, ...]]]:
    names = first_spellings((name for people in populations for name in people.profiles), normalise_name)
    bands: dict[str, tuple[float, ...]] = {}
    for people in populations:
        for own in people.profiles:
            name = names[normalise_name(own)]
            if own in people.bands and bands.setdefault(name, people.bands[own]) != people.bands[own]:
                raise InputError(f"the surveys in `fit` cut {name} into different `bands`. Give them the same.")
    frames = []
    for people in populations:
        columns = {names[normalise_name(own)]: values for own, values in people.profiles.items()}
        columns = {name: banded(values, bands[name]) if name in bands else values for name, values in columns.items()}
        frames.append(pd.DataFrame(columns, index=people.profiles.index).astype(object))
    for name in names.values():
        found = [frame[name].dropna().unique() for frame in frames if name in frame and frame[name].notna().any()]
        for first, labels in pairwise(found):
            if set(map(normalise_label, first)).isdisjoint(map(normalise_label, labels)):
                raise InputError(
                    f"the surveys in `fit` share no value of {name}: one has {listing(first, 4)} and another "
                    f"{listing(labels, 4)}. Label them alike with `labels:`, or rename one field."
                )
    return pd.concat(frames, ignore_index=True).apply(one_spelling), bands


def _shared_columns(people: Population, others: Population) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for name in people.profiles:
        if lookup(name, others.profiles):
            pair = normalised_labels(aligned(people, name, others)), normalised_labels(aligned(others, name, people))
            if set(pair[0]) & set(pair[1]) - {""}:  # a field that was recoded tells nothing
                yield pair
    for question in people.questions:
        if other := matching_question(question, others.questions):
            for item in question.items():
                own = people.recorded[item.key]
                yield own, recorded_answers(others, item, other).astype(own.dtype)
