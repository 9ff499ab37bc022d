"""Rankings in which people placed only their first few options."""

from dataclasses import replace

import numpy as np

from simworld.core.random import uniforms
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.survey import Survey


def partly_ranked(people: Population, question: Question) -> np.ndarray:
    """Who filled the first places, and left the other options unranked."""
    ranks = _ranks(people, question)
    count = (ranks >= 0).sum(axis=1)
    return (count > 0) & (count < ranks.shape[1]) & (ranks.max(axis=1) == count - 1)


def with_whole_rankings(survey: Survey) -> Survey:
    """With those options in the last places, in a seeded order.

    Taken as missing, they would leave each option's ranks to those who liked it, and so flatter the unpopular ones.
    """
    people, recorded = survey.people, dict[str, np.ndarray]()
    for question in (each for each in people.questions if each.kind.joint_items):
        if (rows := partly_ranked(people, question)).any():
            ranks = _ranks(people, question)
            luck = uniforms(np.arange(ranks.size), "unranked", question.id).reshape(ranks.shape)
            whole = np.where(ranks >= 0, ranks, ranks.shape[1] + luck).argsort(axis=1).argsort(axis=1)
            columns = np.where(rows[:, None], whole, ranks).astype(ranks.dtype).T
            recorded |= {item.key: own for item, own in zip(question.items(), columns, strict=True)}
    return replace(survey, people=replace(people, recorded=people.recorded | recorded)) if recorded else survey


def _ranks(people: Population, question: Question) -> np.ndarray:
    return np.column_stack([people.recorded[item.key] for item in question.items()])
