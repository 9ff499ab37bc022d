"""The stored log of model calls, which is also the cache of their replies."""

import json
from collections.abc import Sequence
from itertools import chain

from sqlalchemy import Connection, bindparam, delete, func, literal_column, select, update
from sqlalchemy.dialects.sqlite import insert

from simworld.minds.backends.call_log import CallLog, CallRecord, Json, Usage
from simworld.store.database import Database, driver_sql
from simworld.store.records import as_json
from simworld.store.tables import among, cache, calls, files, json_values, rowid, runs

_ROWS = 500  # in one statement, which keeps it within SQLite's limit on parameters

# These run for every call, so they are built only once.
_RUN = bindparam("this_run", type_=calls.c.run.type)
_WANTED = calls.c.id.in_(json_values(bindparam("keys")))
_REPLIES = select(calls.c.id, calls.c.reply).where(calls.c.run == _RUN, _WANTED, calls.c.reply.is_not(None))
_SHARED = (
    select(_RUN, calls.c.id, calls.c.prompt, calls.c.reply, calls.c.scope)
    .where(_WANTED, calls.c.scope == bindparam("server"), calls.c.run != _RUN)
    .order_by(-rowid)  # newest first; with DESC, SQLite would go through the whole table to save itself a sort
)
# A call that this run has tried before keeps its row, and so is never served from the cache.
_BORROW = insert(calls).prefix_with("OR IGNORE").from_select(["run", "id", "prompt", "reply", "scope"], _SHARED)

_RECORDED = ("run", "id", "prompt", "reply", "attempts", "tokens", "money", "scope")
_NEW = insert(calls).excluded
ADD_TO_CALL = insert(calls).on_conflict_do_update(
    index_elements=calls.primary_key,
    set_={
        "attempts": calls.c.attempts + _NEW.attempts,
        "tokens": calls.c.tokens + _NEW.tokens,
        "money": func.max(calls.c.money + _NEW.money, literal_column("0")),
        "reply": func.coalesce(_NEW.reply, calls.c.reply),
        "scope": func.coalesce(_NEW.scope, calls.c.scope),
    },
)
_ADD_ONE = driver_sql(ADD_TO_CALL, _RECORDED)
_ONE_ROW = f"({', '.join('?' for _ in _RECORDED)})"


class RunCallLog(CallLog):
    """A stored run's `CallLog`. It can be handed to a mind before `open` gives it a run."""

    def open(self, database: Database, connection: Connection, run: int) -> None:
        self._database, self._connection, self._run = database, connection, run
        totals = select(func.total(calls.c.attempts), func.total(calls.c.tokens), func.total(calls.c.money))
        ((attempts, tokens, money),) = database.rows(totals.where(calls.c.run == run))
        self.spent = Usage(int(attempts), int(tokens), money)

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        wanted = {"this_run": self._run, "keys": json.dumps(keys), "server": scope}
        with self._database.writing(self._connection) as db:
            if scope is not None:
                db.execute(_BORROW, wanted)
            return {key: json.loads(reply) for key, reply in db.execute(_REPLIES, wanted)}

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        rows = []
        for key, usage, prompt, reply in entries:
            asked = as_json(prompt) if prompt else ""
            answered = None if reply is None else as_json(reply)
            shared = scope if _is_usable(reply) else None
            rows.append((self._run, key, asked, answered, usage.calls, usage.tokens, usage.money, shared))
        with self._database.writing(self._connection) as db:
            add_to_calls(db, rows)
        self.spent += Usage.total(each.usage for each in entries)

    def withdraw(self, keys: Sequence[str]) -> None:
        unusable = update(calls).where(calls.c.run == self._run, among(calls.c.id, keys), calls.c.reply.is_not(None))
        with self._database.writing(self._connection) as db:
            db.execute(unusable.values(scope=None, rejected=calls.c.reply))

    def learnt(self, model: str) -> Json:
        if model not in self._learnt:
            self._learnt[model] = _stored_learnt(self._database, self._run, model)
        return self._learnt[model]

    def learn(self, model: str, found: Json) -> None:
        row = {"run": self._run, "name": f"model {model}", "data": json.dumps(found).encode(), "derived": 0}
        with self._database.writing(self._connection) as db:
            db.execute(insert(files).prefix_with("OR REPLACE"), row)


class StoredCallLog(CallLog):
    """A finished run's replies, for work that asks nothing new and stores nothing."""

    def __init__(self, database: Database, run_id: str) -> None:
        super().__init__()
        self._database, self._run = database, database.value(select(runs.c.key).filter_by(id=run_id))

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        found = self._database.rows(_REPLIES, {"this_run": self._run, "keys": json.dumps(keys)})
        return {key: json.loads(reply) for key, reply in found}

    def learnt(self, model: str) -> Json:
        if model not in self._learnt:
            self._learnt[model] = _stored_learnt(self._database, self._run, model)
        return self._learnt[model]


class CallCache(CallLog):
    """The `CallLog` of work that belongs to no run, such as a backtest. Only its usable replies are stored."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        wanted = among(cache.c.id, keys)
        stored = self._database.rows(select(cache.c.id, cache.c.reply).where(cache.c.scope == scope, wanted))
        return {key: json.loads(reply) for key, reply in stored} | super().replies(keys, scope)

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        super().record(entries, scope)
        usable = [each for each in entries if _is_usable(each.reply)]
        if usable and scope is not None:
            rows = [{"scope": scope, "id": each.key, "reply": json.dumps(each.reply)} for each in usable]
            with self._database.writing() as db:
                db.execute(insert(cache).prefix_with("OR REPLACE"), rows)

    def withdraw(self, keys: Sequence[str]) -> None:
        with self._database.writing() as db:
            db.execute(delete(cache).where(among(cache.c.id, keys)))


def add_to_calls(db: Connection, rows: Sequence[tuple[object, ...]]) -> None:
    """Run `ADD_TO_CALL` with many rows to a statement: each statement lets other threads in, and has to wait for them.

    Core would compile such a statement anew each time, so it goes straight to the driver. See benchmarks/writes.py.
    """
    for start in range(0, len(rows), _ROWS):
        part = rows[start : start + _ROWS]
        db.exec_driver_sql(_ADD_ONE.replace(_ONE_ROW, ", ".join([_ONE_ROW] * len(part))), tuple(chain(*part)))


def earlier_calls(database: Database, model: str, most: int) -> list[tuple[Json, Json]]:
    """The prompts and replies of the newest calls that runs have sent to this model."""
    using = select(runs.c.key).where(func.json_extract(runs.c.mind, "$.backend.model") == model)
    sent = select(calls.c.prompt, calls.c.reply).where(calls.c.run.in_(using), calls.c.attempts > 0)
    rows = database.rows(sent.where(calls.c.reply.is_not(None)).order_by(rowid.desc()).limit(most))
    return [(json.loads(prompt), json.loads(reply)) for prompt, reply in rows]


def _stored_learnt(database: Database, run: int, model: str) -> Json:
    return dict(json.loads(database.value(select(files.c.data).filter_by(run=run, name=f"model {model}")) or "{}"))


def _is_usable(reply: Json | None) -> bool:
    return bool(reply and "error" not in reply)
