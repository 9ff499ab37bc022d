"""Putting a society's requests to its mind in batches. Whatever is already stored is read back and not asked again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from simworld.core.text import require
from simworld.minds.base import BaseMind, Batch, Context
from simworld.store.records import SKIPPED, Answers, Utterance
from simworld.survey.question import Item, Question
from simworld.world import imposing
from simworld.world.answering import answer, words
from simworld.world.routing import Route, routes

if TYPE_CHECKING:
    from simworld.world.society import Society

_NOTHING = Context()
_RULE_BATCH = 100_000


class Asker:
    def __init__(
        self, society: "Society", mind: BaseMind, batch_size: int | None, advance: Callable[[int], None]
    ) -> None:
        self._society, self._mind, self._advance = society, mind, advance
        self._batch_size = batch_size or mind.batch_size
        self._routes = routes(society.plan, society.people)
        self._recorded = cache(lambda id: imposing.recorded(society.people, society.plan.question(id)))

    def reached(self, question: Question) -> np.ndarray:
        reaches = self._society.sheet.reaches
        return np.concatenate([r.personas[reaches(question, r.pipes(question), r.personas)] for r in self._routes])

    def poll(self, ruled: Mapping[str, Answers]) -> None:
        """Put every question to everyone whom it reaches. `ruled` has everyone's answers to those that a rule moves."""
        for route in self._routes:
            for question in route.questions:
                self._ask(question, route, ruled.get(question.id))

    def probe(self) -> None:
        """A question is probed at the start of the first arm. The profile is, in every round, with the talk in mind."""
        society, plan = self._society, self._society.plan
        for route in self._routes if plan.probes else ():
            work = [(each, (society.agenda or route.questions)[0]) for each in plan.probes.of_profile(society.people)]
            if society.round == 0 and society.arm == plan.arms[0]:
                work += [(each, question) for question in route.questions for each in plan.probes.of(question)]
            for probe, question in work:
                name = probe.question.id, probe.kind, probe.number
                reached = route.personas[society.sheet.reaches(question, route.pipes(question), route.personas)]
                key = (plan.seed, society.replicate, question.id)
                for personas in self._batches(
                    np.setdiff1d(reached, society.stored.probed(society.now, *name)), self._batch_size
                ):
                    ((item, answers),) = answer(self._mind, probe.put(self._batch(question, route, personas, key)))
                    society.writer.probes(society.now, name, item, answers)

    def speeches(self, question: Question, turn: int, speakers: Mapping[int, int]) -> list[Utterance]:
        """`speakers` gives how often each has already spoken in this round, which seeds what it says."""
        society, now = self._society, self._society.now
        spoken = [each for each in society.stored.spoken(now, question.id, turn) if each.persona in speakers]
        self._advance(len(spoken))
        waiting = speakers.keys() - {each.persona for each in spoken}
        for route, times in ((route, times) for route in self._routes for times in sorted(set(speakers.values()))):
            rows = np.array(sorted(each for each in waiting if speakers[each] == times), int)
            key = (society.plan.seed, now.replicate, question.id, now.round, times)
            for personas in self._batches(rows[np.isin(rows, route.personas)], self._batch_size):
                stances = np.array([self._argues(question, persona) for persona in personas.tolist()])
                batch = replace(self._batch(question, route, personas, key), stances=stances)
                new = [
                    Utterance(
                        now.utterance_id(turn, persona, question.id),
                        *(question.id, turn, persona, question.options[stance] if stance >= 0 else None),
                        *(said.text or None, said.opening, said.error, said.call),
                    )
                    for persona, stance, said in zip(personas.tolist(), stances, words(self._mind, batch), strict=True)
                ]
                society.writer.utterances(now, new)
                spoken += new
                self._advance(len(personas))
        return spoken

    def _argues(self, question: Question, persona: int) -> int:
        society = self._society
        if question.id in society.committed and society.committed[question.id][persona] >= 0:
            return int(society.committed[question.id][persona])
        label = society.personas[persona].public_answer(question) if question.type == "single" else None
        return -1 if label is None else question.options.index(require(label, question.options, "option", question.id))

    def _ask(self, question: Question, route: Route, ruled: Answers | None) -> None:
        society, items = self._society, question.items()
        for item in items:
            stored = society.stored.columns(item, society.now)
            self._enter(item, stored)
        waiting = np.setdiff1d(route.personas, stored.personas, assume_unique=True)
        self._advance(len(route.personas) - len(waiting))
        reached = society.sheet.reaches(question, route.pipes(question), waiting)
        self._keep([(item, Answers.empty(waiting[~reached], len(item.options), SKIPPED)) for item in items])
        waiting = waiting[reached]
        if (pledged := society.committed.get(question.id)) is not None:
            bound, waiting = waiting[pledged[waiting] >= 0], waiting[pledged[waiting] < 0]
            self._keep([(items[0], imposing.certain(items[0], bound, pledged[bound], imposing.COMMITTED))])
        if ruled is not None:
            for start in range(0, len(waiting), _RULE_BATCH):
                self._keep([(items[0], ruled.take(waiting[start : start + _RULE_BATCH]))])
            return
        # The key has no round or arm in it, so that a fresh draw is never mistaken for a change of mind.
        key = (society.plan.seed, society.replicate, question.id)
        for personas in self._batches(waiting, self._batch_size):
            results = answer(self._mind, self._batch(question, route, personas, key), society.drawing.of)
            if society.round == 0 and society.talk.start == "recorded" and question.type == "single":
                imposing.start_from(*results[0], self._recorded(question.id)[personas])
            if society.round == 0 and self._flips(question):
                imposing.flip(*results[0])
            self._keep(results)

    def _keep(self, results: list[tuple[Item, Answers]]) -> None:
        self._society.writer.answers(self._society.now, results)
        for item, answers in results:
            self._enter(item, answers)
        self._advance(len(results[0][1].personas))

    def _enter(self, item: Item, answers: Answers) -> None:
        self._society.sheet.enter(item, answers)
        if self._society.round == 0:
            self._society.drawing.place(item, answers)

    def _flips(self, question: Question) -> bool:
        """A start that is written into the prompt is flipped there."""
        talk = self._society.talk
        return talk.flip and talk.start != "prompted" and imposing.has_scale(question)

    def _batches(self, personas: np.ndarray, size: int) -> Iterator[np.ndarray]:
        if self._society.round:  # a group stays together, since its prompts begin alike
            personas = personas[np.argsort(self._society.network.groups[personas], kind="stable")]
        elif self._mind.likes_together:
            personas = personas[np.argsort(self._likeness[personas], kind="stable")]
        for start in range(0, len(personas), size):
            yield personas[start : start + size]

    @cached_property
    def _likeness(self) -> np.ndarray:
        """Each persona's place when they are sorted by profile."""
        profiles = self._society.people.profiles
        return np.argsort(profiles.reset_index(drop=True).sort_values(list(profiles)).index.to_numpy())

    def _batch(self, question: Question, route: Route, personas: np.ndarray, key: tuple[object, ...]) -> Batch:
        society = self._society
        flipped = society.round > 0 and self._flips(question)
        contexts = self._contexts(question, route, personas)
        return Batch(question.items()[0], society.people, personas, contexts, key, flipped=flipped)

    def _contexts(self, question: Question, route: Route, personas: np.ndarray) -> list[Context]:
        society, pipes = self._society, route.pipes(question)
        wording = society.plan.wording(society.talk).get(question.id, route.wording.get(question.id))
        reverse, prompted = route.reverse.get(question.id), society.talk.start == "prompted"
        reminders = [society.people.questions[id] for id in society.plan.reminders.get(question.id, ())]
        plain = not (pipes or reminders or society.plan.recall or wording or prompted or reverse is not None)
        if plain and not society.has_agents:
            return [_NOTHING] * len(personas)
        contexts = []
        for persona in personas.tolist():
            heard = society.personas[persona].recall(question)
            if plain and not heard:
                contexts.append(_NOTHING)
                continue
            earlier = self._earlier(question, route, persona) if society.plan.recall else ()
            piped = self._piped(pipes, persona)
            for each in reminders:
                if (given := society.people.recorded[each.id][persona]) >= 0:
                    earlier += ((each.text, (each.statements or each.options)[given]),)
            if prompted and (own := self._recorded(question.id)[persona]) >= 0:
                own = question.items()[0].mirror[own] if society.talk.flip and imposing.has_scale(question) else own
                earlier += ((question.worded(wording, dict(piped)), question.options[own]),)
            contexts.append(Context(tuple(heard), earlier, wording, reverse, piped))
        return contexts

    def _piped(self, pipes: list[str], persona: int) -> tuple[tuple[str, str], ...]:
        return tuple((id, self._society.sheet.quoted(id, persona)) for id in pipes)

    def _earlier(self, question: Question, route: Route, persona: int) -> tuple[tuple[str, str], ...]:
        earlier: list[tuple[str, str]] = []
        for each in reversed(route.questions[: [each.id for each in route.questions].index(question.id)]):
            if len(earlier) == self._society.plan.recall:
                break
            if said := self._society.sheet.quoted(each.id, persona):
                piped = dict(self._piped(route.pipes(each), persona))
                earlier.insert(0, (each.worded(route.wording.get(each.id), piped), said))
        return tuple(earlier)
