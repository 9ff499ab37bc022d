"""A language mind with several adapters: one for each cluster of people, or a pair for whole respondents."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.config import Spec
from simworld.core.metrics import effective_size, normalise, softmax
from simworld.core.random import choose, draw_interval, seed_for, uniforms
from simworld.core.text import lookup
from simworld.minds.base import Batch, Context, Probabilities
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.regression.coverage import non_leaking_features
from simworld.survey.harmonise import matching_question, normalised_labels, option_positions, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.weights import ipf

SEQUENTIAL = "sequential"
REMEMBERED = 8  # earlier answers in a sequential prompt
_PROPOSALS = 2, 16  # the least and most questionnaires that are drawn for each persona
_ENOUGH = 1500  # questionnaires in all, which leave room to reweight them


def language_mind(card: ModelCard | None, asked: Questions, *parts: Any) -> LanguageMind:
    """The kind that the model's card calls for. `parts` are a `LanguageMind`'s arguments."""
    if card and card.method == "mixture":
        mind: LanguageMind = Mixture(card, asked, *parts)
    elif card and card.method == "whole":
        mind = WholeRespondents(card, asked, *parts)
    else:
        mind = LanguageMind(*parts)
    mind.by_first_words = bool(card and card.lessons and card.version > 1)
    mind.scale = card.learnt.get("scale", 1.0) if card else 1.0
    return mind


class Mixture(LanguageMind):
    """Each persona answers through the adapter of its cluster."""

    def __init__(self, card: ModelCard, asked: Questions, *parts: Any) -> None:
        super().__init__(*parts)
        router = Router.model_validate(card.router)
        clusters = lru_cache(2)(lambda people: router.route(people, asked))
        if len(router.sizes) > 1:  # a single adapter is merged into its model
            self.adapters = lambda batch: [adapter_name(each) for each in clusters(batch.people)[batch.personas]]
        self._card = card

    def probabilities_of(self, batches: Sequence[Batch]) -> list[Probabilities]:
        """The adapters saw every answer equally often, so how common each really is has to be put back."""
        results = super().probabilities_of(batches)
        for batch, result in zip(batches, results, strict=True):
            if batch.question.kind.one_choice and (trained := self._card.trained_question(batch.question)):
                shares = np.array(trained.shares)[option_positions(batch.question, trained.question)]
                result.probabilities = normalise(result.probabilities * shares)
        return results


class WholeRespondents(LanguageMind):
    """Probabilities come from the marginal adapter. The sequential one decides only which answers go together."""

    def __init__(self, card: ModelCard, asked: Questions, *parts: Any) -> None:
        super().__init__(*parts)
        self._first_version = card.version == 1
        self.adapters = lambda batch: ["default"] * len(batch)
        self._linked = [each for each in asked if each.kind.one_choice] if self.settings.coherent else []
        self._drawn: Callable[[Population, tuple[object, ...]], np.ndarray] = lru_cache(1)(self._questionnaires)

    def draws(self, batch: Batch) -> np.ndarray | None:
        if batch.question not in self._linked or len(self._linked) < 2:
            return None
        return self._drawn(batch.people, batch.key[:2])[batch.personas, self._linked.index(batch.question)]

    def _questionnaires(self, people: Population, key: tuple[object, ...]) -> np.ndarray:
        """Each persona's draws, placed so that they give its chosen questionnaire."""
        size, everyone = len(people), np.arange(len(people))
        marginals = [self._chances(each, people, everyone, [Context()] * size) for each in self._linked]
        count = _PROPOSALS[1] if self._first_version else int(np.clip(math.ceil(_ENOUGH / size), *_PROPOSALS))
        owners = np.repeat(everyone, count)
        rows = self._proposals(people, owners, key)
        weights = normalise(np.maximum(people.weights, 1e-12))
        # The persona is one more column, and the last, so that each keeps its own weight exactly.
        targets = [*(weights @ each for each in marginals), weights]
        shares = ipf(np.column_stack([rows, owners]), weights[owners], targets).reshape(size, count)
        pairs = zip(rows.T, targets, strict=False)
        missed = max(np.abs(np.bincount(own, shares.ravel(), len(target)) - target).max() for own, target in pairs)
        self.notes[:] = [
            f"Whole respondents: {len(rows):,} questionnaires, worth {effective_size(shares.ravel()):,.0f} once "
            f"reweighted, meet the single items' overall shares to within {missed:.3f}."
        ]
        chosen = rows[everyone * count + choose(shares, uniforms(everyone, *key, "questionnaire"))]
        draws = []
        for number, chances in enumerate(marginals):
            low, width = draw_interval(chances, chosen[:, number])
            draws.append(low + width * uniforms(everyone, *key, "within", number))
        return np.column_stack(draws)

    def _proposals(self, people: Population, owners: np.ndarray, key: tuple[object, ...]) -> np.ndarray:
        sequential = copy.copy(self)
        sequential.adapters = lambda batch: [SEQUENTIAL] * len(batch)
        # One order of the options will do, since reweighting takes out any bias that it brings.
        start = Context(reverse=None if self._first_version else False)
        rows, contexts = np.zeros((len(owners), len(self._linked)), int), [start] * len(owners)
        for number in np.random.default_rng(seed_for(*key, "item order")).permutation(len(self._linked)).tolist():
            question = self._linked[number]
            chances = sequential._chances(question, people, owners, contexts)
            rows[:, number] = choose(chances, uniforms(np.arange(len(owners)), *key, "proposal", number))
            pairs = zip(contexts, rows[:, number].tolist(), strict=True)
            contexts = [
                start._replace(earlier=(*each.earlier, recalled(question, own))[-REMEMBERED:]) for each, own in pairs
            ]
        return rows

    def _chances(self, question: Question, people: Population, ids: np.ndarray, contexts: list[Context]) -> np.ndarray:
        """A call that failed counts as even chances here. If it was a marginal one, that answer is stored as failed."""
        batch = Batch(question.items()[0], people, ids, contexts)
        return normalise(np.nan_to_num(self.probabilities(batch).probabilities, nan=1.0))


