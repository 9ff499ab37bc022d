"""Executing a plan: every replicate, arm and round in turn."""

import copy
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import mesa

from simworld.core.display import announce, progress_bar
from simworld.core.embeddings import is_english
from simworld.core.errors import InputError, RunStopped, listing
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.dask import DaskExecutor
from simworld.minds.backends.executor import Executor
from simworld.minds.base import BaseMind, MindMetadata, RunRequest
from simworld.minds.mind import Mind
from simworld.panel.seats import conclude
from simworld.plan.plan import Plan
from simworld.report.summary import basis_lines
from simworld.simulation.model import SimulationModel, UserObjects
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.store.writer import RunWriter
from simworld.survey.population import Population
from simworld.survey.question import Questions

Collectors = dict[tuple[str, int], mesa.DataCollector]


class MindsByArm:
    """The run's mind made ready, and another for each arm that changes its settings or its context."""

    def __init__(
        self,
        mind: BaseMind,
        plan: Plan,
        people: Population,
        call_log: CallLog,
        executor: Executor,
        saved: dict[str, bytes],
    ) -> None:
        if isinstance(executor, DaskExecutor) and not isinstance(mind, Mind):
            raise InputError(f"{type(mind).__name__} is a mind of your own, which cannot be sent to workers.")
        asked = RunRequest(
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
        )
        self._plan, self._main = plan, mind.prepare(replace(asked, saved=saved))
        self._others: dict[str, BaseMind] = {}
        for name in plan.arms:
            arm = plan.arm(name)
            if arm.mind or arm.context is not None:
                own = mind.changed(**arm.mind) if isinstance(mind, Mind) else mind
                self._others[name] = own.prepare(replace(asked, context=arm.context or plan.context))

    def __getitem__(self, arm: str) -> BaseMind:
        return self._others.get(arm, self._main)

    def calibrate(self, advance: Callable[[float], None]) -> None:
        for mind in (self._main, *self._others.values()):
            mind.calibrate(lambda share: advance(share / (1 + len(self._others))))

    def account(self) -> MindMetadata:
        main, plan = self._main.account(), self._plan
        backends = {arm: mind.account().settings.get("backend") for arm, mind in self._others.items()}
        notes = list(main.notes)
        if adapted := [
            arm
            for arm, mind in self._others.items()
            if mind.account().settings.get("adapter") != main.settings.get("adapter")
        ]:
            notes.append(
                f"{listing(adapted)} differs in its adapter, and scores are marked in-sample by the run's own mind."
            )
        english = [arm for arm in map(plan.arm, plan.arms) if arm.hears == "small_talk" and not arm.small_talk]
        if english and not is_english(plan.language):
            notes.append(f"The language is {plan.language}, but the placebo's talk is in English. Set `small_talk`.")
        return replace(main, settings=main.settings | ({"arms": backends} if backends else {}), notes=notes)


def check_batch_size(size: int | None) -> None:
    if size is not None and size < 1:
        raise InputError(f"the batch size must be at least 1, and is {size}.")


@dataclass
class Runner:
    plan: Plan
    people: Population
    minds: MindsByArm
    parts: UserObjects
    writer: RunWriter

    def run(
        self, batch_size: int | None = None, progress: bool | None = None, collector: mesa.DataCollector | None = None
    ) -> Collectors:
        """Finish the run, or mark it as stopped and say how to go on."""
        writer = self.writer
        try:
            collectors = self._play(batch_size, progress, collector)
            writer.set_status("finished")
            return collectors
        except BaseException as error:
            cause = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error) or type(error).__name__
            command = f"simworld resume {writer.run_id} --db {shlex.quote(str(writer.database.path))}"
            error.add_note(f"What was done is stored. To go on: {command}")
            if isinstance(error, RunStopped):
                error.run_id = writer.run_id
            with suppress(RunStopped):  # on a full disk it stays marked as running, and resumes all the same
                writer.set_status("stopped", cause)
            raise
        finally:
            writer.close()

    def _play(self, batch_size: int | None, progress: bool | None, collector: mesa.DataCollector | None) -> Collectors:
        plan, collectors = self.plan, {}
        announce([] if plan.pool or plan.panel else basis_lines(self.minds.account().questions), progress)
        with progress_bar(1, progress) as bar:
            bar.stage(f"run {self.writer.run_id}: preparing")
            self.minds.calibrate(bar.advance)
        self.writer.set_account(self.minds.account())
        with progress_bar(
            sum(map(self._work, plan.arms)) * len(plan.only or self.people) * plan.replicates, progress
        ) as bar:
            for replicate, arm in ((replicate, arm) for replicate in range(plan.replicates) for arm in plan.arms):
                parts = plan, self.people, self.minds[arm], self.parts, self.writer
                model = SimulationModel(*parts, Step(arm, replicate), batch_size, bar.advance)
                if collector:
                    collectors[arm, replicate] = copy.deepcopy(collector)
                    model.personas  # noqa: B018 (a collector reads the agents, which are made on first use)
                for round in range(plan.rounds(arm) + 1):
                    stage = f"{arm}, round {round}" if plan.deliberation else "survey"
                    bar.stage(f"run {self.writer.run_id}: {stage}" + f", replicate {replicate}" * (plan.replicates > 1))
                    # Mesa's own step() keeps the count that DataCollector files under. From Mesa 3.5 it cannot be
                    # called again once it has raised, and it never is: a resumed run builds a new model.
                    model.step() if round else model.begin()
                    if collector:
                        collectors[arm, replicate].collect(model)
                model.close()
        self.writer.set_account(self.minds.account())
        if plan.panel:
            conclude(StoredRun(self.writer.database, self.writer.run_id), self.minds["main"])
        return collectors

    def _work(self, arm: str) -> int:
        """A persona's answers and speeches in this arm."""
        rounds, talk = self.plan.rounds(arm), self.plan.arm(arm)
        return (rounds + 1) * len(self.plan.questions) + rounds * talk.speaks * len(self.plan.agenda(talk))
