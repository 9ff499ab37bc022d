"""Executing a plan: every round of every arm, in every replicate."""

import copy
import logging
import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, groupby, product
from typing import Any

import mesa

from simworld.core.display import Bar, announce, progress_bar
from simworld.core.embeddings import is_english
from simworld.core.errors import InputError, RunStopped, listing
from simworld.core.text import lookup
from simworld.minds.backends.base import MostlyFailed
from simworld.minds.backends.call_log import CallLog, Json
from simworld.minds.backends.dask import DaskExecutor
from simworld.minds.backends.executor import Executor
from simworld.minds.backends.replay import ReplayExecutor
from simworld.minds.backends.tasks import MOST_HELD, MOST_OPEN, side_by_side
from simworld.minds.base import BaseMind, MindMetadata, RunRequest
from simworld.minds.dry_run import DryRunExecutor
from simworld.minds.grounded import tasks_of
from simworld.minds.llm.respondent import Unanswered
from simworld.minds.mind import Mind
from simworld.panel.seats import conclude
from simworld.plan.plan import Plan
from simworld.report.summary import basis_lines
from simworld.simulation.contexts import has_notes
from simworld.simulation.model import SimulationModel
from simworld.simulation.own import UserObjects
from simworld.simulation.protocols import BUILT_IN
from simworld.simulation.replay import Diverged
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.store.writer import RunWriter
from simworld.study.pins import with_pins
from simworld.survey.population import Population
from simworld.survey.question import Questions

logger = logging.getLogger(__name__)

Collectors = dict[tuple[str, int], mesa.DataCollector]
_RESTORED = (
    "Your protocol or agents did not do again what was stored, so the finished rounds were restored from the store, "
    "with each agent's memory and `state` and nothing else that your objects kept. If their code has not changed, take "
    "all randomness from `floor.rng` or `model.rng`."
)


class MindsByArm:
    """The run's mind made ready, and another for each arm that changes its settings or its context."""

    def __init__(
        self,
        mind: BaseMind,
        plan: Plan,
        people: Population,
        own: UserObjects,
        call_log: CallLog,
        executor: Executor,
        saved: dict[str, bytes],
        pins: Mapping[str, Json],
        stored: Mapping[str, Any] | None = None,
    ) -> None:
        """`stored` is what a run that is resumed holds of its minds."""
        stored = stored or {}
        if isinstance(executor, DaskExecutor) and not isinstance(mind, Mind):
            raise InputError(f"{type(mind).__name__} is a mind of your own, which cannot be sent to workers.")
        # A stand-in's failures say nothing of the model's, and a run that is replayed has been through its own.
        if isinstance(executor, DryRunExecutor | ReplayExecutor):
            call_log.accepts_failures = True
        request = RunRequest(
            people,
            Questions(plan.questions),
            call_log,
            talks=plan.needs_words,
            experiments=bool(plan.forms),
            probes=bool(plan.probes),
            recall=bool(plan.recall),
            language=plan.language,
            context=plan.context,
            executor=executor,
            notes=any(map(has_notes, own.agent_classes)),
            speeches=any(plan.arm(name).speaks for name in plan.arms),
            readings=any(plan.arm(name).all_messages for name in plan.arms),
        )
        self._plan, self.main = (
            plan,
            mind.prepare(replace(request, saved=saved, calibration=stored.get("calibration"))),
        )
        self._others: dict[str, BaseMind] = {}
        for name in plan.arms:
            arm = plan.arm(name)
            if arm.mind or arm.context is not None:
                other = with_pins(mind.changed(**arm.mind) if isinstance(mind, Mind) else mind, pins.get(name, {}))
                earlier = stored.get("arm_calibrations", {}).get(name)
                self._others[name] = other.prepare(
                    replace(request, context=arm.context or plan.context, calibration=earlier)
                )

    def __getitem__(self, arm: str) -> BaseMind:
        return self._others.get(arm, self.main)

    def calibrate(self, advance: Callable[[float], None]) -> None:
        for mind in (self.main, *self._others.values()):
            mind.calibrate(lambda share: advance(share / (1 + len(self._others))))

    def account(self) -> MindMetadata:
        """The main mind's metadata, with the other arms' models."""
        main, plan = self.main.account(), self._plan
        others = {arm: mind.account().settings for arm, mind in self._others.items()}
        settings, notes = dict(main.settings), list(main.notes)
        for arm, mind in self._others.items():
            notes += [f"In arm {arm!r}: {note}" for note in mind.account().notes if note not in main.notes]
        if others:
            settings["arms"] = {arm: own.get("backend") for arm, own in others.items()}
        if calibrations := {arm: own["calibration"] for arm, own in others.items() if "calibration" in own}:
            settings["arm_calibrations"] = calibrations
        if adapted := [arm for arm, own in others.items() if own.get("adapter") != settings.get("adapter")]:
            notes.append(
                f"{listing(adapted)} differs in its adapter, and scores are marked in-sample by the run's own mind."
            )
        english = [arm for arm in map(plan.arm, plan.arms) if arm.hears == "small_talk" and not arm.small_talk]
        if english and not is_english(plan.language):
            notes.append(f"The language is {plan.language}, but the placebo's talk is in English. Set `small_talk`.")
        return replace(main, settings=settings, notes=notes)


def check_batch_size(size: int | None) -> None:
    if size is not None and size < 1:
        raise InputError(f"the batch size must be at least 1, and is {size}.")


