"""Clustering people by their answers or their writing, for a mixture of minds."""

import warnings

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.minds.trained.router import Router, points
from simworld.survey.matching import folded
from simworld.survey.population import Population, has_answer
from simworld.survey.question import Question
from simworld.train.settings import Training

_COMMON = 10  # on the card, a smaller cluster or a rarer profile value could single someone out


def learn_router(
    people: Population, taught: list[Question], training: Training, embedder: str
) -> tuple[Router, np.ndarray]:
    """By default people are clustered on the choices that are not trained on, so that a new persona's can route it."""
    from sklearn.cluster import KMeans

    usable = [
        each
        for each in people.questions
        if each.type in ("single", "open") and has_answer(people.recorded[each.id]).any()
    ]
    questions = [people.questions[id] for id in training.cluster_on]
    if strays := [each.id for each in questions if each not in usable]:
        raise InputError(f"`cluster_on` takes single choices and open questions with answers, not {listing(strays)}.")
    questions = questions or [each for each in usable if each.type == "single" and each not in taught] or taught
    blocks = [points(people, each, embedder) for each in questions]
    table = np.hstack([np.where(np.isnan(each), np.nanmean(each, axis=0), each) for each in blocks])
    if (distinct := len(np.unique(table, axis=0))) < training.clusters:
        raise InputError(f"these people gave only {distinct} distinct sets of answers. Ask for fewer `clusters`.")
    with warnings.catch_warnings(action="ignore"):
        found = KMeans(training.clusters, n_init=4, random_state=training.seed % 2**32).fit(
            table, sample_weight=people.weights
        )
    clusters, profiles = found.labels_, {}
    if np.bincount(clusters).min() < _COMMON:
        raise InputError(f"a cluster has fewer than {_COMMON} people. Ask for fewer `clusters`.")
    for name, values in people.profiles.items():
        counts = pd.crosstab(folded(values), clusters).drop("", errors="ignore")
        counts = counts[counts.sum(axis=1) >= _COMMON] + 1
        profiles[name] = {value: row.tolist() for value, row in np.log(counts / counts.sum()).iterrows()}
    centres = np.split(found.cluster_centers_, np.cumsum([each.shape[1] for each in blocks])[:-1], axis=1)
    about = {"centres": [each.tolist() for each in centres], "sizes": np.bincount(clusters).tolist()}
    return Router.checked(questions=questions, embedder=embedder, profiles=profiles, **about), clusters
