"""What is left when a process is killed while it stores a sweep, or makes the database."""

import errno
import signal
import sqlite3
import subprocess
import sys
import weakref
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, SCALE, Follower, personas, stored

import simworld as sw

OVER = {"seed": [1, 2, 3]}
# It waits for a statement that begins with `after`, and kills itself `count` statements of the kind `start` later.
SCRIPT = """
import os, signal, sqlite3, sys
import simworld as sw
from helpers import SCALE, Follower, personas

work, after, start, count = sys.argv[1:]
seen, connect = [], sqlite3.connect

def trace(sql):
    sql = sql.strip()
    if sql.startswith(start if seen else after):
        seen.append(sql)
    if len(seen) > int(count):
        os.kill(os.getpid(), signal.SIGKILL)

def traced(*arguments, **settings):
    connection = connect(*arguments, **settings)
    connection.set_trace_callback(trace)
    return connection

sqlite3.connect = traced
world = sw.World(personas(6), Follower())
eval(work)
"""
SWEEP = f"world.sweep(SCALE, {OVER}, rounds=1)"
AUDIT = "sw.audit(sw.load_run(), mind=Follower())"

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it needs SIGKILL")


def kill(work, after, start="", count=0):
    script = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})" + SCRIPT
    done = subprocess.run(
        [sys.executable, "-c", script, work, after, start, str(count)], capture_output=True, text=True
    )
    assert done.returncode == -signal.SIGKILL, done.stderr


def files_left():
    return {path.name for path in Path().iterdir()} - {"simworld.db", "simworld.db-wal", "simworld.db-shm"}


@pytest.mark.slow
@pytest.mark.parametrize("moment", [("INSERT INTO runs", "INSERT INTO runs", 2), ("INSERT INTO swept", "COMMIT", 1)])
def test_a_kill_before_a_sweep_is_whole_leaves_nothing_of_it(moment):
    kill(SWEEP, *moment)
    assert (len(sw.runs()), len(sw.query("SELECT * FROM v_sweeps")), files_left()) == (0, 0, set())


@pytest.mark.slow
def test_a_kill_just_after_a_sweep_is_stored_leaves_one_that_resumes():
    kill(SWEEP, "INSERT INTO swept", "BEGIN", 1)
    assert sw.runs()["status"].tolist() == ["stopped"] * 3
    whole = sw.World(personas(6), Follower(), db="whole.db").sweep(SCALE, OVER, rounds=1)
    assert [stored(run) for run in sw.load_sweep().resume(mind=Follower()).runs] == [stored(run) for run in whole.runs]


@pytest.mark.slow
def test_a_kill_while_an_audit_is_stored_leaves_only_the_run_that_it_varies():
    run = sw.World(personas(6), Follower()).deliberate(SCALE, rounds=1)
    kill(AUDIT, "INSERT INTO runs", "INSERT INTO runs", 1)
    assert (sw.runs()["run_id"].tolist(), len(sw.query("SELECT * FROM v_sweeps"))) == ([run.id], 0)


@pytest.mark.parametrize(
    "error",
    [
        sw.InputError("no"),
        KeyboardInterrupt(),
        *(OSError(code, "no") for code in (errno.ENOENT, errno.EACCES, errno.ENOSPC)),
    ],
)
def test_an_error_in_a_later_run_of_a_sweep_leaves_nothing_of_it(error):
    class Failing(Follower):
        prepared = 0

        def prepare(self, request):
            self.prepared += 1
            if self.prepared == 3:
                raise error
            return self

    with pytest.raises(type(error)):
        sw.World(personas(2), Failing()).sweep(SCALE, OVER)
    assert (len(sw.runs()), files_left()) == (0, set())


def test_a_sweep_prepares_its_minds_one_at_a_time_with_no_lock_held():
    alive, counts = weakref.WeakSet(), []

    class Watching(Follower):
        def prepare(self, request):
            with closing(sqlite3.connect("simworld.db", timeout=0)) as other:
                other.execute("BEGIN IMMEDIATE")
            counts.append(len(alive))
            alive.add(ready := Follower())
            return ready

    sw.World(personas(2), Watching()).sweep(SCALE, {"seed": range(5)})
    assert max(counts[:5]) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["PRAGMA journal_mode", "CREATE VIEW", "PRAGMA foreign_key_check"])
def test_a_kill_while_the_database_is_made_leaves_one_with_no_runs(cli, moment):
    kill("world.survey(SCALE)", moment)
    left = {path: path.read_bytes() for path in Path().iterdir()}

    def afresh(*arguments):
        for path, data in left.items():
            path.write_bytes(data)
        return cli(*arguments)

    assert afresh("runs", "--json").json == []
    assert afresh("query", "SELECT count(*) AS n FROM v_answers", "--json").json == [{"n": 0}]
    for command in (["show"], ["resume"], ["rerun"], ["report", "-o", "x.html"], ["delete", "x"], ["audit"]):
        assert "there is no run" in afresh(*command).err
    assert "there is no pool yet" in afresh("panel", "Why?").err
    for path, data in left.items():
        path.write_bytes(data)
    assert sw.World(personas(2), Follower()).survey(SCALE).status == "finished"


@pytest.mark.slow
def test_a_disk_that_fills_while_a_sweep_is_made_leaves_nothing_of_it():
    resource = pytest.importorskip("resource")
    sw.World(personas(2), Follower()).survey(SCALE)
    script = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})" + SCRIPT
    done = subprocess.run(
        [sys.executable, "-c", script, "world.sweep(SCALE, {'seed': range(100)})", "never", "", "0"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert "RunStopped: cannot write beside" in done.stderr.splitlines()[-1]
    assert (len(sw.runs()), files_left()) == (1, set())
