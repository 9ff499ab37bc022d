import json
import os
from importlib.util import find_spec
from pathlib import Path

# Each of xdist's workers has a core, and more threads than that would only get in each other's way.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from helpers import ROOT, Result, write_toy_survey
from server import Server

import simworld as sw
from simworld.cli.main import main

DATA = Path(os.environ.get("SIMWORLD_DATA", ROOT.parent / "shared" / "data")).resolve()
NEED_TORCH = () if find_spec("torch") else ("torch", "transformers", "sentence_transformers", "peft")
collect_ignore = ["minds/backends/test_hf.py", "train/test_training.py"] if NEED_TORCH else []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(ModuleNotFoundError) and call.excinfo.value.name in NEED_TORCH:
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], "torch is not installed")
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own folder, so the default database is its own, and sees none of the user's keys."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "LANGSMITH_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real surveys are not at {DATA}; set SIMWORLD_DATA")
    return DATA


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def toy(tmp_path):
    """A survey of invented people, written to toy.csv and toy.yaml."""
    return sw.read_survey(write_toy_survey(tmp_path))


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        return Result(status, out, err, json.loads(out) if "--json" in arguments and out else None)

    return run
