"""The manual's Python and commands run, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, SCALE, TOY_SURVEY, toy_frame, write
from manual import blocks, commands, follow

import simworld as sw
from simworld.cli.main import parser

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
SELF_CONTAINED = [DOCS / "tutorial.md", *sorted((DOCS / "recipes").glob("*.md"))]
TOPICS = [page for page in PAGES if page not in SELF_CONTAINED]
SHORT_TRAINING = {"steps": 1, "batch": 1, "layers": 1, "check_size": 2}
# These make an example quick, or aim it at this machine.
SMALLER = {
    ".pool(60)": '.pool(6, ["Why?", "How?"])',
    'survey, by="party")\nmind': f'survey, by="party", questions="tax", **{SHORT_TRAINING})\nmind',
    "--set by=party -o my-adapter": "--set questions=tax -o adapter"
    + "".join(f" --set {key}={value}" for key, value in SHORT_TRAINING.items()),
    "--set by=party -o polls-adapter": "--set steps=0 --set check_size=2 -o polls-adapter",
    "-o answers.csv": "--size 2",
    "simworld demo": "simworld demo --size 2 --model hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    "--workers 4": "--workers 2",
    "--scheduler tcp://10.0.0.5:8786": "--over seed=1,2",
    "sample(18": "sample(4",
    "size: 18": "size: 4",
}


def pages(found):
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def having(language):
    return pages([page for page in TOPICS if any(each == language and not title for each, title, _ in blocks(page))])


@pytest.fixture
def hosted(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.model["base_url"])
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    return server


@pytest.fixture
def survey(toy):
    return sw.read_survey(write("survey.yaml", TOY_SURVEY.replace("Left", "Democrat")))


@pytest.mark.model
@pages(SELF_CONTAINED)
def test_the_tutorial_and_each_recipe_work_in_an_empty_folder(page, cli, hosted):
    follow(page, cli, hosted, {}, SMALLER)
    assert set(sw.runs()["status"]) == {"finished"}


@pytest.mark.model
@having("python")
def test_the_python_examples_run(page, hosted, survey, cli):
    """They are given the names that they take for granted."""
    import mesa

    described = Path("survey.yaml").read_text()
    write("past.yaml", described)
    pilot = described.split("  - {id: pet")[0].replace("taxes rise", "tolls rise")
    write("pilot.yaml", pilot.replace("id: tax", "id: toll, column: tax"))
    people, mind = survey.people.sample(6, seed=1), sw.Mind(survey, **hosted.model)
    world = sw.World(people, mind)
    names = {"sw": sw, "np": np, "pd": pd, "mesa": mesa, "survey": survey, "past": survey, "real": survey}
    names |= {"people": people, "mind": mind, "world": world, "question": SCALE, "questions": survey.questions}
    names |= {"distances": np.abs(np.subtract.outer(range(6), range(6))), "k": 2, "weights": np.ones(6)}
    names["run"] = world.deliberate(SCALE, rounds=2, compare_with=survey) if "run." in page.read_text("utf-8") else None
    follow(page, cli, hosted, names, SMALLER, ["python"])


@pytest.mark.model
@having("sh")
def test_the_commands_run(page, hosted, survey, cli):
    """They are given the files that they take for granted, and two stored runs."""
    text = "\n".join(text for language, _, text in blocks(page) if language == "sh")
    for name, make in FILES.items():
        if name in text:
            make(name)
    survey = sw.read_survey("survey.yaml")
    if re.search("RUN|crosstab|simworld runs", text) and "--message" not in text:
        for seed in (1, 2):
            sw.World(survey.people.sample(6, seed), sw.Mind(survey, **hosted.model)).deliberate(
                [SCALE, sw.Question(id="why", text="Why?")], rounds=2
            )
    follow(page, cli, hosted, {}, SMALLER, ["sh"])


def write_survey(name):
    """With enough questions to hold blocks out."""
    table = toy_frame(300).assign(gender=["F", "M"] * 150)
    more = {f"q{n}": np.random.default_rng(n).choice(["No", "Yes"], 300) for n in range(12)}
    table.assign(**more).to_csv("toy.csv", index=False)
    described = TOY_SURVEY.replace("Left", "Democrat").replace("extra:", "  gender: gender\nextra:")
    write(name, described + "".join(f'  - {{id: {id}, text: "Is {id} good?", options: [No, Yes]}}\n' for id in more))


def write_study(name):
    write_survey("survey.yaml")
    mind = {"fit": "survey.yaml", "model": "openai:NAME", "prices": {"input": 1, "output": 1}}
    people = {"survey": "survey.yaml", "size": 12}
    write(name, {"population": people, "questions": ["tax"], "mind": mind, "deliberation": {"rounds": 1}})


def write_archive(name):
    import pyreadstat

    table = toy_frame(200).assign(V1=range(200), educ=[1, 2] * 100, Q5=[1, 2, -9, 99] * 50)
    table = table.rename(columns={"w": "wt_post", "tax": "Q2_1", "party": "Q2_2"})
    pyreadstat.write_sav(table.drop(columns="id"), name)


def write_polls(name):
    rng, rows = np.random.default_rng(0), []
    for number, party in ((number, party) for number in range(32) for party in ("", "Democrat", "Right")):
        about = {"question": f"Is plan {number} good?", "party": party, "place": "Germany", "year": 2025}
        rows += [about | {"option": a, "share": b} for a, b in zip(("No", "Yes"), rng.dirichlet([5, 5]), strict=True)]
    pd.DataFrame(rows).to_csv(name, index=False)


def write_experiments(name):
    rows = [(f"Plan {n // 4} is good", f"Reason number {n}.", n % 5, 1) for n in range(24)]
    pd.DataFrame(rows, columns=["statement", "text", "effect", "se"]).to_csv(name, index=False)


def write_demo(name):
    shutil.copytree(ROOT / "storage", "storage", ignore=shutil.ignore_patterns("*.db*", "*.html"))
    gss = sw.datasets.gss_spending()
    world = sw.World(gss.people.sample(6), sw.Mind(gss, "openai:NAME"), db=name)
    world.deliberate(gss.questions["natarms"], rounds=2)


FILES = {
    "survey.yaml": write_survey,
    "age,gender": lambda name: write_survey("survey.yaml"),
    "next_year.yaml": write_survey,
    "study.yaml": write_study,
    "export.csv": lambda name: toy_frame().rename(columns={"w": "weight"}).to_csv(name, index=False),
    "archive.sav": write_archive,
    "polls.csv": write_polls,
    "bank.csv": write_polls,
    "experiments.csv": write_experiments,
    "drafts.csv": lambda name: write(name, "message,text\nbuses,It pays for buses.\nshops,It helps shops.\n"),
    "pilot.csv": lambda name: write(name, "message,effect,se\nbuses,4.5,2\n"),
    "storage/demo.db": write_demo,
}


@pages(PAGES)
def test_the_commands_parse_and_the_yaml_loads(page):
    for language, _, text in blocks(page):
        if language in ("sh", "powershell"):
            assert all(parser().parse_args(words[1:]).command for words in commands(text) if words[0] == "simworld")
        assert language != "yaml" or yaml.safe_load(text)


@pages(PAGES)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.slow
def test_the_site_builds_with_a_reference_that_can_be_searched_and_fails_on_a_broken_link(tmp_path):
    def build(root):
        command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path / "site"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    done = build(ROOT)
    assert done.returncode == 0, done.stderr
    index = (tmp_path / "site" / "search" / "search_index.json").read_text("utf-8")
    assert all(each in index for each in ("train_adapter", "compare_with", "--retry-failed", "small_world", "Worth"))
    Path("docs").mkdir()
    write("docs/index.md", "[lost](index.md#nowhere)")
    settings = yaml.safe_load((ROOT / "mkdocs.yml").read_text("utf-8"))
    write("mkdocs.yml", {key: settings[key] for key in ("site_name", "strict", "validation")})
    assert "nowhere" in (broken := build(tmp_path)).stderr and broken.returncode
