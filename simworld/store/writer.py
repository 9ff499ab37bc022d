"""Writing runs and sweeps. Every write commits, so whatever was paid for survives a crash."""

import json
import logging
import platform
import secrets
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import count, repeat, zip_longest
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Insert, Table, delete, insert, literal, select, update

from simworld.core.errors import InputError
from simworld.core.random import DRAW_VERSION
from simworld.graphs.network import Network
from simworld.minds.backends.call_log import Json
from simworld.minds.base import MindMetadata, Utterance
from simworld.plan.plan import Plan
from simworld.store import tables
from simworld.store.calls import RunCallLog
from simworld.store.database import Database, driver_sql, run_lock, writing_beside
from simworld.store.history import copy_past, drop_failures, even_out_replicates
from simworld.store.records import (
    BEFORE,
    NOTES,
    OK,
    Action,
    Answers,
    Event,
    Step,
    as_json,
    bases,
    encode_state,
    json_arrays,
    json_objects,
    strict_json,
)
from simworld.store.tables import graphs, items, runs, steps
from simworld.survey.population import Population
from simworld.survey.question import Item

logger = logging.getLogger(__name__)
_EDGES_AT_A_TIME = 200_000
_FAILURES, _STOPPED, _ACCEPTED = "simworld failures", b"stopped", b"accepted"  # a file's name, and what it may hold
_PACKAGES = ("simworld", "mesa", "numpy", "scipy", "networkx", "langchain-core", "torch", "transformers")


class NewRun(NamedTuple):
    """A run that is ready to be stored. It holds only JSON values, so nothing slow is left for the write lock."""

    row: Json
    files: dict[str, str]  # in base64
    personas: list[list[Any]]  # by column
    items: list[tuple[Json, Sequence[str]]]  # each with its options
    past: tuple[str, int, list[str]] | None  # for a fork: its parent's id, their last shared round and its arms

    @classmethod
    def of(cls, plan: Plan, people: Population, metadata: MindMetadata, files: Mapping[str, bytes]) -> Self:
        """Give the run an id, and encode it. The mind's own files are added to `files`."""
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        row = {"id": _new_id("r"), "name": plan.name, "seed": plan.seed, "created_at": created}
        row |= {"study": as_json(plan.model_dump()), "mind": _mind_json(metadata), "versions": as_json(_versions())}
        files = {**files, **{name: make() for name, make in metadata.files.items()}}
        personas = [people.source_ids.tolist(), people.weights.tolist()]
        personas += [
            json_objects(people.profiles),
            json_objects(people.extra),
            people.own_names or [None] * len(people),
        ]
        asked: list[tuple[Json, Sequence[str]]] = []
        rests_on = bases(plan, metadata.questions)
        for position, question in enumerate(plan.questions):
            about = {"question_id": question.id, "position": position, "type": question.type, "text": question.text}
            about["basis"] = rests_on.get(question.id)
            asked += [(about | {"item": item.name}, item.options) for item in question.items()]
        past = (plan.past[-1].run, plan.past[-1].round, list(plan.arms)) if plan.past else None
        return cls(row, {name: b64encode(data).decode() for name, data in files.items()}, personas, asked, past)

    def store(self, db: Connection, status: str, cause: str | None = None) -> int:
        """Add its rows in the caller's transaction, and return its key."""
        run = db.execute(insert(runs), self.row | {"status": status, "cause": cause}).lastrowid
        files = [{"run": run, "name": name, "data": b64decode(data), "derived": 0} for name, data in self.files.items()]
        _insert(db, insert(tables.files), files)
        bulk_insert(db, tables.personas, zip(repeat(run), count(), *self.personas))
        for row, labels in self.items:
            item = db.execute(insert(items), row | {"run": run}).lastrowid
            options = [{"item": item, "position": position, "label": label} for position, label in enumerate(labels)]
            _insert(db, insert(tables.options), options)
        if self.past:
            copy_past(db, run, *self.past)
        return run


