from pathlib import Path

import numpy as np
import pandas as pd
from helpers import write

import simworld as sw

QUALTRICS = """\
StartDate,ResponseId,Q1,Q2,Q3
Start Date,Response ID,"How good is it?<br>
Be honest.",Hours a week,What is your gender?
"{""ImportId"":""startDate""}","{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2_TEXT""}","{""ImportId"":""QID3""}"
1/2/2025 10:00,R_1,Good,3,Woman
1/2/2025 11:00,R_2,Poor,12,Man
1/2/2025 12:00,R_3,Excellent,0,woman
1/2/2025 13:00,R_4,Don't know,,Man
"""
SURVEYMONKEY = """\
Respondent ID,Which do you own?,,,Rate these,,Why?
,Car,Bike,Boat,Buses,Trains,Open-Ended Response
1,Car,,Boat,Agree,Disagree,They are late
2,,Bike,,Strongly agree,Agree,
3,Car,Bike,,Disagree,Neutral,No idea
"""
FORMS = """\
Timestamp,What is your age?,Which do you read?
2025/01/02 10:00,20,"Books, Papers, in print"
2025/01/02 11:00,30,Books
2025/01/02 12:00,20,"Papers, in print"
2025/01/02 13:00,40,"Books, Blogs"
2025/01/02 14:00,40,Blogs
"""


def drafted(cli, text):
    assert cli("inspect", write("export.csv", text), "-o", "drafts/survey.yaml").status == 0
    return sw.read_survey("drafts/survey.yaml"), Path("drafts/survey.yaml").read_text(encoding="utf-8")


def test_inspect_gives_rows_texts_and_counts(cli):
    found = cli("inspect", write("export.csv", QUALTRICS), "--json").json
    assert found["rows"] == 4
    assert found["columns"][2]["text"] == "How good is it? Be honest."
    assert found["columns"][4] == {"name": "Q3", "text": "What is your gender?", "counts": {"Woman": 2, "Man": 2}}


def test_a_qualtrics_draft_marks_its_guesses(cli):
    survey, text = drafted(cli, QUALTRICS)
    assert survey.people.source_ids.tolist() == ["R_1", "R_2", "R_3", "R_4"]
    assert list(survey.people.profiles) == ["gender"]
    assert survey.questions["Q1"].options == ("Poor", "Good", "Excellent", "Don't know")
    assert survey.questions["Q1"].ordered
    assert "GUESS: the order" in text
    np.testing.assert_equal(survey.people.recorded["Q2"], [3, 12, 0, np.nan])


def test_a_surveymonkey_draft_has_its_multi_select_and_grid(cli):
    survey, text = drafted(cli, SURVEYMONKEY)
    owned, buses, trains = survey.questions
    assert (owned.type, owned.options) == ("multi", ("Car", "Bike", "Boat"))
    assert survey.people.meets(owned.id, "Bike").tolist() == [False, True, True]
    assert (buses.text, trains.options) == ("Rate these Buses", ("Disagree", "Neutral", "Agree", "Strongly agree"))
    assert "open question" in text


def test_a_google_forms_draft_splits_lists_whose_labels_hold_commas(cli):
    survey, _ = drafted(cli, FORMS)
    (read,) = survey.questions
    assert set(read.options) == {"Books", "Papers, in print", "Blogs"}
    assert survey.people.meets(read.id, "Papers, in print").tolist() == [True, False, True, False, False]


def test_a_draft_keeps_awkward_text_and_spots_missing_codes(cli):
    labels = ["a: b", "#1", "- x", "true", 'say "hi"']
    frame = pd.DataFrame({"Is it {so}?": labels * 4, "scale": [1, 2, 3, -1, 99] * 4})
    survey, _ = drafted(cli, frame.to_csv(index=False))
    assert set(survey.questions[0].options) == set(labels)
    assert survey.people.recorded["scale"][:5].tolist() == [0, 1, 2, -1, -1]


def test_a_draft_never_replaces_a_file(cli):
    drafted(cli, FORMS)
    assert cli("inspect", "export.csv", "-o", "drafts/survey.yaml").status == 2


