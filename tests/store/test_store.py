import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, SCALE, Fixed, personas, stored, write

import simworld as sw

KEYS = ["run_id", "arm", "replicate", "round", "persona_id", "question_id"]
PUBLIC = {
    "v_runs": ["run_id", "name", "status", "seed", "created_at"],
    "v_personas": ["run_id", "persona_id", "source_id", "weight", "profile"],
    "v_answers": [*KEYS, "item", "answer", "value", "origin", "status"],
    "v_probabilities": [*KEYS, "item", "option", "position", "probability"],
    "v_utterances": [*KEYS, "turn", "utterance_id", "text"],
    "v_heard": ["run_id", "utterance_id", "listener_id", "arm", "replicate", "round", "turn"],
}


@pytest.fixture
def run():
    return sw.World(personas(4), Fixed(tax=[0, 0, 1]), seed=2**63 - 1).deliberate(SCALE, rounds=1)


@pytest.mark.parametrize("view", PUBLIC)
def test_the_public_views_have_their_columns_and_no_null_keys(run, view):
    rows = sw.query(f"SELECT * FROM {view}")
    assert list(rows.columns[: len(PUBLIC[view])]) == PUBLIC[view]
    assert len(rows)
    assert rows[PUBLIC[view]].notna().all(axis=None)


def test_the_sqlite_shell_reads_every_view(run):
    if not shutil.which("sqlite3"):
        pytest.skip("the sqlite3 shell is not installed")
    views = sw.query("SELECT name FROM sqlite_master WHERE type = 'view'")["name"]
    sql = (
        "".join(f"SELECT * FROM {view};" for view in views)
        + "SELECT answer, value, count(*) FROM v_answers GROUP BY 1;"
    )
    shell = subprocess.run(["sqlite3", "simworld.db", sql], capture_output=True, text=True)
    assert (shell.stderr, shell.stdout.splitlines()[-1]) == ("", "Agree|1.0|24")


def test_a_plain_survey_is_arm_main_and_keeps_its_people(toy):
    run = sw.World(toy.people, Fixed()).survey(SCALE)
    assert run.answers()[["arm", "replicate", "round", "item"]].drop_duplicates().to_numpy().tolist() == [
        ["main", 0, 0, ""]
    ]
    first = run.query("SELECT * FROM v_personas").iloc[0]
    assert (first.source_id, first.weight) == ("p0000", toy.people.weights[0])
    assert json.loads(first.profile) == toy.people.profiles.iloc[0].to_dict()
    assert sw.load_run(run.id).versions["mesa"]


@pytest.mark.parametrize(
    "sql",
    ["DELETE FROM runs", "DROP VIEW v_runs", "ATTACH 'x.db' AS x", "PRAGMA user_version = 4", "VACUUM INTO 'x.db'"],
)
def test_a_query_cannot_write(run, cli, sql):
    assert cli("query", sql).status == 2
    assert len(sw.runs()) == 1
    assert not Path("x.db").exists()


def test_a_file_that_is_not_ours_is_left_alone():
    Path("notes.db").write_text("not a database, but someone's notes " * 20)
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE mine (x)")
    for name in ("notes.db", "other.db"):
        before = Path(name).read_bytes()
        with pytest.raises(sw.InputError, match=name):
            sw.World(personas(1), Fixed(), db=name).survey(SCALE)
        assert Path(name).read_bytes() == before


def test_a_newer_schema_is_refused(run):
    with closing(sqlite3.connect("simworld.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(sw.InputError, match="newer simworld"):
        sw.runs()


def test_reading_does_not_make_a_database(cli):
    assert cli("runs", "--db", "typo.db").status == 2
    assert not Path("typo.db").exists()


@pytest.mark.slow
def test_several_processes_make_and_fill_one_file_at_once():
    script = """
import sys, simworld as sw
from helpers import ROOT, SCALE, Follower, personas
world = sw.World(personas(30), Follower(), batch_size=2)
print(flush=True), input()
for _ in range(3):
    world.deliberate(SCALE, rounds=1)
"""
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})" + script]
    processes = [subprocess.Popen(command, **settings) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate(timeout=200)[1] for process in processes] == [""] * 3
    assert sw.query("SELECT count(*) FROM v_answers GROUP BY run_id").iloc[:, 0].tolist() == [30 * 2 * 3] * 9


@pytest.mark.slow
def test_a_disk_that_fills_stops_the_run_with_no_damage(toy, cli):
    resource = pytest.importorskip("resource")
    study = write("study.yaml", {"population": {"survey": "toy.yaml", "size": 6000}, "mind": {"fit": "toy.yaml"}})
    done = subprocess.run(
        [sys.executable, "-m", "simworld", "run", study, "--batch-size", "500"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_300_000, 1_300_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "disk may be full" in done.stderr
    assert "simworld resume" in done.stderr
    with closing(sqlite3.connect("simworld.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert 0 < len(sw.load_run().answers()) < 18_000
    assert stored(sw.resume()) == stored(sw.run_study(study, "whole.db"))


def test_a_damaged_file_gives_a_plain_error(run, cli):
    data = Path("simworld.db").read_bytes()
    Path("simworld.db").write_bytes(data[: len(data) // 2])
    result = cli("show")
    assert result.status
    assert "Restore it" in result.err


def test_deleting_a_run_takes_all_of_it_and_nothing_else(server, cli):
    def sizes():
        tables = sw.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")["name"]
        return {name: sw.query(f"SELECT count(*) FROM {name}").iloc[0, 0] for name in tables}

    world = sw.World(personas(4), sw.Mind(**server.model))
    first = world.deliberate(SCALE, rounds=1, vote=True)
    fork = first.fork(0, rounds=2)
    kept, before = stored(fork), sizes()
    other = sw.World([{"name": "Zebediah"}] * 2, world.mind).deliberate(SCALE, rounds=1, vote=True)
    assert "Give the id" in cli("delete", "deliberation").err
    assert cli("delete", other.id).status == 0
    assert sizes() == before
    assert b"Zebediah" not in Path("simworld.db").read_bytes()
    sw.delete_run(first.id)
    assert sw.runs()["run_id"].tolist() == [fork.id]
    assert stored(fork) == kept
    assert cli("delete", first.id).status == 2


@pytest.mark.parametrize("command", [["runs"], ["show"], ["run", "study.yaml"]])
def test_another_programs_file_is_left_alone_even_with_next_to_nothing_in_it(toy, cli, command):
    write("study.yaml", {"population": {"survey": "toy.yaml", "size": 2}, "mind": {"fit": "toy.yaml"}})
    Path("line.txt").write_text("\n")
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("PRAGMA application_id = 7")
    with closing(sqlite3.connect("versioned.db")) as other:
        other.execute("PRAGMA user_version = 7")
    for name in ("line.txt", "other.db", "versioned.db"):
        before = Path(name).read_bytes()
        assert "not a simworld database" in cli(*command, "--db", name).err
        assert Path(name).read_bytes() == before