class RunWriter:
    """Writes one run. From `begin` or `reopen` until `close`, no other writer can have it."""

    run_id: str

    def __init__(self) -> None:
        self.call_log = RunCallLog()
        self._held = ExitStack()
        self._steps: dict[Step, int] = {}
        self._noted: set[str] = set()

    def begin(self, database: Database, run: NewRun) -> None:
        """Store a new run, with nothing asked yet."""
        self._open(database, run.row["id"])
        with self._writing() as db:
            run.store(db, "running")
        self._load_keys()

    def reopen(self, database: Database, run_id: str) -> None:
        self._open(database, run_id)
        self._load_keys()

    def restart(self, retry_after: int | None = None) -> None:
        """Mark the run as running. Failures in the rounds after `retry_after` are taken out, to be asked again."""
        with self._writing() as db:
            db.execute(update(runs).filter_by(key=self._run).values(status="running", cause=None))
            if retry_after is not None:
                drop_failures(db, self._run, retry_after)
                db.execute(delete(tables.files).filter_by(run=self._run, name=_FAILURES, data=_STOPPED))

    @property
    def stopped_on_failures(self) -> bool:
        """Whether failures stopped the run, and have been neither accepted nor taken out since."""
        return self._failures() == _STOPPED

    def set_failures(self, accepted: bool) -> None:
        """Record that failures have stopped the run, or else that from now on they never do."""
        row = {"run": self._run, "name": _FAILURES, "data": _ACCEPTED if accepted else _STOPPED, "derived": 0}
        with self._writing() as db:
            db.execute(insert(tables.files).prefix_with("OR REPLACE"), row)
        self.call_log.accepts_failures = accepted

    def close(self) -> None:
        self._held.close()

    def set_status(self, status: str, cause: str | None = None) -> None:
        with self._writing() as db:
            db.execute(update(runs).filter_by(key=self._run).values(status=status, cause=cause))

    def set_plan(self, plan: Plan) -> None:
        """For a run that is stepped by hand, whose rounds are not known beforehand. Scores and votes are then stale."""
        with self._writing() as db:
            db.execute(update(runs).filter_by(key=self._run).values(study=as_json(plan.model_dump())))
            db.execute(delete(tables.files).filter_by(run=self._run, derived=1))
            db.execute(
                delete(tables.votes).where(tables.votes.c.step.in_(select(steps.c.key).filter_by(run=self._run)))
            )

    def note(self, text: str) -> None:
        """Add to the run's notes, unless they have this one."""
        if text not in self._noted:
            self._noted.add(text)
            with self._writing() as db:
                notes = json.loads(db.scalar(select(tables.files.c.data).filter_by(run=self._run, name=NOTES)) or "[]")
                data = json.dumps(sorted({*notes, text})).encode()
                row = {"run": self._run, "name": NOTES, "data": data, "derived": 0}
                db.execute(insert(tables.files).prefix_with("OR REPLACE"), row)

    def drop_talk(self, step: Step) -> None:
        """Take out a step's unfinished talk, to be made anew. Its calls stay."""
        key = self._step(step)
        with self._writing() as db:
            for table in (tables.utterances, tables.heard, tables.actions):
                db.execute(delete(table).filter_by(step=key))
            db.execute(delete(tables.events).filter_by(step=key).where(tables.events.c.moment != BEFORE))

    def even_out(self, arm: str, last_rounds: Mapping[int, int]) -> None:
        """`last_rounds` has the round with which each of the arm's replicates ended."""
        with self._writing() as db:
            even_out_replicates(db, self._run, arm, last_rounds)

    def set_metadata(self, metadata: MindMetadata) -> None:
        with self._writing() as db:
            db.execute(update(runs).filter_by(key=self._run).values(mind=_mind_json(metadata)))

    def answers(self, step: Step, batches: Sequence[tuple[Item, Answers]]) -> None:
        """One transaction, so that no persona is ever stored with only some of a question's items."""
        key = self._step(step)
        if not len(batches[0][1].personas):
            return
        with self._writing() as db:
            for item, answers in batches:
                details = np.full(len(answers.personas), None, object)
                for row, each in answers.details.items():
                    details[row] = strict_json(each)
                rows = zip(
                    repeat(key),
                    repeat(self._items[item.question.id, item.name]),
                    answers.personas.tolist(),
                    answers.status.tolist(),
                    answers.given.astype(int).tolist(),
                    np.where(answers.choices < 0, np.nan, answers.choices).tolist(),
                    answers.values.tolist(),
                    *map(_nullable, (answers.texts, answers.sources, json_arrays(answers.probabilities), details)),
                )
                bulk_insert(db, tables.answers, rows)

    def utterances(self, step: Step, utterances: Iterable[Utterance], details: Sequence[Json] = ()) -> None:
        """`details` has what each one's prompt held, if it had a prompt."""
        rows = []
        for each, own in zip_longest(utterances, details):
            text = "" if each.kind == "pass" else each.text or None
            rows.append(
                each._asdict() | {"persona": each.speaker, "text": text, "details": as_json(own) if own else None}
            )
        self._add(step, _insert_new(tables.utterances), rows)

    def actions(self, step: Step, actions: Iterable[Action]) -> None:
        self._add(step, insert(tables.actions), [each._asdict() for each in actions])

    def events(self, step: Step, moment: int, events: Iterable[Event]) -> None:
        rows = [each._asdict() | {"moment": moment} for each in events]
        self._add(step, insert(tables.events).prefix_with("OR REPLACE"), rows)

    def network(self, step: Step, network: Network, groups: np.ndarray) -> None:
        """Store who can hear whom in this step, and each persona's group. Steps with the same ties share one graph."""
        key = self._step(step)
        named = {"run": self._run, "digest": network.digest}
        with self._writing() as db:
            graph = db.scalar(select(graphs.c.key).filter_by(**named))
            if graph is None:
                graph = db.execute(insert(graphs), named).lastrowid
                ties = network.ties
                for start in range(0, len(ties[0]), _EDGES_AT_A_TIME):
                    columns = (part[start : start + _EDGES_AT_A_TIME].tolist() for part in ties)
                    bulk_insert(db, tables.edges, zip(repeat(graph), *columns))
                bulk_insert(db, tables.members, zip(repeat(graph), count(), (groups + 1).tolist()))
            db.execute(update(steps).filter_by(key=key).values(graph=graph))

    def probes(self, step: Step, name: tuple[str, str, int], item: Item, answers: Answers) -> None:
        """`name` is the question's id, the kind of probe and its number."""
        which = dict(zip(("question_id", "probe", "number"), name, strict=True))
        rows = []
        for row, persona in enumerate(answers.personas.tolist()):
            chances = dict(zip(item.options, answers.probabilities[row].tolist(), strict=True))
            usable = as_json(chances) if answers.status[row] == OK and chances else None
            text, details = answers.texts[row], strict_json(answers.details.get(row, {}))
            rows.append(which | {"persona": persona, "probabilities": usable, "text": text, "details": details})
        self._add(step, insert(tables.probes), rows)

    def votes(self, step: Step, question_id: str, votes: Mapping[int, str | None]) -> None:
        rows = [{"question_id": question_id, "persona": persona, "choice": vote} for persona, vote in votes.items()]
        self._add(step, _insert_new(tables.votes), rows)

    def heard(self, step: Step, turn: int, pairs: Iterable[tuple[int, str]]) -> None:
        """`pairs` are of listener and utterance id."""
        key = self._step(step)
        with self._writing() as db:
            bulk_insert(db, tables.heard, ((key, turn, *pair) for pair in pairs), only_new=True)

    def states(self, step: Step, states: Mapping[int, Json]) -> None:
        rows = [{"persona": persona, **encode_state(state)} for persona, state in states.items()]
        self._add(step, _insert_new(tables.states), rows)

    def _open(self, database: Database, run_id: str) -> None:
        self.database, self.run_id = database, run_id
        self._held.enter_context(run_lock(database, run_id))
        self._connection = self._held.enter_context(database.connect())

    def _load_keys(self) -> None:
        self._run: int = self.database.value(select(runs.c.key).filter_by(id=self.run_id))
        rows = self.database.rows(select(items.c.question_id, items.c.item, items.c.key).filter_by(run=self._run))
        self._items = {(question, name): key for question, name, key in rows}
        self.call_log.open(self.database, self._connection, self._run)
        self.call_log.accepts_failures |= self._failures() == _ACCEPTED

    def _failures(self) -> bytes | None:
        with self._writing() as db:
            return db.scalar(select(tables.files.c.data).filter_by(run=self._run, name=_FAILURES))

    def _writing(self) -> AbstractContextManager[Connection]:
        return self.database.writing(self._connection)

    def _step(self, step: Step) -> int:
        """The step's key. It is stored when it is first written to."""
        if step not in self._steps:
            row = {"run": self._run, **step._asdict()}
            with self._writing() as db:
                db.execute(_insert_new(steps), row)
                self._steps[step] = db.execute(select(steps.c.key).filter_by(**row)).scalar_one()
        return self._steps[step]

    def _add(self, step: Step, statement: Insert, rows: list[Json]) -> None:
        key = self._step(step)
        with self._writing() as db:
            _insert(db, statement, [row | {"step": key} for row in rows])


