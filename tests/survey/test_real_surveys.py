"""The product on real files. These skip where the files are absent."""

import json
import re

import pandas as pd
import pytest
from helpers import one, write

import simworld as sw


def test_held_out_gss_by_party_is_within_a_quarter_of_the_uniform_guess():
    past, fresh = sw.datasets.gss_spending().split(0.5, seed=1)
    run = sw.World(fresh.people, sw.Mind(fit=past), seed=1).survey(fresh.questions)
    for drawn in (False, True):
        scores = run.evaluate(sw.DistributionMatch(fresh, by="party", drawn=drawn))
        row = one(scores, metric="tv", question="all", by="party", group="all")
        assert (len(fresh.questions), scores["group"].nunique(), row.basis) == (18, 4, "held-out people")
        assert row.value <= row.baseline / 4


@pytest.mark.slow
def test_a_study_over_nonvoters(data, cli):
    survey = str(data / "nonvoters" / "survey.yaml")
    past, fresh = ({"survey": survey, "half": half} for half in ("first", "second"))
    result = cli(
        "run", write("study.yaml", {"population": fresh, "mind": {"fit": past}, "compare_with": fresh}), "--json"
    )
    assert result.json["counts"]["ok"] == 2918 * 45
    row = one(pd.DataFrame(result.json["scores"]), metric="tv", question="all", by="party", group="all")
    assert row.value <= row.baseline / 4


@pytest.mark.parametrize(
    ("name", "rows", "column", "counts"),
    [
        ("labels.sav", 5, "myord", {"low": 3, "medium": 1, "high": 1}),
        ("labels.dta", 5, "mylabl", {"Male": 3, "Female": 2}),
        ("user_missing.sav", 7, "mylabl", {"Male": 3, "Female": 2, "undetermined": 1}),
    ],
)
def test_labelled_files_load_with_no_options(data, cli, name, rows, column, counts):
    found = cli("inspect", data / "exports" / name, "--json", "-o", "survey.yaml").json
    assert (found["rows"], one(pd.DataFrame(found["columns"]), name=column).counts) == (rows, counts)
    assert len(sw.read_survey("survey.yaml")) == rows


@pytest.mark.slow
@pytest.mark.parametrize(("name", "header_rows", "rows"), [("qualtrics.csv", 3, 1198), ("surveymonkey.csv", 2, 550)])
def test_an_export_goes_from_inspect_to_a_scored_run(data, cli, name, header_rows, rows):
    path = data / "exports" / name
    found = cli("inspect", path, "--json").json
    raw = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, na_values=[""])[header_rows:]
    assert found["rows"] == len(raw) == rows
    assert [column["counts"] for column in found["columns"]] == [
        raw[n].str.strip().value_counts().to_dict() for n in raw
    ]
    assert cli("init", "mine", "--from", path).status == 0
    scores = pd.DataFrame(cli("run", "mine/study.yaml", "--json").json["scores"])
    row = one(scores, metric="tv", question="all", by="")
    assert row.basis == "held-out people"
    assert row.value < row.baseline / 3


@pytest.mark.slow
def test_the_nonvoters_questionnaire_with_its_multi_selects_and_skips(data):
    codebook = json.loads((data / "nonvoters" / "full_codebook.json").read_text(encoding="utf-8"))
    gates = {"Q22": ("Q20", [2]), "Q28": ("Q26", [1, 2, 3]), "Q29": ("Q26", [2, 3, 4])}
    gates |= {"Q31": ("Q30", [1]), "Q32": ("Q30", [2]), "Q33": ("Q30", [3, 4, 5])}
    questions = {}
    for column, entry in codebook.items():
        if entry.get("type") == "multi_select":
            id = column.partition("_")[0]
            question = {"id": id, "text": entry["question"], "type": "multi", "columns": {}, "not_selected": -1}
            questions.setdefault(id, question)["columns"][column] = entry["item"]
        elif re.match(r"Q\d", column):
            questions[column] = {
                "id": column,
                "text": f"{entry['question']} {entry.get('item', '')}",
                "options": entry["options"],
            }
    for id, (gate, codes) in gates.items():
        questions[id]["ask_if"] = {gate: codes}
    description = {
        "weight": "weight",
        "missing": [-1, "NA"],
        "profile": ["educ", "race"],
        "questions": list(questions.values()),
    }
    past, fresh = sw.read_survey(description, data / "nonvoters" / "respondents.csv").split(0.7)

    run = sw.World(fresh.people, sw.Mind(fit=past)).survey(fresh.questions, compare_with=fresh)
    for id, (gate, codes) in gates.items():
        lets_through = run.answers(question_id=gate)["answer"].isin([codebook[gate]["options"][str(c)] for c in codes])
        answers = run.answers(question_id=id)
        assert (answers["status"] == "ok").tolist() == lets_through[answers["persona_id"]].tolist()
        assert 0 < lets_through.sum() < len(fresh)
    scores = run.evaluate(sw.DistributionMatch())
    assert all(one(scores, metric="tv", question=id, item="").value < 0.05 for id in ("Q19", "Q28", "Q29"))
