"""How a model in training does on people whom it is not trained on."""

from typing import Any

import numpy as np

from simworld.core.intervals import jackknifed
from simworld.core.metrics import person_scores, total_variation
from simworld.minds.base import BaseMind, Batch, Context
from simworld.minds.trained.card import Card
from simworld.survey.groups import Groups, indicators, tally
from simworld.survey.matching import counterpart, recorded_answers
from simworld.survey.population import Population


def survey_scores(mind: BaseMind, card: Card, people: Population, by: tuple[str, ...]) -> list[dict[str, Any]]:
    """Each beside giving everyone the training people's overall shares."""
    members, cases = Groups.of(people, list(by or people.profiles), least=1 if by else 30).members(people), []
    for lesson in card.lessons:
        item, own = lesson.question.items()[0], counterpart(lesson.question, people.questions)
        truth = recorded_answers(people, item, own) if own else np.full(len(people), -1)
        if (rows := np.flatnonzero((truth >= 0) & (people.weights > 0))).size:
            reading = mind.probabilities(Batch(item, people, rows, [Context()] * len(rows)))
            chances = np.asarray(getattr(reading, "probabilities", reading))
            usable = ~np.isnan(chances[:, 0])
            cases.append((item, rows[usable], truth[rows[usable]], chances[usable], np.array(lesson.shares)))

    def scores(kept: np.ndarray, overall: bool = False) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for item, rows, truth, chances, shares in cases:
            p, weights = np.tile(shares, (len(rows), 1)) if overall else chances, (people.weights * kept)[rows]
            if weights.any():
                ours, theirs = (
                    tally(members[:, rows], weights, each).shares for each in (p, indicators(truth, len(shares)))
                )
                gaps = total_variation(ours, theirs)
                own = {"tv": gaps[:1], "group_tv": gaps[1:]}
                for name, values in own.items():
                    found.setdefault(name, []).extend(values[~np.isnan(values)])
                for name, values in person_scores(p, truth, item.values if item.ordered else None).items():
                    if (known := ~np.isnan(values) & (weights > 0)).any():
                        found.setdefault(name, []).append(np.average(values[known], weights=weights[known]))
        return {name: float(np.mean(values)) for name, values in found.items() if values}

    baselines = scores(np.ones(len(people), bool), overall=True)
    about = {"baseline_name": "overall shares", "n": len(people), "basis": "held-out people"}
    return [
        {"metric": name, **estimate._asdict(), "low": np.maximum(estimate.low, 0), "baseline": baselines[name], **about}
        for name, estimate in jackknifed(scores, np.arange(len(people)), 20).items()
    ]