class Router(Spec):
    """Places personas in the clusters that a mixture's adapters were trained on.

    Args:
        questions: The answers or the writing that people were clustered by.
        embedder: The model that turns writing into points.
        centres: The clusters' centres, by question and then by cluster.
        sizes: The clusters' sizes.
        profiles: By field and value, its log share in each cluster.
    """

    questions: tuple[Question, ...]
    embedder: str
    centres: tuple[tuple[tuple[float, ...], ...], ...]
    sizes: tuple[float, ...]
    profiles: dict[str, dict[str, tuple[float, ...]]]

    def route(self, people: Population, asked: Iterable[Question]) -> np.ndarray:
        """The nearest centre, by any answers that give no asked one away. Without those, a draw by profile."""
        known = Questions(self.questions)
        safe = {each.id for each in non_leaking_features(known, people, Questions(asked), writing=True)}
        gaps, placed = np.zeros((len(people), len(self.sizes))), np.zeros(len(people), bool)
        for question, centres in zip(self.questions, self.centres, strict=True):
            if question.id in safe:
                own = points(people, question, self.embedder)
                gaps += np.nan_to_num(np.column_stack([((own - centre) ** 2).sum(axis=1) for centre in centres]))
                placed |= ~np.isnan(own[:, 0])
        odds = np.tile(np.log(self.sizes), (len(people), 1))
        for name, values in self.profiles.items():
            if lookup(name, people.profiles):
                table = np.vstack([*values.values(), np.zeros(len(self.sizes))])
                odds += table[pd.Index(values).get_indexer(normalised_labels(people.column(name)))]
        return np.where(placed, gaps.argmin(axis=1), choose(softmax(odds), uniforms(np.arange(len(people)), "cluster")))


def points(people: Population, question: Question, embedder: str) -> np.ndarray:
    """Each person's answer as a point, of NaN if they gave none."""
    own, item = matching_question(question, people.questions), question.items()[0]
    assert own, "only questions that the people have are passed"
    answers = recorded_answers(people, item, own)
    if question.kind.is_text:
        return np.where((answers != "")[:, None], embeddings.embed(answers.tolist(), embedder), np.nan)
    return np.pad(item.points, ((0, 1), (0, 0)), constant_values=np.nan)[answers]


def adapter_name(cluster: int) -> str:
    """The first adapter in a folder is peft's default one."""
    return f"cluster{cluster}" if cluster else "default"


def recalled(question: Question, choice: int) -> tuple[str, str]:
    """An earlier answer as a prompt shows it. A statement needs no question in front."""
    return ("", question.statements[choice]) if question.statements else (question.text, question.options[choice])
