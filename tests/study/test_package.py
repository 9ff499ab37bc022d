"""A replication package reruns with no key, and holds nobody who was not a persona."""

import io
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import PETS, ROOT, SCALE, SMALL_MODEL, TOY_SURVEY, Follower, personas, toy_frame, views, write

import simworld as sw

WHY = sw.Question(id="why", text="Why?")


@pytest.fixture
def survey():
    """Everyone has an id, an open answer and a street of their own, which can be looked for."""
    table = toy_frame()
    table.assign(why="secret of " + table["id"], town="street of " + table["id"]).to_csv("toy.csv", index=False)
    return sw.read_survey(write("toy.yaml", TOY_SURVEY + '  - {id: why, text: "Why?"}\n'))


def everything_in(folder):
    """As text, with the arrays and descriptions that the database packs opened too."""
    parts = [path.read_bytes() for path in Path(folder).iterdir()]
    with closing(sqlite3.connect(Path(folder, "run.db"))) as db:
        packed = [data for (data,) in db.execute("SELECT data FROM files") if data[:2] == b"PK"]
    for archive in (zipfile.ZipFile(io.BytesIO(each)) for each in packed):
        parts += map(archive.read, archive.namelist())
    return b"".join(parts).decode("latin-1")


def rerun(folder, **own):
    first = sw.load_run(db=f"{folder}/run.db")
    return first, first.rerun(**own)


@pytest.mark.parametrize(("shown", "kept"), [(None, ["tax", "pet"]), (0, [])])
def test_real_answers_are_kept_only_if_the_personas_were_shown_some(survey, server, shown, kept):
    world = sw.World(survey.people.sample(4, seed=2), sw.Mind(survey, views=shown, **server.model), local_models=False)
    run = world.deliberate(SCALE, rounds=1, arms="debate")
    run.package("out")
    packaged, again = rerun("out")
    assert list(packaged.people.questions.ids)[:2] == kept
    assert len(set(again.notes)) == len(again.notes)


@pytest.mark.slow
def test_a_grounded_deliberation_reruns_elsewhere_with_no_key_and_no_other_respondent(survey, server, cli, tmp_path):
    people, mind = survey.people.sample(6, seed=2), sw.Mind(survey, **server.model)
    sw.World(survey.people, sw.Mind(survey)).survey(SCALE)  # another run in the same database
    settings = {"rounds": 2, "start": "recorded", "vote": True, "compare_with": survey, "name": "talk"}
    run = sw.World(people, mind, seed=3, local_models=False).deliberate(SCALE, **settings)
    result = cli("package", "talk", "-o", "out")
    assert result.status == 0 and "own real answers to 'tax', 'pet'" in result.out, result.err
    held, others = everything_in("out"), set(survey.people.source_ids) - set(people.source_ids)
    assert [each for each in others if each in held] == [] and f"street of {people.source_ids[0]}" in held
    packaged = sw.load_run(db="out/run.db")
    assert (packaged.fit, packaged.comparison, len(sw.runs("out/run.db"))) == (None, None, 1)
    assert {len(each) for each in packaged.people.recorded.values()} == {6} and views(packaged) == views(run)
    assert packaged.query("SELECT source_id FROM v_personas")["source_id"].tolist() == list("123456")
    assert len(Path("out/calls.jsonl").read_text("utf-8").splitlines()) == len(server.requests)
    assert all(json.loads(line)["reply"] for line in Path("out/calls.jsonl").read_text("utf-8").splitlines())
    stored = pd.read_csv("out/scores.csv").query("metric == 'peer_pull'")["value"]
    assert stored.tolist() == pytest.approx(run.evaluate().query("metric == 'peer_pull'")["value"].tolist())

    sent, elsewhere = len(server.requests), shutil.move("out", tmp_path / "lab")
    for name in ("toy.csv", "toy.yaml", "simworld.db"):
        Path(name).unlink()
    command = Path(elsewhere, "README.md").read_text("utf-8").split("```sh\n")[1].split("\n")[0].split()
    bare = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "SIMWORLD_LOCAL_MODELS": "off"}
    done = subprocess.run([sys.executable, "-m", *command], cwd=elsewhere, env=bare, capture_output=True, text=True)
    assert done.returncode == 0 and "Every answer and remark is the same" in done.stdout, done.stderr
    again = sw.load_run(db=f"{elsewhere}/run.db")
    assert again.id != run.id and views(again) == views(sw.load_run(run.id, f"{elsewhere}/run.db"))
    assert len(server.requests) == sent