QUALTRICS_PARTS = """\
ResponseId,Q1_1,Q1_2,Q2_1,Q2_2,Q2_3,Q3_1,Q3_2,Q1_DO,age
Response ID,Rate - Bus,Rate - Tram,Rank - A,Rank - B,Rank - C,Own? - Car,Own? - Bike,Rate - Display Order,age
R_1,Agree,Agree,1,2,3,Car,,1|2,20
R_2,Disagree,Agree,2,1,3,Car,Bike,2|1,30
R_3,Neutral,NA,3,1,2,,Bike,1|2,NA
"""


def test_a_qualtrics_draft_has_its_grid_ranking_and_split_multi_select(cli):
    survey, _ = drafted(cli, QUALTRICS_PARTS)
    bus, tram, ranking, owned = survey.questions
    assert bus.options == tram.options == ("Disagree", "Neutral", "Agree")
    assert (bus.block, tram.block, tram.text) == ("Q1", "Q1", "Rate Tram")
    assert survey.people.recorded["Q1_2"].tolist() == [2, 2, -1]
    assert (ranking.id, ranking.type, ranking.options) == ("Q2", "ranking", ("A", "B", "C"))
    assert survey.people.meets("Q2", "B").tolist() == [False, True, True]
    assert (owned.id, owned.type, owned.options) == ("Q3", "multi", ("Car", "Bike"))
    assert list(survey.people.profiles) == ["age"]


def test_a_surveymonkey_write_in_is_not_a_choice(cli):
    survey, _ = drafted(cli, "Respondent ID,Own?,,\n,Car,Bike,Other (please specify)\n1,Car,,ski\n2,,Bike,sled\n")
    assert [question.options for question in survey.questions] == [("Car", "Bike")]


def test_a_surveymonkey_multi_select_exported_as_codes(cli):
    survey, _ = drafted(cli, "Respondent ID,Own?,,\n,Car,Bike,Boat\n1,1,,3\n2,,2,\n3,1,2,\n")
    assert survey.people.meets("Own?", "Bike").tolist() == [False, True, True]


def test_a_google_forms_draft_has_its_grid_and_no_addresses(cli):
    rows = "2025/01/02,a@x.org,Yes,Yes\n2025/01/03,b@x.org,Yes,No\n"
    survey, text = drafted(cli, f"Timestamp,Email Address,Ride? [Bus],Ride? [Tram]\n{rows}")
    assert [(each.text, each.options) for each in survey.questions] == [
        ("Ride? Bus", ("No", "Yes")),
        ("Ride? Tram", ("No", "Yes")),
    ]
    assert "@" not in text


def test_a_draft_in_another_language_stays_readable(cli):
    frame = pd.DataFrame({"번호": range(1, 21), "찬성합니까?": ["찬성 👍", "반대"] * 10})
    survey, text = drafted(cli, frame.to_csv(index=False))
    assert [question.options for question in survey.questions] == [("찬성 👍", "반대")]
    assert "👍" in text


def test_cells_that_list_every_option_are_a_ranking(cli):
    survey, _ = drafted(cli, "id,best\n1,A;B;C;\n2,B;A;C;\n3,C;A;B;\n4,A;C;B;\n")
    assert survey.questions["best"].type == "ranking"


def test_numbered_columns_that_ask_for_a_profile_get_its_names(cli):
    head = ["Q1,Q2,Q3,Q4", "How old are you?,Do you think of yourself as a...?,Highest level of education?,Tea?"]
    head.append(",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4)))
    rows = [
        f"{20 + n},{['Democrat', 'Republican'][n % 2]},{['School', 'College'][n % 3 % 2]},{['Yes', 'No'][n % 5 % 2]}"
        for n in range(50)
    ]
    write("export.csv", "\n".join(head + rows))
    assert cli("inspect", "export.csv", "-o", "survey.yaml").status == 0
    survey = sw.read_survey("survey.yaml")
    assert (list(survey.people.profiles), survey.questions.ids) == (["age", "party", "education"], ["Q4"])
