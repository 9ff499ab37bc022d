"""What the package promises as a whole: its schemas, its layers, its light imports and its stored formats."""

import ast
import json
import re
import runpy
import subprocess
import sys
from importlib.metadata import version

import jsonschema
import networkx as nx
import pytest
import yaml
from helpers import ROOT, TOY_SURVEY, write

import simworld as sw

# Each imports only from those before it.
LAYERS = "core survey datasets graphs rules minds plan store simulation evaluate panel report study".split()  # noqa: SIM905
LAYERS += ["experiments", "validation", "train", "world", "study_file", "cli", "viz", "__main__"]
MIND_LAYERS = ["backends", "regression", "llm", "unseen"]


def faults(cli, kind, text):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema", kind).out))
    return [each.message for each in validator.iter_errors(json.loads(json.dumps(yaml.safe_load(text), default=str)))]


def test_the_schemas_are_those_of_the_models():
    for name, text in runpy.run_path(str(ROOT / "tools" / "schemas.py"))["texts"]().items():
        assert (ROOT / "simworld" / "schemas" / name).read_text() == text, "run python tools/schemas.py"


def test_the_schemas_take_every_example_and_catch_typing_errors(cli):
    studies = [path.read_text("utf-8") for path in (*ROOT.glob("scenarios/*.yaml"), *ROOT.glob("simworld/cli/*.yaml"))]
    studies.append(re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "studies.md").read_text("utf-8"), re.DOTALL)[1])
    assert [faults(cli, "study", text) for text in studies] == [[]] * len(studies)
    assert faults(cli, "survey", TOY_SURVEY) == []
    for right, wrong in (("rounds:", "round:"), ("groups", "grups"), ("size: 6", "sise: 6"), ("ordered", "orderd")):
        assert faults(cli, "study", studies[-1].replace(right, wrong))
    assert faults(cli, "survey", TOY_SURVEY.replace("bands", "band"))


@pytest.mark.parametrize("kind", ["study", "survey"])
def test_every_key_in_a_schema_has_a_description(cli, kind):
    schema = json.loads(cli("schema", kind).out)
    parts = {kind: schema, **schema["$defs"]}
    keys = {f"{name}.{key}": about for name, part in parts.items() for key, about in part["properties"].items()}
    assert len(keys) > 30
    assert [key for key, about in keys.items() if len(about.get("description", "").split()) < 3] == []


def test_the_version_is_the_installed_one():
    assert sw.__version__ == version("simworld")


def test_the_real_survey_files_fit_the_schema(cli, data):
    paths = [data / "nonvoters" / "survey.yaml", data / "america_in_one_room" / "before.yaml"]
    assert [faults(cli, "survey", path.read_text("utf-8")) for path in paths] == [[], []]


def imports():
    """An edge from each module to those that it imports, inside functions and for type checking too."""
    paths = (ROOT / "simworld").rglob("*.py")
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}
    graph = nx.DiGraph()
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simworld"):
                inner = (f"{node.module}.{each.name}" for each in node.names)
                graph.add_edges_from((name, each if each in modules else node.module) for each in inner)
    return graph.subgraph(set(graph) - {"simworld"})


def test_imports_point_one_way():
    for pair in imports().edges:
        own, other = (name.split(".") for name in pair)
        assert LAYERS.index(other[1]) <= LAYERS.index(own[1]), pair
        if own[1] == other[1] == "minds" and {own[2], other[2]} <= set(MIND_LAYERS):
            assert MIND_LAYERS.index(other[2]) <= MIND_LAYERS.index(own[2]), pair


def test_there_are_no_circles_of_imports():
    graph = imports().copy()
    # The parts of the Mesa model, a mind and a question name the type of their whole, in annotations only.
    graph.remove_edges_from([(part, "simworld.simulation.model") for part in graph if ".simulation." in part])
    graph.remove_edge("simworld.survey.question_types", "simworld.survey.question")
    graph.remove_edge("simworld.minds.preparation", "simworld.minds.mind")
    assert list(nx.simple_cycles(graph)) == []


@pytest.mark.slow
def test_help_imports_nothing_heavy_and_a_fitted_run_no_torch(toy):
    write("study.yaml", {"population": {"survey": "toy.yaml"}, "mind": {"fit": "toy.yaml"}, "compare_with": "toy.yaml"})
    script = """
import contextlib, sys
from simworld.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert not {"numpy", "pandas", "pydantic"} & sys.modules.keys()
assert main(["run", "study.yaml"]) == main(["report", "-o", "report.html"]) == 0
assert not {"torch", "transformers", "distributed"} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
