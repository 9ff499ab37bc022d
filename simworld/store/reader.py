"""Reading stored runs and sweeps. Evaluators, reports and resume see a run only through this."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sqlalchemy import Table, bindparam, exists, func, select

from simworld.core.errors import InputError, suggest
from simworld.core.text import lookup, require
from simworld.graphs.network import Network
from simworld.minds.base import Utterance
from simworld.plan.plan import Plan
from simworld.store import tables
from simworld.store.database import Database
from simworld.store.records import Answers, Step, StoredMind, as_json, bases
from simworld.store.tables import answers, edges, items, json_values, probes, runs, steps, sweeps, swept
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

GROUP = "group"
_KEPT_NETWORKS = 8
_COLUMN_ALIASES = {"question": "question_id", "persona": "persona_id", "listener": "listener_id"}
_ALLOWED_VALUES = {
    "status": ["ok", "failed", "skipped"],
    "origin": ["predicted", "given"],
    "kind": ["speech", "placebo", "briefing", "moderator", "pass", "private", "draft"],
}
# Evaluators run these for every item and step, so they are built only once.
_STEP = select(steps.c.key).filter_by(**{name: bindparam(name) for name in ("run", *Step._fields)}).scalar_subquery()
_ITEM = select(items.c.key).filter_by(**{name: bindparam(name) for name in ("run", "question_id", "item")})
_ALL_ANSWERS = (
    select(answers.c.persona, answers.c.status, func.coalesce(answers.c.choice, -1))
    .add_columns(*answers.c["value", "probabilities", "source", "text", "given", "details"])
    .where(answers.c.step == _STEP, answers.c.item == _ITEM.scalar_subquery())
    .order_by(answers.c.persona)
)
_SOME_ANSWERS = _ALL_ANSWERS.where(answers.c.persona.in_(json_values(bindparam("personas"))))


class StoredRun:
    """One run, as the database holds it.

    Args:
        database: The database that holds the run.
        run_id: An id, a name or "latest". A name gives the newest run that has it.

    Attributes:
        id: The run's id, which is `run_id` in the views.
        name: The name of its study.
        seed: The seed of all of its draws.
        created_at: When it was made, as an ISO 8601 time in UTC.
        study: Its `plan`, as plain JSON values.
        mind: What its mind said of itself: its settings, its notes and what each question's answers rest on.
        versions: The versions of Python and of the packages that it began with.
    """

    mind: StoredMind

    def __init__(self, database: Database, run_id: str = "latest") -> None:
        self.database = database
        wanted = ("key", "id", "name", "seed", "created_at", "study", "mind", "versions")
        self._key, self.id, self.name, self.seed, self.created_at, *documents = _find(database, runs, run_id, wanted)
        self.study, self.mind, self.versions = map(json.loads, documents)
        self._networks: dict[int, Network] = {}

    def __repr__(self) -> str:
        return f"Run({self.id!r}, {self.name!r}, {self.status})"

    @property
    def status(self) -> str:
        """One of "running", "stopped" and "finished". A run that was killed still shows as running."""
        return str(self.database.value(select(runs.c.status).filter_by(key=self._key)))

    @property
    def cause(self) -> str | None:
        """Why the run stopped, if it did."""
        return self.database.value(select(runs.c.cause).filter_by(key=self._key))

    @property
    def basis(self) -> dict[str, str]:
        """What each question's answers rest on, in words, by the question's id."""
        return bases(self.plan, self.mind["questions"])

    @cached_property
    def plan(self) -> Plan:
        """What the run was to do, with every default filled in. `study` is the same as plain JSON values."""
        return Plan.model_validate(self.study)

    @cached_property
    def questions(self) -> Questions:
        """The questions that were asked, in order. Each can be looked up by its id."""
        return Questions(self.plan.questions)

    @cached_property
    def people(self) -> Population:
        """The run's personas. A persona's id is its position among them."""
        data = self.file("population")
        assert data
        return Survey.from_bytes(data).people

    @cached_property
    def fit(self) -> Survey | None:
        """The real answers that the mind was fitted to, if any."""
        data = self.file("fit")
        return Survey.from_bytes(data) if data else None

    @cached_property
    def published(self) -> Shares | None:
        """The published shares that the mind learned from, if any."""
        data = self.file("published")
        return Shares.from_bytes(data) if data else None

    @cached_property
    def comparison(self) -> Survey | Shares | None:
        """The real data that the run was to be compared with, if any."""
        if data := self.file("comparison"):
            return Survey.from_bytes(data)
        data = self.file("shares")
        return Shares.from_bytes(data) if data else None

    @property
    def graph(self) -> nx.DiGraph:
        """The first arm's graph at the start. An edge runs from a speaker to someone who hears them."""
        started = self.steps
        network = self.network(started[0]) if started else None
        return (network or Network(len(self.people), [], [])).to_graph()

    @property
    def group_column(self) -> str:
        """The name of the simulated group in frames and exports: group, or simulated_group if a field has that name."""
        return f"simulated_{GROUP}" if lookup(GROUP, self.people.fields) else GROUP

    @property
    def steps(self) -> list[Step]:
        """The arms, replicates and rounds that have been started: by replicate, then in the plan's order of arms."""
        started = select(steps.c.arm, steps.c.replicate, steps.c.round).filter_by(run=self._key)
        places = {arm: place for place, arm in enumerate(self.plan.arms)}
        found = [Step(*row) for row in self.database.rows(started)]
        return sorted(found, key=lambda step: (step.replicate, places[step.arm], step.round))

    @property
    def reached(self) -> dict[str, int]:
        """Each arm's last round that has answers, in the first replicate."""
        last = select(steps.c.arm, func.max(steps.c.round)).filter_by(run=self._key, replicate=0)
        answered = last.where(exists().where(answers.c.step == steps.c.key))
        found = dict(self.database.rows(answered.group_by(steps.c.arm)))
        return {arm: found[arm] for arm in self.plan.arms if arm in found}

    def answers(self, **where: Any) -> pd.DataFrame:
        """Return the run's rows of `v_answers`: one for each persona and item, in each arm, replicate and round.

        Args:
            **where: Narrows the rows by any column of the view, or by any profile or extra field, as in
                `round=[0, 2], question="tax", party="Left"`. Each takes a value or a list of them. `question` and
                `persona` are short for `question_id` and `persona_id`, and a field that is named like a column ends in
                `_field`. `profiles=True` adds the persona's weight and fields to each row.
        """
        return self._view("v_answers", where, "arm, replicate, round, persona_id, question_id, item")

    def probabilities(self, **where: Any) -> pd.DataFrame:
        """Return the run's rows of `v_probabilities`: the chance that each answer had of being each option.

        Args:
            **where: Narrows the rows, as for `answers`.
        """
        return self._view("v_probabilities", where, "arm, replicate, round, persona_id, question_id, item, position")

    def utterances(self, **where: Any) -> pd.DataFrame:
        """Return the run's rows of `v_utterances`: all that was said or written, and each pass.

        Args:
            **where: Narrows the rows, as for `answers`. Fields are the speaker's.
        """
        return self._view("v_utterances", where, "arm, replicate, round, question_id, turn, persona_id")

    def heard(self, **where: Any) -> pd.DataFrame:
        """Return the run's rows of `v_heard`: one for each utterance and each persona who heard it.

        Args:
            **where: Narrows the rows, as for `answers`. Fields are the listener's, and `listener` is short for
                `listener_id`.
        """
        return self._view("v_heard", where, "arm, replicate, round, turn, listener_id, utterance_id")

    def actions(self, **where: Any) -> pd.DataFrame:
        """Return the run's rows of `v_actions`: one for each answer to a question that a protocol asked.

        Args:
            **where: Narrows the rows, as for `answers`.
        """
        return self._view("v_actions", where, "arm, replicate, round, topic, turn, persona_id")

    def personas(self) -> pd.DataFrame:
        """Return one row for each persona, with its ids, its weight and a column for each profile and extra field."""
        people = self.people
        ids = pd.DataFrame({"persona_id": range(len(people)), "source_id": people.source_ids, "weight": people.weights})
        return ids.merge(people.profiles.join(people.extra), left_index=True, right_index=True, suffixes=("", "_field"))

    def query(self, sql: str, **parameters: Any) -> pd.DataFrame:
        """Run a read-only query over the views, which hold every run in the database.

        Args:
            sql: One SELECT, in which `:run_id` stands for this run's id.
            **parameters: The values of any other `:name` parameters.
        """
        return self.database.query(sql, {"run_id": self.id, **parameters})

    def file(self, name: str) -> bytes | None:
        """Return a file that is stored with the run, or None if it has none of this name.

        Args:
            name: The file's name, such as "population" or one that the run's mind gave.
        """
        return self.database.value(select(tables.files.c.data).filter_by(run=self._key, name=name))

    def network(self, step: Step) -> Network | None:
        """Return who could hear whom in one step, or None if it has no graph.

        Args:
            step: The arm, replicate and round, as in `steps`.
        """
        key = self.database.value(select(steps.c.graph).filter_by(**self._at(step)))
        if key is None:
            return None
        if key not in self._networks:
            ties = self.database.rows(select(edges.c.speaker, edges.c.listener, edges.c.weight).filter_by(graph=key))
            self._networks = dict(list(self._networks.items())[-_KEPT_NETWORKS:])
            self._networks[key] = Network(len(self.people), *np.array(ties, float).reshape(-1, 3).T)
        return self._networks[key]

    def groups(self, step: Step) -> np.ndarray:
        """Return each persona's group in one step, numbered from 1. It is empty if the step has no graph.

        Args:
            step: The arm, replicate and round, as in `steps`.
        """
        graph = select(steps.c.graph).filter_by(**self._at(step)).scalar_subquery()
        numbers = select(tables.members.c.number).filter_by(graph=graph).order_by(tables.members.c.persona)
        return np.array(self.database.rows(numbers), int).ravel()

    def columns(self, item: Item, step: Step, personas: np.ndarray | None = None) -> Answers:
        """Return the stored answers to one item in one step, as arrays in the order of the personas' ids.

        Args:
            item: One of a question's `items()`.
            step: The arm, replicate and round, as in `steps`.
            personas: The ids of the personas whose answers are wanted. The default is all of them.
        """
        which = self._at(step) | {"question_id": item.question.id, "item": item.name}
        if personas is None:
            rows = self.database.rows(_ALL_ANSWERS, which)
        else:
            rows = self.database.rows(_SOME_ANSWERS, which | {"personas": as_json(personas.astype(int))})
        columns = zip(*rows, strict=True) if rows else [()] * len(_ALL_ANSWERS.selected_columns)
        ids, status, choices, values, arrays, sources, texts, given, details = columns
        # Probabilities repeat, so each distinct array is parsed once. A code of -1 is NULL, and takes the row of NaN.
        codes, distinct = pd.factorize(np.array(arrays, object))
        table = np.array([*json.loads(f"[{','.join(distinct)}]"), [np.nan] * len(item.options)], float)
        return Answers(
            np.array(ids, int),
            np.array(status, np.int8),
            np.array(choices, np.int16),
            np.array(values, float),
            table[codes],
            np.array(sources, object),
            np.array(texts, object),
            np.array(given, bool),
            {row: json.loads(each) for row, each in enumerate(details) if each},
        )

    def spoken(self, step: Step, question_id: str, turn: int) -> list[Utterance]:
        """Return the speeches that are stored for one turn, with those that failed.

        Args:
            step: The arm, replicate and round, as in `steps`.
            question_id: The question that was being discussed.
            turn: The turn within the round, from 0.
        """
        said = tables.utterances.c
        speeches = select(said.text, said.opening, said.error, said.call, said.id, said.persona, said.stance)
        speeches = speeches.filter_by(step=_STEP, question_id=question_id, turn=turn, kind="speech")
        return [
            Utterance(id, speaker, step.round, text or "", opening, error, call, question_id, turn, stance)
            for text, opening, error, call, id, speaker, stance in self.database.rows(speeches, self._at(step))
        ]

    def probed(self, step: Step, question_id: str, probe: str, number: int) -> list[int]:
        """Return the ids of the personas to whom a probe has been put.

        Args:
            step: The arm, replicate and round, as in `steps`.
            question_id: The question that is probed, or the field for a probe of the profile.
            probe: The kind of probe, as in `v_probes`.
            number: Which probe of that kind, as in `v_probes`.
        """
        asked = select(probes.c.persona).filter_by(step=_STEP, question_id=question_id, probe=probe, number=number)
        return [persona for (persona,) in self.database.rows(asked, self._at(step))]

    def _at(self, step: Step) -> dict[str, Any]:
        """The parameters of `_STEP`."""
        return {"run": self._key, **Step(*step)._asdict()}

    def _view(self, view: str, where: dict[str, Any], order: str) -> pd.DataFrame:
        columns = [name for (name,) in self.database.rows(select(func.pragma_table_info(view).table_valued("name")))]
        who = "listener_id" if view == "v_heard" else "persona_id"
        with_profiles = where.pop("profiles", False)
        if GROUP in columns:
            columns[columns.index(GROUP)] = self.group_column
        tests, values = [], {}
        for number, (typed, wanted) in enumerate(where.items()):
            name, listed = self._condition(_COLUMN_ALIASES.get(typed, typed), wanted, columns, who, view)
            name = f'"{GROUP}"' if name == self.group_column else name
            column = f"{name} COLLATE NOCASE" if name in ("answer", "option", "item", "stance") else name
            tests.append(f" AND {column} IN (SELECT value FROM json_each(:v{number}))")
            values[f"v{number}"] = as_json(listed)
        frame = self.query(f"SELECT * FROM {view} WHERE run_id = :run_id{''.join(tests)} ORDER BY {order}", **values)
        frame = frame.rename(columns={GROUP: self.group_column})
        if with_profiles:
            people = self.personas().rename(columns={"persona_id": who})
            return frame.merge(people, "left", who, suffixes=("", "_field"))
        return frame

    def _condition(self, typed: str, wanted: Any, columns: list[str], who: str, view: str) -> tuple[str, list[Any]]:
        """A column and its wanted values. A field that is named like a column ends in `_field`."""
        if typed not in columns:
            fields = {f"{name}_field" if lookup(name, columns) else name: name for name in self.people.fields}
            typed = require(typed, [*columns, *fields], "column or field")
            if typed in fields:
                return who, np.flatnonzero(self.people.meets(fields[typed], wanted)).tolist()
        if isinstance(wanted, Mapping):
            raise InputError(f"{typed} takes a value or a list of them, such as range(1, 4).")
        listed = [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)
        known = _ALLOWED_VALUES | {"question_id": self.questions.ids, "arm": self.plan.arms}
        if view == "v_actions":  # a protocol makes its questions as it goes
            del known["question_id"]
        if typed in known:
            listed = [require(each, known[typed], typed) for each in listed]
        return typed, listed


