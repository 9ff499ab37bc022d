"""Who hears whom. In a directed graph an edge runs from the speaker to the listener.

Wherever a field is named, "opinion" stands for the latest answer to the first question on the agenda.
"""

from collections.abc import Sequence

from simworld.graphs import generators
from simworld.graphs.generators import GraphSpec
from simworld.graphs.io import read

__all__ = ["blocks", "complete", "groups", "homophily", "read", "rooms", "scale_free", "small_world"]

Fields = str | Sequence[str]


def complete() -> GraphSpec:
    """Everyone hears everyone."""
    return generators.Complete()


def groups(size: int = 6, *, balance: Fields = (), alike: Fields = ()) -> GraphSpec:
    """Groups of about `size`, in which everyone hears everyone. Sizes differ by at most one.

    They are random, unless each is to mirror the whole on the fields in `balance`, or be uniform on those in `alike`.
    """
    return generators.Groups.checked(size=size, balance=balance, alike=alike)


def rooms(by: str, *, shuffle: bool = False) -> GraphSpec:
    """A group for each value of a field. With `shuffle`, people are dealt at random into rooms of the same sizes."""
    return generators.Rooms.checked(by=by, shuffle=shuffle)


def small_world(ties: int = 4, shortcuts: float = 0.1) -> GraphSpec:
    """Watts and Strogatz's ring, with `ties` for each person and this share of them moved at random."""
    return generators.SmallWorld.checked(ties=ties, shortcuts=shortcuts)


def scale_free(ties: int = 4) -> GraphSpec:
    """Barabási and Albert's graph, with a few hubs and about `ties` for the average person."""
    return generators.ScaleFree.checked(ties=ties)


def blocks(by: str | None = None, *, count: int = 2, within: float = 0.5, between: float = 0.05) -> GraphSpec:
    """Each pair is tied with the chance `within` or `between`. Blocks are a field's values, or `count` at random."""
    return generators.Blocks.checked(by=by, count=count, within=within, between=between)


def homophily(by: Fields = "opinion", *, ties: int = 4, strength: float = 0.8) -> GraphSpec:
    """About `ties` each. The share `strength` of them go to someone who is the same on `by`, and the rest to anyone."""
    return generators.Homophily.checked(by=by, ties=ties, strength=strength)
