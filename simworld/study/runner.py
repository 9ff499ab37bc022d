"""Carrying out a plan: every replicate, arm and round in turn."""

import copy
import shlex
from contextlib import suppress
from dataclasses import dataclass

import mesa

from simworld.core.errors import InputError, RunStopped
from simworld.panel.seating import conclude
from simworld.report.summary import standings
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.store.writer import RunWriter
from simworld.study.arm_minds import Minds
from simworld.study.progress import announce, progress_bar
from simworld.survey.population import Population
from simworld.world.plan import Plan
from simworld.world.society import Parts, Society

Collectors = dict[tuple[str, int], mesa.DataCollector]


def check_batch_size(size: int | None) -> None:
    if size is not None and size < 1:
        raise InputError(f"the batch size must be at least 1, and is {size}.")


@dataclass
class Runner:
    plan: Plan
    people: Population
    minds: Minds
    parts: Parts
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
        announce([] if plan.pool or plan.panel else standings(self.minds.account().questions), progress)
        with progress_bar(1, progress) as bar:
            bar.stage(f"run {self.writer.run_id}: preparing")
            self.minds.calibrate(bar.advance)
        self.writer.set_account(self.minds.account())
        with progress_bar(
            sum(map(self._work, plan.arms)) * len(plan.only or self.people) * plan.replicates, progress
        ) as bar:
            for replicate, arm in ((replicate, arm) for replicate in range(plan.replicates) for arm in plan.arms):
                parts = plan, self.people, self.minds[arm], self.parts, self.writer
                society = Society(*parts, Step(arm, replicate), batch_size, bar.advance)
                if collector:
                    collectors[arm, replicate] = copy.deepcopy(collector)
                    society.personas  # noqa: B018 (a collector reads the agents, which are made on first use)
                for round in range(plan.rounds(arm) + 1):
                    stage = f"{arm}, round {round}" if plan.deliberation else "survey"
                    bar.stage(f"run {self.writer.run_id}: {stage}" + f", replicate {replicate}" * (plan.replicates > 1))
                    # Mesa's own step() keeps the count that DataCollector files under. From Mesa 3.5 it cannot be
                    # called again once it has raised, and it never is: a resumed run builds a new model.
                    society.step() if round else society.begin()
                    if collector:
                        collectors[arm, replicate].collect(society)
                society.close()
        self.writer.set_account(self.minds.account())
        if plan.panel:
            conclude(StoredRun(self.writer.database, self.writer.run_id), self.minds["main"])
        return collectors

    def _work(self, arm: str) -> int:
        """A persona's answers and speeches in this arm."""
        rounds, talk = self.plan.rounds(arm), self.plan.arm(arm)
        return (rounds + 1) * len(self.plan.questions) + rounds * talk.speaks * len(self.plan.agenda(talk))
