"""Writing one run. Every method commits, so whatever was paid for survives a crash."""

import platform
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.random import DRAW_VERSION
from simworld.graphs.network import Network
from simworld.minds.backends.call_log import Json
from simworld.minds.base import MindMetadata, Utterance
from simworld.store.calls import RunCallLog
from simworld.store.database import Database, holding
from simworld.store.history import copy_past, drop_failures
from simworld.store.records import OK, Answers, Step, as_json, json_arrays, json_objects
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions

_CHUNK = 200_000
_PACKAGES = ("simworld", "mesa", "numpy", "scipy", "networkx", "langchain-core", "torch", "transformers")


class RunWriter:
    """From `begin` or `reopen` until `close`, no other writer can have the run."""

    run_id: str

    def __init__(self) -> None:
        self.call_log, self._held = RunCallLog(), ExitStack()
        self._steps: dict[Step, int] = {}

    def begin(
        self,
        database: Database,
        study: Json,
        people: Population,
        questions: Questions,
        account: MindMetadata,
        files: Mapping[str, bytes],
        past: tuple[str, int] | None = None,
    ) -> None:
        """`past` is the run that this one is forked from, and the last round that they share."""
        self._open(database, "r" + secrets.token_hex(4)[1:])  # the letter keeps spreadsheets from reading a number
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        row = (
            self.run_id,
            study["name"],
            study["seed"],
            created,
            as_json(study),
            _account(account),
            as_json(_versions()),
        )
        with self._writing() as db:
            run = db.exec_driver_sql(
                "INSERT INTO runs VALUES (NULL, ?, ?, 'running', ?, ?, ?, ?, ?, NULL)", row
            ).lastrowid
            files = {**files, **{name: make() for name, make in account.files.items()}}
            self._insert("files", [(run, name, data, False) for name, data in files.items()])
            about = (
                people.source_ids.tolist(),
                people.weights.tolist(),
                json_objects(people.profiles),
                json_objects(people.extra),
            )
            self._insert("personas", zip(repeat(run), range(len(people)), *about))
            for position, question in enumerate(questions):
                for item in question.items():
                    described = (
                        position,
                        question.type,
                        question.text,
                        account.questions.get(question.id, {}).get("basis"),
                    )
                    sql = "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
                    key = db.exec_driver_sql(sql, (run, question.id, item.name, *described)).lastrowid
                    self._insert("options", ((key, *option) for option in enumerate(item.options)))
            if past:
                copy_past(db, run, *past, list(study["deliberation"]["arms"]))
        self._load_keys()

    def reopen(self, database: Database, run_id: str) -> None:
        self._open(database, run_id)
        self._load_keys()

    def restart(self, retry_after: int | None = None) -> None:
        """Failures in the rounds after `retry_after` are taken out, so that they are asked again."""
        with self._writing() as db:
            db.exec_driver_sql("UPDATE runs SET status = 'running', cause = NULL WHERE key = ?", (self._run,))
            if retry_after is not None:
                drop_failures(db, self._run, retry_after)

    def close(self) -> None:
        self._held.close()

    def set_status(self, status: str, cause: str | None = None) -> None:
        with self._writing() as db:
            db.exec_driver_sql("UPDATE runs SET status = ?, cause = ? WHERE key = ?", (status, cause, self._run))

    def set_account(self, account: MindMetadata) -> None:
        with self._writing() as db:
            db.exec_driver_sql("UPDATE runs SET mind = ? WHERE key = ?", (_account(account), self._run))

    def answers(self, step: Step, batches: Iterable[tuple[Item, Answers]]) -> None:
        """One transaction, so that no persona is ever stored with only some of a question's items."""
        key = self._step(step)
        with self._writing():
            for item, answers in batches:
                details = np.full(len(answers.personas), None, object)
                for row, each in answers.details.items():
                    details[row] = as_json(each)
                columns = (
                    answers.personas.tolist(),
                    answers.status.tolist(),
                    answers.given.astype(int).tolist(),
                    np.where(answers.choices < 0, np.nan, answers.choices).tolist(),
                    answers.values.tolist(),
                    *map(_nullable, (answers.texts, answers.sources, json_arrays(answers.probabilities), details)),
                )
                self._insert("answers", zip(repeat(key), repeat(self._items[item.question.id, item.name]), *columns))

    def utterances(self, step: Step, utterances: Iterable[Utterance]) -> None:
        key = self._step(step)
        rows = (
            (key, u.id, u.question_id, u.turn, u.speaker, u.stance, u.text or None, u.opening, u.error, u.call, u.kind)
            for u in utterances
        )
        with self._writing():
            self._insert("utterances", rows, "OR IGNORE")

    def network(self, step: Step, network: Network) -> None:
        key = self._step(step)
        with self._writing() as db:
            named = self._run, network.digest
            added = db.exec_driver_sql("INSERT OR IGNORE INTO graphs VALUES (NULL, ?, ?)", named)
            if added.rowcount:
                ties = network.ties
                for start in range(0, len(ties[0]), _CHUNK):
                    columns = (part[start : start + _CHUNK].tolist() for part in ties)
                    self._insert("edges", zip(repeat(added.lastrowid), *columns))
            sql = "UPDATE steps SET graph = (SELECT key FROM graphs WHERE (run, digest) = (?, ?)) WHERE key = ?"
            db.exec_driver_sql(sql, (*named, key))

    def probes(self, step: Step, name: tuple[str, str, int], item: Item, answers: Answers) -> None:
        """`name` is the question's id, the kind of probe and its number."""
        key, rows = self._step(step), []
        for row, persona in enumerate(answers.personas.tolist()):
            chances = dict(zip(item.options, answers.probabilities[row].tolist(), strict=True))
            usable = answers.status[row] == OK and chances
            rows.append(
                (
                    key,
                    *name,
                    persona,
                    as_json(chances) if usable else None,
                    answers.texts[row],
                    as_json(answers.details.get(row, {})),
                )
            )
        with self._writing():
            self._insert("probes", rows)

    def votes(self, step: Step, question_id: str, votes: Sequence[str | None]) -> None:
        key = self._step(step)
        with self._writing():
            self._insert("votes", ((key, question_id, *vote) for vote in enumerate(votes)), "OR IGNORE")

    def heard(self, step: Step, turn: int, pairs: Iterable[tuple[int, str]]) -> None:
        """Pairs of listener and utterance id. A resumed run may repeat those already stored."""
        key = self._step(step)
        with self._writing():
            self._insert("heard", ((key, turn, *pair) for pair in pairs), "OR IGNORE")

    def states(self, step: Step, states: Mapping[int, Json]) -> None:
        key = self._step(step)
        with self._writing():
            self._insert("states", ((key, persona, as_json(state)) for persona, state in states.items()), "OR IGNORE")

    def _open(self, database: Database, run_id: str) -> None:
        self.database, self.run_id = database, run_id
        self._held.enter_context(holding(database, run_id))
        self._connection = self._held.enter_context(database.connect())

    def _load_keys(self) -> None:
        rows = self.database.rows
        ((self._run,),) = rows("SELECT key FROM runs WHERE id = ?", self.run_id)
        items = rows("SELECT question_id, item, key FROM items WHERE run = ?", self._run)
        self._items = {(question, name): key for question, name, key in items}
        self.call_log.open(self.database, self._connection, self._run)

    def _writing(self) -> Any:
        return self.database.writing(self._connection)

    def _step(self, step: Step) -> int:
        if step not in self._steps:
            with self._writing() as db:
                db.exec_driver_sql("INSERT OR IGNORE INTO steps VALUES (NULL, ?, ?, ?, ?, NULL)", (self._run, *step))
                sql = "SELECT key FROM steps WHERE (run, arm, replicate, round) = (?, ?, ?, ?)"
                self._steps[step] = db.exec_driver_sql(sql, (self._run, *step)).scalar_one()
        return self._steps[step]

    def _insert(self, table: str, rows: Iterable[tuple[Any, ...]], conflict: str = "") -> None:
        rows = iter(rows)
        if (first := next(rows, None)) is not None:
            # The driver takes the rows one by one, so that they are never all in memory.
            sql = f"INSERT {conflict} INTO {table} VALUES ({','.join('?' * len(first))})"
            self._connection.connection.cursor().executemany(sql, chain([first], rows))  # type: ignore[arg-type]


def add_file(database: Database, run_id: str, name: str, data: bytes) -> None:
    """Keep something that was worked out from a finished run."""
    with database.writing() as connection:
        connection.exec_driver_sql(
            "INSERT OR REPLACE INTO files SELECT key, ?, ?, TRUE FROM runs WHERE id = ?", (name, data, run_id)
        )


def _nullable(column: np.ndarray) -> list[Any]:
    """SQLite stores NaN as NULL, and Python's driver passes it several times faster than None."""
    return np.where(pd.isna(column), np.nan, column).tolist()


def _account(account: MindMetadata) -> str:
    return as_json(
        account.settings | {"questions": account.questions, "notes": account.notes, "files": list(account.files)}
    )


@cache
def _versions() -> Json:
    found: Json = {"python": platform.python_version(), "draws": DRAW_VERSION}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = None
    return found
