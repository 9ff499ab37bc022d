"""Who speaks when. A protocol runs one round on one question, and the floor decides whom the speech reaches."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from simworld.core import plugins
from simworld.core.errors import SimworldError
from simworld.core.random import seed_for, uniforms
from simworld.core.text import lookup
from simworld.minds.base import BRIEFING, MODERATOR, Utterance
from simworld.plan.treatments import off_topic
from simworld.survey.question import Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel


class Floor:
    """A protocol only says who speaks. Nobody hears a non-neighbour, and the control arms follow by themselves."""

    def __init__(self, model: "SimulationModel", question: Question) -> None:
        self.model, self.question, self.round = model, question, model.round
        self.turn = 0
        self.said: list[Utterance] = []  # this round's speeches so far
        self._key = (model.plan.seed, model.replicate, question.id, self.round, "order", model.talk.order)
        self.rng = np.random.default_rng(seed_for(*self._key))
        self._place = uniforms(np.arange(len(model.people)), *self._key)
        self._times: Counter[int] = Counter()

    @cached_property
    def personas(self) -> list[int]:
        """Those whom the question reaches, in this round's speaking order."""
        return self._in_order(self._reached)

    @cached_property
    def groups(self) -> list[list[int]]:
        """The same people, by connected group."""
        groups: dict[int, list[int]] = {}
        for persona in self.personas:
            groups.setdefault(self.model.network.groups[persona], []).append(persona)
        return list(groups.values())

    def pairs(self) -> list[list[int]]:
        """Neighbours two by two, at random."""
        return [self._in_order(pair) for pair in self.model.network.pairs(*self._key).tolist()]

    def speak(self, speakers: Iterable[int], to: Mapping[int, Collection[int]] | None = None) -> list[Utterance]:
        """One turn, in which these people speak at once. `to` narrows a speaker's audience among its neighbours."""
        model, chosen = self.model, {int(each) for each in speakers}
        if strays := [each for each in chosen if not 0 <= each < len(model.people)]:
            raise SimworldError(f"the protocol called on persona {strays[0]}, and there are {len(model.people)}.")
        willing = [each for each in chosen & self._reached if model.personas[each].wants_to_speak(self.question)]
        made = model.interviewer.speeches(
            self.question, self.turn, {each: self._times[each] for each in sorted(willing)}
        )
        self._times.update(willing)
        said = sorted((each for each in made if each.text), key=lambda each: self._place[each.speaker])
        reaching = []
        for each in said:
            audience = model.network.audience(each.speaker)
            if to is not None:
                audience = {
                    listener: audience[listener] for listener in to.get(each.speaker, ()) if listener in audience
                }
            reaching += [(each, {each.speaker: 1.0}), *self._to_others(each, audience)]
        self._deliver(reaching)
        self.said += said
        return said

    def announce(self, *texts: str, to: Iterable[int] | None = None) -> None:
        """One turn, in which a moderator speaks to these people or to everyone. They become one unit of analysis."""
        audience = dict.fromkeys(self._reached if to is None else map(int, to), 1.0)
        said = [self._scripted(MODERATOR, "moderator", n, text) for n, text in enumerate(texts)]
        self._deliver([pair for each in said for pair in self._to_others(each, audience)])

    def brief(self, messages: list[tuple[str, np.ndarray]]) -> None:
        """One turn, in which each text reaches its people, whomever else they hear."""
        self._deliver(
            [
                (self._scripted(BRIEFING, "briefing", n, text), dict.fromkeys(personas.tolist(), 1.0))
                for n, (text, personas) in enumerate(messages)
            ]
        )

    @cached_property
    def _reached(self) -> set[int]:
        return set(self.model.interviewer.reached(self.question).tolist())

    def _in_order(self, personas: Iterable[int]) -> list[int]:
        return sorted(personas, key=self._place.__getitem__)

    def _scripted(self, speaker: int, kind: str, number: int, text: str) -> Utterance:
        id = self.model.now.utterance_id(self.turn, f"{kind}{number}", self.question.id)
        return Utterance(
            text, id=id, question_id=self.question.id, speaker=speaker, round=self.round, turn=self.turn, kind=kind
        )

    def _to_others(self, said: Utterance, audience: dict[int, float]) -> list[tuple[Utterance, dict[int, float]]]:
        talk = self.model.talk
        if not audience or talk.hears not in ("others", "small_talk"):
            return []
        if talk.hears == "small_talk":
            text = off_topic(len(said.text), talk.small_talk, seed_for(*self._key, self.turn, said.speaker))
            said = said._replace(text=text, opening="", call=None, id=f"{said.id}/placebo", stance=None, kind="placebo")
        return [(said, audience)]

    def _deliver(self, reaching: list[tuple[Utterance, dict[int, float]]]) -> None:
        model = self.model
        model.writer.utterances(model.now, [each for each, _ in reaching if each.kind != "speech"])
        arriving: dict[int, list[Utterance]] = {}
        weights: dict[int, dict[int, float]] = {}
        for each, audience in reaching:
            for listener, weight in audience.items():
                arriving.setdefault(listener, []).append(each)
                weights.setdefault(listener, {})[each.speaker] = weight
        heard = [
            (listener, remark.id)
            for listener in sorted(arriving)
            for remark in model.personas[listener].listen(self.question, arriving[listener], weights[listener])
        ]
        model.writer.heard(model.now, self.turn, heard)
        self.turn += 1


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
