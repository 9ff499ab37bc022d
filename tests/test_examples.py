"""Everything that a user starts from: the starter, the demo, agents/, scenarios/ and storage/."""

import re
import runpy
from pathlib import Path

import pytest
from helpers import ROOT, SCALE, SMALL_MODEL, personas, write

import simworld as sw


def files(folder, *patterns):
    found = sorted(path for pattern in patterns for path in (ROOT / folder).glob(pattern))
    return pytest.mark.parametrize("path", found, ids=lambda path: path.name)


@pytest.mark.model
@files("scenarios", "*.py", "*.yaml")
def test_scenario(path, cli, request, monkeypatch):
    if path.suffix == ".py":
        folders = [request.getfixturevalue("data") / path.stem] if path.stem == "america_in_one_room" else []
        monkeypatch.setattr("sys.argv", [path.name, *map(str, folders)])
        runpy.run_path(str(path))
    else:
        assert cli("run", path).status == 0
    run = sw.load_run()
    assert (run.status, set(run.answers()["status"])) == ("finished", {"ok"})


@files("agents", "**/*.yaml")
def test_agents_file_is_used_by_a_scenario_or_is_a_working_template(path, server):
    if path.parent.name != "templates":
        assert any(path.name in scenario.read_text() for scenario in (ROOT / "scenarios").glob("*.yaml"))
        return
    sw.World(personas(1), sw.Mind(**server.model, templates=path)).survey(SCALE)
    assert "Left" in server.prompts[0]
    assert "About you" not in server.prompts[0]


@files("storage", "*.sql")
def test_ready_query(path, server, cli):
    server.says = lambda prompt: "" if "age: 25" in prompt else None
    sw.World(personas(6), sw.Mind(**server.model)).deliberate(SCALE, rounds=1, arms=["debate"])
    rows = cli("query", path, "--json").json
    assert rows
    assert None not in rows[0].values()


def test_the_starter_is_scored_on_real_people_and_its_comments_make_it_a_deliberation(cli, server, monkeypatch):
    assert cli("init", "mine").status == 0
    result = cli("run", "mine/study.yaml", "--json")
    assert (result.status, result.json["counts"]["ok"]) == (0, 3 * 1174)
    assert re.match("Of 100 simulated people, about [1-4] would.*held-out", result.json["findings"][0])
    text = re.sub(r"# (size|model|deliberation|  )", r"\1", Path("mine/study.yaml").read_text())
    monkeypatch.setenv("OPENAI_BASE_URL", server.model["base_url"])
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "0")
    run = sw.run_study(write("talk.yaml", re.sub(r"hf:\S+", "openai:NAME", text)))
    assert len(run.utterances(arm="debate")) == 36


def test_without_the_example_survey_the_starter_is_a_forecast(cli, server, monkeypatch):
    monkeypatch.setattr("simworld.cli.scaffold.find_spec", lambda name: None)
    monkeypatch.setenv("OPENAI_BASE_URL", server.model["base_url"])
    assert cli("init", "mine").status == 0
    run = sw.run_study(write("hosted.yaml", re.sub(r"hf:\S+", "openai:NAME", Path("mine/study.yaml").read_text())))
    assert set(run.answers()["source"]) == {"forecast"} and len(server.requests) <= 2


@pytest.mark.model
def test_the_demo_at_a_small_size(cli):
    result = cli("demo", "--model", SMALL_MODEL, "--size", 2, "--db", "out/demo.db")
    assert result.status == 0
    assert all(text in result.out for text in ("held-out people", "own crosstab", "monologue", "How far to trust"))
    assert len(result.out.splitlines()) < 20
    assert sw.runs("out/demo.db")["status"].tolist() == ["finished"] * 2
    assert len(list(Path("out").glob("*.html"))) == 2
