"""The stored log of model calls, which is also the cache of their replies."""

import json
from collections.abc import Sequence
from itertools import chain

from sqlalchemy import Connection

from simworld.minds.backends.call_log import CallRecord, Json, MemoryCallLog, Usage
from simworld.store.database import Database
from simworld.store.records import as_json

_WANTED = "id IN (SELECT value FROM json_each(:keys))"
# A call that this run has tried before keeps its row, and so is never served from the cache.
_BORROW = f"""INSERT OR IGNORE INTO calls (run, id, prompt, reply, scope)
SELECT :run, id, prompt, reply, scope FROM calls INDEXED BY shared_calls
WHERE {_WANTED} AND scope = :scope AND run != :run ORDER BY rowid DESC"""
# One statement for many rows: each statement lets other threads in, and then has to wait for them.
_ENTER = """INSERT INTO calls (run, id, prompt, attempts, tokens, money, reply, scope) VALUES {}
ON CONFLICT (run, id) DO UPDATE SET attempts = attempts + excluded.attempts, tokens = tokens + excluded.tokens,
money = max(money + excluded.money, 0), reply = coalesce(excluded.reply, reply),
scope = coalesce(excluded.scope, scope)"""
_ROWS = 500


class RunCallLog:
    """It can be handed to a mind before `open` gives it a run."""

    def open(self, database: Database, connection: Connection, run: int) -> None:
        self._database, self._connection, self._run = database, connection, run
        sql = "SELECT total(attempts), total(tokens), total(money) FROM calls WHERE run = ?"
        ((calls, tokens, money),) = database.rows(sql, run)
        self._spent = Usage(int(calls), int(tokens), money)

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        named = {"run": self._run, "keys": json.dumps(keys), "scope": scope}
        with self._database.writing(self._connection) as db:
            if scope is not None:
                db.exec_driver_sql(_BORROW, named)
            sql = f"SELECT id, reply FROM calls WHERE run = :run AND {_WANTED} AND reply IS NOT NULL"
            return {key: json.loads(reply) for key, reply in db.exec_driver_sql(sql, named)}

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        rows = [
            (
                *(self._run, key, as_json(prompt) if prompt else "", usage.calls, usage.tokens, usage.money),
                *(reply and as_json(reply), scope if reply and "error" not in reply else None),
            )
            for key, usage, prompt, reply in entries
        ]
        with self._database.writing(self._connection) as db:
            for part in (rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS)):
                db.exec_driver_sql(_ENTER.format(",".join(["(?,?,?,?,?,?,?,?)"] * len(part))), tuple(chain(*part)))
        self._spent = sum((each.usage for each in entries), self._spent)

    def withdraw(self, keys: Sequence[str]) -> None:
        with self._database.writing(self._connection) as db:
            named = {"run": self._run, "keys": json.dumps(keys)}
            db.exec_driver_sql(f"UPDATE calls SET scope = NULL WHERE run = :run AND {_WANTED}", named)

    def spent(self) -> Usage:
        return self._spent

    def learnt(self, model: str) -> Json:
        rows = self._database.rows("SELECT data FROM files WHERE run = ? AND name = ?", self._run, f"model {model}")
        return dict(json.loads(rows[0][0])) if rows else {}

    def learn(self, model: str, found: Json) -> None:
        with self._database.writing(self._connection) as db:
            row = self._run, f"model {model}", json.dumps(found).encode()
            db.exec_driver_sql("INSERT OR REPLACE INTO files VALUES (?, ?, ?, FALSE)", row)


class CallCache(MemoryCallLog):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        own = super().replies(keys, scope)
        sql = "SELECT id, reply FROM cache WHERE scope = ? AND id IN (SELECT value FROM json_each(?))"
        return {key: json.loads(reply) for key, reply in self._database.rows(sql, scope, json.dumps(keys))} | own

    def withdraw(self, keys: Sequence[str]) -> None:
        with self._database.writing() as db:
            db.exec_driver_sql("DELETE FROM cache WHERE id IN (SELECT value FROM json_each(?))", (json.dumps(keys),))

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        super().record(entries, scope)
        rows = [
            (scope, each.key, json.dumps(each.reply)) for each in entries if each.reply and "error" not in each.reply
        ]
        if rows and scope is not None:
            with self._database.writing() as db:
                db.exec_driver_sql("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", rows)
