"""Large runs against a bare insert and against runs a tenth the size, each in a process of its own."""

import multiprocessing
import resource
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import sqlalchemy

import simworld as sw

ANSWERS = "CREATE TABLE answers (step, item, persona, choice, value, probabilities, PRIMARY KEY (step, item, persona))"


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def survey(size, db):
    gss = sw.datasets.gss_spending()
    world = sw.World(gss.people.sample(size), sw.Mind(gss), db=db)
    found = timed(lambda: world.survey(gss.questions))
    assert sw.query("SELECT count(*) FROM v_answers", db).iloc[0, 0] == size * 18
    return found


def rule(size, db):
    gss = sw.datasets.gss_spending()
    world = sw.World(gss.people.sample(size), sw.Mind(gss), graph=sw.graphs.small_world(), db=db)
    found = timed(lambda: world.deliberate(gss.questions["natarms"], rounds=10, rule="friedkin_johnsen", arms="debate"))
    assert sw.query("SELECT count(*) FROM v_answers", db).iloc[0, 0] == size * 11
    return found


def rows(size):
    """Made beforehand, so that only the insert is timed."""
    chances = [str(each) for each in np.random.default_rng(0).dirichlet([1, 1, 1], size).round(12).tolist()]
    return [(1, item, persona, 1, 0.5, chances[persona]) for item in range(18) for persona in range(size)]


def by_sqlite3(size, db):
    made = rows(size)
    with closing(sqlite3.connect(db)) as connection:
        connection.execute(f"{ANSWERS} WITHOUT ROWID")
        return timed(
            lambda: (connection.executemany("INSERT INTO answers VALUES (?,?,?,?,?,?)", made), connection.commit())
        )


def by_sqlalchemy(size, db):
    with sqlalchemy.create_engine(f"sqlite:///{db}").connect() as connection:
        connection.exec_driver_sql(f"{ANSWERS} WITHOUT ROWID")
        table = sqlalchemy.Table("answers", sqlalchemy.MetaData(), autoload_with=connection)
        made = [dict(zip(table.columns.keys(), row, strict=True)) for row in rows(size)]
        return timed(lambda: (connection.execute(table.insert(), made), connection.commit()))


def apart(work, size):
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, (size, Path(folder, "run.db")))


if __name__ == "__main__":
    (small, _), (seconds, peak) = apart(survey, 10_000), apart(survey, 100_000)
    ratios = [
        f"{seconds / apart(bare, 100_000)[0]:.2f} times a bare insert {bare.__name__}"
        for bare in (by_sqlalchemy, by_sqlite3)
    ]
    print(
        f"100,000 by 18: {seconds:.1f} s, {', '.join(ratios)}, {seconds / small:.1f} times 10,000; {peak:.2f} GB",
        flush=True,
    )
    (small, _), (seconds, peak) = apart(rule, 100_000), apart(rule, 1_000_000)
    print(f"A million for 10 rounds: {seconds:.0f} s, {seconds / small:.1f} times 100,000; {peak:.2f} GB")
