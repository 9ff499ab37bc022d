"""Runs that belong together."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from simworld.core.errors import InputError, suggest
from simworld.store.database import Database


def add_sweep(database: Database, name: str, kind: str, about: Any, runs: Mapping[str, Mapping[str, str]]) -> str:
    """`runs` gives each run's own settings, by its id."""
    id = "s" + secrets.token_hex(4)[1:]
    with database.writing() as connection:
        row = id, name, kind, json.dumps(about)
        key = connection.exec_driver_sql("INSERT INTO sweeps VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        rows = [(key, json.dumps(settings, ensure_ascii=False), run) for run, settings in runs.items()]
        connection.exec_driver_sql("INSERT INTO swept SELECT ?, key, ? FROM runs WHERE id = ?", rows)
    return id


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