def test_a_survey_keeps_no_real_answer_and_reruns_with_its_linked_draws(survey):
    past, fresh = survey.split(0.5)
    run = sw.World(fresh.people, sw.Mind(past, coherent=True), seed=5).survey([SCALE, PETS], compare_with=fresh)
    package = run.package("out")
    assert "It holds none of their real answers." in package.personal_data and "secret of" not in everything_in("out")
    assert "real answers to 'dogs', and hint at those" in Path("out/README.md").read_text("utf-8")
    assert set(pd.read_csv("out/scores.csv")["group"]) == {"all"}
    assert pd.read_csv("out/shares.csv")["low"].tolist() == pytest.approx(run.shares()["low"].tolist())
    first, again = rerun("out")
    assert views(again) == views(run) and again.basis == run.basis and first.shares()["low"].isna().all()
    assert views(first.rerun(seed=6)) == views(run.rerun(seed=6)) != views(run)
    assert views(rerun(again.package("twice").folder)[1]) == views(run)


def test_forecasts_failures_and_arms_with_their_own_minds_are_replayed(server, monkeypatch):
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "off")
    gss = sw.datasets.gss_spending().split(0.2)[0]
    server.fault = lambda body: "You are Person 3" in str(body) and (400, "filtered", {})
    arms = {"debate": {}, "hot": {"mind": {"temperature": 1.0}}}
    world = sw.World(gss.people.sample(6), sw.Mind(gss, embedder="words", cache=False, views=0, **server.model))
    run = world.deliberate([SCALE, WHY, gss.questions["natarms"]], rounds=1, arms=arms)
    assert run.mind["questions"]["tax"]["kind"] == "new" and "failed" in set(run.answers()["status"])
    run.package("out")
    server.fault = lambda body: pytest.fail("the model was asked")
    assert views(rerun("out")[1]) == views(run)


def test_a_changed_rerun_asks_the_model_and_a_missing_reply_is_an_error(survey, server, cli):
    run = sw.World(survey.people.sample(4), sw.Mind(survey, **server.model), local_models=False).deliberate(
        SCALE, rounds=1
    )
    run.package("out")
    sent = len(server.requests)
    longer = sw.load_run(db="out/run.db").rerun(rounds=2)
    assert len(server.requests) > sent and views(longer) == views(run.rerun(rounds=2))
    with closing(sqlite3.connect("out/run.db")) as db, db:
        db.execute("DELETE FROM calls WHERE prompt LIKE '%your turn to speak%'")
    result = cli("rerun", run.id, "--db", "out/run.db")
    assert result.status == 1 and "no reply of" in result.err


@pytest.mark.model
def test_a_local_models_run_reruns_without_loading_it(survey, monkeypatch):
    from simworld.minds.backends.hf import load

    mind = sw.Mind(survey, model=SMALL_MODEL, max_tokens=8, influence=1)
    run = sw.World(survey.people.sample(2), mind, local_models=False).deliberate(SCALE, rounds=1, arms=["debate"])
    monkeypatch.setattr(load, "shared", lambda *given: pytest.fail("the model was loaded"))
    assert views(rerun(run.package("out").folder)[1]) == views(run)


def test_interviews_names_written_personas_and_an_evaluators_real_answers_stay_out(survey, server, monkeypatch):
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "0")
    named = sw.read_survey(write("named.yaml", TOY_SURVEY.replace("extra: {town: town}", "  town: town")))
    past, fresh = named.split(0.5)
    run = sw.World(fresh.people.sample(3), sw.Mind(past, **server.model)).survey(SCALE, compare_with=fresh)
    run.interview(0, "Why?")
    assert "street of" in " ".join(run.notes) and "Which pet is best? " in server.prompts[-1]
    run.package("out")
    held = everything_in("out")
    assert [id for id in set(named.people.source_ids) - set(run.people.source_ids) if id in held] == []
    assert not re.search(r"Which pet is best\? \w", held)
    study = {
        "population": {"personas": [{"id": f"who{n}", "age": 30} for n in range(8)], "size": 2},
        "questions": ["tax"],
    }
    study |= {"mind": {"fit": "toy.yaml"}, "evaluate": [{"themes": {"real": {"why": ["A secret reason."]}}}]}
    sw.run_study(write("study.yaml", study)).package("other")
    assert not re.search(r"who\d|secret reason", everything_in("other"))


