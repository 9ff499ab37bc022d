"""A ledger for model calls that belong to no run, such as a backtest's, so that they are paid for once."""

import json
from collections.abc import Mapping, Sequence

from simworld.minds.ledger import Json
from simworld.store.database import Database


class CallCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._attempts = 0

    def replies(self, keys: Sequence[str]) -> dict[str, Json]:
        rows = self._database.rows(
            "SELECT id, reply FROM cache WHERE id IN (SELECT value FROM json_each(?))", json.dumps(keys)
        )
        return {key: json.loads(reply) for key, reply in rows}

    def reserve(self, prompts: Mapping[str, Json]) -> None:
        self._attempts += len(prompts)

    def keep(self, replies: Mapping[str, Json]) -> None:
        with self._database.connect() as connection, self._database.writing(connection):
            rows = [(key, json.dumps(reply)) for key, reply in replies.items()]
            connection.exec_driver_sql("INSERT OR REPLACE INTO cache VALUES (?, ?)", rows)

    def attempts(self) -> int:
        return self._attempts
