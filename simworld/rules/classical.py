"""What a rule is given, and the textbook ones."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from simworld.core.config import Kind, OneOrMore, Share
from simworld.core.errors import InputError
from simworld.graphs.network import Network
from simworld.survey.population import Population
from simworld.survey.question import Item

_ROUNDING = 1e-12  # so that a gap of exactly the bound is within it


@dataclass(frozen=True)
class Opinions:
    """Places on one question's scale, from 0 to 1. NaN is no opinion: such a person neither moves nor moves others."""

    item: Item
    people: Population
    start: np.ndarray
    now: np.ndarray
    network: Network
    key: tuple[object, ...]  # seeds any chance in this round


class Rule(Kind):
    def check(self, people: Population) -> None:
        """Raise `InputError` if the rule cannot be used with these people."""

    def update(self, opinions: Opinions) -> np.ndarray:
        """Each person's new place, or a row of probabilities for the options."""
        raise NotImplementedError


class DeGroot(Rule):
    """Everyone takes the weighted mean of those whom they hear, and of their own view at `own_weight`."""

    kind: str = "degroot"
    own_weight: Annotated[float, Field(ge=0)] = 1.0  # a graph with ties from people to themselves overrules it

    def update(self, opinions: Opinions) -> np.ndarray:
        network, now = opinions.network, opinions.now
        loops = network.matrix.diagonal()
        own = loops if loops.any() else self.own_weight
        total = ~np.isnan(now) @ network.others + own
        return np.divide(np.nan_to_num(now) @ network.others + own * now, total, out=now.copy(), where=total > 0)


class FriedkinJohnsen(DeGroot):
    """DeGroot's mean, pulled back to the person's start. `susceptibility` is one number, or one for each person."""

    kind: str = "friedkin_johnsen"
    susceptibility: Annotated[OneOrMore[Share], Field(min_length=1)] = (0.5,)

    def check(self, people: Population) -> None:
        if len(self.susceptibility) not in (1, len(people)):
            raise InputError(f"`susceptibility` needs one number or {len(people):,}, not {len(self.susceptibility):,}.")

    def update(self, opinions: Opinions) -> np.ndarray:
        share = np.array(self.susceptibility)
        return share * super().update(opinions) + (1 - share) * opinions.start


class BoundedConfidence(Rule):
    """Hegselmann and Krause: everyone takes the mean of their own view and those within `confidence` of it."""

    kind: str = "bounded_confidence"
    confidence: Share = 0.25

    def update(self, opinions: Opinions) -> np.ndarray:
        ties, now = opinions.network.others.tocoo(), opinions.now
        near = np.abs(now[ties.row] - now[ties.col]) <= self.confidence + _ROUNDING
        speakers, listeners, weights = ties.row[near], ties.col[near], ties.data[near]
        total = np.bincount(listeners, weights * now[speakers], len(now))
        return (now + total) / (1 + np.bincount(listeners, weights, len(now)))


class Deffuant(Rule):
    """Neighbours pair off. Where their gap is below `confidence`, each who hears the other closes `step` of it."""

    kind: str = "deffuant"
    confidence: Annotated[float, Field(ge=0)] = 0.3
    step: Annotated[float, Field(gt=0, le=0.5)] = 0.5

    def update(self, opinions: Opinions) -> np.ndarray:
        now, pairs = opinions.now, opinions.network.pairs(*opinions.key)
        speakers, listeners = np.vstack([pairs, pairs[:, ::-1]]).T
        gap, new = now[speakers] - now[listeners], now.copy()
        if len(pairs):
            moves = (np.abs(gap) < self.confidence - _ROUNDING) & (opinions.network.others[speakers, listeners] > 0)
            new[listeners[moves]] += self.step * gap[moves]
        return new
