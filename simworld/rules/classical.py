"""The interface of an opinion rule, and the textbook rules."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from simworld.core.config import Kind, OneOrMore, Share
from simworld.core.errors import InputError
from simworld.graphs.network import Network
from simworld.survey.population import Population
from simworld.survey.question import Item

_ROUNDING = 1e-12  # so that a gap of exactly the bound is within it


@dataclass(frozen=True)
class Opinions:
    """What a rule is given in a round. Opinions are places on one question's scale, from 0 to 1.

    NaN is no opinion: such a person neither moves nor moves others.

    Attributes:
        item: The question's one item.
        people: The population.
        start: Each person's place in round 0.
        now: Each person's latest place.
        network: Who hears whom.
        key: What seeds any chance in this round.
    """

    item: Item
    people: Population
    start: np.ndarray
    now: np.ndarray
    network: Network
    key: tuple[object, ...]


class Rule(Kind):
    """A way to move opinions with no speech and no language model.

    Args:
        kind: Which rule this is.
    """

    def check(self, people: Population) -> None:
        """Raise `InputError` if the rule cannot be used with these people.

        Args:
            people: The run's population.
        """

    def update(self, opinions: Opinions) -> np.ndarray:
        """Play one round.

        Args:
            opinions: Where people stand, and who hears whom.

        Returns:
            Each person's new place on the scale, or a row for each person of the options' probabilities.
        """
        raise NotImplementedError


class DeGroot(Rule):
    """Everyone takes the weighted mean of their own view and the views that they hear.

    Args:
        kind: `degroot`, for plain averaging.
        own_weight: The weight of a person's own view, where a tie's weight is 1 unless the graph gives another. A
            graph with ties from people to themselves overrules it.

    Example:
        >>> survey = sw.datasets.gss_spending()
        >>> world = sw.World(survey.people.sample(6), sw.Mind(fit=survey), graph=sw.graphs.complete())
        >>> run = world.deliberate(survey.questions["natarms"], rounds=1, arms=["debate"], rule=sw.rules.DeGroot())
        >>> run.answers().round(6).groupby("round")["value"].nunique().tolist()
        [3, 1]
    """

    kind: str = "degroot"
    own_weight: Annotated[float, Field(ge=0)] = 1.0

    def update(self, opinions: Opinions) -> np.ndarray:
        network, now = opinions.network, opinions.now
        loops = network.matrix.diagonal()
        own = loops if loops.any() else self.own_weight
        total = ~np.isnan(now) @ network.others + own
        return np.divide(np.nan_to_num(now) @ network.others + own * now, total, out=now.copy(), where=total > 0)


class FriedkinJohnsen(DeGroot):
    """Everyone takes DeGroot's mean, and is pulled back towards where they started.

    Args:
        kind: `friedkin_johnsen`, for averaging that is anchored to the start.
        susceptibility: How far a person follows the mean, from 0 (stays at the start) to 1 (as under DeGroot). Give
            one number, or one for each person.
    """

    kind: str = "friedkin_johnsen"
    susceptibility: Annotated[OneOrMore[Share], Field(min_length=1)] = (0.5,)

    if TYPE_CHECKING:  # going by the field, a type checker would refuse one number

        def __init__(self, *, susceptibility: ArrayLike = 0.5, own_weight: float = 1.0) -> None: ...

    def check(self, people: Population) -> None:
        if len(self.susceptibility) not in (1, len(people)):
            raise InputError(f"`susceptibility` needs one number or {len(people):,}, not {len(self.susceptibility):,}.")

    def update(self, opinions: Opinions) -> np.ndarray:
        share = np.array(self.susceptibility)
        return share * super().update(opinions) + (1 - share) * opinions.start


class BoundedConfidence(Rule):
    """Hegselmann and Krause's rule: everyone takes the mean of their own view and the nearby views that they hear.

    Args:
        kind: `bounded_confidence`, for averaging among similar views.
        confidence: The largest gap at which a view still counts, as a share of the scale.
    """

    kind: str = "bounded_confidence"
    confidence: Share = 0.25

    def update(self, opinions: Opinions) -> np.ndarray:
        ties, now = opinions.network.others.tocoo(), opinions.now
        near = np.abs(now[ties.row] - now[ties.col]) <= self.confidence + _ROUNDING
        speakers, listeners, weights = ties.row[near], ties.col[near], ties.data[near]
        total = np.bincount(listeners, weights * now[speakers], len(now))
        return (now + total) / (1 + np.bincount(listeners, weights, len(now)))


class Deffuant(Rule):
    """Neighbours pair off. If their views are near enough, each who hears the other moves towards them.

    Args:
        kind: `deffuant`, for compromise in pairs.
        confidence: The gap below which a pair move, as a share of the scale.
        step: The share of the gap that each closes, above 0 and at most 0.5.
    """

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
