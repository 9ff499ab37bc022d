"""Carrying out a plan: every replicate, arm and round in turn."""

import copy
import shlex
from dataclasses import dataclass

import mesa
import networkx as nx

from simworld.core.errors import RunStopped
from simworld.minds.base import Assignment, BaseMind
from simworld.report.summary import standings
from simworld.store.records import Step
from simworld.store.writer import RunWriter
from simworld.study.progress import announce, progress_bar
from simworld.survey.population import Population
from simworld.survey.question import Questions
from simworld.world.agent import PersonaAgent
from simworld.world.plan import Plan
from simworld.world.society import Society

Collectors = dict[tuple[str, int], mesa.DataCollector]


def assignment(plan: Plan, people: Population, writer: RunWriter, saved: dict[str, bytes] | None = None) -> Assignment:
    return Assignment(
        people,
        Questions(plan.questions),
        writer,
        talks=plan.talks,
        experiments=bool(plan.forms),
        recall=bool(plan.recall),
        language=plan.language,
        context=plan.context,
        saved=saved or {},
    )


@dataclass
class Runner:
    plan: Plan
    people: Population
    graph: nx.Graph | None
    mind: BaseMind
    writer: RunWriter
    agent: type[PersonaAgent] = PersonaAgent
    batch_size: int | None = None
    progress: bool | None = None
    collector: mesa.DataCollector | None = None

    def run(self) -> Collectors:
        """Finish the run, or mark it as stopped and say how to go on."""
        writer = self.writer
        try:
            collectors = self._play()
        except BaseException as error:
            cause = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error) or type(error).__name__
            command = f"simworld resume {writer.run_id} --db {shlex.quote(str(writer.database.path))}"
            error.add_note(f"What was done is stored. To go on: {command}")
            if isinstance(error, RunStopped):
                error.run_id = writer.run_id
            writer.set_status("stopped", cause)
            raise
        else:
            writer.set_status("finished")
            return collectors
        finally:
            writer.close()

    def _play(self) -> Collectors:
        plan, collectors = self.plan, {}
        announce(standings(self.mind.account().questions), self.progress)
        with progress_bar(1, self.progress) as bar:
            bar.stage(f"run {self.writer.run_id}: preparing")
            self.mind.calibrate(bar.advance)
        self.writer.set_account(self.mind.account())
        polls = len(plan.arms) * (plan.rounds + 1) * len(plan.questions)
        speeches = sum(arm != "silent" for arm in plan.arms) * plan.rounds * len(plan.agenda)
        with progress_bar((polls + speeches) * len(self.people) * plan.replicates, self.progress) as bar:
            for replicate, arm in ((replicate, arm) for replicate in range(plan.replicates) for arm in plan.arms):
                parts = plan, self.people, self.mind, self.graph, self.writer
                society = Society(*parts, Step(arm, replicate), self.agent, self.batch_size, bar.advance)
                if self.collector:
                    collectors[arm, replicate] = copy.deepcopy(self.collector)
                for round in range(plan.rounds + 1):
                    stage = f"{arm}, round {round}" if plan.deliberation else "survey"
                    bar.stage(f"run {self.writer.run_id}: {stage}" + f", replicate {replicate}" * (plan.replicates > 1))
                    # Mesa's own step() keeps the count that DataCollector files under. From Mesa 3.5 it cannot be
                    # called again once it has raised, and it never is: a resumed run builds a new model.
                    society.step() if round else society.poll()
                    if self.collector:
                        collectors[arm, replicate].collect(society)
        return collectors
