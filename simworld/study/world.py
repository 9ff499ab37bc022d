"""The handle that starts runs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import mesa
import networkx as nx

from simworld.core.errors import InputError
from simworld.core.text import require
from simworld.evaluate.real import reference
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.writer import RunWriter
from simworld.study.run import Run
from simworld.study.runner import Runner, assignment
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey
from simworld.world import graphs
from simworld.world.agent import PersonaAgent
from simworld.world.plan import ARMS, Plan
from simworld.world.routing import routes, with_forms


class World:
    """People, the mind that they answer with, and who hears whom. Each survey or deliberation is one stored run."""

    def __init__(
        self,
        people: Population | Iterable[Mapping[str, Any]],
        mind: BaseMind,
        *,
        graph: nx.Graph | graphs.Recipe | None = None,
        seed: int = 0,
        db: str | Path = DEFAULT_PATH,
        language: str = "en",
        context: str | Mapping[str, str] = "",
        agent: type[PersonaAgent] = PersonaAgent,
        batch_size: int | None = None,
        progress: bool | None = None,
    ) -> None:
        if isinstance(people, Survey):
            raise InputError("`people` is a survey. Pass its people: survey.people.")
        if not isinstance(mind, BaseMind):
            raise InputError(f"`mind` must be a Mind or a subclass of BaseMind, not a {type(mind).__name__}.")
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size must be at least 1, and is {batch_size}.")
        self.people = people if isinstance(people, Population) else Population.of(people)
        self.mind, self.graph, self.seed, self.db = mind, graph, seed, db
        self.language, self.context = language, context
        self.agent, self.batch_size, self.progress = agent, batch_size, progress

    def survey(
        self,
        questions: Question | Iterable[Question],
        *,
        name: str = "survey",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        recall: int = 0,
        forms: Mapping[str, Mapping[str, Any]] | None = None,
        collector: mesa.DataCollector | None = None,
    ) -> Run:
        """Ask everyone once. `recall` is how many of its own earlier answers a persona sees."""
        plan = self.plan(questions, name=name, replicates=replicates, recall=recall, forms=forms)
        return self.run(plan, compare_with, collector)

    def deliberate(
        self,
        questions: Question | Iterable[Question],
        *,
        rounds: int = 2,
        arms: Sequence[str] = ARMS,
        memory: int = 12,
        name: str = "deliberation",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        collector: mesa.DataCollector | None = None,
    ) -> Run:
        """Ask everyone, then talk and ask again in each round. With no graph, people meet in groups of six."""
        deliberation = {"rounds": rounds, "arms": arms, "memory": memory}
        plan = self.plan(questions, name=name, replicates=replicates, deliberation=deliberation)
        return self.run(plan, compare_with, collector)

    def plan(self, questions: Question | Iterable[Question], **settings: Any) -> Plan:
        asked = [self.mind.adapt(question) for question in Questions(questions)]
        if not asked:
            raise InputError("there are no questions to ask.")
        agent = None if self.agent is PersonaAgent else self.agent.__qualname__
        world = {"seed": self.seed, "language": self.language, "context": self.context, "agent": agent}
        return Plan.checked(questions=asked, **world, **settings)

    def run(
        self, plan: Plan, compare_with: Survey | Shares | None = None, collector: mesa.DataCollector | None = None
    ) -> Run:
        """Everything that can be checked is checked before a model loads or a run is stored."""
        people, questions = with_forms(plan, self.people), Questions(plan.questions)
        routes(plan, people)
        if isinstance(self.mind, Mind) and self.mind.fit:
            compared = compare_with.questions.ids if isinstance(compare_with, Survey) else []
            compared += [line.question for line in compare_with.lines] if isinstance(compare_with, Shares) else []
            for question in (each for each in questions if each.same_as):
                require(
                    question.same_as, [*self.mind.fit.questions.ids, *compared], "question", f"{question.id}, `same_as`"
                )
        if plan.talks and not plan.agenda:
            raise InputError("a deliberation needs a single-choice or open question to talk about.")
        recipe = graphs.groups() if self.graph is None else self.graph
        graph = graphs.resolve(recipe, people, plan.seed) if plan.deliberation else None
        files = {"population": Survey("population", people).to_bytes()}
        if compare_with is not None:
            reference(compare_with, people).check(questions)
            files["shares" if isinstance(compare_with, Shares) else "comparison"] = compare_with.to_bytes()
        database = Database(self.db) if Path(self.db).is_file() and Path(self.db).stat().st_size else None
        writer = RunWriter()
        mind = self.mind.prepare(assignment(plan, people, writer))
        database = database or Database(self.db, create=True)
        writer.begin(database, plan.model_dump(), people, questions, graph, mind.account(), files)
        runner = Runner(plan, people, graph, mind, writer, self.agent, self.batch_size, self.progress, collector)
        collectors = runner.run()
        return Run(database, writer.run_id, collectors)
