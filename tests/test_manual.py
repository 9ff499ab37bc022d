"""The manual's examples run, its commands parse and its links lead somewhere."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, SCALE, SMALL_MODEL, TOY_SURVEY, write

import simworld as sw
from simworld.cli.main import parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def pages(found):
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pytest.mark.model
@pages([page for page in PAGES[1:] if blocks(page, "python")])
def test_the_python_examples_run(page, server, toy, monkeypatch):
    """They are given the names that they take for granted, a small model, and a loopback server for a hosted one."""
    import mesa

    monkeypatch.setenv("OPENAI_BASE_URL", server.model["base_url"])
    survey = sw.read_survey(write("past.yaml", TOY_SURVEY.replace("Left", "Democrat")))
    write(
        "pilot.yaml",
        TOY_SURVEY.replace("Left", "Democrat")
        .split("  - {id: pet")[0]
        .replace("taxes rise", "tolls rise")
        .replace("id: tax", "id: toll, column: tax"),
    )
    people, mind = survey.people.sample(6, seed=1), sw.Mind(survey, **server.model)
    world = sw.World(people, mind)
    names = {"sw": sw, "np": np, "pd": pd, "mesa": mesa, "survey": survey, "past": survey, "real": survey}
    names |= {"people": people, "mind": mind, "world": world, "question": SCALE, "questions": survey.questions}
    names |= {"distances": np.abs(np.subtract.outer(range(6), range(6))), "k": 2, "weights": np.ones(6)}
    names["run"] = world.deliberate(SCALE, rounds=2, compare_with=survey) if "run." in page.read_text("utf-8") else None
    for code in blocks(page, "python"):
        code = code.replace(".pool(60)", '.pool(6, ["Why?", "How?"])').replace(
            'by="party")\nmind', 'by="party", steps=1, batch=1, layers=1, questions="tax", check_size=2)\nmind'
        )
        exec(re.sub(r"hf:HuggingFaceTB/[\w.-]+", SMALL_MODEL, code), names)


@pages(PAGES)
def test_the_commands_parse_and_the_yaml_loads(page):
    for line in (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()):
        if line.startswith("simworld "):
            assert parser().parse_args(shlex.split(line, comments=True)[1:]).command
    assert all(yaml.safe_load(block) for block in blocks(page, "yaml"))


@pages(PAGES)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
