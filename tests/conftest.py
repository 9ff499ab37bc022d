import json
import os
import sys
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
IMPORT_TORCH = ("test_hf.py", "test_hf_models.py", "test_int8.py", "test_pins.py", "test_training.py", "test_loop.py")
IMPORT_OTHERS = ("test_report.py", "test_reading.py", "test_dask.py", "test_live_view.py")
PROVIDERS = ("OPENAI_", "ANTHROPIC_", "OLLAMA_", "AZURE_OPENAI_", "GEMINI_", "OPENROUTER_", "LANGSMITH_")
HEAVY_MARKS = {"model", "browser", "dask", "slow"}
HEAVY_MODULES = {"torch", "transformers", "sentence_transformers", "playwright", "kaleido", "distributed"}


class NoHeavyImports:
    """With --quick, a test that lacks its mark fails, and does not slow the run down unnoticed."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name in HEAVY_MODULES:
            raise ImportError(f"--quick does not load {name}. Mark the test as model, browser or dask.")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out real models, browsers, Dask and slow tests")
    parser.addoption("--rest", action="store_true", help="run only the tests that --quick leaves out")


def pytest_configure(config):
    if config.getoption("quick"):
        sys.meta_path.insert(0, NoHeavyImports)
        config.option.markexpr = config.option.markexpr or " and ".join(f"not {mark}" for mark in sorted(HEAVY_MARKS))


def pytest_ignore_collect(collection_path, config):
    """These import torch, Playwright or Dask as they are collected."""
    quick = config.getoption("quick")
    if collection_path.name in IMPORT_TORCH and (NEED_TORCH or quick):
        return True
    if collection_path.name in IMPORT_OTHERS and quick:
        return True


def pytest_collection_modifyitems(config, items):
    def is_heavy(item):
        return item.path.name in (*IMPORT_TORCH, *IMPORT_OTHERS) or any(map(item.get_closest_marker, HEAVY_MARKS))

    if config.getoption("rest"):
        config.hook.pytest_deselected(items=[item for item in items if not is_heavy(item)])
        items[:] = filter(is_heavy, items)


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
    for name in [name for name in os.environ if name.startswith(PROVIDERS)]:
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
