"""Who speaks when. A protocol runs one round on one question, and the floor sees to the rest."""

from itertools import zip_longest

from simworld.core import plugins
from simworld.core.text import lookup
from simworld.world.floor import Floor


class Protocol:
    """Write `round`. A resumed run calls it again, so take any chance from `floor.rng`."""

    def round(self, floor: Floor) -> None:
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
                quotes = [f"“{said[n]}”" for n in floor.rng.permutation(len(said))[: 1 if side else 3]]
                lines += [f"{side} ({len(said)}/{len(floor.said)}): {quotes[0]}"] if side else quotes
        floor.announce(*lines)


BUILT_IN = {"neighbours": Neighbours, "neighbors": Neighbours, "turns": Turns, "pairs": Pairs, "poll": Poll}


def named(name: str) -> Protocol:
    found = lookup(name, BUILT_IN)
    return BUILT_IN[found]() if found else plugins.build("protocol", name, {}, also=BUILT_IN)