class StoredSweep:
    """A sweep or an audit, as the database holds it.

    Args:
        database: The database that holds it.
        sweep_id: An id, a name or "latest". A name gives the newest sweep that has it.

    Attributes:
        id: Its id, which is `sweep_id` in `v_sweeps`.
        name: Its name. Its runs have the same one, with a number after it.
        kind: "sweep" or "audit".
        about: For an audit, its `effect`, and the factors that it `skipped`, each with the reason.
        settings: The settings that set each run apart, by the run's id.
    """

    def __init__(self, database: Database, sweep_id: str = "latest") -> None:
        self.database = database
        key, self.id, self.name, self.kind, about = _find(database, sweeps, sweep_id, sweeps.c.keys())
        self.about = json.loads(about)
        members = select(runs.c.id, swept.c.settings).where(swept.c.sweep == key, swept.c.run == runs.c.key)
        rows = database.rows(members.order_by(runs.c.key))
        self.settings: dict[str, dict[str, Any]] = {run: json.loads(each) for run, each in rows}


def run_ids(database: Database, name: str) -> list[str]:
    """The id of the run that has this id, or else those of the runs that have this name."""
    ids = [id for (id,) in database.rows(select(runs.c.id).where((runs.c.id == name) | (runs.c.name == name)))]
    return [name] if name in ids else ids


