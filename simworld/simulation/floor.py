"""What a protocol can do in a round. The floor decides whom a text reaches, and so makes the control arms."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import mesa.agent
import numpy as np

from simworld.core.errors import InputError
from simworld.core.random import seed_for, uniforms
from simworld.core.text import lookup
from simworld.minds.base import BRIEFING, MODERATOR, Utterance
from simworld.plan.treatments import off_topic
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.failures import FEWEST_ANSWERS
from simworld.simulation.replay import order_key
from simworld.simulation.talk import Talk
from simworld.survey.question import Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

Who: TypeAlias = int | Iterable[int]
_Reaching = list[tuple[Utterance, dict[int, float]]]  # each text, with its listeners and the weights of their ties
_LONGEST = 1_000_000  # characters in a protocol's text
_QUOTE = 20  # characters. A shorter remark may stand in a question by chance.
_SEARCHED = 20  # of a turn's different texts are searched for quotes
_WITHHELD = (
    "In arm {!r}, what the protocol told personas once their group had begun to talk or act was withheld, as news of "
    "the others. If it is a treatment, which every arm should have, write `floor.tell(who, text, treatment=True)`."
)
_QUOTED = (
    "In arm {!r} nobody should hear others, but the protocol's questions or instructions quote other personas or a "
    "draft. Answers to those are no control for hearing others. `floor.heard` has what a persona may be shown."
)


class Agents(mesa.agent.AgentSet):
    """A Mesa `AgentSet` that is indexed by persona id."""

    by_id: Sequence[PersonaAgent]

    def __getitem__(self, persona: Any) -> Any:
        return self.by_id[persona]

    def __iter__(self) -> Iterator[PersonaAgent]:
        return iter(list(super().__iter__()))  # a loop over these may stop some of them


class Floor:
    """One round on one agenda item, as a `Protocol` is given it.

    Each call of `speak`, `ask`, `compose`, `tell` or `announce` is one turn and one batch, so give it everyone who is
    ready, from all groups. The floor keeps speech to neighbours, and makes the control arms by itself.

    Args:
        model: The Mesa model of this arm and replicate, which makes the floor itself.
        question: The agenda item.

    Attributes:
        round: The round's number, from 1.
        turn: How many turns this round has had.
        said: This round's speeches so far, from all groups.
        rng: A generator that gives the same numbers in every arm, and again when the run is resumed.
    """

    def __init__(self, model: "SimulationModel", question: Question) -> None:
        self.model, self.question, self.round = model, question, model.round
        self.turn = 0
        self.said: list[Utterance] = []
        self._key = order_key(model.plan, model.now, question.id)
        self.rng = np.random.default_rng(seed_for(*self._key))
        self._place = uniforms(np.arange(len(model.people)), *self._key)
        self._talk = Talk(model, question)
        self._times: Counter[object] = Counter()  # by speaker, and by persona and question
        self._drafts: list[str] = []
        self._heard: dict[int, list[Utterance]] = {}
        self._out = model.events.out[question.id]
        self._present: dict[str, Any] = {}
        self._agents: Agents | None = None
        self._gone = 0  # how many of those who have left are known to `_agents`

    @property
    def personas(self) -> list[int]:
        """The ids of those who take part, in this round's speaking order. The question must reach them."""
        if "personas" not in (known := self._while_nobody_leaves()):
            known["personas"] = self._in_order(filter(self._takes_part, self._reached))
        return known["personas"]

    @property
    def groups(self) -> list[list[int]]:
        """The same people, as a list for each connected group."""
        if "groups" not in (known := self._while_nobody_leaves()):
            groups: dict[int, list[int]] = {}
            for persona in self.personas:
                groups.setdefault(self.model.network.groups[persona], []).append(persona)
            known["groups"] = list(groups.values())
        return known["groups"]

    @property
    def agents(self) -> Agents:
        """The same people's agents, as a Mesa `AgentSet`. `floor.agents[7]` is the agent of persona 7."""
        out = self._out
        if self._agents is None:
            self._agents = Agents([self.model.personas[each] for each in self.personas], random=self.model.random)
            self._agents.by_id = self.model.personas
        for persona in out[self._gone :]:
            self._agents.discard(self.model.personas[persona])
        self._gone = len(out)
        return self._agents

    def pairs(self) -> list[list[int]]:
        """Neighbours two by two, at random."""
        network = self.model.network.without(self._out)
        return [self._in_order(pair) for pair in network.pairs(*self._key).tolist()]

    def heard(self, persona: int) -> list[Utterance]:
        """What a persona has taken in from others in this round. Build on this, and the control arms stay controls.

        Args:
            persona: The persona's id.
        """
        (own,) = self._ids(persona, "heard")
        return [each for each in self._heard.get(own, ()) if each.speaker != own]

    def speak(
        self,
        speakers: Who,
        to: Mapping[int, Collection[int]] | None = None,
        *,
        instruction: str | Mapping[int, str] | None = None,
    ) -> list[Utterance]:
        """Take one turn, in which these people speak at once. Gives the speeches, without those who passed.

        Args:
            speakers: Persona ids. Those who do not want to speak, or who do not take part, stay silent.
            to: By speaker, the only neighbours who hear it. A speaker who is not in it is heard by nobody. By default
                all of each speaker's neighbours hear it.
            instruction: What the speakers are to do, such as "Write a short post.", or a dict of those by speaker.
        """
        model, chosen = self.model, set(filter(self._takes_part, self._ids(speakers, "speak")))
        if not isinstance(to, Mapping | None):
            raise InputError("`to` in floor.speak is a dict of listeners by speaker, such as {3: [4, 5]}.")
        only = {self._ids(each, "speak")[0]: self._ids(listeners, "speak") for each, listeners in (to or {}).items()}
        told = (
            instruction
            if isinstance(instruction, Mapping)
            else dict.fromkeys(chosen if instruction else (), instruction)
        )
        told = {self._ids(each, "speak")[0]: _text(text, "speak") for each, text in told.items()}
        self._look_for_quotes(told)
        willing = [each for each in chosen if model.personas[each].wants_to_speak(self.question)]
        made = self._talk.speeches(self.turn, {each: self._times[each] for each in sorted(willing)}, told)
        self._times.update(willing)
        self._begin(willing)
        said = sorted((each for each in made if each.text), key=lambda each: self._place[each.speaker])
        reaching = []
        for each in said:
            audience = model.network.audience(each.speaker)
            if to is not None:
                audience = {other: audience[other] for other in only.get(each.speaker, ()) if other in audience}
            reaching += [(each, {each.speaker: 1.0}), *self._to_others(each, audience)]
        self._deliver(reaching)
        self.said += said
        return said

    def ask(self, who: Who, question: Question | str | Mapping[int, Question | str]) -> dict[int, Any]:
        """Take one turn, in which these people answer a question. Nobody hears the answers, which go to `v_actions`.

        Args:
            who: Persona ids. Those who do not take part are not asked.
            question: A `Question` of any type, a text for an open question, or a dict of those by persona. One of the
                run's own questions, or its id, is answered as its ballot would be at this moment.

        Returns:
            By persona: a label, a number, a text or a list of labels, or None if the answer failed.
        """
        given = self._each(list(filter(self._takes_part, self._ids(who, "ask"))), question, "ask")
        ready = {id(each): self._askable(each) for each in {id(each): each for each in given.values()}.values()}
        asked = {persona: ready[id(each)] for persona, each in given.items()}
        for own in (each for each in self.model.plan.questions if each in ready.values()):
            reached = set(self.model.interviewer.reached(own).tolist())
            asked = {persona: each for persona, each in asked.items() if each != own or persona in reached}
        self._look_for_quotes({persona: "\n".join((each.text, *each.options)) for persona, each in asked.items()})
        answers = self._talk.actions(self.turn, {id: (each, self._times[id, each.id]) for id, each in asked.items()})
        self._times.update((persona, each.id) for persona, each in asked.items())
        self._begin(asked)
        self.turn += 1
        return answers

    @overload
    def compose(self, prompt: str) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def compose(self, prompt: Iterable[str]) -> list[str]: ...

    def compose(self, prompt: str | Iterable[str]) -> str | list[str]:
        """Take one turn, in which the model writes as no persona: for a moderator or a mediator. Nobody hears it.

        Args:
            prompt: All that the model is told, or a list of such prompts.

        Returns:
            The text, or a list with one for each prompt. One that failed is empty, and if most do, the run stops.
        """
        if isinstance(prompt, Mapping) or not np.iterable(prompt):
            raise InputError(f"floor.compose takes a text or a list of texts, not a {type(prompt).__name__}.")
        prompts = [_text(each, "compose") for each in ([prompt] if isinstance(prompt, str) else prompt)]
        texts = self._talk.drafts(self.turn, prompts, len(self._drafts))
        self._drafts += texts
        self.turn += 1
        return texts[0] if isinstance(prompt, str) else texts

    def tell(self, who: Who, text: str | Mapping[int, str], *, treatment: bool | None = None) -> None:
        """Take one turn, in which these people are told something in private. Their prompts show it as private.

        Args:
            who: Persona ids.
            text: What they are told, or a dict of texts by persona.
            treatment: True for a text that is fixed beforehand, such as a secret fact: every arm that runs the
                protocol has it, and it stays in memory for good. False for news of the others, such as a payoff,
                which the control arms go without. By default it is a treatment until someone in the listener's group
                has spoken or been asked on this agenda item.
        """
        model, reaching = self.model, _Reaching()
        readers: dict[tuple[str, bool, object], dict[int, float]] = {}
        for persona, own in self._each(self._ids(who, "tell"), text, "tell").items():
            fixed = model.network.groups[persona] not in self._begun if treatment is None else treatment
            # Those who share one piece of news are one unit of analysis. Texts that merely match do not join groups.
            group = model.network.groups[persona] if isinstance(text, Mapping) else None
            readers.setdefault((_text(own, "tell"), bool(fixed), group), {})[persona] = 1.0
            if treatment is None and not fixed and model.settings.hears != "others":
                model.writer.note(_WITHHELD.format(model.arm))
        for number, ((own, fixed, _), audience) in enumerate(readers.items()):
            said = self._scripted(BRIEFING if fixed else MODERATOR, "private", number, own)
            if own:
                reaching += [(said, audience)] if fixed else self._to_others(said, audience)
        self._deliver(reaching)

    def announce(self, *texts: str, to: Who | None = None) -> None:
        """Take one turn, in which a moderator speaks. Those who hear it become one unit of analysis.

        Args:
            *texts: What the moderator says, as one remark each.
            to: The ids of those who hear it. The default is everyone.
        """
        audience = dict.fromkeys(self._reached if to is None else self._ids(to, "announce"), 1.0)
        said = [self._scripted(MODERATOR, "moderator", n, _text(text, "announce")) for n, text in enumerate(texts)]
        self._deliver([pair for each in said if each.text for pair in self._to_others(each, audience)])

    def brief(self, messages: list[tuple[str, np.ndarray]]) -> None:
        """Take one turn, in which texts reach their readers whomever else those hear.

        Args:
            messages: Each text, with its readers' ids.
        """
        said = [self._scripted(BRIEFING, "briefing", n, _text(text, "brief")) for n, (text, _) in enumerate(messages)]
        audiences = [dict.fromkeys(self._ids(personas, "brief"), 1.0) for _, personas in messages]
        self._deliver([pair for pair in zip(said, audiences, strict=True) if pair[0].text])

    def stop(self, group: Who) -> None:
        """End these people's part in this agenda item. They answer once more as the round ends, and that then stands.

        Those who are stopped on every item are done, and the arm ends when all are.

        Args:
            group: Persona ids, such as one of `groups`.
        """
        for persona in self._ids(group, "stop"):
            if not self.model.events.is_out(persona, self.question.id):
                topics = [id for id, reached in self._reached_by_item.items() if persona in reached]
                self.model.events.stop(persona, self.question.id, topics)

    def _close(self) -> None:
        """End the round's talk, and the run if most of it failed. This is for the model to call, and no protocol."""
        self._talk.spoken.check(least=1)
        self._talk.asked.check(FEWEST_ANSWERS)

    @cached_property
    def _reached(self) -> set[int]:
        return set(self.model.interviewer.reached(self.question).tolist())

    @cached_property
    def _reached_by_item(self) -> dict[str, set[int]]:
        return {each.id: set(self.model.interviewer.reached(each).tolist()) for each in self.model.agenda}

    @cached_property
    def _begun(self) -> set[int]:
        """The groups in which someone has spoken or been asked on this item, in any round."""
        return set(self.model.network.groups[list(self.model.acted[self.question.id])].tolist())

    def _begin(self, personas: Collection[int]) -> None:
        self._begun.update(self.model.network.groups[list(personas)].tolist())
        self.model.acted[self.question.id].update(personas)

    def _takes_part(self, persona: int) -> bool:
        return persona in self._reached and not self.model.events.is_out(persona, self.question.id)

    def _while_nobody_leaves(self) -> dict[str, Any]:
        """A place to keep what follows from who takes part."""
        out = len(self._out)
        if self._present.get("out") != out:
            self._present = {"out": out}
        return self._present

    def _ids(self, who: Any, method: str) -> list[int]:
        ids, size = [], len(self.model.people)
        for each in who if np.iterable(who) and not isinstance(who, str) else [who]:
            id = each.persona_id if isinstance(each, PersonaAgent) else each
            whole = isinstance(id, int | np.integer) and not isinstance(id, bool)
            if not (whole or (isinstance(id, float) and id.is_integer()) or (isinstance(id, str) and id.isdecimal())):
                raise InputError(f"floor.{method} takes persona ids, such as [0, 3], and was given {each!r:.60}.")
            if not 0 <= int(id) < size:
                raise InputError(f"the protocol called on persona {id} in floor.{method}, and there are {size}.")
            ids.append(int(id))
        return list(dict.fromkeys(ids))

    def _each(self, personas: list[int], given: Any, method: str) -> dict[int, Any]:
        """One thing for all of these personas, or a dict of each one's own, as a dict."""
        if not isinstance(given, Mapping):
            return dict.fromkeys(personas, given)
        if lacking := [each for each in personas if each not in given]:
            raise InputError(f"the dict that floor.{method} was given has nothing for persona {lacking[0]}.")
        return {each: given[each] for each in personas}

    def _askable(self, question: Any) -> Question:
        plan = self.model.plan
        if isinstance(question, str) and lookup(question, [each.id for each in plan.questions]):
            return plan.question(question)
        if isinstance(question, str):
            question = Question.checked(id="open question", text=question)
        if not isinstance(question, Question):
            raise InputError(f"floor.ask takes a Question or a text, not a {type(question).__name__}.")
        if own := lookup(question.id, [each.id for each in plan.questions]):
            if question.changed(bins=plan.question(own).bins) != plan.question(own):
                raise InputError(f"the run has another question with the id {own!r}. Give the protocol's its own id.")
            return plan.question(own)
        if question.ask_if or question.skip_if:
            raise InputError(f"a protocol chooses whom it asks, so {question.id!r} takes no `ask_if` or `skip_if`.")
        return self.model.mind.adapt(question)

    def _look_for_quotes(self, texts: Mapping[int, str]) -> None:
        """A control arm cannot withhold a question, so the reader is told if one carries others' words."""
        if self.model.settings.hears == "others":
            return
        said = [(MODERATOR, text) for text in self._drafts] + [(each.speaker, each.text) for each in self.said]
        for text, persona in list({text: persona for persona, text in texts.items()}.items())[:_SEARCHED]:
            if any(speaker != persona and len(own) >= _QUOTE and own in text for speaker, own in said):
                self.model.writer.note(_QUOTED.format(self.model.arm))

    def _in_order(self, personas: Iterable[int]) -> list[int]:
        return sorted(personas, key=self._place.__getitem__)

    def _scripted(self, speaker: int, kind: str, number: int, text: str) -> Utterance:
        id = self.model.now.utterance_id(self.turn, f"{kind}{number}", self.question.id)
        return Utterance(id, speaker, self.round, text, question_id=self.question.id, turn=self.turn, kind=kind)

    def _to_others(self, said: Utterance, audience: dict[int, float]) -> _Reaching:
        settings = self.model.settings
        if not audience or settings.hears not in ("others", "small_talk"):
            return []
        if settings.hears == "small_talk":
            text = off_topic(len(said.text), settings.small_talk, seed_for(*self._key, self.turn, said.speaker))
            said = said._replace(text=text, opening="", call=None, id=f"{said.id}/placebo", stance=None, kind="placebo")
        return [(said, audience)]

    def _deliver(self, reaching: _Reaching) -> None:
        model, scripted = self.model, [each for each, _ in reaching if each.kind != "speech"]
        model.replay.said(scripted)
        arriving: dict[int, list[Utterance]] = {}
        weights: dict[int, dict[int, float]] = {}
        for each, audience in reaching:
            model.contexts.remarks[each.id] = each
            for listener, weight in audience.items():
                if not model.events.is_out(listener, self.question.id):
                    arriving.setdefault(listener, []).append(each)
                    weights.setdefault(listener, {})[each.speaker] = weight
        heard = []
        for listener in sorted(arriving):
            taken = list(model.personas[listener].listen(self.question, arriving[listener], weights[listener]))
            self._heard.setdefault(listener, []).extend(taken)
            heard += [(listener, remark.id) for remark in taken]
        model.replay.did((self.turn, *pair) for pair in heard)
        if not model.replay.talk_is_finished:
            model.writer.utterances(model.now, scripted)
            model.writer.heard(model.now, self.turn, heard)
        self.turn += 1


def _text(given: Any, method: str) -> str:
    if not isinstance(given, str):
        raise InputError(f"floor.{method} takes a text, and was given {given!r:.60}.")
    if len(given) > _LONGEST:
        raise InputError(f"floor.{method} was given {len(given):,} characters, and the limit is {_LONGEST:,}.")
    return given
