"""All that it takes to make a run. Forks, sweeps and audits are designs with something changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import networkx as nx

from simworld.core import plugins
from simworld.core.errors import InputError, listing
from simworld.core.overrides import KeyPath, override
from simworld.core.text import normalise_label, require
from simworld.evaluate.base import ALL
from simworld.evaluate.benchmark import benchmark_for
from simworld.graphs.generators import CustomGraph, File
from simworld.graphs.io import read, resolve
from simworld.graphs.network import Network
from simworld.minds.backends.call_log import CallLog, Json
from simworld.minds.backends.executor import Executor
from simworld.minds.base import BaseMind
from simworld.minds.llm.prompts import read_templates
from simworld.minds.mind import Mind
from simworld.minds.starts import Starts
from simworld.plan.arms import FITTED_PERSISTENCE, PARAMETERS, Deliberation, check_effective, named_arms, with_changes
from simworld.plan.plan import ForkPoint, Plan
from simworld.rules.conditional_logit import FitSpec
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.own import UserObjects, check_no_secret
from simworld.simulation.protocols import Protocol
from simworld.simulation.questionnaire import FORM, routes, with_forms
from simworld.store.database import Database
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.store.writer import NewRun, RunWriter
from simworld.study.checks import check_arms
from simworld.study.pins import pins_of, with_methods_of, with_pins
from simworld.study.runner import MindsByArm, Runner
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_SHARED_BY_FORKS = ("seed", "questions", "replicates", "forms")
_OWN = "your "  # begins the name of a protocol object or an agent class
_CONVERSATION_MEMORY = {"tokens": 2400, "earlier": 24}  # the last two rounds of a dozen speakers, or all of a few
_CHANGEABLE = ["name", "seed", "replicates", "language", "context", "recall", "forms", "probes", "questions"]
_CHANGEABLE += ["mind", "deliberation", "evaluate"]
_BY_HAND = "SELECT 1 FROM v_events WHERE run_id = :run_id AND moment = 'before' AND round > 0 LIMIT 1"
_ANSWERED = "SELECT arm, replicate, round, count(*) AS answers FROM v_answers WHERE run_id = :run_id GROUP BY 1, 2, 3"

AgentClasses = type[PersonaAgent] | Sequence[type[PersonaAgent]] | None


@dataclass(frozen=True)
class Design:
    """A plan, with the people, mind, real data and user's objects that it is carried out with."""

    plan: Plan
    people: Population
    mind: BaseMind
    comparison: Survey | Shares | None = None
    own: UserObjects = field(default_factory=UserObjects)
    pins: Mapping[str, Json] = field(default_factory=dict)  # by arm, if this is a stored run's design
    default_persistence: bool = False  # if so, it is chosen again after each change

    @classmethod
    def new(
        cls,
        people: Population,
        mind: BaseMind,
        questions: Question | Iterable[Question],
        comparison: Survey | Shares | None = None,
        agent: type[PersonaAgent] = PersonaAgent,
        /,
        **settings: Any,
    ) -> "Design":
        """The design of a new run. `settings` are the plan's."""
        asked = [mind.adapt(question) for question in Questions(questions)]
        if not asked:
            raise InputError("there are no questions to ask.")
        if any(question.id == ALL for question in asked):
            raise InputError(
                f"in scores, {ALL!r} stands for every question, so it cannot be one's id. Give it another."
            )
        _check_agent(agent)
        design = cls(Plan(name="", questions=()), people, mind, comparison, UserObjects(agent))
        design = design.planned(settings | {"questions": asked})
        plan = design.plan
        if plan.deliberation and plan.needs_words and isinstance(mind, Mind) and mind.converses(plan.language):
            unset = _CONVERSATION_MEMORY.keys() - plan.deliberation.memory.model_fields_set
            longer: dict[KeyPath, int] = {
                ("deliberation", "memory", name): _CONVERSATION_MEMORY[name] for name in unset
            }
            return design.planned(override(plan.model_dump(), longer))
        return design

    @classmethod
    def of(
        cls,
        run: StoredRun,
        mind: BaseMind | None = None,
        agent: AgentClasses = None,
        protocols: Sequence[Protocol] = (),
        may_add_agent: bool = False,
    ) -> "Design":
        """A stored run's design. The store holds all of it but a user's own objects."""
        plan, people = run.plan, run.people
        classes = list(agent) if isinstance(agent, Sequence) else [agent] if agent else []
        for each in classes:
            _check_agent(each)
        if not (plan.agent or plan.agents) and classes == [PersonaAgent]:
            classes = []
        wanted = [*filter(None, [plan.agent]), *(plan.classes[name]["class"] for name in plan.agents)]
        if classes and not wanted and not may_add_agent:
            raise InputError(f"run {run.id} used no agent class of your own, so its past cannot be replayed with one.")
        if len(classes) != len(wanted) and not (may_add_agent and not plan.agent and len(classes) == len(wanted) + 1):
            given = "agent=..." if len(wanted) < 2 else "agent=[...] in that order"
            names = listing(each.rpartition(".")[2] for each in wanted)
            raise InputError(f"run {run.id} used the agent class {names}. Do this from Python, with {given}")
        # A class that the run knows keeps its place, and any others fill the rest in order.
        places = wanted if len(classes) == len(wanted) else ["", *wanted]
        known = [each.__qualname__ for each in classes]
        kept = {name: classes[known.index(name)] for name in places if places.count(name) == known.count(name) == 1}
        others = iter(each for each in classes if each not in kept.values())
        classes = [kept.get(name) or next(others) for name in places]
        main = classes.pop(0) if len(classes) > len(plan.agents) else PersonaAgent
        protocols = [protocols] if isinstance(protocols, Protocol) else protocols
        if protocols and not plan.protocols:
            raise InputError(
                f"run {run.id} used no protocol of yours, so leave out `protocols`. For a fork or a rerun to take one, "
                "write protocol=..."
            )
        if len(protocols) != len(plan.protocols):
            raise InputError(
                f"run {run.id} used {listing(plan.protocols)}. Do this from Python, with "
                "protocols=[...] for those of your own, in that order."
            )
        graphs = {name: Network.from_bytes(run.file(name) or b"") for name in plan.graphs}
        if plan.forms:
            people = replace(people, extra=people.extra.drop(columns=FORM))
        named = dict(zip(plan.protocols, protocols, strict=True)), dict(zip(plan.agents, classes, strict=True))
        return cls(plan, people, mind_of(run, mind), run.comparison, UserObjects(main, graphs, *named), arm_pins(run))

    def changed(self, changes: Mapping[str, Any]) -> "Design":
        """A copy with some settings changed. The keys are a study file's, with dots for depth."""
        settings = with_changes(self._settings() | {"mind": {}}, changes, _CHANGEABLE)
        check_effective(self.plan.deliberation, changes)
        design = replace(self, mind=self._changed_mind(settings["mind"]), default_persistence=False)
        return design.planned(settings | {"mind": self.plan.mind})

    def planned(self, settings: dict[str, Any]) -> "Design":
        """With these settings as its plan. A user's objects among them are set aside, and named in their place."""
        graphs, protocols, agents = dict(self.own.graphs), dict(self.own.protocols), dict(self.own.agents)

        def with_names(arm: Mapping[str, Any]) -> dict[str, Any]:
            arm = dict(arm)
            graph, protocol, rule = arm.get("graph"), arm.get("protocol"), arm.get("rule")
            if isinstance(graph, Mapping) and normalise_label(graph.get("kind")) == "file":
                graph = read(**File.checked(**graph).model_dump(exclude={"kind"}))
            if isinstance(rule, Mapping) and normalise_label(rule.get("kind")) == "fit":
                arm["rule"] = FitSpec.checked(**rule).fitted()
            if isinstance(graph, nx.Graph) or callable(graph):
                made = graph if isinstance(graph, nx.Graph) else graph(self.people, int(settings["seed"]))
                network = resolve(made, self.people)
                graphs[f"graph {network.digest}"], arm["graph"] = network, CustomGraph(name=f"graph {network.digest}")
            if isinstance(arm.get(PARAMETERS), Mapping):
                check_no_secret(arm[PARAMETERS])
            if isinstance(protocol, type):
                raise InputError(f"`protocol` takes an object, so write {protocol.__name__}().")
            if isinstance(protocol, Protocol):
                name = next((name for name, each in protocols.items() if each is protocol), None)
                arm["protocol"] = name = name or f"{_OWN}{type(protocol).__name__} {len(protocols) + 1}"
                protocols[name] = protocol
            if not isinstance(agent := arm.get("agent"), str | None):
                _check_agent(agent)
                name = next((name for name, each in agents.items() if each is agent), None)
                arm["agent"] = name = name or f"{_OWN}agent {agent.__name__} {len(agents) + 1}"
                agents[name] = agent
            if isinstance(arm.get("mind"), Mapping):
                self._changed_mind(arm["mind"])
                if "budget" in map(normalise_label, arm["mind"]):
                    raise InputError("a `budget` is for the whole run, so an arm's mind cannot have its own.")
                if "templates" in arm["mind"]:
                    arm["mind"] = {**arm["mind"], "templates": read_templates(arm["mind"]["templates"])}
            return arm

        if settings.get("deliberation") is not None:
            shared = with_names(settings["deliberation"])
            if shared.get("arms") is not None:
                shared["arms"] = {name: with_names(changes) for name, changes in named_arms(shared["arms"]).items()}
            settings = settings | {"deliberation": shared}
        own = replace(self.own, graphs=graphs, protocols=protocols, agents=agents)
        names = {"graphs": list(graphs), "protocols": list(protocols), "agents": list(agents)}
        main = None if own.agent is PersonaAgent else own.agent.__qualname__
        plan = Plan.checked(**settings | names | {"agent": main, "classes": own.described()})
        design = replace(self, plan=plan, own=own)
        if plan.deliberation and plan.deliberation.persistence is None:
            fitted = plan.needs_words and isinstance(self.mind, Mind) and self.mind.is_calibrated
            given = {name: getattr(plan.deliberation, name) for name in Deliberation.model_fields}
            talk = Deliberation.checked(**given | {"persistence": FITTED_PERSISTENCE if fitted else 1})
            return replace(design, plan=plan.model_copy(update={"deliberation": talk}), default_persistence=True)
        return design

    def check(self) -> Population:
        """All that can be checked without loading a model. Gives the people, dealt into their forms."""
        plan, questions = self.plan, Questions(self.plan.questions)
        people = with_forms(plan, self.people)
        routes(plan, people)
        if isinstance(mind := self.mind, Mind) and (mind.fit or mind.published):
            known = [*(mind.fit.questions.ids if mind.fit else ()), *people.questions.ids]
            known += [each.question.id for each in mind.toplines]
            if isinstance(self.comparison, Survey):
                known += self.comparison.questions.ids
            elif self.comparison:
                known += [line.question for line in self.comparison.lines]
            for question in (each for each in questions if each.same_as):
                require(question.same_as, known, "question", f"{question.id}, `same_as`")
        plan.probes.check(questions, people)
        if plan.deliberation:
            check_arms(plan, people, self.own)
        if self.comparison is not None:
            benchmark_for(self.comparison, people).check(questions)
        return people

    def begin(self, db: str | Path, executor: Executor) -> Runner:
        """Store the run, with nothing asked yet."""
        # A file that is not ours is refused before a model loads, and none is made until the mind is ready.
        database = Database.if_there(db)
        writer = RunWriter()
        run, people, minds = self.prepare(executor, writer.call_log)
        try:
            writer.begin(database or Database(db, create=True), run)
        except BaseException:
            writer.close()
            raise
        return Runner(self.plan, people, minds, self.own, writer)

    def prepare(self, executor: Executor, call_log: CallLog) -> tuple[NewRun, Population, MindsByArm]:
        """The run as it will be stored, its people in their forms, and its minds made ready. Nothing is written."""
        people, plan = self.check(), self.plan
        files = {"population": Survey("population", people).to_bytes()}
        files |= {name: network.to_bytes() for name, network in self.own.graphs.items()}
        if self.comparison is not None:
            files["shares" if isinstance(self.comparison, Shares) else "comparison"] = self.comparison.to_bytes()
        minds = MindsByArm(self.mind, plan, people, self.own, call_log, executor, {}, self.pins)
        return NewRun.of(plan, people, minds.account(), files), people, minds

    def _settings(self) -> dict[str, Any]:
        """The plan's. A protocol that is given with another value of a parameter overrules an earlier change."""
        settings, talk = self.plan.model_dump(), self.plan.deliberation
        if talk and self.default_persistence:
            settings["deliberation"]["persistence"] = None
        if talk and talk.protocol in self.plan.classes:
            then, now = (each[talk.protocol]["parameters"] for each in (self.plan.classes, self.own.described()))
            changes = talk.protocol_parameters.items()
            kept = {key: value for key, value in changes if key not in then or (key in now and now[key] == then[key])}
            settings["deliberation"][PARAMETERS] = kept
        return settings

    def _changed_mind(self, changes: Any) -> BaseMind:
        if not isinstance(changes, Mapping) or "fit" in changes or not isinstance(changes.get("model", ""), str):
            raise InputError("changes to `mind` are its settings by name, such as {temperature: 1} or a model's name.")
        if not changes:
            return self.mind
        if not isinstance(self.mind, Mind):
            raise InputError(f"{type(self.mind).__name__} is a mind of your own, so its settings cannot be changed.")
        return self.mind.changed(**changes)


