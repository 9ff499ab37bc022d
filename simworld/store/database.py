"""Opening a run database, bringing it up to the current schema, and locking a run in it."""

import logging
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, Executable, Insert, NullPool, create_engine, event, exc, text
from sqlalchemy.dialects import sqlite

from simworld.core.errors import InputError, RunStopped

logger = logging.getLogger(__name__)
DEFAULT_PATH = "simworld.db"
REVISIONS = ("0001", "0002", "0003")
_APPLICATION_ID = 0x53494D57  # "SIMW"
_MIGRATING = threading.Lock()  # Alembic keeps its state in a module
_PATIENCE = 900  # seconds for which another process may keep the file to itself
_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some space on its disk. Nothing stored is lost.",
    sqlite3.SQLITE_IOERR: "Its disk may be full. Nothing stored is lost.",
    sqlite3.SQLITE_CANTOPEN: "Check that it is there, and that its folder can be written to.",
    sqlite3.SQLITE_READONLY: "Copy it to a folder that can be written to.",
    sqlite3.SQLITE_BUSY: "Another program has kept it locked. Close that one.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a copy, or try the sqlite3 shell's .recover.",
}
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_FILE_MARKS = text("SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)")


class Database:
    """A run database. It holds no connection between calls, so it never needs closing.

    Opening one brings it up to the current schema. `create` allows for a file that is not there yet.
    """

    def __init__(self, path: str | Path = DEFAULT_PATH, create: bool = False) -> None:
        self.path = Path(path).expanduser().resolve()
        if not create and not self.path.is_file():
            raise InputError(f"{path}: there is no such database. Run a study first, or name the database with --db.")
        self._reader = _engine(self.path, "BEGIN")
        # A plain BEGIN fails at once when another process writes. This one waits its turn.
        self._writer = _engine(self.path, "BEGIN IMMEDIATE", "foreign_keys = ON", "synchronous = NORMAL")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            revision = self._revision()
            if revision != REVISIONS[-1] and (revision is None or _is_writable(self.path)):
                self._migrate(self.path)
            elif revision != REVISIONS[-1]:
                self._read_from_copy()
        except RunStopped as error:
            raise InputError(str(error)) from None
        except (exc.DBAPIError, sqlite3.Error, OSError) as error:
            cause = getattr(error, "orig", error)
            raise InputError(f"{path}: cannot be opened as a database ({cause}). Name another with --db.") from None

    @classmethod
    def if_there(cls, path: str | Path) -> "Database | None":
        """The database at this path, or None if nothing has been written there."""
        found = Path(path).expanduser()
        return cls(path) if found.is_file() and found.stat().st_size else None

    def connect(self) -> Connection:
        """A connection for writing."""
        with self._failing():
            return self._writer.connect()

    @contextmanager
    def writing(self, connection: Connection | None = None) -> Iterator[Connection]:
        """One transaction, on a connection of its own unless one is given."""
        with nullcontext(connection) if connection else self.connect() as db, self._failing(), db.begin():
            yield db

    def rows(self, statement: Executable, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """The result of a SELECT, as the driver's plain tuples, which are cheaper to make than Core's rows."""
        with self._failing("read"), self._reader.connect() as connection:
            return list(connection.execute(statement, parameters).cursor.fetchall())

    def batches(self, statement: Executable, size: int) -> Iterator[list[Any]]:
        """The same, so many rows at a time."""
        with self._failing("read"), self._reader.connect() as connection:
            cursor = connection.execute(statement).cursor
            while rows := cursor.fetchmany(size):
                yield list(rows)

    def value(self, statement: Executable) -> Any:
        """The first column of the first row, or None if there is no row."""
        with self._failing("read"), self._reader.connect() as connection:
            return connection.scalar(statement)

    def query(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> pd.DataFrame:
        """The result of one SELECT that is given as SQL. Nothing run here can change the file."""
        with self._failing("read"), self._reader.connect() as connection:
            driver = connection.connection.driver_connection
            assert driver
            # SQLite sets these up with a write of its own, so that has to happen before writes are refused.
            driver.execute("SELECT * FROM json_each('[]'), json_tree('[]'), pragma_table_info('runs')")
            driver.set_authorizer(_only_reading)
            try:
                cursor = driver.execute(sql, parameters)
                return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description or ()])
            except sqlite3.Error as error:
                message, hint = str(error), ""
                if "no such" in message:
                    views = driver.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
                    hint = f" The views are {', '.join(name for (name,) in views)}."
                elif "authoriz" in message or "is a view" in message:
                    hint = " Queries may only read."
                raise InputError(f"the query failed: {message.rstrip('.')}.{hint}") from None
            finally:
                driver.set_authorizer(None)

    @contextmanager
    def _failing(self, doing: str = "write to") -> Iterator[None]:
        """Turn the failures that a user can mend into a `RunStopped` that says how."""
        try:
            yield
        except (exc.DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            if (advice := _ADVICE.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)) is None:
                raise
            raise RunStopped(f"cannot {doing} {self.path}: {cause}. {advice}") from None

    def _revision(self) -> str | None:
        """None for a file with nothing in it, which is what a kill leaves while a database is being made."""
        ((owner, version, tables),) = self.rows(_FILE_MARKS)
        # SQLite takes a file of any one byte for an empty one.
        if not (owner or version or tables) and self.path.stat().st_size != 1:
            return None
        if owner != _APPLICATION_ID:
            raise InputError(
                f"{self.path}: this is not a simworld database, so it was left alone. Name another with --db."
            )
        revision = self.value(text("SELECT version_num FROM alembic_version"))
        if revision not in REVISIONS:
            raise InputError(f"{self.path}: a newer simworld wrote this database. Upgrade simworld to open it.")
        return str(revision)

    def _read_from_copy(self) -> None:
        """An older file that cannot be written to, such as an archived one, is brought up to date in a private copy."""
        self._folder = tempfile.TemporaryDirectory()
        copy = Path(self._folder.name, self.path.name)
        with closing(_connect(self.path)) as original, closing(sqlite3.connect(copy)) as new:
            original.backup(new)
        self._migrate(copy)
        self._reader = _engine(copy, "BEGIN")
        self._writer = _engine(copy, "BEGIN IMMEDIATE", "query_only = ON")

    def _migrate(self, path: Path) -> None:
        from alembic import command
        from alembic.config import Config

        logger.info("bringing %s up to schema %s", self.path, REVISIONS[-1])
        config = Config()
        config.set_main_option("script_location", "simworld.store:migrations")
        # Foreign keys stay off here: with them on, rebuilding a table would delete its children.
        engine = _engine(path, "BEGIN IMMEDIATE", "journal_mode = WAL")
        with _MIGRATING, self._failing(), engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION_ID}")
            if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise InputError(f"{self.path}: upgrading would break its links, so it was left as it was.")


