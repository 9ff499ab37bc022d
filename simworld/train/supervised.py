"""Learning from real answers: SALT and its controls, whole respondents, and a mixture of minds."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from simworld.core import embeddings
from simworld.core.errors import InputError, listing
from simworld.core.metrics import effective_size, normalise
from simworld.core.random import shuffled
from simworld.core.text import require
from simworld.minds.base import Context
from simworld.minds.llm.adapters import REMEMBERED, SEQUENTIAL, Router, adapter_name, points, recalled
from simworld.minds.llm.model_card import TrainedQuestion, fingerprints
from simworld.minds.llm.respondent import LanguageMind
from simworld.survey.harmonise import normalised_labels
from simworld.survey.population import Population, has_answer, records
from simworld.survey.question import Item, Question
from simworld.survey.subgroups import Subgroups, indicators
from simworld.train.examples import SHARING, VALIDATED, Dataset, Example, choice_loss, in_turn
from simworld.train.salt import FieldSpace, SimilarPeople, best_scale
from simworld.train.settings import Training

_COMMON = 10  # on the card, a smaller cluster or a rarer profile value could single someone out
_LEAST_VALIDATING = 100  # people. With fewer, a lucky early check can stop a training that is still gaining.
_PENALTY = 10.0  # of the ridge regression on earlier answers, in people

# For a question and the earlier ones that are shown: a person's label, given the model's probabilities.
Labels = Callable[[Question, Sequence[Question]], Callable[[int, np.ndarray], np.ndarray]]
Chances = dict[str, np.ndarray]  # for each question, how often each person is drawn


def trainable(people: Population, training: Training) -> list[Question]:
    """The named questions, or else every single choice that has answers."""
    named = [people.questions[id] for id in training.questions]
    single = [each for each in named or people.questions if each.kind.one_choice]
    usable = [each for each in single if people.weights[people.recorded[each.id] >= 0].any()]
    if invalid := [each.id for each in named if each not in usable]:
        raise InputError(f"{listing(invalid)} cannot be trained on, which takes single choices that have answers.")
    if (count := len(usable)) < (2 if training.method == "whole" else 1):
        raise InputError(f"`{training.method}` needs more single-choice questions with answers than these {count}.")
    for name in training.by:
        require(name, people.profiles, "profile field", "`by`")
    if training.method == "shares" and not training.by:
        raise InputError("`shares` trains on each group's shares. Say which groups with `by`, such as party.")
    least = len(adapter_names(training)) * math.ceil(count / math.ceil(training.batch / SHARING))
    if 0 < training.steps < least:
        raise InputError(f"{training.steps} steps would leave some questions untrained. Take at least {least}.")
    return usable


def adapter_names(training: Training) -> list[str]:
    """The adapters that a method trains."""
    if training.method == "mixture":
        return [adapter_name(each) for each in range(training.clusters)]
    return ["default", SEQUENTIAL] if training.method == "whole" else ["default"]


class SurveyDatasets:
    """Makes a method's datasets from real answers. `card` gathers what the model card is to say of them."""

    def __init__(self, people: Population, mind: LanguageMind, training: Training, embedder: str) -> None:
        self._people, self._mind, self._training, self._embedder = people, mind, training, embedder
        self._profiles, self._questions = records(people.profiles), trainable(people, training)
        self._answers = {each.id: indicators(people.recorded[each.id], len(each.options)) for each in self._questions}
        self._shares = {id: normalise(normalise(people.weights @ each) + 1e-3) for id, each in self._answers.items()}
        fields = tuple(people.profiles)
        lessons = [self._record(each) for each in self._questions]
        self.card: dict[str, Any] = {"fields": fields, "people": fingerprints(people, fields), "lessons": lessons}
        self._validating, count = np.zeros(len(people), bool), round(training.validation * len(people))
        if count >= _LEAST_VALIDATING and all(len(each.people) >= 2 * _LEAST_VALIDATING for each in lessons):
            self._validating[shuffled(len(people), training.seed, "validation")[:count]] = True
        self._profile = pd.factorize(np.array([repr(each) for each in self._profiles], object))[0]

    def datasets(self) -> dict[str, Dataset]:
        """Each adapter's dataset, by its name."""
        names = adapter_names(self._training)
        if self._training.method != "mixture":
            return {name: self._dataset(name) for name in names}
        router, clusters = _learn_router(self._people, self._questions, self._training, self._embedder)
        self.card["router"] = router.model_dump()
        return {name: self._dataset(name, clusters == n) for n, name in enumerate(names)}

    def _record(self, question: Question) -> TrainedQuestion:
        answered = np.flatnonzero(self._people.recorded[question.id] >= 0).tolist()
        return TrainedQuestion.checked(question=question, shares=self._shares[question.id].tolist(), people=answered)

    def _dataset(self, adapter: str, cluster: np.ndarray | None = None) -> Dataset:
        if not (chances := self._chances(~self._validating, cluster)):
            raise InputError("a cluster has nobody who answered the questions. Ask for fewer `clusters`.")
        labels, batch_size = self._labels(adapter, chances), self._training.batch
        sizes = [len(each) for each in np.array_split(np.arange(batch_size), math.ceil(batch_size / SHARING))]

        def batch(step: int, rng: np.random.Generator) -> tuple[list[Example], float]:
            return self._examples(adapter, chances, labels, step * len(sizes), sizes, rng), 1.0

        validation = []
        are_enough = cluster is None or (self._validating & cluster).sum() >= _LEAST_VALIDATING
        if are_enough and (others := self._chances(self._validating, cluster)):
            # Single answers are too noisy to show how well the small effects of earlier answers have been learnt.
            real = labels if adapter == SEQUENTIAL else self._group_shares(self._profile, others)
            rng = np.random.default_rng(self._training.seed)
            validation = self._examples(adapter, others, real, 0, [SHARING] * (VALIDATED // SHARING), rng)
        return Dataset(batch, validation, len(chances) / len(sizes))

    def _chances(self, among: np.ndarray, cluster: np.ndarray | None) -> Chances:
        """A cluster's people are drawn so that, over all clusters, every answer is as common as any other."""
        chances = {}
        for id, answers in self._answers.items():
            own = answers.sum(axis=1) if cluster is None else cluster * (answers @ (1 / self._shares[id]))
            if (own := own * among * self._people.weights).any():
                chances[id] = normalise(own)
        return chances

    def _examples(
        self, adapter: str, chances: Chances, labels: Labels, first: int, sizes: list[int], rng: np.random.Generator
    ) -> list[Example]:
        """For each of `sizes`, that many people are put the question of the next slot."""
        questions, examples = [each for each in self._questions if each.id in chances], []
        for slot, size in enumerate(sizes, first):
            question = questions[in_turn(slot, len(questions), self._training.seed)]
            item, others = question.items()[0], [each for each in self._questions if each is not question]
            order, count = _shuffled(item, rng), rng.integers(min(len(others), REMEMBERED) + 1)
            earlier = [others[n] for n in rng.permutation(len(others))[: count if adapter == SEQUENTIAL else 0]]
            label = labels(question, earlier)
            for person in rng.choice(len(self._people), size, p=chances[question.id]).tolist():
                given = ((each, self._people.recorded[each.id][person]) for each in earlier)
                context = Context(earlier=tuple(recalled(each, choice) for each, choice in given if choice >= 0))
                call = self._mind.choice_call(item, person, self._profiles[person], context, order)
                examples.append(Example(call, partial(_loss, partial(label, person), order)))
        return examples

    def _labels(self, adapter: str, chances: Chances) -> Labels:
        method = self._training.method
        if method == "salt":
            return self._salt()
        if method == "shares":
            columns = [self._people.column(name) for name in self._training.by]
            groups = columns[0].groupby(columns, observed=True, dropna=False).ngroup().to_numpy()
            return self._group_shares(groups, chances)
        if method == "hard" or self._training.version == 1:
            return lambda question, earlier: lambda person, model: self._answers[question.id][person]
        # People with the same prompt share a label. On average the loss is the same, and it has far less noise.
        return self._regressed(chances) if adapter == SEQUENTIAL else self._group_shares(self._profile, chances)

    def _group_shares(self, groups: np.ndarray, chances: Chances) -> Labels:
        weighted = {id: pd.DataFrame(self._answers[id] * each[:, None]) for id, each in chances.items()}
        shares = {id: normalise(each.groupby(groups).sum().to_numpy()) for id, each in weighted.items()}
        return lambda question, earlier: lambda person, model: shares[question.id][groups[person]]

    def _regressed(self, chances: Chances) -> Labels:
        """Few people have the same earlier answers, so a ridge regression on those and the profile gives the shares."""
        groups = Subgroups.of(self._people, list(self._people.profiles)).members(self._people)[1:].T

        def labels(question: Question, earlier: Sequence[Question]) -> Callable[[int, np.ndarray], np.ndarray]:
            weights, answers = chances[question.id], self._answers[question.id]
            features = np.hstack([groups, *(self._answers[each.id] for each in earlier)], dtype=float)
            features -= weights @ features
            penalty = _PENALTY / effective_size(weights) * np.eye(features.shape[1])
            weighted = features.T * weights
            effects = np.linalg.solve(weighted @ features + penalty, weighted @ answers)
            overall = weights @ answers
            return lambda person, model: normalise(np.maximum(overall + features[person] @ effects, overall / 10))

        return labels

    def _salt(self) -> Labels:
        """The question is the same throughout a neighbourhood, so only the persona is embedded, and only once."""
        if self._training.version > 1 and self._training.radius is None:
            context, first = self._profile, np.unique(self._profile, return_index=True)[1]
            space = FieldSpace(self._people.profiles, self._embedder)
            points: Callable[[np.ndarray], np.ndarray] = partial(space.points, rows=first)
        else:  # as in the paper, whose radius is for an embedding of the whole persona
            personas = [self._mind.prompts.render("persona", each) for each in self._profiles]
            context, texts = pd.factorize(np.array(personas, object))
            vectors = embeddings.embed(texts.tolist(), self._embedder)
            points = lambda answers: vectors  # noqa: E731
        found = {}
        for id, answers in self._answers.items():
            learnt = answers * ~self._validating[:, None]
            found[id] = SimilarPeople(points(learnt), pd.DataFrame(learnt).groupby(context).sum().to_numpy())
        scale = best_scale(list(found.values())) if self._training.radius is None else self._training.radius
        self.card["learnt"] = {"radius": scale}
        return lambda question, earlier: lambda person, model: found[question.id].label(context[person], scale, model)


def _learn_router(
    people: Population, trained: list[Question], training: Training, embedder: str
) -> tuple[Router, np.ndarray]:
    """By default people are clustered on the choices that are not trained on, so that a new persona's can route it."""
    of_kind = [each for each in people.questions if each.kind.can_be_discussed]
    usable = [each for each in of_kind if has_answer(people.recorded[each.id]).any()]
    questions = [people.questions[id] for id in training.cluster_on]
    if invalid := [each.id for each in questions if each not in usable]:
        raise InputError(f"`cluster_on` takes single choices and open questions with answers, not {listing(invalid)}.")
    questions = questions or [each for each in usable if each.kind.one_choice and each not in trained] or trained
    blocks = [points(people, each, embedder) for each in questions]
    table = np.hstack([np.where(np.isnan(each), np.nanmean(each, axis=0), each) for each in blocks])
    if (distinct := len(np.unique(table, axis=0))) < training.clusters:
        raise InputError(f"these people gave only {distinct} distinct sets of answers. Ask for fewer `clusters`.")
    kmeans = KMeans(training.clusters, n_init=4, random_state=training.seed % 2**32)
    with warnings.catch_warnings(action="ignore"):
        kmeans.fit(table, sample_weight=people.weights)
    clusters, profiles = kmeans.labels_, {}
    if np.bincount(clusters).min() < _COMMON:
        raise InputError(f"a cluster has fewer than {_COMMON} people. Ask for fewer `clusters`.")
    for name, values in people.profiles.items():
        counts = pd.crosstab(normalised_labels(values), clusters).drop("", errors="ignore")
        counts = counts[counts.sum(axis=1) >= _COMMON] + 1
        profiles[name] = {value: row.tolist() for value, row in np.log(counts / counts.sum()).iterrows()}
    centres = np.split(kmeans.cluster_centers_, np.cumsum([each.shape[1] for each in blocks])[:-1], axis=1)
    about = {"centres": [each.tolist() for each in centres], "sizes": np.bincount(clusters).tolist()}
    return Router.checked(questions=questions, embedder=embedder, profiles=profiles, **about), clusters


def _shuffled(item: Item, rng: np.random.Generator) -> np.ndarray:
    """A scale keeps its order, from either end."""
    if item.ordered:
        return item.mirror if rng.random() < 0.5 else np.arange(len(item.options))
    return rng.permutation(len(item.options))


def _loss(label: Callable[[np.ndarray], np.ndarray], order: np.ndarray, scores: Any) -> Any:
    model = scores.detach().softmax(-1).cpu().numpy()
    return choice_loss(scores, label(model[np.argsort(order)])[order])
