"""Putting a run's questions to its mind in batches. Whatever is already stored is read back and not asked again."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from simworld.core.errors import RunStopped
from simworld.minds.backends.tasks import MOST_OPEN, Group, side_by_side
from simworld.minds.base import Batch, Context
from simworld.minds.grounded import tasks_of
from simworld.minds.llm.respondent import Unanswered
from simworld.simulation import answers
from simworld.simulation.failures import FEWEST_ANSWERS, Tally, last_shared_round
from simworld.simulation.questionnaire import Route, routes
from simworld.store.records import SKIPPED, Answers
from simworld.survey.question import Item, Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

_RULE_BATCH = 100_000


class Interviewer:
    """Gathers what each persona brings to a question into batches, asks the mind, and stores the replies.

    With a model on a server, the next batches and questions are begun while earlier ones wait for their replies.
    """

    def __init__(self, model: "SimulationModel", batch_size: int | None, advance: Callable[[int], None]) -> None:
        self._model, self._mind, self.advance = model, model.mind, advance
        self.tasks = tasks_of(model.mind)
        self.routes = routes(model.plan, model.people)
        self._last_poll: Tally | None = None
        self._batch_size = batch_size or model.mind.batch_size

    def reached(self, question: Question) -> np.ndarray:
        """The personas whom the skip logic lets through to a question."""
        return np.concatenate([self._reached(question, route) for route in self.routes])

    def poll(self, ruled: Mapping[str, Answers]) -> None:
        """Put every question to everyone whom it reaches. `ruled` has everyone's answers to those that a rule moves."""
        model, tally = self._model, self.tally("answers", "by")
        if self._last_poll and self._last_poll.mostly_failed:  # too few to stop on, so they count in this round too
            tally.add(self._last_poll)
        self._last_poll = tally
        # An agent of a user's own may look at any earlier answer, as `recall` does.
        with side_by_side(self.tasks, 1 if model.plan.recall or model.has_own_agents else MOST_OPEN) as questions:
            for number, route in enumerate(self.routes):
                for question in route.questions:
                    ask = partial(self._ask, question, route, ruled.get(question.id), tally)
                    questions.start(
                        ask, name=(number, question.id), after=[(number, id) for id in route.needs(question)]
                    )
        tally.check(FEWEST_ANSWERS)

    def probe(self) -> None:
        """A question is probed at the start of the first arm. The profile is, in every round, with the talk in mind."""
        model, plan = self._model, self._model.plan

        def put(name: tuple[str, str, int], batch: Batch) -> None:
            model.writer.probes(model.now, name, *answers.answer(self._mind, batch)[0])

        with side_by_side(self.tasks) as batches:
            for route in self.routes:
                work = [(each, (model.agenda or route.questions)[0]) for each in plan.probes.of_profile(model.people)]
                if model.round == 0 and model.arm == plan.arms[0]:
                    work += [(each, question) for question in route.questions for each in plan.probes.of(question)]
                for probe, question in work:
                    name = probe.question.id, probe.kind, probe.number
                    reached = self._reached(question, route)
                    key = (plan.seed, model.replicate, question.id)
                    done = set(model.stored.probed(model.now, *name))
                    for personas in self.batches(np.setdiff1d(reached, model.events.standing(question.id)), done):
                        batch = self.batch(
                            question, personas, model.contexts.for_ballot(question, route, personas), key
                        )
                        start_batch(batches, partial(put, name), probe.put(batch), done)

    def tally(self, what: str, when: str = "in") -> Tally:
        """A count of failures in this round. A fork's past is not judged, since it cannot be asked again."""
        model, plan = self._model, self._model.plan
        where = f" {when} round {model.round} of arm {model.arm!r}" if plan.deliberation else ""
        if plan.replicates > 1:
            where += f" (replicate {model.replicate})"
        return Tally(what, where, model.round > last_shared_round(plan) and not model.writer.call_log.accepts_failures)

    def batches(self, personas: np.ndarray, done: Set[int]) -> Iterator[np.ndarray]:
        """These personas, a batch at a time.

        Those who are `done` are left out, unless the agents are the user's own. Those are called again in a replay, so
        that the model's generator goes on from where it was.
        """
        model = self._model
        if done and (not model.has_own_agents or (model.is_restoring and model.replay.round_is_finished)):
            personas = personas[np.array([each not in done for each in personas.tolist()], bool)]
        if model.round:  # a group stays together, since its prompts begin alike
            personas = personas[np.argsort(model.network.groups[personas], kind="stable")]
        elif self._mind.likes_together:
            personas = personas[np.argsort(self._likeness[personas], kind="stable")]
        for start in range(0, len(personas), self._batch_size):
            yield personas[start : start + self._batch_size]

    def batch(
        self, question: Question, personas: np.ndarray, contexts: Sequence[Context], key: tuple[object, ...]
    ) -> Batch:
        """One of the run's own questions, put to these personas."""
        flipped = self._model.round > 0 and self._flips(question)
        return Batch(question.items()[0], self._model.people, personas, contexts, key, flipped=flipped)

    def _reached(self, question: Question, route: Route) -> np.ndarray:
        return route.personas[self._reaches(question, route, route.personas)]

    def _reaches(self, question: Question, route: Route, personas: np.ndarray) -> np.ndarray:
        reached = self._model.responses.reaches(question, route.pipes(question), personas)
        return reached & ~np.isin(personas, list(self._model.events.removed))

    def _ask(self, question: Question, route: Route, ruled: Answers | None, whole: Tally) -> None:
        model, items = self._model, question.items()
        own_only = route.personas if len(self.routes) > 1 else None
        stored = [model.stored.columns(item, model.now, own_only) for item in items]
        for item, own in zip(items, stored, strict=True):
            self._enter(item, own)
        waiting = np.setdiff1d(route.personas, stored[0].personas, assume_unique=True)
        self.advance(len(route.personas) - len(waiting))
        if (stopped := np.isin(waiting, model.events.standing(question.id))).any():
            self._keep([(item, self._standing(item, waiting[stopped])) for item in items])
            waiting = waiting[~stopped]
        reached = self._reaches(question, route, waiting)
        self._keep([(item, Answers.empty(waiting[~reached], len(item.options), SKIPPED)) for item in items])
        waiting = waiting[reached]
        if (committed := model.committed.get(question.id)) is not None:
            bound, waiting = waiting[committed[waiting] >= 0], waiting[committed[waiting] < 0]
            self._keep([(items[0], answers.one_hot_answers(items[0], bound, committed[bound], answers.COMMITTED))])
        if ruled is not None:
            for start in range(0, len(waiting), _RULE_BATCH):
                self._keep([(items[0], ruled.take(waiting[start : start + _RULE_BATCH]))])
            return
        tally = self.tally(f"answers to {question.id!r}")
        tally.add_answers(stored)
        asked = (stored[0].status != SKIPPED) & (stored[0].sources != answers.COMMITTED)
        stored = [
            each.take(np.flatnonzero(asked & ~np.isin(each.personas, model.events.standing(question.id))))
            for each in stored
        ]
        carries, answered = model.carry.applies_to(question), stored[0].personas
        if carries:
            # A run of the first version may have stored no record of its prompts.
            held = [stored[0].details.get(row, {}) for row in range(len(answered))] if model.plan.version > 1 else None
            model.carry.keep(question, stored, model.contexts.for_ballot(question, route, answered, held))

        def answer(batch: Batch) -> None:
            results = answers.answer(self._mind, batch, model.draws.of, model.carry.apply)
            if model.round == 0 and model.settings.start == "recorded" and question.kind.one_choice:
                answers.start_from(*results[0], model.contexts.recorded(question.id)[batch.personas])
            if model.round == 0 and self._flips(question):
                answers.flip(*results[0])
            if model.has_agents:
                for row, context in enumerate(batch.contexts):
                    if record := model.contexts.record(context):
                        results[0][1].details.setdefault(row, {}).update(record)
            self._keep(results)
            if carries:
                model.carry.keep(question, [given for _, given in results], batch.contexts)
            tally.add_answers([given for _, given in results])
            tally.check()

        # The key has no round or arm in it, so that a fresh draw is never mistaken for a change of mind.
        key, done = (model.plan.seed, model.replicate, question.id), set(answered.tolist())
        with side_by_side(self.tasks) as batches:
            for personas in self.batches(np.sort(np.concatenate([waiting, answered])), done):
                batch = self.batch(question, personas, model.contexts.for_ballot(question, route, personas), key)
                model.carry.complete(batch)
                start_batch(batches, answer, batch, done)
        tally.check(FEWEST_ANSWERS)
        whole.add(tally)
        whole.check()

    def _standing(self, item: Item, personas: np.ndarray) -> Answers:
        """These personas' answers of the round before, without the calls behind them."""
        model = self._model
        given = model.stored.columns(item, model.now._replace(round=model.round - 1), personas)
        given.details = {row: {"error": each["error"]} for row, each in given.details.items() if "error" in each}
        return given

    def _keep(self, results: list[tuple[Item, Answers]]) -> None:
        self._model.writer.answers(self._model.now, results)
        for item, given in results:
            self._enter(item, given)
        self.advance(len(results[0][1].personas))

    def _enter(self, item: Item, given: Answers) -> None:
        self._model.responses.enter(item, given)
        self._model.contexts.enter(item, given)
        if self._model.round == 0:
            self._model.draws.place(item, given)

    def _flips(self, question: Question) -> bool:
        """A start that is written into the prompt is flipped there."""
        settings = self._model.settings
        return settings.flip and settings.start != "prompted" and question.kind.has_scale

    @cached_property
    def _likeness(self) -> np.ndarray:
        """Each persona's place when they are sorted by profile."""
        profiles = self._model.people.profiles
        return np.argsort(profiles.reset_index(drop=True).sort_values(list(profiles)).index.to_numpy())


def start_batch(batches: Group, work: Callable[[Batch], None], batch: Batch, done: Set[int]) -> None:
    """Begin the work on a batch, less those of its personas who are `done`."""
    if not done.isdisjoint(personas := batch.personas.tolist() if done else ()):
        batch = batch.take(np.flatnonzero([each not in done for each in personas]))
    if len(batch):
        batches.start(partial(_as_far_as_paid_for, work, batch), len(batch))


def _as_far_as_paid_for(work: Callable[[Batch], None], batch: Batch) -> None:
    """Do the work on a batch. If the run stops, it is still done for the personas who have all their replies."""
    try:
        work(batch)
    except Unanswered as unanswered:
        answered = np.flatnonzero(~np.isin(batch.personas, list(unanswered.personas)))
        if 0 < len(answered) < len(batch):
            with suppress(RunStopped):  # the first stop is the one to report
                _as_far_as_paid_for(work, batch.take(answered))
        raise unanswered.stop from None