@contextmanager
def run_lock(database: Database, run_id: str) -> Iterator[None]:
    """Keep a run to this process. The system lets go of the lock if the process is killed."""
    path = database.path.with_name(f"{database.path.name}-{run_id}.lock")
    lock = FileLock(path, timeout=0, thread_local=False)
    with writing_beside(database):
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"run {run_id} is going on in another process. Wait for it, or stop it first.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            path.unlink()
        lock.release()


@contextmanager
def writing_beside(database: Database) -> Iterator[None]:
    """Turn a failure to write a file in the database's folder into a `RunStopped`."""
    try:
        yield
    except OSError as error:
        raise RunStopped(f"cannot write beside {database.path}: {error.strerror}.") from None


def driver_sql(statement: Insert, columns: Sequence[str]) -> str:
    """An INSERT as the driver takes it, with a `?` for each of these columns, in the table's order."""
    return str(statement.compile(dialect=sqlite.dialect(), column_keys=list(columns)))


@lru_cache(maxsize=32)
def _engine(path: Path, begin: str, *pragmas: str) -> Engine:
    """It keeps no connection, only the statements that it has compiled, which the next run can use again."""

    def connect() -> sqlite3.Connection:
        connection = _connect(path, timeout=60 if begin == "BEGIN" else 0.5, isolation_level=None)
        for pragma in pragmas:
            _patiently(connection, f"PRAGMA {pragma}")
        return connection

    def start(connection: Connection) -> None:
        driver = connection.connection.driver_connection
        assert driver
        driver.rollback()  # Ctrl-C just after a BEGIN leaves one open that SQLAlchemy does not know of
        _patiently(driver, begin)

    engine = create_engine("sqlite://", creator=connect, poolclass=NullPool)
    event.listen(engine, "begin", start)
    return engine


def _connect(path: Path, **settings: Any) -> sqlite3.Connection:
    """To read a file SQLite makes two more beside it, unless it is told that nothing is changing the file."""
    if os.access(path.parent, os.W_OK) or not path.is_file() or Path(f"{path}-wal").exists():
        return sqlite3.connect(path, **settings)
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, **settings)


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _patiently(connection: sqlite3.Connection, sql: str) -> None:
    """SQLite's own wait cannot be ended with Ctrl-C, and is skipped when two processes make a file at once."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            connection.execute(sql)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _only_reading(action: int, subject: str | None, *_: str | None) -> int:
    allowed = action in _READING or (action == sqlite3.SQLITE_PRAGMA and subject == "table_info")
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
