"""Learning from published shares, overall and by group, in order to answer questions that were never asked."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.intervals import CHANGE, SHARE, clustered_mean
from simworld.core.random import shuffled
from simworld.core.text import normalise_name, require
from simworld.evaluate.base import ScoreRow, score_row
from simworld.minds.base import Batch, Context
from simworld.minds.forecast.base import Case
from simworld.minds.forecast.knowledge import cases_of
from simworld.minds.llm.model_card import ModelCard, TrainedQuestion
from simworld.minds.llm.respondent import LanguageMind
from simworld.simulation.answers import undrawn
from simworld.survey.population import Population
from simworld.survey.question import Questions, wording
from simworld.survey.shares import Shares
from simworld.survey.subgroups import Subgroups
from simworld.survey.toplines import Topline, blocks_of, groups_of, of_shares
from simworld.train.examples import SHARING, VALIDATED, Dataset, Example, choice_loss, in_turn
from simworld.train.folder import TrainingFolder
from simworld.train.settings import Training
from simworld.train.task import Prepared, Untrained
from simworld.train.verdict import UNTRAINED, lead_over
from simworld.validation import labels_only
from simworld.validation.distances import distances

_LEAST_VALIDATING = 5  # blocks
# A model is far surer of its answer than a public is. With its scores shrunk, it starts near even shares, and the few
# questions that there are need not be spent on unlearning that.
_SCALE = 0.06


class ToplineTask:
    """Each group is a persona with one field. Without `held_out`, a share of the blocks of questions is set aside."""

    asked = Questions()

    def __init__(self, shares: Shares, held_out: Shares | None, training: Training) -> None:
        own, others = of_shares(shares), of_shares(held_out) if held_out else []
        known = {normalise_name(each.question.text) for each in own}
        if again := [each.question.id for each in others if normalise_name(each.question.text) in known]:
            raise InputError(f"the held-out questions {listing(again, 3)} are in the training data. Remove them.")
        ids = dict.fromkeys(each.question.id for each in own)
        if named := {require(id, ids, "question", "`questions`") for id in training.questions}:
            own = [each for each in own if each.question.id in named]
        groups = groups_of(own)
        fields = [require(name, groups.fields, "field", "`by`") for name in training.by] or groups.fields
        self._groups = Subgroups([each for each in groups.labels if each[0] in ("", *fields)], groups.bands)
        every = range(len(self._groups.labels))
        self._cases, self._held_out = (cases_of(each, self._groups, every) for each in (own, others))
        self._cases = [case._replace(block=block) for case, block in zip(self._cases, _blocks(own), strict=True)]
        if not held_out:
            self._cases, self._held_out = _split(self._cases, training.held_out, training.seed, "held out")
        if not (self._cases and self._held_out):
            raise InputError(f"{shares.name} has too few blocks of questions to hold {training.held_out:.0%} out.")
        order = shuffled(len(self._held_out), training.seed, "checked")
        within = np.cumsum([len(self._held_out[n].groups) for n in order]) <= training.check_size
        self._held_out = [self._held_out[n] for n in np.sort(order[: max(within.sum(), 1)])]
        per_question = float(np.mean([min(len(each.groups), SHARING) for each in self._cases]))
        self._slots = math.ceil(training.batch / per_question)
        if 0 < training.steps < (least := math.ceil(len(self._cases) / self._slots)):
            raise InputError(f"{training.steps} steps would leave some questions untrained. Take at least {least}.")
        self._name, self._training = shares.name, training
        self._has_places = len({each.place for each in self._cases}) > 1
        self._others: dict[str, pd.DataFrame] = {}
        self.data = shares.to_bytes() + (held_out.to_bytes() if held_out else b"")

    def prepare(self, mind: LanguageMind, length: Callable[[str], int], folder: TrainingFolder) -> Prepared:
        seed, slots = self._training.seed, self._slots
        cases, validating = _split(self._cases, self._training.validation, seed, "validation")
        if len({each.block for each in validating}) < _LEAST_VALIDATING:
            cases, validating = self._cases, []

        def batch(step: int, rng: np.random.Generator) -> tuple[list[Example], float]:
            chosen = (cases[in_turn(slot, len(cases), seed)] for slot in range(step * slots, (step + 1) * slots))
            return [each for case in chosen for each in self._examples(mind, case, rng)], 1.0

        rng = np.random.default_rng(seed)
        validating = [validating[n] for n in rng.permutation(len(validating))]  # only the first may be used
        validation = [each for case in validating for each in self._examples(mind, case, rng)][:VALIDATED]
        about: dict[str, Any] = {"data": f"the shares of {len(cases):,} questions of {self._name}"}
        about["fields"] = tuple(dict.fromkeys(name for name, _ in self._groups.labels[1:]))
        about |= {"learnt": {"scale": _SCALE}, "lessons": _lessons(cases)}
        return {"default": Dataset(batch, validation, len(cases) / slots)}, about

    def check(self, mind: LanguageMind, card: ModelCard, untrained: Untrained) -> list[ScoreRow]:
        cases = self._held_out
        if not self._others:
            self._others[labels_only.NAME] = _errors(cases, labels_only.labels_only(self._cases, cases))
            with untrained() as before:
                before.scale = _SCALE  # or the shrinking would count as something learnt
                self._others[UNTRAINED] = _errors(cases, self._predicted(before))
        ours, by = _errors(cases, self._predicted(mind)), (np.ones(len(cases)), [each.block for each in cases])
        rows = []
        for metric in ours.dropna(axis=1, how="all"):
            others = {name: each[metric].where(ours[metric].notna()) for name, each in self._others.items()}
            about = {"n": int(ours[metric].count()), "basis": "held-out questions"}
            baselines = {"baseline": others[labels_only.NAME].mean(), "untrained": others[UNTRAINED].mean()}
            estimate = clustered_mean(ours[metric], *by, within=SHARE)
            rows.append(score_row(metric, estimate, baseline_name=labels_only.NAME, **baselines, **about))
            for name, theirs in others.items():
                rows.append(lead_over(name, metric, clustered_mean(theirs - ours[metric], *by, within=CHANGE)) | about)
        return rows

    def _profile(self, case: Case, group: int) -> dict[str, str]:
        place = {"place": case.place} if self._has_places and case.place else {}
        return place | (dict([self._groups.labels[group]]) if group else {})

    def _examples(self, mind: LanguageMind, case: Case, rng: np.random.Generator) -> Iterator[Example]:
        """Everyone, and some of the groups. Every question weighs the same, however many it has."""
        assert case.real is not None
        item, groups = case.question.items()[0], [0, *rng.permutation(case.groups[1:])[: SHARING - 1].tolist()]
        for group in groups:
            call = mind.choice_call(item, 0, self._profile(case, group), Context(), np.arange(len(item.options)))
            yield Example(call, partial(_loss, case.real[group]), 1 / len(groups))

    def _predicted(self, mind: LanguageMind) -> Iterator[np.ndarray]:
        for case in self._held_out:
            # `Population.of` would take a field named "weight" for the survey weight.
            profiles = pd.DataFrame([self._profile(case, n) for n in case.groups], dtype="category")
            people, item = replace(Population.of([{}] * len(profiles)), profiles=profiles), case.question.items()[0]
            batch = Batch(item, people, np.arange(len(people)), [Context()] * len(people))
            shares = np.full((len(self._groups.labels), len(item.options)), np.nan)
            shares[list(case.groups)] = undrawn(mind, batch)[0].probabilities
            yield shares


def _loss(label: np.ndarray, scores: Any) -> Any:
    return choice_loss(_SCALE * scores, label)


def _blocks(toplines: Sequence[Topline]) -> list[str]:
    """A question that was reworded under its id is still one question, so the blocks of its wordings are joined."""
    blocks, links = blocks_of([each.question for each in toplines]), nx.utils.UnionFind()
    for block, each in zip(blocks, toplines, strict=True):
        links.union(block, (each.source, each.question.id))
    names: dict[object, str] = {}
    return [names.setdefault(links[block], block) for block in blocks]


def _split(cases: Sequence[Case], share: float, seed: int, key: str) -> tuple[list[Case], list[Case]]:
    """The rest, and a share of the blocks. The questions of one block would give each other away."""
    blocks = list(dict.fromkeys(each.block for each in cases))
    apart = {blocks[n] for n in shuffled(len(blocks), seed, key)[: round(share * len(blocks))]}
    return [each for each in cases if each.block not in apart], [each for each in cases if each.block in apart]


def _errors(cases: Sequence[Case], predicted: Iterable[np.ndarray]) -> pd.DataFrame:
    """A row for each case, with its TV overall and its mean TV within groups."""
    rows = []
    for case, shares in zip(cases, predicted, strict=True):
        own = list(case.groups)
        rows.append(distances(case.question.items()[0], shares[own], np.asarray(case.real)[own], np.ones(len(own))))
    return pd.DataFrame(rows)[["tv", "group_tv"]]


def _lessons(cases: Sequence[Case]) -> list[TrainedQuestion]:
    """One question may have been asked in several wordings, and a card needs an id for each."""
    lessons, ids = [], set()
    for number, case in enumerate({wording(each.question): each for each in cases}.values(), 1):
        again = normalise_name(case.question.id) in ids
        ids.add(normalise_name(case.question.id))
        question = case.question.changed(id=f"{case.question.id[:190]} ({number})") if again else case.question
        lessons.append(TrainedQuestion.checked(question=question, shares=np.asarray(case.real)[0].tolist(), people=()))
    return lessons
