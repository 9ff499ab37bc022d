"""What earlier versions stored still opens, whole. The fixtures are from invented data, and are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import SCALE, fixture_sets, view_digests

import simworld as sw


@pytest.fixture(params=fixture_sets("expected.json"), ids=lambda path: path.name)
def expected(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    Path("runs.db").rename("simworld.db")
    return json.loads(Path("expected.json").read_text())


def test_every_view_has_the_same_rows(expected):
    sw.runs()  # opening it migrates it
    assert (
        view_digests("simworld.db", {name: each["columns"] for name, each in expected["views"].items()})
        == expected["views"]
    )


@pytest.mark.slow
def test_every_run_is_read_and_scored(expected):
    for id in sw.runs()["run_id"]:
        run = sw.load_run(id)
        assert len(run.personas()) == 6
        assert len(run.shares()) or run.questions[0].type == "open"
    for name in ("survey", "rule", "fork"):
        assert sw.load_run(name).report("report.html").exists()
    assert len(sw.load_run("talk").evaluate(sw.Drift(speech=False), sw.PeerEffect()))
    assert len(sw.load_sweep("sweep").runs) == len(sw.load_run("panel").panel().voices) == 2


def test_a_stopped_run_resumes_and_pays_for_nothing_twice(expected, server):
    server.says = lambda prompt: "" if "You are Person 2" in prompt else None
    paid = len(sw.load_run("stopped").query("SELECT * FROM v_calls WHERE run_id = :run_id"))
    run, whole = sw.resume("stopped", calls=1000, base_url=server.model["base_url"]), sw.load_run("talk")
    assert run.answers()["answer"].tolist() == whole.answers()["answer"].tolist()
    assert len(server.requests) == len(whole.query("SELECT * FROM v_calls WHERE run_id = :run_id")) - paid > 0


def test_a_saved_mind_gives_the_same_probabilities(expected):
    then = sw.load_run("survey")
    now = sw.World(then.people, sw.Mind.load("fitted.mind"), seed=1).survey(then.questions)
    assert now.probabilities()["probability"].tolist() == pytest.approx(
        then.probabilities()["probability"].tolist(), abs=1e-4
    )


@pytest.mark.model
def test_an_adapter_gives_the_same_probabilities(expected):
    run = sw.World([{"party": "Left"}], sw.Mind(model="hf:adapter")).survey(SCALE)
    assert run.probabilities()["probability"].tolist() == pytest.approx(expected["adapter"], abs=1e-3)


@pytest.mark.parametrize("folder", fixture_sets("published.mind"), ids=lambda path: path.name)
def test_a_saved_mind_keeps_its_published_shares(folder):
    shares = sw.World([{"party": "Left"}], sw.Mind.load(folder / "published.mind")).survey(SCALE).shares()
    assert shares["share"].tolist() == pytest.approx([0.3, 0.2, 0.5])
    assert set(shares["date"]) == {"2020"}


@pytest.mark.parametrize("folder", fixture_sets("packaged.db"), ids=lambda path: path.name)
def test_a_replication_package_reruns_to_the_same_answers(folder):
    run = sw.load_run(db=shutil.copy(folder / "packaged.db", "."))
    assert run.rerun().answers()["answer"].tolist() == run.answers()["answer"].tolist()
