"""The package works once it is installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, SMALL_MODEL

pytestmark = pytest.mark.model


def run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_run_ask_and_demo_work(origin, tmp_path, server):
    """The libraries are this environment's own, since installing torch again would take minutes."""
    source, target, pip = tmp_path / "source", tmp_path / "installed", (sys.executable, "-m", "pip")
    shutil.copytree(ROOT / "simworld", source / "simworld", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", source)
        (requirement,) = Path("dist").glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
        ):
            run("git", *step, cwd=source)
        requirement = f"git+{source.as_uri()}"
    run(*pip, "install", "--no-deps", "--no-compile", "--target", target, requirement)
    shutil.rmtree(source)
    own = {path.relative_to(ROOT) for path in (ROOT / "simworld").rglob("*.*") if "__pycache__" not in path.parts}
    assert [path for path in own if not (target / path).exists()] == []

    settings = {"env": os.environ | {"PYTHONPATH": str(target), "SIMWORLD_LOCAL_MODELS": "0"}}
    assert str(target) in run(sys.executable, "-c", "import simworld; print(simworld.__file__)", **settings)
    simworld = target / "bin" / "simworld"
    run(simworld, "init", "mine", **settings)
    assert "held-out people" in run(simworld, "run", "mine/study.yaml", **settings)
    hosted = "--model", server.model["model"], "--base-url", server.model["base_url"]
    assert "Democrat" in run(
        simworld, "ask", "Is it good?", "--options", "No,Yes", "--by", "party", *hosted, **settings
    )
    assert "How far to trust" in run(simworld, "demo", "--size", 2, "--model", SMALL_MODEL, **settings)
