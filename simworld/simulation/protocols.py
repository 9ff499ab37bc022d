"""Who speaks when. A protocol runs one round on one question, and the floor decides whom the speech reaches."""

from itertools import zip_longest
from typing import Any, Self

from simworld.simulation.floor import Floor


class Protocol:
    """Who speaks when. Subclass it, write `round`, and pass an object of it to `World.deliberate`.

    A study file can name a built-in one, or one that is in the entry point group `simworld.protocols`.

    The arguments that it is made with, and the constants in its class, are its parameters. They are stored with the
    run, and an arm or a sweep can change them. One object serves every arm and replicate, so keep what changes during
    a run in the agents' `state`.

    Args:
        *args: Whatever a subclass's own `__init__` takes. They are stored with a run, so a sweep can vary them.
        **keywords: The same, by name.

    Example:
        >>> class ChairsOnly(sw.Protocol):
        ...     def round(self, floor):
        ...         floor.speak(group[0] for group in floor.groups)
        >>> class Agreeable(sw.BaseMind):
        ...     def probabilities(self, batch):
        ...         return [[1, 0]] * len(batch)
        ...     def text(self, batch):
        ...         return ["I agree."] * len(batch)
        >>> world = sw.World([{"age": age} for age in range(20, 32)], Agreeable(), graph=sw.graphs.groups(4))
        >>> question = sw.Question(id="tax", text="Should taxes rise?", options=["Yes", "No"])
        >>> len(world.deliberate(question, rounds=1, arms=["debate"], protocol=ChairsOnly()).utterances())
        3
    """

    _made_with: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        if (args or keywords) and cls.__init__ is object.__init__:
            raise TypeError(f"{cls.__name__}() takes no arguments")
        protocol = super().__new__(cls)
        object.__setattr__(protocol, "_made_with", (args, keywords))  # a dataclass may be frozen
        return protocol

    def round(self, floor: Floor) -> None:
        """Run one round on one agenda item. A resumed run calls it again, so take any randomness from `floor.rng`.

        Args:
            floor: Who is there, and the means to let them speak and act.
        """
        raise NotImplementedError


class Neighbours(Protocol):
    """Everyone speaks at once, and then hears their neighbours."""

    def round(self, floor: Floor) -> None:
        floor.speak(floor.personas)


class Turns(Protocol):
    """In each connected group, one speaks at a time. The groups' nth speakers are asked together."""

    def round(self, floor: Floor) -> None:
        for speakers in zip_longest(*floor.groups):
            floor.speak([each for each in speakers if each is not None])


class Pairs(Protocol):
    """Neighbours pair off, anew in each round. One speaks and the other replies. Anyone left over sits out."""

    def round(self, floor: Floor) -> None:
        pairs = floor.pairs()
        floor.speak([first for first, _ in pairs], to={first: [second] for first, second in pairs})
        floor.speak([second for _, second in pairs], to={second: [first] for first, second in pairs})


class Poll(Turns):
    """A deliberative poll: the briefing, talk in groups, and a plenary in which a moderator reports to everyone.

    The report counts the sides that were taken aloud and quotes one remark for each, so it can invent nothing.
    """

    def round(self, floor: Floor) -> None:
        super().round(floor)
        lines = []
        for side in (*floor.question.options, None):
            if said := [each.text for each in floor.said if each.stance == side]:
                quotes = [f"“{said[n]}”" for n in floor.rng.permutation(len(said))[:3]]
                if side:
                    lines.append(f"{side} ({len(said)}/{len(floor.said)}): {quotes[0]}")
                else:
                    lines += quotes
        floor.announce(*lines)


BUILT_IN = {"neighbours": Neighbours, "neighbors": Neighbours, "turns": Turns, "pairs": Pairs, "poll": Poll}
