"""The handle that starts runs from Python."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import mesa
import networkx as nx
import pandas as pd

from simworld.core.embeddings import is_english
from simworld.core.errors import InputError
from simworld.core.local_models import NO_MODEL, allowed, check_allowed
from simworld.core.overrides import dotted
from simworld.core.text import lookup, require
from simworld.evaluate.toplines import By
from simworld.experiments.cost import CostEstimate, estimate
from simworld.experiments.message_test import Messages, TextExperiment, message_settings, scoring, with_start
from simworld.experiments.pool import Pool, pool_run
from simworld.experiments.sweep import Sweep, execute_sweep, parameter_grid
from simworld.experiments.vignettes import vignette_settings
from simworld.graphs.generators import GraphSpec
from simworld.minds.backends.dask import Cluster
from simworld.minds.base import BaseMind
from simworld.plan.arms import ARMS, MAX_ROUNDS, Deliberation
from simworld.rules.classical import Rule
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.protocols import Protocol
from simworld.store.database import DEFAULT_PATH
from simworld.study.checks import check_evaluator
from simworld.study.design import Design
from simworld.study.live import LiveModel, start
from simworld.study.local_models import with_local_models
from simworld.study.run import Run, execute
from simworld.study.runner import check_batch_size
from simworld.survey.outcome import Goal
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

Keys = Mapping[str, Any]  # settings with the keys that a study file has for them
Graph: TypeAlias = nx.Graph | GraphSpec | Callable[[Population, int], nx.Graph] | str | Keys
Arms = str | Sequence[Any] | Keys  # names, alone or with their changes
Evaluators = str | Keys | Sequence[str | Keys]
_RUN_KEYS = ("name", "compare_with", "replicates", "recall", "forms", "probes", "evaluate")


class DeliberationOptions(TypedDict, total=False):
    """The further keywords of `World.deliberate`, which describes them."""

    graph: Graph | None
    rewire: float | Keys | None
    redraw: bool
    order: int
    rule: Rule | str | Keys | None
    agenda: str | Sequence[str]
    memory: int | Literal["full"] | Keys
    start: Literal["predicted", "recorded", "prompted"]
    persistence: float | Sequence[float] | None
    decay: float
    protocol_parameters: Keys
    briefing: str | None
    messages: Keys | Sequence[Keys]
    committed: Keys | Sequence[Keys]
    small_talk: str | Sequence[str]
    vote: bool


class SweepOptions(DeliberationOptions, total=False):
    """The further keywords of `World.sweep`. `World.deliberate` describes them."""

    rounds: int
    arms: Arms
    protocol: str | Protocol
    recall: int
    forms: Keys | None
    probes: Keys | None
    evaluate: Evaluators


class EstimateOptions(SweepOptions, total=False):
    """The keywords of `World.estimate`. `World.deliberate` describes them."""

    name: str
    compare_with: Survey | Shares | None
    replicates: int


class World:
    """People, the mind that they answer with, and who hears whom. Each survey or deliberation is one stored run.

    Args:
        people: A `Population`, or written personas as dicts or as the rows of a frame.
        mind: How the personas answer and speak: a `Mind`, or a subclass of `BaseMind`.
        graph: Who hears whom in a deliberation: one of `simworld.graphs`, any networkx graph, or a function from the
            people and the seed to a networkx graph. The default is random groups of six.
        seed: The number that every draw follows from. The same seed gives the same answers.
        db: The SQLite file that runs are stored in. It is made if it is not there.
        language: The language of the questions, as a code such as en or ko. It reaches every prompt, and chooses the
            default embedder.
        context: A setting that reaches every prompt, as text or as parts such as {"place": "Seoul"}.
        agent: A subclass of `PersonaAgent` to use for every persona.
        workers: Spreads the mind's work with Dask: a number of local processes, a scheduler's address, or a client.
        batch_size: How many personas are asked and stored at a time. The answers do not depend on it.
        progress: Whether to show progress on standard error. By default it is shown in a terminal or a notebook.
        local_models: Whether simworld may download and run the small models with which it embeds and judges texts.
            With False, the scores that need them are left out, and memory recalls earlier remarks by shared words.
            A model that you name yourself is still used.

    Example:
        >>> past, fresh = sw.datasets.gss_spending().split(0.5, seed=1)
        >>> world = sw.World(fresh.people, sw.Mind(fit=past), seed=1)
        >>> world.survey(fresh.questions["natarms"]).status
        'finished'
    """

    def __init__(
        self,
        people: Population | pd.DataFrame | Iterable[Mapping[str, Any]],
        mind: BaseMind,
        *,
        graph: Graph | None = None,
        seed: int = 0,
        db: str | Path = DEFAULT_PATH,
        language: str = "en",
        context: str | Keys = "",
        agent: type[PersonaAgent] = PersonaAgent,
        workers: Cluster = None,
        batch_size: int | None = None,
        progress: bool | None = None,
        local_models: bool = True,
    ) -> None:
        if isinstance(people, Survey):
            raise InputError("`people` is a survey. Pass its people: survey.people.")
        if not isinstance(mind, BaseMind):
            raise InputError(f"`mind` must be a Mind or a subclass of BaseMind, not a {type(mind).__name__}.")
        self.people = people if isinstance(people, Population) else Population.of(people)
        self.mind, self.graph, self.seed, self.db = mind, graph, seed, db
        self.language, self.context, self.local_models = language, context, local_models
        self.agent, self.workers, self.batch_size, self.progress = agent, workers, batch_size, progress

    def survey(
        self,
        questions: Question | Iterable[Question],
        *,
        name: str = "survey",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        recall: int = 0,
        forms: Keys | None = None,
        probes: Keys | None = None,
        evaluate: Evaluators = (),
        collector: mesa.DataCollector | None = None,
    ) -> Run:
        """Ask everyone each question once, and store the answers as a run.

        Args:
            questions: What to ask, in order.
            name: A name to find the run by later.
            compare_with: Real answers or published shares, which are stored with the run and which it is scored on.
            replicates: How many times to repeat the run, with fresh draws and speech.
            recall: How many of its own earlier answers a persona sees; true stands for 10. It needs a language model.
            forms: The forms of a wording or order experiment, by name. Personas are dealt into them at random, and
                each is compared with the first. It needs a language model.
            probes: Further askings that test consistency, and change no answer. They need a language model.
            evaluate: Evaluators by name, each alone or with its settings, as in [{"match": {"by": "party"}}].
                They replace those that the run would be given by default.
            collector: A Mesa `DataCollector`. Each arm fills a copy, which `Run.collector` gives back.

        Raises:
            InputError: A question or setting is wrong. Nothing has been stored.
            RunStopped: The run ended early, as on a spent budget. `resume` continues it.

        Example:
            >>> past, fresh = sw.datasets.gss_spending().split(0.5, seed=1)
            >>> run = sw.World(fresh.people, sw.Mind(fit=past)).survey(fresh.questions["natarms"])
            >>> run.shares()[["option", "share"]].round(1)
                    option  share
            0     Too much    0.3
            1  About right    0.4
            2   Too little    0.3
        """
        settings = {"name": name, "replicates": replicates, "recall": recall, "forms": forms, "probes": probes}
        design = self._design(questions, settings | {"compare_with": compare_with, "evaluate": evaluate})
        return execute(with_local_models(design), self.db, self.batch_size, self.progress, collector, self.workers)

    def deliberate(
        self,
        questions: Question | Iterable[Question],
        *,
        rounds: int = 2,
        arms: Arms = ARMS,
        protocol: str | Protocol = "neighbours",
        name: str = "deliberation",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        recall: int = 0,
        forms: Keys | None = None,
        probes: Keys | None = None,
        evaluate: Evaluators = (),
        collector: mesa.DataCollector | None = None,
        **settings: Unpack[DeliberationOptions],
    ) -> Run:
        """Ask everyone, then let them talk and ask again in each round. All arms have the same people and draws.

        Args:
            questions: What to ask, in order.
            rounds: How many rounds of talk follow the first asking, which is round 0.
            arms: The conditions to run. The built-in ones are debate, monologue, placebo, silent and flipped. One of
                your own is a name with the settings it changes, as in {"echo": {"graph": {"alike": "opinion"}}}.
                It may also have an `agent` class of its own.
            protocol: Who speaks when: neighbours, turns, pairs, poll, or a protocol of your own.
            name: As for `survey`.
            compare_with: As for `survey`.
            replicates: As for `survey`. Each replicate draws its own graph.
            recall: As for `survey`.
            forms: As for `survey`.
            probes: As for `survey`.
            evaluate: As for `survey`.
            collector: As for `survey`. It collects after every round.
            graph: Who hears whom. The default is the world's graph, or else random groups of six.
            rewire: The share of ties that move between rounds, alone or with where they move to.
            redraw: Whether the whole graph is drawn again for each round.
            order: Another number gives another speaking order.
            rule: A rule that moves opinions in place of talk, with no language model.
            agenda: The ids of the questions that are discussed. The default is every single choice and open
                question. The others are asked with all of the talk in mind.
            memory: How many tokens of talk a prompt holds, or `full` for all of it, alone or with `earlier`, `embedder`
                and `answers`. The default is 600, or 2,400 for a mind with the conversation prompts.
            start: What round 0 is. `predicted` draws it from the mind, `recorded` takes each persona's own real
                answer, and `prompted` writes that answer into every prompt.
            persistence: The correlation of a persona's draws from one round to the next, or a list with one for each
                round, whose last goes on. At 1, a persona changes its answer only when its probabilities move. The
                default is [0.36, 1], as real people waver, where a model moves a start from real answers, and else 1.
            decay: The share of a change of opinion that fades in each round, once the talk that caused it has left
                memory. At the default of 0 the change lasts, and at 1 it goes with the talk.
            protocol_parameters: Other values for the protocol's parameters. In a sweep or a fork, `protocol.NAME` sets
                one of them.
            briefing: A text that everyone reads before round 1, in every arm but silent.
            messages: Texts that chosen people read at the start of chosen rounds, in every arm but silent.
            committed: People who always give and argue one answer.
            small_talk: The sentences that the placebo arm hears in place of remarks. The default ones are in English.
            vote: Whether the last round closes with a vote.

        Example:
            >>> gss = sw.datasets.gss_spending()
            >>> world = sw.World(gss.people.sample(12, seed=1), sw.Mind(fit=gss), graph=sw.graphs.groups(4))
            >>> run = world.deliberate(gss.questions["natarms"], rule="degroot", rounds=3, arms=["debate", "silent"])
            >>> run.reached
            {'debate': 3, 'silent': 3}
        """
        shared = {"name": name, "replicates": replicates, "recall": recall, "forms": forms, "probes": probes}
        shared |= {"compare_with": compare_with, "evaluate": evaluate}
        design = self._design(questions, {"rounds": rounds, "arms": arms, "protocol": protocol, **shared, **settings})
        return execute(with_local_models(design), self.db, self.batch_size, self.progress, collector, self.workers)

    def message_test(
        self, question: Question, messages: Messages, *, goal: Goal = None, by: By = None, name: str = "messages"
    ) -> TextExperiment:
        """Measure what each of several messages does to the answers to a question, against a control.

        Every persona reads each message apart from the others. A mind with no real answers to the question forecasts
        where people start.

        Args:
            question: A single choice.
            messages: The texts by name, a list of texts, a table with the columns `name` and `text`, or the path
                of such a table or of a YAML file. The control reads nothing, unless one of them is named control.
            goal: The answer that the messages aim for. One end of a scale stands for the mean move towards it. Any
                other option, or a list of options, stands for the share who give it. The default is the end of the
                scale that the messages move people towards on average.
            by: Fields such as party, for the effects in each of their groups.
            name: As for `survey`.

        Returns:
            The effects with their intervals, the ranking, the chance that each message is best, and the stored run.
        """
        return self._read(question, name, message_settings(self.people, question, messages, goal, by))

    def vignettes(
        self,
        question: Question,
        text: str,
        attributes: Mapping[str, Sequence[Any]],
        *,
        versions: int | None = None,
        goal: Goal = None,
        by: By = None,
        name: str = "vignettes",
    ) -> TextExperiment:
        """Have everyone read each version of a text and answer a question, and measure what each attribute does.

        Args:
            question: A single choice.
            text: The vignette, with each attribute's name in braces where its level goes, as in "She is {age}."
            attributes: Each attribute's levels. The others are compared with the first.
            versions: The most versions to use, by default 64, or twice the effects to estimate if that is more. If
                there are more combinations, a sample is drawn.
            goal: The answer that counts, as for `message_test`. The default is the last option of a scale.
            by: Fields such as party, for the effects in each of their groups.
            name: As for `survey`.

        Returns:
            The marginal effect of each level with its interval, and the stored run.
        """
        scored = scoring(self.people, question, goal, by)
        return self._read(question, name, vignette_settings(text, attributes, versions, self.seed, scored))

    def start(
        self,
        questions: Question | Iterable[Question],
        *,
        rounds: int | None = None,
        arm: str | Keys = "debate",
        protocol: str | Protocol = "neighbours",
        name: str = "live",
        seed: int | None = None,
        compare_with: Survey | Shares | None = None,
        recall: int = 0,
        collector: mesa.DataCollector | None = None,
        **settings: Unpack[DeliberationOptions],
    ) -> LiveModel:
        """Ask everyone, and return a Mesa model whose `step()` plays one round. Its `run` is the stored run.

        Args:
            questions: What to ask, in order.
            rounds: The round after which the model stops running. By default it goes on for as long as it is stepped.
            arm: The one arm to play: a built-in one, or a name with the settings that it changes.
            protocol: As for `deliberate`.
            name: As for `survey`.
            seed: A seed in place of the world's, such as one that `mesa.batch_run` varies.
            compare_with: As for `survey`.
            recall: As for `survey`.
            collector: A Mesa `DataCollector`, of which the model fills a copy as its `datacollector`.
            **settings: As for `deliberate`.

        Example:
            >>> gss = sw.datasets.gss_spending()
            >>> world = sw.World(gss.people.sample(12, seed=1), sw.Mind(fit=gss), graph=sw.graphs.groups(4))
            >>> model = world.start(gss.questions["natarms"], rule="degroot")
            >>> model.step()
            >>> model.personas[0].remove()
            >>> model.step()
            >>> len(model.run.answers(round=2, status="ok"))
            11
        """
        if several := {"arms", "replicates"} & settings.keys():
            raise InputError(f"a model plays one arm once, so `start` takes `arm` and `seed`, and no `{min(several)}`.")
        check_batch_size(self.batch_size)
        world = copy.copy(self)
        world.seed = self.seed if seed is None else seed
        shared = {"name": name, "compare_with": compare_with, "recall": recall, "protocol": protocol, "arms": [arm]}
        design = world._design(questions, {"rounds": MAX_ROUNDS if rounds is None else rounds, **shared, **settings})
        if len(design.plan.arms) > 1:
            raise InputError(f"a model plays one arm, and `arm` names {len(design.plan.arms)}. Keep one.")
        open_ended = design.plan.rounds(design.plan.arms[0]) == MAX_ROUNDS
        return start(with_local_models(design), self.db, open_ended, self.batch_size, self.progress, collector)

    def sweep(
        self,
        questions: Question | Iterable[Question],
        over: Mapping[str, Collection[Any]],
        *,
        name: str = "sweep",
        compare_with: Survey | Shares | None = None,
        replicates: int = 1,
        **settings: Unpack[SweepOptions],
    ) -> Sweep:
        """Make a run for each combination of some settings.

        The runs are deliberations if a setting that only `deliberate` takes is given or swept, and otherwise surveys.

        Args:
            questions: What to ask, in order.
            over: The values to try, by a study file's key with dots for depth, as in {"graph.size": [3, 6]}.
            name: The sweep's name. Its runs have this name with their number.
            compare_with: As for `survey`.
            replicates: As for `survey`.
            **settings: What all of the runs share, as for `survey` and `deliberate`.

        Example:
            >>> gss = sw.datasets.gss_spending()
            >>> world = sw.World(gss.people.sample(12, seed=1), sw.Mind(fit=gss))
            >>> sweep = world.sweep(gss.questions["natarms"], {"graph.size": [3, 6]}, rule="degroot")
            >>> list(sweep.settings.values())
            [{'graph.size': 3}, {'graph.size': 6}]
        """
        shared = {"name": name, "compare_with": compare_with, "replicates": replicates, **settings}
        design = self._design(questions, shared, over)
        points = [(changes, design.changed(changes)) for changes in parameter_grid(over)]
        return execute_sweep(name, points, self.db, self.batch_size, self.progress, self.workers)

    def estimate(
        self,
        questions: Question | Iterable[Question],
        *,
        over: Mapping[str, Collection[Any]] | None = None,
        **settings: Unpack[EstimateOptions],
    ) -> CostEstimate:
        """Count the calls, tokens and money that a run would take, with nothing sent or stored.

        Args:
            questions: What to ask, in order.
            over: As for `sweep`, to count all of its runs.
            **settings: As for `survey` and `deliberate`. The run is taken for a deliberation if it has a setting that
                only `deliberate` takes, such as `rounds`.
        """
        design = self._design(questions, {"name": "dry run", **settings}, over or ())
        designs = map(design.changed, parameter_grid(over)) if over else [design]
        return reduce(add, (estimate(each, self.db, self.progress) for each in designs))

    def pool(
        self,
        size: int | None = None,
        prompts: Sequence[str] | None = None,
        *,
        name: str = "pool",
        embedder: str | None = None,
        judge: str | None = None,
        leanings: bool | None = None,
    ) -> Pool:
        """Prepare personas for panels, by having each reply to some prompts. The same pool is only paid for once.

        Args:
            size: How many personas to draw, by weight. The default is everyone if there are at most 60, and else 60.
            prompts: The earlier questions from whose replies viewpoints are learnt. The default ones are in English.
            name: A name to find the pool by later.
            embedder: The sentence-transformers model that places replies. The default suits the world's language.
            judge: The entailment model that tells stances apart. By default there is one for English only.
            leanings: Whether each persona's side on a yes-or-no prompt is drawn from a forecast before it replies. By
                default it is if the model has a forecaster. A chat model then costs a few more calls for each prompt.
        """
        if not allowed(self.local_models):  # refused before the pool's replies are paid for
            check_allowed("embedder", embedder or NO_MODEL)
            check_allowed("judge", judge or (NO_MODEL if is_english(self.language) else ""))
        about = {"name": name, "seed": self.seed, "language": self.language, "context": self.context}
        run = pool_run(
            self.people, self.mind, self.db, size, prompts, embedder, judge, self.progress, leanings, **about
        )
        return Pool(run, self.mind, self.progress)

    def _read(self, question: Question, name: str, settings: Mapping[str, Any]) -> TextExperiment:
        world = copy.copy(self)
        world.mind = with_start(self.mind)
        return TextExperiment(world.deliberate(question, name=name, **settings))

    def _design(self, questions: Question | Iterable[Question], settings: Keys, swept: Iterable[str] = ()) -> Design:
        """Sorts keywords into the run's own and a deliberation's."""
        own: dict[str, Any] = {"seed": self.seed, "language": self.language, "context": self.context}
        own["local_models"] = None if self.local_models else False
        deliberation: dict[str, Any] = {}
        for typed, value in settings.items():
            key = require(typed, [*_RUN_KEYS, *Deliberation.model_fields], "setting")
            (own if key in _RUN_KEYS else deliberation)[key] = value
        if deliberation or any(lookup(dotted(key)[0], [*Deliberation.model_fields, "deliberation"]) for key in swept):
            own["deliberation"] = {"graph": self.graph} | deliberation
        comparison = own.pop("compare_with", None)
        design = Design.new(self.people, self.mind, questions, comparison, self.agent, **own)
        for each in design.plan.evaluate:
            check_evaluator(each, design.plan.deliberation, comparison, self.people)
        return design
