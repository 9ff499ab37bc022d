"""Several surveys of different people as one sparse table, such as a past survey and a pilot."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.text import fold, lookup
from simworld.survey.bands import banded
from simworld.survey.matching import counterpart, recorded_answers
from simworld.survey.population import Population, blank_answers, one_spelling
from simworld.survey.question import Question, Questions
from simworld.survey.survey import Fieldwork, Survey


def stack(surveys: Sequence[Survey]) -> Survey:
    """Fields are paired by name, and questions by their text and options or by `same_as`."""
    if len(surveys) == 1:
        return surveys[0]
    sources: list[tuple[Question, dict[int, Question]]] = []  # each question, and its version in each survey
    for number, survey in enumerate(surveys):
        earlier = Questions(question for question, _ in sources)
        for own in survey.questions:
            if same := counterpart(own, earlier):
                sources[earlier.ids.index(same.id)][1][number] = own
            else:
                id = f"{own.id} ({number + 1})" if lookup(own.id, earlier.ids) else own.id
                sources.append((own.changed(id=id), {number: own}))
    recorded, fieldwork = {}, {}
    for question, versions in sources:
        for item in question.items():
            parts = [
                recorded_answers(each.people, item, versions[n])
                if n in versions
                else blank_answers(question, len(each))
                for n, each in enumerate(surveys)
            ]
            recorded[item.key] = np.concatenate(parts)
        works = [surveys[n].fieldwork.get(own.id, Fieldwork()) for n, own in versions.items()]
        dates = " and ".join(dict.fromkeys(work.date for work in works if work.date))
        fieldwork[question.id] = Fieldwork(dates or None, max(work.design_effect for work in works))
    profiles, bands = _profiles([survey.people for survey in surveys])
    weights = np.concatenate([each.people.weights / each.people.weights.mean() for each in surveys])
    ids = np.concatenate([each.people.source_ids for each in surveys])
    questions = Questions(question for question, _ in sources)
    people = Population(
        profiles,
        weights,
        ids,
        pd.DataFrame(index=profiles.index),
        bands,
        questions,
        recorded,
        numbered=any(each.people.numbered for each in surveys),
    )
    return Survey(" and ".join(survey.name for survey in surveys), people, fieldwork)


def _profiles(populations: list[Population]) -> tuple[pd.DataFrame, dict[str, tuple[float, ...]]]:
    names: dict[str, str] = {}
    bands: dict[str, tuple[float, ...]] = {}
    for people in populations:
        for own in people.profiles:
            name = names.setdefault(fold(own), own)
            if own in people.bands and bands.setdefault(name, people.bands[own]) != people.bands[own]:
                raise InputError(f"the surveys in `fit` cut {name} into different `bands`. Give them the same.")
    frames = []
    for people in populations:
        columns = {names[fold(own)]: values for own, values in people.profiles.items()}
        columns = {name: banded(values, bands[name]) if name in bands else values for name, values in columns.items()}
        frames.append(pd.DataFrame(columns, index=people.profiles.index).astype(object))
    for name in names.values():
        found = [frame[name].dropna().unique() for frame in frames if name in frame and frame[name].notna().any()]
        for first, labels in pairwise(found):
            if set(map(fold, first)).isdisjoint(map(fold, labels)):
                raise InputError(
                    f"the surveys in `fit` share no value of {name}: one has {listing(first, 4)} and another "
                    f"{listing(labels, 4)}. Label them alike with `labels:`, or rename one field."
                )
    return pd.concat(frames, ignore_index=True).apply(one_spelling), bands
