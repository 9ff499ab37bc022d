"""Learning from a survey's respondents, and the scores on people who were held out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simworld.core.errors import InputError
from simworld.core.intervals import jackknifed
from simworld.core.metrics import person_scores, total_variation
from simworld.core.random import shuffled
from simworld.core.text import require
from simworld.evaluate.base import clipped, score_row
from simworld.minds.backends.call_log import CallLog
from simworld.minds.base import BaseMind, Batch, Context, RunRequest
from simworld.minds.llm.adapters import Router
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.mind import Mind
from simworld.simulation.answers import recorded_choices, undrawn
from simworld.survey.harmonise import matching_question, same_people
from simworld.survey.population import Population
from simworld.survey.question import Questions
from simworld.survey.subgroups import Subgroups, cross_tabulate, indicators
from simworld.survey.survey import Survey
from simworld.train.folder import TrainingFolder
from simworld.train.settings import Training
from simworld.train.supervised import SurveyDatasets, trainable
from simworld.train.task import Prepared, Untrained


class SurveyTask:
    """Learning from a survey's answers. Without `held_out`, a share of its people is set aside."""

    def __init__(self, survey: Survey, held_out: Survey | None, training: Training, embedder: str) -> None:
        if held_out is None:
            held_out, survey = survey.split(training.held_out, training.seed)
        else:
            shared = len(set(same_people(survey.people, held_out.people)[1]))
            # Row numbers match by chance, but not for nearly everyone.
            if shared > (0.9 * len(held_out) if survey.people.numbered else 0):
                raise InputError(f"{shared:,} of the held-out people are in the training data. Remove them.")
        self._survey, self._training, self._embedder = survey, training, embedder
        self.asked = Questions(trainable(survey.people, training))
        if not any(matching_question(each, held_out.questions) for each in self.asked):
            raise InputError(f"{held_out.name} has none of the questions that are trained on.")
        for name in training.by:
            require(name, held_out.people.fields, "field", f"{held_out.name}, `by`")
        order = shuffled(len(held_out), training.seed, "held out")
        self._held_out = held_out.people.take(np.sort(order[: max(training.check_size // len(self.asked), 1)]))
        self.data = survey.to_bytes() + held_out.to_bytes()
        self._by_fit: dict[str, float] = {}

    def prepare(self, mind: LanguageMind, length: Callable[[str], int], folder: TrainingFolder) -> Prepared:
        made = SurveyDatasets(self._survey.people, mind, self._training, self._embedder)
        return made.datasets(), made.card | {"data": f"{len(self._survey):,} people of {self._survey.name}"}

    def check(self, mind: LanguageMind, card: ModelCard, untrained: Untrained) -> list[dict[str, Any]]:
        rows = _survey_scores(mind, card, self._held_out, self._training.by)
        if not self._by_fit:
            # Besides the profile, the fit is told just what the adapter is: the answers that a mixture routes by.
            routed_by = Router.model_validate(card.router).questions if card.router else ()
            known = Questions(filter(None, (matching_question(each, self._held_out.questions) for each in routed_by)))
            recorded = {id: self._held_out.recorded[id] for id in known.ids}
            people = replace(self._held_out, questions=known, recorded=recorded)
            fit = Mind(self._survey).prepare(RunRequest(people, self.asked, CallLog(), self_test=False))
            self._by_fit = {
                x["metric"]: x["value"] for x in _survey_scores(fit, card, self._held_out, self._training.by)
            }
        return [row | {"fit": self._by_fit[row["metric"]]} for row in rows]


def _survey_scores(mind: BaseMind, card: ModelCard, people: Population, by: Sequence[str]) -> list[dict[str, Any]]:
    """The mind's scores on these people, each beside that of giving everyone the training people's overall shares."""
    members = Subgroups.of(people, list(by or people.profiles), least=1 if by else 30).members(people)
    cases = []
    for trained in card.lessons:
        item, truth = trained.question.items()[0], recorded_choices(people, trained.question)
        if (rows := np.flatnonzero((truth >= 0) & (people.weights > 0))).size:
            chances = undrawn(mind, Batch(item, people, rows, [Context()] * len(rows)))[0].probabilities
            usable = ~np.isnan(chances[:, 0])
            cases.append((item, rows[usable], truth[rows[usable]], chances[usable], np.array(trained.shares)))

    def scores(kept: np.ndarray, overall: bool = False) -> dict[str, float]:
        found: dict[str, list[float]] = defaultdict(list)
        for item, rows, truth, chances, shares in cases:
            if not (weights := (people.weights * kept)[rows]).any():
                continue
            predicted = np.tile(shares, (len(rows), 1)) if overall else chances
            ours = cross_tabulate(members[:, rows], weights, predicted).shares
            theirs = cross_tabulate(members[:, rows], weights, indicators(truth, len(shares))).shares
            gaps = total_variation(ours, theirs)
            for name, values in (("tv", gaps[:1]), ("group_tv", gaps[1:])):
                found[name].extend(values[~np.isnan(values)])
            for name, values in person_scores(predicted, truth, item.values if item.ordered else None).items():
                if (known := ~np.isnan(values) & (weights > 0)).any():
                    found[name].append(np.average(values[known], weights=weights[known]))
        return {name: float(np.mean(values)) for name, values in found.items() if values}

    baselines = scores(np.ones(len(people), bool), overall=True)
    about = {"baseline_name": "overall shares", "n": len(people), "basis": "held-out people"}
    return [
        score_row(name, clipped(estimate, np.inf), baseline=baselines[name], **about)
        for name, estimate in jackknifed(scores, np.arange(len(people)), 20).items()
    ]
