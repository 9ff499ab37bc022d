import json

import networkx as nx
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from helpers import SCALE, Fixed, personas

import simworld as sw

FORMULA = '=HYPERLINK("x")\x07'
QUESTIONS = [
    SCALE,
    sw.Question(id="own it", text="Own?", type="multi", options=["Car", "Bike"], ask_if={"party": "Left"}),
    sw.Question(id="2nd", text="Degrees?", type="numeric", min=-9, max=-1),
    sw.Question(id="why", text="Why?"),
]


class Tricky(Fixed):
    def text(self, batch):
        return [FORMULA] * len(batch)


@pytest.fixture
def run():
    return sw.World(personas(4), Tricky(tax=[0, 0, 1], **{"own it[Car]": [0, 1]})).survey(QUESTIONS)


@pytest.mark.parametrize(
    ("name", "read"), [("a.csv", pd.read_csv), ("a.xlsx", pd.read_excel), ("a.parquet", pd.read_parquet)]
)
def test_long_and_wide(run, name, read):
    long = read(run.export(name))
    assert len(long) == 4 * 5
    assert long.query("question_id == 'tax'")["answer"].tolist() == ["Agree"] * 4
    wide = read(run.export(name, wide=True))
    assert wide["party"].tolist() == ["Left", "Right"] * 2
    assert wide["own it_1"].astype(object).fillna("").tolist() == ["Selected", ""] * 2
    assert wide["2nd"].between(-9, -1).all()


@pytest.mark.parametrize(("name", "read"), [("a.sav", pyreadstat.read_sav), ("a.dta", pyreadstat.read_dta)])
def test_spss_and_stata_read_back_with_their_labels(run, name, read):
    frame, meta = read(str(run.export(name)))
    assert meta.column_names_to_labels["tax"] == SCALE.text
    assert meta.variable_value_labels["tax"] == {1: "Disagree", 2: "Unsure", 3: "Agree"}
    assert meta.variable_value_labels["own_it_1"] == {0: "Not selected", 1: "Selected"}
    assert frame["tax"].tolist() == [3] * 4
    question = {"id": "tax", "text": "?", "options": list(SCALE.options)}
    people = sw.read_survey({"data": name, "profile": ["party"], "questions": [question]}).people
    assert len(people.where(party="Left", tax="Agree")) == 2
    assert len(read(str(run.export(name, wide=False)))[0]) == 4 * 5


def test_text_that_starts_like_a_formula_stays_text(run):
    assert pd.read_csv(run.export("a.csv", wide=True))["why"][0] == f"'{FORMULA}"
    cells = [cell for row in openpyxl.load_workbook(run.export("a.xlsx"))["answers"] for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}


def test_transcript_and_graph():
    run = sw.World(personas(3), Fixed(), graph=nx.path_graph(3)).deliberate(SCALE, rounds=1, arms=["debate"])
    lines = [json.loads(line) for line in run.export("talk.jsonl").read_text().splitlines()]
    assert [(line["text"], line["heard_by"]) for line in lines][2] == ("I am persona 2.", [1, 2])
    graph = nx.read_graphml(run.export("net.graphml"))
    assert (sorted(graph.edges), graph.nodes["1"]["party"]) == ([("0", "1"), ("1", "2")], "Right")


@pytest.mark.parametrize("name", ["a.docx", "a.graphml", "simworld.db"])
def test_what_cannot_be_exported_is_refused(run, cli, name):
    assert cli("export", "-o", name).status == 2
    assert len(sw.runs()) == 1
