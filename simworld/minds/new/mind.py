"""A mind for new questions, which tests itself on known ones by holding out their blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simworld.core import encoders
from simworld.core.errors import RunStopped
from simworld.core.intervals import worth
from simworld.core.metrics import normalise, softmax, total_variation
from simworld.core.text import lookup
from simworld.minds.base import BaseMind, Batch, Reading
from simworld.minds.fitted.knowledge import blocks, complete_choices
from simworld.minds.fitted.segments import field_gains
from simworld.minds.language.mind import LanguageMind
from simworld.minds.new.mix import Mix
from simworld.minds.new.readings import ask_model
from simworld.minds.new.scales import scales
from simworld.minds.new.signals import Evidence, block_weights
from simworld.survey.groups import Groups, indicators, make_up, tally
from simworld.survey.population import Population
from simworld.survey.question import Item, Question

LEAST_QUESTIONS, LEAST_BLOCKS = 6, 3
_MOST_QUESTIONS = 50
_MOST_SEGMENTS = 8


def known_questions(fit: Population) -> list[Question]:
    """The questions to learn from, or none if there are too few to tell how well that works."""
    known = complete_choices(fit, _MOST_QUESTIONS)
    return known if len(known) >= LEAST_QUESTIONS and len(set(blocks(known))) >= LEAST_BLOCKS else []


@dataclass
class NewQuestionMind(BaseMind):
    fit: Population
    people: Population
    questions: list[Question]
    language: LanguageMind | None
    embedder: str
    segments: tuple[str, ...] | None = None  # the fields that the model is asked about

    def knows(self, item: Item) -> bool:
        return item.question in self.questions

    def probabilities(self, batch: Batch) -> Reading:
        overall, effects = self._log_odds[batch.question.id]
        return Reading(softmax(overall + self._centred[batch.personas] @ effects), "estimate")

    def learn(self, advance: Callable[[float], None]) -> dict[str, Any]:
        """Get ready to answer, and return the error found on held-out blocks."""
        fit, known = self.fit, known_questions(self.fit)
        groups = Groups.of(fit, [name for name in fit.profiles if lookup(name, self.people.profiles)])
        members = groups.members(fit)
        evidence = self._evidence(known, groups, members, advance)
        block = blocks(known)
        counts = block_weights(block)
        signals = [evidence.signals(n, np.flatnonzero(block != block[n])) for n in range(len(known))]

        def mix(rows: np.ndarray) -> Mix:
            cases = [signals[n] for n in rows], [evidence.real[n] for n in rows]
            return Mix.learn(*cases, counts[rows], evidence.sizes)

        without = {number: mix(np.flatnonzero(block != number)) for number in set(block)}
        held_out = [softmax(without[block[n]].log_odds(each)) for n, each in enumerate(signals)]
        everything = np.arange(len(known))
        final = mix(everything)
        # Fields overlap, so adding up their gaps would overshoot. These effects give each group its gap just once.
        overlap = make_up(members, fit.weights)[1:, 1:] - evidence.sizes[1:]
        self._centred = groups.members(self.people)[1:].T - evidence.sizes[1:]
        self._log_odds = {}
        for n, question in enumerate(self.questions, len(known)):
            odds = final.log_odds(evidence.signals(n, everything))
            effects = np.linalg.solve(overlap + 0.05 * np.eye(len(overlap)), 1.05 * (odds[1:] - odds[0]))
            self._log_odds[question.id] = odds[0], effects
        failed = sum(bool(np.isnan(each.answers).any()) for each in evidence.heard or ())
        segments = list(dict.fromkeys(groups.labels[n][0] for n in evidence.asked if n))
        return _errors(held_out, evidence.real) | {"mix": final.described(), "segments": segments, "failed": failed}

    def _evidence(
        self, known: list[Question], groups: Groups, members: np.ndarray, advance: Callable[[float], None]
    ) -> Evidence:
        real = []
        for question in known:
            count = len(question.options)
            shares, sizes = tally(members, self.fit.weights, indicators(self.fit.recorded[question.id], count))
            overall = normalise(shares[0] * sizes[0] + 0.5)
            real.append(normalise(np.nan_to_num(shares) * sizes[:, None] + 5 * overall))
        items = [question.items()[0] for question in (*known, *self.questions)]
        vectors = encoders.embed([item.question.text for item in items], self.embedder)
        asked, heard = self._asked(groups), None
        if self.language:
            heard = ask_model(self.language, items, [groups.labels[n] for n in asked], lambda: advance(1 / len(items)))
            failed = sum(np.isnan(each.answers).any() for each in heard)
            if failed > len(heard) / 2:
                raise RunStopped(f"the model gave no usable answer to {failed} of {len(heard)} questions. See v_calls.")
        sizes = members @ self.fit.weights / self.fit.weights.sum()
        return Evidence(groups, sizes, real, blocks(known), scales(items, self.embedder), vectors, asked, heard)

    def _asked(self, groups: Groups) -> np.ndarray:
        """The groups of the fields that matter most, as long as they are few. With no field, everyone."""
        if self.segments is not None:
            asked = [n for name in self.segments for n in groups.within(lookup(name, groups.fields) or "?")]
            return np.array(asked or [0])
        asked, gains = [], field_gains(self.fit, groups.fields)
        for name, gain in gains.items():
            if not asked or (
                len(asked) + len(groups.within(name)) <= _MOST_SEGMENTS and gain > max(gains.values()) / 2
            ):
                asked += groups.within(name).tolist()
        return np.array(asked or [0])


def _errors(predicted: list[np.ndarray], real: list[np.ndarray]) -> dict[str, Any]:
    distances = np.array([total_variation(p, r) for p, r in zip(predicted, real, strict=True)])
    groups = slice(1, None) if distances.shape[1] > 1 else slice(None)
    p, r = np.hstack(predicted), np.hstack(real)
    return {
        "tested_on": len(real),
        "tv": float(distances[:, 0].mean()),
        "group_tv": float(distances[:, groups].mean()),
        "uniform_tv": float(np.mean([total_variation(each[0], np.array(1 / each.shape[1])) for each in real])),
        "worth": worth(p[0], r[0]),
        "group_worth": worth(p[groups], r[groups]),
    }
