"""Everything that a user starts from: the starter, the demo, the README, agents/, scenarios/ and storage/."""

import re
import runpy
from pathlib import Path

import pytest
from helpers import ROOT, SCALE, SMALL_MODEL, personas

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


@pytest.mark.model
def test_the_starter_runs_with_a_real_model(cli):
    assert cli("init", "mine").status == 0
    result = cli("run", "mine/study.yaml", "--json")
    assert (result.status, result.json["counts"]["ok"]) == (0, 4)
    assert "model alone" in result.json["notes"][0]


@pytest.mark.model
def test_the_demo_at_a_small_size(cli):
    result = cli("demo", "--model", SMALL_MODEL, "--size", 2, "--db", "out/demo.db")
    assert result.status == 0
    assert all(text in result.out for text in ("held-out people", "Republican", "monologue", "How far to trust"))
    assert sw.runs("out/demo.db")["status"].tolist() == ["finished"] * 2
    assert len(list(Path("out").glob("*.html"))) == 2


@pytest.mark.model
def test_the_readmes_script():
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(script.replace("360M", "135M").replace("sample(18", "sample(2").replace("rounds=2", "rounds=1"), {})
    assert sw.runs()["status"].tolist() == ["finished"] * 2
