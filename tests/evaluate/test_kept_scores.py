"""Which scores are kept with a run, and for how long."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, one, write

import simworld as sw
from simworld.store.writer import add_file

STUDY = {"population": {"survey": "toy.yaml"}, "mind": {"fit": "toy.yaml"}, "compare_with": "toy.yaml"}
PLUG_IN = "import pandas\ndef make(): return lambda run: pandas.DataFrame([{{'metric': 'mine', 'value': {}}}])\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs another package, whose evaluator has this name and gives the value 1."""

    def install(name, module=None):
        Path("other-1.dist-info").mkdir()
        write("other-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: other\nVersion: 1\n")
        write("other-1.dist-info/entry_points.txt", f"[simworld.evaluators]\n{name} = other_package:make\n")
        write("other_package.py", module or PLUG_IN.format(1))
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("other_package", None)


@pytest.fixture
def matches(monkeypatch):
    """Grows by one each time that DistributionMatch scores a run."""
    calls, real = [], sw.DistributionMatch.__call__
    monkeypatch.setattr(sw.DistributionMatch, "__call__", lambda self, run: calls.append(run.id) or real(self, run))
    return calls


def run_study(**settings):
    return sw.run_study(write("study.yaml", STUDY | settings))


def scores_in_a_new_process(source=ROOT):
    script = "import simworld; print(simworld.load_run().evaluate().to_json(orient='records'))"
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), str(source)])}
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return pd.DataFrame(json.loads(done.stdout))


def score_files():
    return sw.query("SELECT name FROM files WHERE name LIKE 'scores%'")["name"].tolist()


@pytest.mark.slow
def test_an_edited_plug_in_gives_its_new_scores(toy, install):
    install("mine")
    run_study(evaluate=["mine", "match"])
    assert one(scores_in_a_new_process(), metric="mine").value == 1
    write("other_package.py", PLUG_IN.format(20))
    assert one(scores_in_a_new_process(), metric="mine").value == 20


@pytest.mark.parametrize("name", ["mine", "subjectivity"])
def test_a_plug_in_is_not_kept_whatever_its_name_and_whatever_it_builds(toy, install, matches, name):
    install(name, "import simworld\ndef make(): return simworld.DistributionMatch()\n")
    run = run_study(evaluate=[name.title()])
    assert run.evaluate().equals(run.evaluate())
    assert (len(matches), score_files()) == (2, [])


@pytest.mark.parametrize("evaluate", [[], ["mine"]])
def test_scores_that_the_first_release_kept_are_not_read(toy, install, evaluate):
    install("mine")
    run = run_study(evaluate=evaluate)
    add_file(run.database, run.id, "scores 0.1.0", json.dumps({"rows": [{"metric": "stale"}], "notes": []}).encode())
    assert set(run.evaluate()["metric"]) & {"stale", "mine", "tv"} == set(evaluate or ["tv"])


@pytest.mark.parametrize("evaluate", [[], ["match"], ["mine", "match", "persons"]])
def test_built_in_scores_are_computed_once(toy, install, matches, evaluate):
    install("mine")
    first = run_study(evaluate=evaluate).evaluate()
    again = sw.load_run().evaluate()
    pd.testing.assert_frame_equal(first, again, check_exact=True)
    assert (len(matches), again.attrs) == (1, first.attrs)


@pytest.mark.slow
def test_kept_scores_last_until_the_source_changes_and_are_then_replaced(toy, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(ROOT / "simworld", copy / "simworld", ignore=shutil.ignore_patterns("__pycache__"))
    run = run_study()
    run.evaluate()
    marked = json.loads(run.file("scores")) | {"rows": [{"metric": "kept"}]}
    add_file(run.database, run.id, "scores", json.dumps(marked).encode())
    assert scores_in_a_new_process(copy)["metric"].tolist() == ["kept"]
    with (copy / "simworld" / "core" / "metrics.py").open("a") as source:
        source.write("\ndef total_variation(p, q):\n    return np.abs(p - q).sum(axis=-1) * 0 + 0.25\n")
    assert one(scores_in_a_new_process(copy), metric="tv", question="tax", by="").value == 0.25
    assert score_files() == ["scores"]
