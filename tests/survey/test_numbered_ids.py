"""Ids such as 1.1 and 1.10 are different names, though as values they are the same number."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import SCALE, Fixed, write

import simworld as sw
from simworld.survey.harmonise import matching_question

SURVEY = """\
data: people.csv
profile: [sex]
questions:
- {id: 1.1, text: Tea, options: [Yes, No]}
- {id: 1.10, text: Milk, options: [Yes, No]}
"""
YES = {"1.1": 0.9, "1.10": 0.2}


def yes_shares(run):
    return (run.answers()["answer"] == "Yes").groupby(run.answers()["question_id"]).mean().to_dict()


@pytest.fixture
def frame():
    answers = {id: np.where(np.arange(400) < 400 * share, "Yes", "No") for id, share in YES.items()}
    people = pd.DataFrame({"sex": ["F", "M"] * 200, **answers})
    people.to_csv("people.csv", index=False)
    return people


@pytest.fixture
def survey(frame):
    return sw.read_survey(write("survey.yaml", SURVEY))


@pytest.fixture
def run(survey):
    mind = Fixed(**{"1.1": [1.0, 0.0], "1.10": [0.0, 1.0]})
    return sw.World([{"sex": "F"}, {"sex": "M"}], mind).survey(survey.questions)


def test_python_questions():
    questions = sw.Questions(sw.Question(id=id, text=f"Why {id}?") for id in ("1.1", "1.10"))
    assert [questions[id].text for id in (" 1.10", " 1.1")] == ["Why 1.10?", "Why 1.1?"]
    with pytest.raises(sw.InputError, match=r"there is no question '1\.100'"):
        questions["1.100"]
    with pytest.raises(sw.InputError, match="duplicate question id"):
        sw.Questions(sw.Question(id=id, text="?") for id in ("1", "1.0"))


def test_a_survey_file_and_its_columns(survey):
    assert {id: (answers == 0).mean() for id, answers in survey.people.recorded.items()} == YES
    assert survey.people.twins == {}
    assert len(survey.people.where({"1.10": "Yes"})) == 80


def test_one_column_does_not_stand_in_for_the_other(frame):
    with pytest.raises(sw.InputError, match=r"there is no column '1\.10'"):
        sw.read_survey(write("survey.yaml", SURVEY), frame.drop(columns="1.10"))


def test_the_sheet_that_has_the_column_is_read(frame):
    with pd.ExcelWriter("book.xlsx") as book:
        frame[["1.1", "sex"]].to_excel(book, sheet_name="first", index=False)
        frame[["1.10"]].to_excel(book, sheet_name="second", index=False)
    survey = sw.read_survey({"questions": [{"id": "1.10", "text": "Milk", "options": ["Yes", "No"]}]}, "book.xlsx")
    assert (survey.people.recorded["1.10"] == 0).mean() == YES["1.10"]


def test_a_title_is_not_taken_for_the_header():
    write("people.csv", "Wave,1.1\nsex,1.10\nF,Yes\nM,No\n")
    survey = sw.read_survey({"questions": [{"id": "1.10", "text": "Milk", "options": ["Yes", "No"]}]}, "people.csv")
    assert survey.people.recorded["1.10"].tolist() == [0, 1]


def test_grid_rows(frame):
    grid = {"id": "1", "text": "Do you like", "type": "grid", "rows": {"1.1": "tea?", "1.10": "milk?"}}
    survey = sw.read_survey({"questions": [grid | {"options": ["Yes", "No"]}]}, frame)
    assert survey.questions["1.10"].text == "Do you like milk?"
    assert {id: (answers == 0).mean() for id, answers in survey.people.recorded.items()} == YES


@pytest.mark.parametrize(("column", "label"), [("1.1", "Tea"), ("1.10", "Milk")])
def test_a_condition_on_a_multi_selects_column(frame, column, label):
    drinks = {"id": "drinks", "text": "?", "type": "multi", "columns": {"1.1": "Tea", "1.10": "Milk"}}
    survey = sw.read_survey({"questions": [drinks, {"id": "sex", "text": "?", "ask_if": {"drinks": column}}]}, frame)
    assert survey.questions["sex"].ask_if == ({"drinks": (label,)},)


def test_skip_logic_and_piping(survey):
    class Echo(Fixed):
        def text(self, batch):
            return [batch.question.worded(each.wording, dict(each.piped)) for each in batch.contexts]

    later = [
        sw.Question(id="2.1", text="{1.1} then {1.10}", ask_if={"1.10": "No"}),
        sw.Question(id="2.10", text="Never", ask_if={"1.1": "No"}),
    ]
    mind = Echo(**{"1.1": [1.0, 0.0], "1.10": [0.0, 1.0]})
    answers = sw.World([{}], mind).survey([*survey.questions, *later]).answers(status="ok")
    assert answers.set_index("question_id")["answer"].to_dict() == {"1.1": "Yes", "1.10": "No", "2.1": "Yes then No"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shares.csv", "question,option,share\n1.1,Yes,90\n1.1,No,10\n1.10,Yes,20\n1.10,No,80\n"),
        (
            "shares.yaml",
            "shares:\n- {question: 1.1, shares: {Yes: 90, No: 10}}\n- {question: 1.10, shares: {Yes: 20, No: 80}}",
        ),
    ],
)
def test_published_shares(survey, name, text):
    shares = sw.read_shares(write(name, text))
    assert {each.id: [line.shares[0] for line in shares.of(each)] for each in survey.questions} == {
        id: [share] for id, share in YES.items()
    }


def test_the_draft_that_inspect_writes(frame, cli):
    assert cli("inspect", "people.csv", "-o", "draft.yaml").status == 0
    survey = sw.read_survey("draft.yaml")
    assert {id: len(survey.people.where({id: "Yes"})) / 400 for id in survey.questions.ids} == YES
    # A draft's texts are the columns' names, and must not make one question pass for the other.
    assert matching_question(survey.questions["1.10"], survey.questions[:1]) is None


def test_a_runs_answers(run):
    assert [set(run.answers(question=id)["answer"]) for id in ("1.1", "1.10")] == [{"Yes"}, {"No"}]


def test_exports(run):
    wide = pd.read_csv(run.export("wide.csv", wide=True))
    assert (set(wide["1.1"]), set(wide["1.10"])) == ({"Yes"}, {"No"})
    long = pd.read_parquet(run.export("long.parquet"))
    assert long.groupby("question_id")["answer"].first().to_dict() == {"1.1": "Yes", "1.10": "No"}
    cells, about = pyreadstat.read_sav(str(run.export("wide.sav")), apply_value_formats=True)
    assert [set(cells[about.column_names[about.column_labels.index(text)]]) for text in ("Tea", "Milk")] == [
        {"Yes"},
        {"No"},
    ]


@pytest.mark.parametrize("coherent", [False, True])
def test_a_fit(survey, coherent):
    run = sw.World(survey.people, sw.Mind(fit=survey, coherent=coherent)).survey(survey.questions)
    assert yes_shares(run) == pytest.approx(YES, abs=0.07)


def test_a_study_file_names_one_of_them(survey):
    study = "population: {survey: survey.yaml}\nmind: {fit: survey.yaml}\nquestions: [1.10]\n"
    assert yes_shares(sw.run_study(write("study.yaml", study))) == pytest.approx({"1.10": 0.2}, abs=0.07)


def test_personas_in_treatments_and_edge_lists():
    people = [{"id": id} for id in ("1.1", "1.10", "2")]
    graph = sw.graphs.read(write("ties.csv", "source,target\n1.10,2\n"), directed=True)
    world = sw.World(people, Fixed(tax=[1.0, 0.0, 0.0]), graph=graph)
    committed = {"ids": ["1.10"], "answer": "Agree"}
    run = world.deliberate(SCALE, rounds=1, arms=["debate"], rule=sw.rules.DeGroot(), committed=committed)
    assert run.answers(round=1)["value"].tolist() == [0, 1, 0.5]


def test_a_cell_still_matches_a_code_that_is_the_same_number():
    description = {"missing": [9.9], "questions": [{"id": "q", "text": "?", "options": {1.1: "Low", 2: "High"}}]}
    survey = sw.read_survey(description, pd.DataFrame({"q": ["1.10", "1.1", "2.00", "9.90"]}))
    assert survey.people.recorded["q"].tolist() == [0, 0, 1, -1]