@dataclass
class Runner:
    """A stored run that is ready to be played."""

    plan: Plan
    people: Population
    minds: MindsByArm
    own: UserObjects
    writer: RunWriter

    def run(
        self, batch_size: int | None = None, progress: bool | None = None, collector: mesa.DataCollector | None = None
    ) -> Collectors:
        """Finish the run, or mark it as stopped and say how to go on."""
        writer = self.writer
        with self.writing():
            logger.info("run %s (%s) begins in %s", writer.run_id, self.plan.name, writer.database.path)
            collectors = self._play(batch_size, progress, collector)
            writer.set_status("finished")
            logger.info("run %s is finished", writer.run_id)
            return collectors

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Let go of the run afterwards. On an error, first mark it as stopped and say how to go on."""
        writer = self.writer
        try:
            yield
        except BaseException as error:
            logger.info("run %s stopped on %s", writer.run_id, type(error).__name__)
            cause = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error) or type(error).__name__
            command = f"simworld resume {writer.run_id} --db {shlex.quote(str(writer.database.path))}"
            error.add_note(f"What was done is stored. To go on: {command}")
            if isinstance(error, RunStopped):
                error.run_id = writer.run_id
            with suppress(RunStopped):  # on a full disk it stays marked as running, and resumes all the same
                if isinstance(error.stop if isinstance(error, Unanswered) else error, MostlyFailed):
                    writer.set_failures(accepted=False)
                writer.set_status("stopped", cause)
            raise
        finally:
            writer.close()

    def calibrate(self, progress: bool | None) -> None:
        """Say what the answers will rest on, and let the minds make the calls that come before any answer."""
        if not (self.plan.pool or self.plan.panel):
            announce(basis_lines(self.minds.account().questions), progress)
        with progress_bar(1, progress) as bar:
            bar.stage(f"run {self.writer.run_id}: preparing")
            self.minds.calibrate(bar.advance)
        self.writer.set_metadata(self.minds.account())

    def _play(self, batch_size: int | None, progress: bool | None, collector: mesa.DataCollector | None) -> Collectors:
        plan, writer = self.plan, self.writer
        self.calibrate(progress)
        collectors: Collectors = {}
        total = sum(map(self._work, plan.arms)) * len(plan.only or self.people) * plan.replicates
        starts = [Step(arm, replicate) for replicate, arm in product(range(plan.replicates), plan.arms)]
        ends: dict[str, dict[int, int]] = {arm: {} for arm in plan.arms}

        def play(start: Step) -> None:
            ends[start.arm][start.replicate], filled = self._play_arm(start, batch_size, bar, collector)
            if filled:
                collectors[start[:2]] = filled

        overlap = not collector and self._runs_no_user_code()
        if overlap:  # only arms with one mind share a queue of calls
            minds = [self.minds[arm] for arm in plan.arms]
            starts.sort(key=lambda start: minds.index(self.minds[start.arm]))
        try:
            with progress_bar(total, progress) as bar:
                for _, same in groupby(starts, lambda start: id(self.minds[start.arm])):
                    own = list(same)
                    tasks = tasks_of(self.minds[own[0].arm]) if overlap else None
                    with side_by_side(tasks, min(max(MOST_HELD // len(self.people), 1), MOST_OPEN)) as arms:
                        for start in own:
                            arms.start(partial(play, start))
        finally:
            writer.set_metadata(self.minds.account())
        for arm, rounds in ends.items():
            if min(rounds.values()) < plan.rounds(arm):
                writer.even_out(arm, rounds)
        if plan.panel:
            conclude(StoredRun(writer.database, writer.run_id), self.minds["main"])
        return collectors

    def _runs_no_user_code(self) -> bool:
        """A user's own objects may keep state from one call to the next, so they see one arm at a time, in order."""
        plan = self.plan
        forked = [each.deliberation for each in plan.past]
        arms = [arm for each in (plan.deliberation, *forked) if each for arm in each.resolved.values()]
        built_in = all(lookup(arm.protocol, BUILT_IN) for arm in arms)
        return built_in and not self.own.agent_classes and all(tasks_of(self.minds[arm]) for arm in plan.arms)

    def _play_arm(
        self, start: Step, batch_size: int | None, bar: Bar, collector: mesa.DataCollector | None
    ) -> tuple[int, mesa.DataCollector | None]:
        """Give the round with which the arm ended, and its own copy of the collector."""
        parts = self.plan, self.people, self.minds[start.arm], self.own, self.writer, start, batch_size, bar.advance
        restored: float = max((each.round for each in self.plan.past if each.restored), default=-1)
        while True:
            model, own = SimulationModel(*parts, restored), copy.deepcopy(collector)
            try:
                self._play_rounds(model, bar, own)
                return model.round, own
            except Diverged as diverged:
                if not diverged.finished:
                    self.writer.drop_talk(diverged.step)
                    continue
                self.writer.note(_RESTORED)
                restored = math.inf
            finally:
                model.close()

    def _play_rounds(self, model: SimulationModel, bar: Bar, collector: mesa.DataCollector | None) -> None:
        if collector:
            model.personas  # noqa: B018 (a collector reads the agents, which are made on first use)
        for round in count():
            stage = f"{model.arm}, round {round}" if self.plan.deliberation else "survey"
            if self.plan.replicates > 1:
                stage += f", replicate {model.replicate}"
            logger.debug("run %s: %s", self.writer.run_id, stage)
            bar.stage(f"run {self.writer.run_id}: {stage}")
            # Mesa's own step() keeps the count that DataCollector files under. From Mesa 3.5 it cannot be called
            # again once it has raised, and it never is: a resumed run builds a new model.
            if round:
                model.step()
            else:
                model.begin()
            if collector:
                collector.collect(model)
            if not model.running:
                return

    def _work(self, arm: str) -> int:
        """A persona's answers and speeches in this arm."""
        rounds, settings = self.plan.rounds(arm), self.plan.arm(arm)
        speeches = rounds * len(self.plan.agenda(settings)) if settings.speaks else 0
        return (rounds + 1) * len(self.plan.questions) + speeches
