"""Copying one run into a database of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, insert, select

from simworld.store import tables
from simworld.store.database import Database
from simworld.store.records import as_json
from simworld.store.tables import graphs, items, personas, runs, steps

_ROWS = 50_000  # at a time
# An interview is no part of the study, and its prompt may hold real answers that the study never showed.
_NOT_COPIED = (tables.files, tables.interviews, tables.swept, tables.sweeps, tables.cache)


def extract_run(
    source: Database, run_id: str, path: Path, files: Mapping[str, bytes], ids: list[str], about: Mapping[str, Any]
) -> None:
    """The run's rows, but with these files, source ids and JSON columns. No other data ever enters the file."""
    run, target = source.value(select(runs.c.key).filter_by(id=run_id)), Database(path, create=True)
    owners: dict[str, Any] = {"run": [run]} | {
        name: select(table.c.key).filter_by(run=run)
        for name, table in (("step", steps), ("item", items), ("graph", graphs))
    }
    with target.writing() as db:
        (row,) = source.rows(select(runs).filter_by(key=run))
        db.execute(insert(runs), dict(zip(runs.c.keys(), row, strict=True)) | {k: as_json(v) for k, v in about.items()})
        for table in (each for each in tables.metadata.tables.values() if each not in (runs, *_NOT_COPIED)):
            owner = next(name for name in owners if name in table.c)
            _copy(source, db, table, table.c[owner].in_(owners[owner]), ids if table is personas else None)
        db.execute(
            insert(tables.files),
            [{"run": run, "name": name, "data": data, "derived": 0} for name, data in files.items()],
        )


def file_names(database: Database, run_id: str) -> list[str]:
    """Those of the files that a run has."""
    named = select(tables.files.c.name).where(tables.files.c.run == runs.c.key, runs.c.id == run_id)
    return [name for (name,) in database.rows(named)]


def _copy(source: Database, db: Connection, table: Table, where: Any, ids: list[str] | None = None) -> None:
    for part in source.batches(select(table).where(where), _ROWS):
        rows = [dict(zip(table.c.keys(), row, strict=True)) for row in part]
        db.execute(insert(table), [row | {"source_id": ids[row["id"]]} for row in rows] if ids else rows)
