"""The handle that starts runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import mesa
import networkx as nx

from simworld.core.errors import InputError
from simworld.experiments.cost import CostEstimate, estimate
from simworld.experiments.pool import Pool, pool_run
from simworld.experiments.sweep import Sweep, execute_sweep, parameter_grid
from simworld.graphs.generators import GraphSpec
from simworld.minds.backends.dask import Cluster
from simworld.minds.base import BaseMind
from simworld.plan.arms import ARMS, Deliberation
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.protocols import Protocol
from simworld.store.database import DEFAULT_PATH
from simworld.study.design import Design
from simworld.study.run import Run, execute
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey


class World:
    """People, the mind that they answer with, and who hears whom. Each survey or deliberation is one stored run.

    `workers` spreads the mind's work with Dask: a number of local processes, a scheduler's address, or a client.
    """

    def __init__(
        self,
        people: Population | Iterable[Mapping[str, Any]],
        mind: BaseMind,
        *,
        graph: nx.Graph | GraphSpec | Callable[[Population, int], nx.Graph] | None = None,
        seed: int = 0,
        db: str | Path = DEFAULT_PATH,
        language: str = "en",
        context: str | Mapping[str, str] = "",
        agent: type[PersonaAgent] = PersonaAgent,
        workers: Cluster = None,
        batch_size: int | None = None,
        progress: bool | None = None,
    ) -> None:
        if isinstance(people, Survey):
            raise InputError("`people` is a survey. Pass its people: survey.people.")
        if not isinstance(mind, BaseMind):
            raise InputError(f"`mind` must be a Mind or a subclass of BaseMind, not a {type(mind).__name__}.")
        self.people = people if isinstance(people, Population) else Population.of(people)
        self.mind, self.graph, self.seed, self.db = mind, graph, seed, db
        self.language, self.context = language, context
        self.agent, self.workers, self.batch_size, self.progress = agent, workers, batch_size, progress

    def survey(
        self,
        questions: Question | Iterable[Question],
        *,
        name: str = "survey",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        recall: int = 0,
        forms: Mapping[str, Mapping[str, Any]] | None = None,
        probes: Mapping[str, Any] | None = None,
        collector: mesa.DataCollector | None = None,
    ) -> Run:
        """Ask everyone once. `recall` is how many of its own earlier answers a persona sees."""
        settings = {"name": name, "replicates": replicates, "recall": recall, "forms": forms, "probes": probes}
        return self._run(self._design(questions, compare_with, **settings), collector)

    def deliberate(
        self,
        questions: Question | Iterable[Question],
        *,
        rounds: int = 2,
        arms: Sequence[str | Mapping[str, Any]] | Mapping[str, Any] = ARMS,
        protocol: str | Protocol = "neighbours",
        name: str = "deliberation",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        probes: Mapping[str, Any] | None = None,
        collector: mesa.DataCollector | None = None,
        **settings: Any,
    ) -> Run:
        """Ask everyone, then talk and ask again in each round. With no graph, people meet in groups of six.

        Other settings are a study file's under `deliberation`, such as memory, start, rule, messages and committed.
        """
        talk = {"graph": self.graph, "rounds": rounds, "arms": arms, "protocol": protocol} | settings
        return self._run(
            self._design(questions, compare_with, name=name, replicates=replicates, probes=probes, deliberation=talk),
            collector,
        )

    def sweep(
        self,
        questions: Question | Iterable[Question],
        over: Mapping[str, Sequence[Any]],
        *,
        name: str = "sweep",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        **settings: Any,
    ) -> Sweep:
        """A run for each combination in `over`, such as {"graph.size": [3, 6], "mind.influence": [0.5, 1]}.

        They are deliberations if any of `deliberate`'s settings is given or swept, and otherwise surveys.
        """
        talks = settings or any(key.split(".")[0] in (*Deliberation.model_fields, "deliberation") for key in over)
        talk = {"graph": self.graph} | settings if talks else None
        design = self._design(questions, compare_with, name=name, replicates=replicates, deliberation=talk)
        cells = [(changes, design.changed(changes)) for changes in parameter_grid(over)]
        return execute_sweep(name, cells, self.db, self.batch_size, self.progress, self.workers)

    def estimate(self, questions: Question | Iterable[Question], **settings: Any) -> CostEstimate:
        """A dry run: the calls, tokens and money that `survey` would take, or `deliberate` if given its settings."""
        plain = {key: settings.pop(key) for key in ("replicates", "recall", "forms", "probes") if key in settings}
        talk = {"graph": self.graph} | settings if settings else None
        return estimate(
            self._design(questions, None, name="dry run", deliberation=talk, **plain), self.db, self.progress
        )

    def pool(
        self,
        size: int | None = None,
        prompts: Sequence[str] | None = None,
        *,
        name: str = "pool",
        embedder: str | None = None,
        judge: str | None = None,
    ) -> Pool:
        """Personas for panels, who each reply to some earlier `prompts`. The same pool is only ever paid for once.

        By default it is everyone if there are at most 60, and otherwise a weighted draw of 60.
        """
        about = {"name": name, "seed": self.seed, "language": self.language, "context": self.context}
        run = pool_run(self.people, self.mind, self.db, size, prompts, embedder, judge, self.progress, **about)
        return Pool(run, self.mind, self.progress)

    def _design(
        self, questions: Question | Iterable[Question], compare_with: Survey | Shares | None, **settings: Any
    ) -> Design:
        world = {"seed": self.seed, "language": self.language, "context": self.context}
        return Design.new(self.people, self.mind, questions, compare_with, self.agent, **world, **settings)

    def _run(self, design: Design, collector: mesa.DataCollector | None) -> Run:
        return execute(design, self.db, self.batch_size, self.progress, collector, self.workers)
