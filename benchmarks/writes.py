"""Times the store's bulk writes, which go straight to the driver, against the same writes through SQLAlchemy Core.

Times are the process's own, and the best of three, so a busy machine matters little. The last line is about
waiting for other threads, and so goes by the wall clock.
"""

import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import insert

from simworld.store import tables
from simworld.store.calls import ADD_TO_CALL, add_to_calls
from simworld.store.database import Database
from simworld.store.writer import bulk_insert

SIZE = 100_000
CALLS = 4096
NULL = np.nan  # as the writer passes it
CALL_COLUMNS = ("run", "id", "prompt", "reply", "attempts", "tokens", "money", "scope")


def timed(write, batches, clock=time.process_time):
    """Each batch is one transaction."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            database = Database(Path(folder, "run.db"), create=True)
            with database.connect() as connection:
                connection.connection.driver_connection.execute("PRAGMA foreign_keys = OFF")  # no run is stored
                start = clock()
                for rows in batches:
                    with database.writing(connection):
                        write(connection, rows)
                times.append(clock() - start)
    return min(times)


def by_driver(table, db, rows):
    bulk_insert(db, table, rows)


def by_core(statement, columns, db, rows):
    db.execute(statement, [dict(zip(columns, row, strict=True)) for row in rows])


def by_core_at_once(db, rows):
    db.execute(ADD_TO_CALL.values([dict(zip(CALL_COLUMNS, row, strict=True)) for row in rows]))


def bulk_rows():
    chances = [str(each) for each in np.random.default_rng(0).dirichlet([1, 1, 1], SIZE).tolist()]
    return {
        tables.answers: [(1, 1, n, 0, 0, 1.0, 0.5, NULL, "fit", chances[n], NULL) for n in range(SIZE)],
        tables.edges: [(1, n // 10, n % 10, 1.0) for n in range(SIZE)],
        tables.personas: [(1, n, f"p{n}", 1.0, '{"age": "18-34", "party": "Left"}', "{}") for n in range(SIZE)],
        tables.heard: [(1, 0, n // 10, f"debate/0/1/0/{n % 10}/tax") for n in range(SIZE)],
    }


def keep_busy(done):
    while not done.is_set():
        pass


if __name__ == "__main__":
    for table, rows in bulk_rows().items():
        driver = timed(partial(by_driver, table), [rows])
        core = timed(partial(by_core, insert(table), table.c.keys()), [rows])
        print(f"{SIZE:,} rows of {table.name}: {driver:.2f} s by the driver; Core takes {core / driver:.1f} times that")
    records = [(1, f"{n:024x}", "prompt " * 150, "reply " * 30, 1, 300, 0.001, "server") for n in range(CALLS)]
    for size in (1, 8, 256):
        batches = [records[start : start + size] for start in range(0, CALLS, size)]
        driver = timed(add_to_calls, batches)
        at_once = timed(by_core_at_once, batches) / driver
        by_row = timed(partial(by_core, ADD_TO_CALL, CALL_COLUMNS), batches) / driver
        print(
            f"{CALLS:,} call records, {size} at a time: {driver:.2f} s by the driver; Core takes {at_once:.1f} times "
            f"that with a statement for each batch, and {by_row:.1f} times with one for each row"
        )
    done, batches = threading.Event(), [records[:256]]
    threading.Thread(target=keep_busy, args=[done], daemon=True).start()
    driver = timed(add_to_calls, batches, time.perf_counter)
    by_row = timed(partial(by_core, ADD_TO_CALL, CALL_COLUMNS), batches, time.perf_counter) / driver
    done.set()
    print(f"256 beside a busy thread: {driver:.3f} s by the driver; Core, row by row, takes {by_row:.1f} times that")