def mind_of(run: StoredRun, given: BaseMind | None) -> BaseMind:
    """The mind with which a stored run goes on: the one that is given, or else its own."""
    mind = with_pins(given, pins_of(run, run.mind.get("backend"))) if given else _stored_mind(run)
    if given and isinstance(mind, Mind) and (starts := _starts_of(run)):
        mind = mind.changed(fit=cast(Any, starts))
    return with_methods_of(mind, run)


def _starts_of(run: StoredRun) -> Starts | None:
    return Starts.from_bytes(data) if (data := run.file("starts")) else None


def arm_pins(run: StoredRun) -> dict[str, Json]:
    """The pins of each arm that has a mind of its own."""
    return {arm: pins_of(run, backend) for arm, backend in run.mind.get("arms", {}).items()}


def replaced_classes(then: Plan, now: Plan) -> list[str]:
    """The user's classes that differ between two plans, in words. A plan of the first version kept only their names."""
    before = then.classes or {name: {"class": name.split()[1]} for name in then.protocols}
    before = {"agent": {"class": then.agent or "PersonaAgent"}} | before
    after = {"agent": {"class": "PersonaAgent"}} | now.classes

    def words(record: Mapping[str, Any], with_parameters: bool) -> str:
        parameters = record.get("parameters", {}) if with_parameters else {}
        return f"{record['class'].rpartition('.')[2]}({', '.join(f'{k}={v!r}' for k, v in parameters.items())})"

    pairs = [(words(after[name], "parameters" in old), words(old, True)) for name, old in before.items()]
    return [f"{new} in place of {old}" for new, old in pairs if new != old]


