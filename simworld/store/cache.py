"""A ledger for model calls that belong to no run, such as a backtest's, so that they are paid for once."""

import json
from collections.abc import Sequence

from simworld.minds.ledger import Entry, Json, MemoryLedger
from simworld.store.database import Database


class CallCache(MemoryLedger):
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

    def record(self, entries: Sequence[Entry], scope: str | None) -> None:
        super().record(entries, scope)
        rows = [
            (scope, each.key, json.dumps(each.reply)) for each in entries if each.reply and "error" not in each.reply
        ]
        if rows and scope is not None:
            with self._database.writing() as db:
                db.exec_driver_sql("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", rows)