def add_sweep(
    database: Database, name: str, kind: str, about: Any, members: Iterable[tuple[Json, NewRun]], base_id: str | None
) -> str:
    """Store a sweep with all of its runs, or nothing, and return its id.

    `members` gives each run with the settings that set it apart. `base_id` is the stored run that an audit varies.
    """
    id = _new_id("s")
    with _set_aside(database, members) as waiting, database.writing() as db:
        row = {"id": id, "name": name, "kind": kind, "about": json.dumps(about)}
        sweep = db.execute(insert(tables.sweeps), row).lastrowid
        labels: dict[int, Json] = {key: {} for key in db.scalars(select(runs.c.key).filter_by(id=base_id))}
        if base_id and not labels:
            raise InputError(f"run {base_id} was deleted while its {kind} was being prepared.")
        for settings, run in waiting:
            labels[NewRun(*run).store(db, "stopped", f"it is waiting its turn in the {kind} {name}")] = settings
        rows = [{"sweep": sweep, "run": key, "settings": as_json(settings)} for key, settings in labels.items()]
        db.execute(insert(tables.swept), rows)
    logger.info("stored the %s %s, with %d runs", kind, id, len(rows))
    return id


def add_file(database: Database, run_id: str, name: str, data: bytes) -> None:
    """Keep something that was worked out from a finished run."""
    row = select(runs.c.key, literal(name), literal(data), literal(1)).where(runs.c.id == run_id)
    with database.writing() as db:
        db.execute(insert(tables.files).prefix_with("OR REPLACE").from_select(tables.files.c.keys(), row))