def test_what_would_give_an_answer_away_is_refused_dropped_or_declared(survey):
    table = toy_frame().assign(pay=np.arange(600) * 97 + 13, rare=["Yes", *[None] * 599])
    table.to_csv("toy.csv", index=False)
    more = '  - {id: pay, text: "Pay?", type: numeric}\n  - {id: rare, text: "Rare?", options: [Yes, No]}\n'
    real = sw.read_survey(write("toy.yaml", TOY_SURVEY + more))
    world = sw.World(real.people.where(pet="Fish"), sw.Mind(real))
    with pytest.raises(sw.InputError, match="round numbers"):
        world.survey(real.questions["pay"]).package("out")
    asked = [real.questions["pay"].changed(bins=[[0], [20_000], [40_000]]), SCALE, real.questions["rare"]]
    told = " ".join(world.survey(asked, compare_with=real).package("out").personal_data)
    assert "'pet' can be told" in told and "none of their" not in told and "people answered 'rare'" in told
    assert set(pd.read_csv("out/scores.csv")["question"]) == {"pay", "tax"}
    with pytest.raises(sw.InputError, match="another 'coherent' needs the survey"):
        sw.load_run(db="out/run.db").rerun({"mind.coherent": True})


def test_only_the_answers_that_skip_logic_needs_are_kept(survey):
    run = sw.World(survey.people, sw.Mind(survey)).survey(SCALE.changed(ask_if={"pet": "Dog"}))
    run.package("out")
    assert sw.load_run(db="out/run.db").people.questions.ids == ["pet"]


def test_what_cannot_be_packaged_is_refused_and_leaves_nothing():
    class Fickle(Follower):
        def probabilities(self, batch):
            return np.random.default_rng().dirichlet(np.ones(3), len(batch))

    run = sw.World(personas(12), Follower(), local_models=False).deliberate(SCALE, rounds=1)
    fork = run.fork(1, rounds=2, mind=Follower())
    for each, own, message in (
        (run, None, "mind=..."),
        (run, Fickle(), "came out differently"),
        (fork, None, "a fork"),
    ):
        with pytest.raises(sw.InputError, match=message):
            each.package("out", mind=own)
        assert not list(Path().glob("*out*"))
    assert "Share their code" in run.package("out", mind=Follower()).needs[0]
    with pytest.raises(sw.InputError, match="is there already"):
        run.package("out", mind=Follower())


@pytest.mark.slow
@pytest.mark.parametrize("stored", ["new", "v1"])
def test_a_database_on_read_only_media_opens(toy, stored):
    """Root may write anywhere, so the reader gives that right up."""
    folder = Path("disc")
    folder.mkdir()
    if stored == "new":
        sw.World(toy.people, sw.Mind(toy), db="disc/simworld.db").survey(SCALE, compare_with=toy)
    else:
        shutil.copy(ROOT / "tests" / "fixtures" / stored / "runs.db", folder / "simworld.db")
    before = (folder / "simworld.db").read_bytes()
    folder.chmod(0o555)
    unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []

    def simworld(*arguments):
        command = [*unprivileged, sys.executable, "-m", "simworld", *arguments, "--db", "disc/simworld.db"]
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"SIMWORLD_LOCAL_MODELS": "off"}
        )

    shown, refused = (
        simworld("show"),
        simworld("delete", sw.runs(shutil.copy(folder / "simworld.db", "."))["run_id"][0]),
    )
    assert shown.returncode == 0 and sw.load_run().id in shown.stdout, shown.stderr
    assert refused.returncode and "Traceback" not in refused.stderr
    assert [path.read_bytes() for path in folder.iterdir()] == [before]
