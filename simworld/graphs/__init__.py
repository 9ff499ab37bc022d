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
    """Let everyone hear everyone."""
    return generators.Complete()


def groups(size: int = 6, *, balance: Fields = (), alike: Fields = ()) -> GraphSpec:
    """Put people in groups, within which everyone hears everyone. The groups are random unless fields are named.

    Args:
        size: About how many people are in each group, 2 or more. Sizes differ by at most one.
        balance: One or more fields on which each group is to mirror the whole population.
        alike: One or more fields on which each group is to be as uniform as it can. Give this or `balance`.

    Example:
        >>> survey = sw.datasets.gss_spending()
        >>> world = sw.World(survey.people.sample(12), sw.Mind(fit=survey), graph=sw.graphs.groups(4, balance="sex"))
        >>> run = world.deliberate(survey.questions["natarms"], rounds=1, arms=["debate"], rule=sw.rules.DeGroot())
        >>> [len(listeners) for listeners in run.graph.adj.values()]
        [3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3]
    """
    return generators.Groups(size=size, balance=balance, alike=alike)  # type: ignore[arg-type]


def rooms(by: str, *, shuffle: bool = False) -> GraphSpec:
    """Make a group of the people with each value of a field.

    Args:
        by: The field. People who have no value for it hear nobody.
        shuffle: Whether to deal people at random into rooms of the same sizes.
    """
    return generators.Rooms(by=by, shuffle=shuffle)


def small_world(ties: int = 4, shortcuts: float = 0.1) -> GraphSpec:
    """Tie people in Watts and Strogatz's ring, with some shortcuts across it.

    Args:
        ties: How many ties the average person has, an even number.
        shortcuts: The share of ties that are moved at random.
    """
    return generators.SmallWorld(ties=ties, shortcuts=shortcuts)


def scale_free(ties: int = 4) -> GraphSpec:
    """Tie people in Barabási and Albert's graph, which has a few hubs.

    Args:
        ties: About how many ties the average person has, an even number.
    """
    return generators.ScaleFree(ties=ties)


def blocks(by: str | None = None, *, count: int = 2, within: float = 0.5, between: float = 0.05) -> GraphSpec:
    """Tie each pair of people by chance, with one chance within a block and another between blocks.

    Args:
        by: The field whose values are the blocks. Without it, the blocks are random.
        count: How many random blocks there are, if `by` is not given.
        within: The chance that two people in the same block are tied.
        between: The chance that two people in different blocks are tied.
    """
    return generators.Blocks(by=by, count=count, within=within, between=between)


def homophily(by: Fields = "opinion", *, ties: int = 4, strength: float = 0.8) -> GraphSpec:
    """Tie people mostly to others who are like them.

    Args:
        by: One or more fields on which two people must be the same to be alike.
        ties: About how many ties the average person has, an even number.
        strength: The share of ties that go to someone alike. The rest go to anyone.
    """
    return generators.Homophily(by=by, ties=ties, strength=strength)  # type: ignore[arg-type]