def add_exchange(database: Database, run_id: str, interview_id: str | None, row: Json) -> str:
    """Store a question and its reply, in a new interview unless one is named. Return the interview's id."""
    row = row | {"id": interview_id or _new_id("i")}
    with database.writing() as db:
        db.execute(insert(tables.interviews), row | {"run": db.scalar(select(runs.c.key).filter_by(id=run_id))})
    return str(row["id"])


def bulk_insert(db: Connection, table: Table, rows: Iterable[tuple[Any, ...]], only_new: bool = False) -> None:
    """Insert whole rows through the driver, which takes them one by one and is faster. See benchmarks/writes.py."""
    db.connection.cursor().executemany(_insert_sql(table, only_new), rows)  # type: ignore[arg-type]


@contextmanager
def _set_aside(database: Database, values: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """Make all of these JSON values now, and give them back one by one.

    Runs are slow to make, which must not hold up other writers, and too large to keep in memory. They wait on disk, in
    a file with no name, which not even a kill can leave behind.
    """
    with writing_beside(database):
        file = tempfile.TemporaryFile("w+", dir=database.path.parent)  # noqa: SIM115 (it is closed below)
    try:
        for value in values:
            with writing_beside(database):
                print(json.dumps(value), file=file, flush=True)
        file.seek(0)
        yield map(json.loads, file)
    finally:
        with suppress(OSError):  # closing tries a failed write again
            file.close()


@cache
def _insert_sql(table: Table, only_new: bool) -> str:
    return driver_sql(_insert_new(table) if only_new else insert(table), table.c.keys())


def _insert(db: Connection, statement: Insert, rows: list[Json]) -> None:
    if rows:  # Core takes an empty list for one row of defaults
        db.execute(statement, rows)


def _insert_new(table: Table) -> Insert:
    """A resumed run repeats some rows that are already stored."""
    return insert(table).prefix_with("OR IGNORE")


def _new_id(letter: str) -> str:
    """The letter keeps spreadsheets from reading a number. With fewer digits, large sweeps would sometimes clash."""
    return letter + secrets.token_hex(6)[1:]


def _nullable(column: np.ndarray) -> list[Any]:
    """SQLite stores NaN as NULL, and Python's driver passes it several times faster than None."""
    return np.where(pd.isna(column), np.nan, column).tolist()


def _mind_json(metadata: MindMetadata) -> str:
    about = {"questions": metadata.questions, "notes": metadata.notes, "files": list(metadata.files)}
    return as_json(metadata.settings | about)


@cache
def _versions() -> Json:
    found: Json = {"python": platform.python_version(), "draws": DRAW_VERSION}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = None
    return found
