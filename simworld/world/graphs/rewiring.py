"""Ties that change between rounds."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from simworld.core.documents import Keyword, Share, Spec
from simworld.core.network import Network
from simworld.world.graphs.shapes import OPINION, Crowd


class Rewire(Spec):
    """Listeners drop this share of their ties, each for a tie to anyone, or to someone who now agrees with them.

    With `to: like_minded`, only ties to people who disagree are dropped.
    """

    share: Share = 0.1
    to: Annotated[Literal["anyone", "like_minded"], Keyword] = "anyone"

    def apply(self, network: Network, crowd: Crowd) -> Network:
        speakers, listeners, weights = network.ties
        size, mutual = len(network), network.mutual
        if mutual:  # each tie once, and either end may be the one who moves it
            once = speakers <= listeners
            ends = crowd.rng.permuted(np.array([speakers[once], listeners[once]]), axis=0)
            speakers, listeners, weights = ends[0], ends[1], weights[once]

        def name(speakers: np.ndarray) -> np.ndarray:
            ends = np.sort([speakers, listeners], axis=0) if mutual else np.array([speakers, listeners])
            return ends[0].astype(np.int64) * size + ends[1]

        moving = (crowd.rng.random(len(speakers)) < self.share) & (speakers != listeners)
        if self.to == "like_minded":
            codes = crowd.codes(OPINION)
            moving &= codes[speakers] != codes[listeners]
            new = crowd.someone_like(listeners, codes)
        else:
            new = crowd.anyone(listeners)
        # A move that would double a tie is not made, so the number of ties never changes.
        moving &= (new != listeners) & ~np.isin(name(new), name(speakers))
        moves = np.flatnonzero(moving)
        moves = moves[np.unique(name(new)[moves], return_index=True)[1]]
        speakers = speakers.copy()
        speakers[moves] = new[moves]
        return Network(size, speakers, listeners, weights, mutual)


def _from_share(value: Any) -> Any:
    return value if isinstance(value, dict | Rewire) else {"share": value}


Rewiring = Annotated[Rewire, BeforeValidator(_from_share)]
