import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from helpers import SCALE, Fixed, personas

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
