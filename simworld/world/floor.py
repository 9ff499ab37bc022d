"""One round of talk on one question: who has spoken, and whom it reaches in this arm."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simworld.core.draws import seed_for, uniforms
from simworld.core.errors import SimworldError
from simworld.minds.base import BRIEFING, MODERATOR, Remark
from simworld.store.records import Utterance
from simworld.survey.question import Question
from simworld.world.treatments import off_topic

if TYPE_CHECKING:
    from simworld.world.society import Society


class Floor:
    """A protocol only says who speaks. Nobody hears a non-neighbour, and the control arms follow by themselves."""

    def __init__(self, society: "Society", question: Question) -> None:
        self.society, self.question, self.round = society, question, society.round
        self.turn = 0
        self.said: list[Utterance] = []  # this round's speeches so far
        self._key = (society.plan.seed, society.replicate, question.id, self.round, "order", society.talk.order)
        self.rng = np.random.default_rng(seed_for(*self._key))
        self._place = uniforms(np.arange(len(society.people)), *self._key)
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
            groups.setdefault(self.society.network.groups[persona], []).append(persona)
        return list(groups.values())

    def pairs(self) -> list[list[int]]:
        """Neighbours two by two, at random."""
        return [self._in_order(pair) for pair in self.society.network.pairs(*self._key).tolist()]

    def speak(self, speakers: Iterable[int], to: Mapping[int, Collection[int]] | None = None) -> list[Utterance]:
        """One turn, in which these people speak at once. `to` narrows a speaker's audience among its neighbours."""
        society, chosen = self.society, {int(each) for each in speakers}
        if strays := [each for each in chosen if not 0 <= each < len(society.people)]:
            raise SimworldError(f"the protocol called on persona {strays[0]}, and there are {len(society.people)}.")
        willing = [each for each in chosen & self._reached if society.personas[each].wants_to_speak(self.question)]
        made = society.asker.speeches(self.question, self.turn, {each: self._times[each] for each in sorted(willing)})
        self._times.update(willing)
        said = sorted((each for each in made if each.text), key=lambda each: self._place[each.persona])
        reaching = []
        for each in said:
            audience = society.network.audience(each.persona)
            if to is not None:
                audience = {
                    listener: audience[listener] for listener in to.get(each.persona, ()) if listener in audience
                }
            reaching += [(each, {each.persona: 1.0}), *self._to_others(each, audience)]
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
        return set(self.society.asker.reached(self.question).tolist())

    def _in_order(self, personas: Iterable[int]) -> list[int]:
        return sorted(personas, key=self._place.__getitem__)

    def _scripted(self, speaker: int, kind: str, number: int, text: str) -> Utterance:
        id = self.society.now.utterance_id(self.turn, f"{kind}{number}", self.question.id)
        return Utterance(id, self.question.id, self.turn, speaker, None, text, kind=kind)

    def _to_others(self, said: Utterance, audience: dict[int, float]) -> list[tuple[Utterance, dict[int, float]]]:
        talk = self.society.talk
        if not audience or talk.hears not in ("others", "small_talk"):
            return []
        if talk.hears == "small_talk":
            text = off_topic(len(said.text or ""), talk.small_talk, seed_for(*self._key, self.turn, said.persona))
            said = Utterance(
                f"{said.id}/placebo", said.question_id, said.turn, said.persona, None, text, kind="placebo"
            )
        return [(said, audience)]

    def _deliver(self, reaching: list[tuple[Utterance, dict[int, float]]]) -> None:
        society = self.society
        society.writer.utterances(society.now, [each for each, _ in reaching if each.kind != "speech"])
        arriving: dict[int, list[Remark]] = {}
        weights: dict[int, dict[int, float]] = {}
        for each, audience in reaching:
            remark = Remark(each.id, each.persona, self.round, each.text or "")
            for listener, weight in audience.items():
                arriving.setdefault(listener, []).append(remark)
                weights.setdefault(listener, {})[each.persona] = weight
        heard = [
            (listener, remark.id)
            for listener in sorted(arriving)
            for remark in society.personas[listener].listen(self.question, arriving[listener], weights[listener])
        ]
        society.writer.heard(society.now, self.turn, heard)
        self.turn += 1
