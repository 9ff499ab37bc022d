"""Who hears whom. In a directed graph an edge runs from the speaker to the listener.

Wherever a field is named, "opinion" stands for the latest answer to the first question on the agenda.
"""

from collections.abc import Sequence

from simworld.world.graphs import shapes
from simworld.world.graphs.own import read
from simworld.world.graphs.shapes import Shape

__all__ = ["blocks", "complete", "groups", "homophily", "read", "rooms", "scale_free", "small_world"]

Fields = str | Sequence[str]


def complete() -> Shape:
    """Everyone hears everyone."""
    return shapes.Complete()


def groups(size: int = 6, *, balance: Fields = (), alike: Fields = ()) -> Shape:
    """Groups of about `size`, in which everyone hears everyone. Sizes differ by at most one.

    They are random, unless each is to mirror the whole on the fields in `balance`, or be uniform on those in `alike`.
    """
    return shapes.Groups.checked(size=size, balance=balance, alike=alike)


def rooms(by: str, *, shuffle: bool = False) -> Shape:
    """A group for each value of a field. With `shuffle`, people are dealt at random into rooms of the same sizes."""
    return shapes.Rooms.checked(by=by, shuffle=shuffle)


def small_world(ties: int = 4, shortcuts: float = 0.1) -> Shape:
    """Watts and Strogatz's ring, with `ties` for each person and this share of them moved at random."""
    return shapes.SmallWorld.checked(ties=ties, shortcuts=shortcuts)


def scale_free(ties: int = 4) -> Shape:
    """Barabási and Albert's graph, with a few hubs and about `ties` for the average person."""
    return shapes.ScaleFree.checked(ties=ties)


def blocks(by: str | None = None, *, count: int = 2, within: float = 0.5, between: float = 0.05) -> Shape:
    """Each pair is tied with the chance `within` or `between`. Blocks are a field's values, or `count` at random."""
    return shapes.Blocks.checked(by=by, count=count, within=within, between=between)


def homophily(by: Fields = "opinion", *, ties: int = 4, strength: float = 0.8) -> Shape:
    """About `ties` each. The share `strength` of them go to someone who is the same on `by`, and the rest to anyone."""
    return shapes.Homophily.checked(by=by, ties=ties, strength=strength)