def check_not_by_hand(run: StoredRun) -> None:
    """Refuse to make a run again if its design is not all of it."""
    if len(run.query(_BY_HAND)):
        raise InputError(
            f"run {run.id} was changed by hand between rounds (see v_events), and a new run would lack those changes. "
            "Run your script again, or fork the run."
        )


def _check_agent(agent: Any) -> None:
    if not (isinstance(agent, type) and issubclass(agent, PersonaAgent)):
        raise InputError(f"`agent` takes a subclass of PersonaAgent, and was given {agent!r:.60}.")


def _stored_mind(run: StoredRun) -> BaseMind:
    if named := run.plan.mind:
        return plugins.build("mind", *next(iter(named.items())))
    settings, backend = run.mind.get("settings"), run.mind.get("backend", {})
    if settings is None or (backend and "model" not in settings):
        raise InputError(f"run {run.id} used a mind or model object of your own. Do this from Python, with mind=...")
    pinned = {key: value for key, value in pins_of(run, backend).items() if key != "model"}
    fit: list[Any] = [each for each in (run.fit, run.published, _starts_of(run)) if each]
    return Mind(fit, templates=run.mind["templates"], **settings | pinned)


def forked(run: StoredRun, design: Design, round: int, changes: Mapping[str, Any]) -> Design:
    """The design of a run that shares this one's past up to the end of `round`, and then goes on with the changes."""
    old = design.plan
    if not old.deliberation:
        raise InputError(f"run {run.id} is a plain survey, so it has no rounds to fork from.")
    new = design.changed({"name": f"{run.name}-fork", **changes})
    plan = new.plan
    if fixed := [name for name in _SHARED_BY_FORKS if getattr(plan, name) != getattr(old, name)]:
        raise InputError(f"a fork shares its past, so {listing(fixed)} cannot change. Make a new run.")
    if unknown := [arm for arm in plan.arms if arm not in old.arms]:
        raise InputError(f"run {run.id} has no arm {listing(unknown)} to go on from. Its arms are {listing(old.arms)}.")
    done = run.query(_ANSWERED)
    whole = done[done["answers"] == len(old.only or run.people) * sum(len(each.items()) for each in old.questions)]
    ended = {Step(*row[:3]) for row in whole.itertuples(index=False)}
    if run.status != "finished" and old.probes:  # these come after the answers, and may have been cut short
        ended &= {step._replace(round=step.round - 1) for step in run.steps}
    for arm in plan.arms:
        steps = [Step(arm, replicate, round) for replicate in range(old.replicates)]
        if not ended.issuperset(steps):
            raise InputError(f"run {run.id} has not finished a round {round} in arm {arm!r}. Fork from an earlier one.")
        before, after = old.arm(arm), plan.arm(arm)
        if (before.start, before.flip) != (after.start, after.flip):
            raise InputError("a fork shares its past, so how it started cannot change. Make a new run.")
        if after.rounds <= round:
            raise InputError(f"no round comes after round {round}. Fork from an earlier one, or raise `rounds`.")
        if late := [m for m in after.all_messages if m not in before.all_messages and min(m.rounds) <= round]:
            raise InputError(
                f"the message {late[0].text[:30]!r} is for round {min(late[0].rounds)}, which is past. "
                f"Put it in `messages` with `rounds: {round + 1}`."
            )
    past = [each.model_copy(update={"round": min(each.round, round)}) for each in old.past]
    restored = bool(replaced_classes(old, plan)) or any(old.arm(arm).agent != plan.arm(arm).agent for arm in plan.arms)
    past.append(ForkPoint(run=run.id, round=round, deliberation=old.deliberation, restored=restored))
    return replace(new, plan=plan.model_copy(update={"past": tuple(past)}))
