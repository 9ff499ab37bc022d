"""Reading stored runs and sweeps. Evaluators, reports and resume see a run only through this."""

import json
import secrets
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from simworld.core.errors import InputError, suggest
from simworld.core.text import lookup, require
from simworld.graphs.network import Network
from simworld.minds.base import Utterance
from simworld.plan.plan import Plan
from simworld.store.database import Database
from simworld.store.records import Answers, Step, StoredMind, as_json
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_KEPT_NETWORKS = 8
_SHORT = {"question": "question_id", "persona": "persona_id", "listener": "listener_id"}
_CLOSED = {
    "status": ["ok", "failed", "skipped"],
    "origin": ["predicted", "given"],
    "kind": ["speech", "placebo", "briefing", "moderator"],
}
_STEP = "SELECT key FROM steps WHERE (run, arm, replicate, round) = (?, ?, ?, ?)"


class StoredRun:
    mind: StoredMind

    def __init__(self, database: Database, run_id: str = "latest") -> None:
        """`run_id` is an id, a run's name or "latest". A name gives the newest run that has it."""
        self.database = database
        found = database.rows(
            "SELECT key, id, name, seed, created_at, study, mind, versions FROM runs "
            "WHERE ? IN (id, name, 'latest') ORDER BY id = ? DESC, key DESC LIMIT 1",
            run_id,
            run_id,
        )
        if not found:
            ids = [id for (id,) in database.rows("SELECT id FROM runs ORDER BY key DESC")]
            raise InputError(f"{database.path}: there is no run {run_id!r}. {suggest(run_id, ids)}")
        self._key, self.id, self.name, self.seed, self.created_at, *documents = found[0]
        self.study, self.mind, self.versions = map(json.loads, documents)
        self._networks: dict[int, Network] = {}

    def __repr__(self) -> str:
        return f"Run({self.id!r}, {self.name!r}, {self.status})"

    @property
    def status(self) -> str:
        return str(self.database.rows("SELECT status FROM runs WHERE key = ?", self._key)[0][0])

    @property
    def cause(self) -> str | None:
        """Why the run stopped, if it did."""
        return self.database.rows("SELECT cause FROM runs WHERE key = ?", self._key)[0][0]

    @property
    def basis(self) -> dict[str, str]:
        """By question id: what its answers rest on."""
        return {id: about["basis"] for id, about in self.mind["questions"].items()}

    @cached_property
    def plan(self) -> Plan:
        """What the run was to do, with every default filled in. `study` is the same as plain JSON values."""
        return Plan.model_validate(self.study)

    @cached_property
    def questions(self) -> Questions:
        return Questions(self.plan.questions)

    @cached_property
    def people(self) -> Population:
        data = self.file("population")
        assert data
        return Survey.from_bytes(data).people

    @cached_property
    def fit(self) -> Survey | None:
        """The real answers that the mind was fitted to."""
        data = self.file("fit")
        return Survey.from_bytes(data) if data else None

    @cached_property
    def comparison(self) -> Survey | Shares | None:
        """The real data that the run was to be compared with."""
        if data := self.file("comparison"):
            return Survey.from_bytes(data)
        data = self.file("shares")
        return Shares.from_bytes(data) if data else None

    @property
    def graph(self) -> nx.DiGraph:
        """The first arm's graph at the start. An edge runs from a speaker to someone who hears them."""
        network = self.network(self.steps[0]) if self.steps else None
        return (network or Network(len(self.people), [], [])).to_graph()

    def network(self, step: Step) -> Network | None:
        """Who could hear whom in one arm, replicate and round."""
        found = self.database.rows(f"SELECT graph FROM steps WHERE key = ({_STEP})", self._key, *step)
        key = found[0][0] if found else None
        if key is not None and key not in self._networks:
            ties = self.database.rows("SELECT speaker, listener, weight FROM edges WHERE graph = ?", key)
            self._networks = dict(list(self._networks.items())[-_KEPT_NETWORKS:])
            self._networks[key] = Network(len(self.people), *np.array(ties, float).reshape(-1, 3).T)
        return None if key is None else self._networks[key]

    @property
    def steps(self) -> list[Step]:
        """The arms, replicates and rounds that have been started, in the order run."""
        rows = self.database.rows("SELECT arm, replicate, round FROM steps WHERE run = ? ORDER BY key", self._key)
        return [Step(*row) for row in rows]

    @property
    def reached(self) -> dict[str, int]:
        """By arm: its last round that has answers, in the first replicate."""
        sql = "SELECT arm, max(round) FROM steps WHERE run = ? AND replicate = 0"
        sql += " AND EXISTS (SELECT 1 FROM answers WHERE step = key) GROUP BY arm ORDER BY min(key)"
        return dict(self.database.rows(sql, self._key))

    def file(self, name: str) -> bytes | None:
        rows = self.database.rows("SELECT data FROM files WHERE run = ? AND name = ?", self._key, name)
        return rows[0][0] if rows else None

    def answers(self, **where: Any) -> pd.DataFrame:
        """Rows of `v_answers`, narrowed by columns and fields: `answers(round=[0, 2], question="tax", party="Left")`.

        With `profiles=True`, each row also has its persona's weight and fields. The frames below work the same way.
        """
        return self._view("v_answers", where, "arm, replicate, round, persona_id, question_id, item")

    def probabilities(self, **where: Any) -> pd.DataFrame:
        return self._view("v_probabilities", where, "arm, replicate, round, persona_id, question_id, item, position")

    def utterances(self, **where: Any) -> pd.DataFrame:
        return self._view("v_utterances", where, "arm, replicate, round, question_id, turn, persona_id")

    def heard(self, **where: Any) -> pd.DataFrame:
        return self._view("v_heard", where, "arm, replicate, round, turn, listener_id, utterance_id")

    def personas(self) -> pd.DataFrame:
        """One row per persona, with a column for each profile and extra field."""
        people = self.people
        ids = pd.DataFrame({"persona_id": range(len(people)), "source_id": people.source_ids, "weight": people.weights})
        return ids.merge(people.profiles.join(people.extra), left_index=True, right_index=True, suffixes=("", "_field"))

    def query(self, sql: str, **parameters: Any) -> pd.DataFrame:
        """A read-only query, in which `:run_id` stands for this run."""
        return self.database.query(sql, {"run_id": self.id, **parameters})

    def columns(self, item: Item, step: Step, personas: np.ndarray | None = None) -> Answers:
        """The stored answers to one item in one step, as arrays."""
        only = "" if personas is None else f"AND persona IN ({','.join(map(str, personas.astype(int).tolist()))})"
        rows = self.database.rows(
            "SELECT persona, status, coalesce(choice, -1), value, probabilities, source, text, given, details "
            f"FROM answers WHERE step = ({_STEP}) "
            f"AND item = (SELECT key FROM items WHERE (run, question_id, item) = (?, ?, ?)) {only} ORDER BY persona",
            *(self._key, *step, self._key, item.question.id, item.name),
        )
        ids, status, choices, values, arrays, sources, texts, given, details = (
            zip(*rows, strict=True) if rows else [()] * 9
        )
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
        """The speeches stored for one turn, failed ones too."""
        sql = (
            "SELECT coalesce(text, ''), opening, error, call, id, question_id, persona, ?, turn, stance FROM utterances"
        )
        sql += f" WHERE step = ({_STEP}) AND question_id = ? AND turn = ? AND kind = 'speech'"
        return [Utterance(*row) for row in self.database.rows(sql, step.round, self._key, *step, question_id, turn)]

    def probed(self, step: Step, question_id: str, probe: str, number: int) -> list[int]:
        """The personas who have been put this probe."""
        sql = f"SELECT persona FROM probes WHERE step = ({_STEP}) AND (question_id, probe, number) = (?, ?, ?)"
        return [persona for (persona,) in self.database.rows(sql, self._key, *step, question_id, probe, number)]

    def _view(self, view: str, where: dict[str, Any], order: str) -> pd.DataFrame:
        columns = [name for (name,) in self.database.rows("SELECT name FROM pragma_table_info(?)", view)]
        who = "listener_id" if view == "v_heard" else "persona_id"
        with_profiles, tests, values = where.pop("profiles", False), [], {}
        for number, (typed, wanted) in enumerate(where.items()):
            name, listed = self._narrowing(_SHORT.get(typed, typed), wanted, columns, who)
            column = f"{name} COLLATE NOCASE" if name in ("answer", "option", "item", "stance") else name
            tests.append(f" AND {column} IN (SELECT value FROM json_each(:v{number}))")
            values[f"v{number}"] = as_json(listed)
        frame = self.query(f"SELECT * FROM {view} WHERE run_id = :run_id{''.join(tests)} ORDER BY {order}", **values)
        if with_profiles:
            people = self.personas().rename(columns={"persona_id": who})
            return frame.merge(people, "left", who, suffixes=("", "_field"))
        return frame

    def _narrowing(self, typed: str, wanted: Any, columns: list[str], who: str) -> tuple[str, list[Any]]:
        """A column and its wanted values. A field that is named like a column ends in `_field`."""
        if typed not in columns:
            fields = {f"{name}_field" if lookup(name, columns) else name: name for name in self.people.fields}
            typed = require(typed, [*columns, *fields], "column or field")
            if typed in fields:
                return who, np.flatnonzero(self.people.meets(fields[typed], wanted)).tolist()
        if isinstance(wanted, Mapping):
            raise InputError(f"{typed} takes a value or a list of them, such as range(1, 4).")
        listed = [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else list(wanted)
        known = _CLOSED | {
            "question_id": self.questions.ids,
            "arm": self.plan.arms,
        }
        return typed, [require(each, known[typed], typed) for each in listed] if typed in known else listed


def add_sweep(database: Database, name: str, kind: str, about: Any, runs: Mapping[str, Mapping[str, str]]) -> str:
    """`runs` gives each run's own settings, by its id."""
    id = "s" + secrets.token_hex(4)[1:]
    with database.writing() as connection:
        row = id, name, kind, json.dumps(about)
        key = connection.exec_driver_sql("INSERT INTO sweeps VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        rows = [(key, json.dumps(settings, ensure_ascii=False), run) for run, settings in runs.items()]
        connection.exec_driver_sql("INSERT INTO swept SELECT ?, key, ? FROM runs WHERE id = ?", rows)
    return id


def run_ids(database: Database, name: str) -> list[str]:
    """The ids of the runs that have this id or name."""
    return [id for (id,) in database.rows("SELECT id FROM runs WHERE ? IN (id, name)", name)]


def is_sweep(database: Database, name: str) -> bool:
    return bool(database.rows("SELECT 1 FROM sweeps WHERE ? IN (id, name)", name))


class StoredSweep:
    def __init__(self, database: Database, sweep_id: str = "latest") -> None:
        """`sweep_id` is an id, a name or "latest"."""
        self.database = database
        sql = "SELECT id, name, kind, about FROM sweeps WHERE ? IN (id, name, 'latest') ORDER BY key DESC LIMIT 1"
        if not (found := database.rows(sql, sweep_id)):
            ids = [id for (id,) in database.rows("SELECT id FROM sweeps ORDER BY key DESC")]
            raise InputError(f"{database.path}: there is no sweep {sweep_id!r}. {suggest(sweep_id, ids)}")
        self.id, self.name, self.kind, about = found[0]
        self.about = json.loads(about)
        sql = "SELECT run_id, settings FROM v_sweeps JOIN runs ON runs.id = run_id WHERE sweep_id = ? ORDER BY key"
        self.settings: dict[str, dict[str, Any]] = {run: json.loads(each) for run, each in database.rows(sql, self.id)}
