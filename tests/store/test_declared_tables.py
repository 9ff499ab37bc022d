"""The declared tables are the real ones, and only the store knows of them."""

import ast
import re
import sqlite3
from contextlib import closing

from helpers import ROOT
from sqlalchemy import event

from simworld.store import tables
from simworld.store.calls import RunCallLog
from simworld.store.database import Database

PRIVATE = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE|TABLE)\s+({'|'.join(tables.metadata.tables)})\b")


def test_the_declared_tables_are_those_that_the_migrations_make():
    sql = """SELECT t.name, c.name, c.type, c.pk > 0 FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT IN ('alembic_version', 'sqlite_sequence') ORDER BY t.name, c.cid"""
    with closing(sqlite3.connect(Database(create=True).path)) as connection:
        made = connection.execute(sql).fetchall()
    declared = [
        (name, column.name, str(column.type), column.primary_key)
        for name, table in sorted(tables.metadata.tables.items())
        for column in table.c
    ]
    assert declared == made


def trespasses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in (f"{getattr(node, 'module', '')}.{each.name}".lstrip(".") for each in node.names):
                if name.startswith(("sqlalchemy", "sqlite3")) or "store.tables" in name:
                    yield f"imports {name}"
        elif isinstance(node, ast.Constant) and (found := PRIVATE.search(str(node.value))):
            yield f"has the SQL {found[0]}"
        elif isinstance(node, ast.Attribute) and re.search(
            r"database\.(rows|value|writing|connect)$", ast.unparse(node)
        ):
            yield f"calls {ast.unparse(node)}"


def test_nothing_outside_the_store_goes_past_the_views():
    package = ROOT / "simworld"
    outside = [path for path in package.rglob("*.py") if package / "store" not in path.parents]
    assert [f"{path} {each}" for path in outside for each in trespasses(path.read_text(encoding="utf-8"))] == []
    for source in ("from simworld.store import tables", "run.query(f'SELECT {x} FROM runs')", "run.database.rows(x)"):
        assert list(trespasses(source))


def test_looking_for_a_cached_reply_does_not_go_through_every_call():
    database, log, statements = Database(create=True), RunCallLog(), []
    with database.connect() as connection:
        log.open(database, connection, 1)
        event.listen(connection, "before_cursor_execute", lambda *sent: statements.append(sent[2:4]))
        log.replies(["a call"], "a server")
    assert len(statements) == 2
    with closing(sqlite3.connect(database.path)) as connection:
        for sql, parameters in statements:
            plan = [row[-1] for row in connection.execute(f"EXPLAIN QUERY PLAN {sql}", parameters)]
            assert [re.search(r"SEARCH.*\bid=\?", line) is not None for line in plan if " calls" in line] == [True]