def is_sweep(database: Database, name: str) -> bool:
    """Whether this stands for a sweep or an audit, and not for a run.

    An id means its own, a name means the newest thing that has it, and "latest" is always a run.
    """
    if name == "latest" or database.value(select(runs.c.key).filter_by(id=name)):
        return False
    if database.value(select(sweeps.c.key).filter_by(id=name)):
        return True
    # A sweep is stored along with its runs, so it is as new as the last of them.
    sweep = database.value(select(func.max(swept.c.run)).where(swept.c.sweep == sweeps.c.key, sweeps.c.name == name))
    run = database.value(select(func.max(runs.c.key)).where(runs.c.name == name))
    return (sweep or 0) > (run or 0)


def pool_ids(database: Database, digest: str) -> list[str]:
    """The ids of the pools that have this digest, the newest first."""
    pools = select(runs.c.id).where(func.json_extract(runs.c.study, "$.pool.digest") == digest)
    return [id for (id,) in database.rows(pools.order_by(runs.c.key.desc()))]


def latest_pool_id(database: Database) -> str | None:
    """The id of the newest pool that is finished, or else of the newest pool."""
    pools = select(runs.c.id).where(func.json_type(runs.c.study, "$.pool") == "object")
    return database.value(pools.order_by((runs.c.status == "finished").desc(), runs.c.key.desc()))


def _find(database: Database, table: Table, name: str, columns: Sequence[str]) -> Any:
    """The run or sweep with this id, or else the newest with this name. "latest" fits them all."""
    rows = select(*table.c[tuple(columns)]).order_by((table.c.id == name).desc(), table.c.key.desc())
    if name != "latest":
        rows = rows.where((table.c.id == name) | (table.c.name == name))
    if found := database.rows(rows.limit(1)):
        return found[0]
    ids = [id for (id,) in database.rows(select(table.c.id).order_by(table.c.key.desc()))]
    raise InputError(f"{database.path}: there is no {table.name.removesuffix('s')} {name!r}. {suggest(name, ids)}")
