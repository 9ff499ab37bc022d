"""Published toplines and crosstabs: as what a mind knows, and as what a backtest scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SCALE, stored, write
from server import question_in
from statements import OPTIONS, true_odds

import simworld as sw

PEOPLE = {"party": {"Left": 50, "Right": 50}, "town": {"Ash": 40, "Elm": 60}}
NEW = sw.Question(id="new", text="Statement 0.6 -1.1?", options=OPTIONS, ordered=True)
LONG = """\
question,option,party,share,n
Should taxes rise?,Agree,,40,1000
Should taxes rise?,Unsure,,15,1000
Should taxes rise?,Disagree,,45,1000
Should taxes rise?,Agree,Left,70,500
Should taxes rise?,Unsure,Left,10,500
Should taxes rise?,Disagree,Left,20,500
Should taxes rise?,Agree,Right,10,500
Should taxes rise?,Unsure,Right,20,500
Should taxes rise?,Disagree,Right,70,500
"""
BANNER = """\
Spring poll, table 4

Question;Option;Total;LEFT;Party: Right
Should taxes rise?;Agree;40%;70%;10%
;Unsure;15%;10%;20%
;Disagree;45%;20%;70%
;Base;1,000;500;500
"""


def polls(count=24, **columns):
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        text = f"Statement {rng.normal():.2f} {rng.normal():.2f}?"
        for party in ("", "Left", "Right"):
            odds = true_odds(f"{text}\nA. Disagree\nB. Unsure\nC. Agree", f"party: {party}")
            counts = rng.multinomial(size := 400 if party else 800, list(odds.values()))
            about = {"question": f"Q{number}", "text": text, "party": party, "n": size, **columns}
            rows += [
                about | {"option": label, "share": each / size} for label, each in zip(OPTIONS, counts, strict=True)
            ]
    pd.DataFrame(rows).to_csv("polls.csv", index=False)
    return "polls.csv"


def people():
    return sw.Population.from_margins(PEOPLE, 100)


@pytest.mark.parametrize(
    "table", [LONG + "Source: a spring poll,,,,\n", BANNER, LONG.replace("party", "group").replace(",,", ",Overall,")]
)
def test_a_published_question_is_answered_with_its_own_shares_however_they_are_laid_out(table):
    Path("poll.csv").write_text(table)
    run = sw.World(people(), sw.Mind(fit="poll.csv")).survey(SCALE)
    by_party = run.shares(by="party")
    assert by_party["share"].tolist() == pytest.approx([0.2, 0.1, 0.7, 0.7, 0.2, 0.1], abs=1e-3)
    assert (set(by_party["worth"]), set(run.shares()["worth"])) == ({500}, {1000})
    assert run.shares(by="town")["low"].isna().all()
    assert any("differ by town" in note for note in run.notes)
    assert run.basis["tax"] == "published shares (poll.csv)"


def test_people_of_one_group_have_that_groups_shares_and_error():
    Path("poll.csv").write_text(LONG)
    shares = sw.World(people().where(party="Left"), sw.Mind(fit="poll.csv")).survey(SCALE).shares()
    assert shares["share"].tolist() == pytest.approx([0.2, 0.1, 0.7], abs=1e-3)
    assert set(shares["worth"]) == {500}


def test_the_latest_asking_counts_and_scoring_against_it_is_marked():
    lines = [
        {"question": SCALE.text, "date": date, "shares": {"Agree": agree, "Unsure": 10, "Disagree": 90 - agree}}
        for date, agree in (("March 2023", 20), ("2023-11-02", 60), ("2019", 30))
    ]
    shares = sw.read_shares({"shares": lines})
    run = sw.World(people(), sw.Mind(fit=shares)).survey(SCALE, compare_with=sw.read_shares({"shares": lines[1:2]}))
    assert run.shares()["share"].tolist() == pytest.approx([0.3, 0.1, 0.6])
    assert set(run.shares()["date"]) == {"2023-11-02"}
    assert "may be the source" in run.evaluate().query("metric == 'tv'")["basis"].iloc[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG.replace("Should taxes rise?", "Q1"), "needs the question's wording"),
        (LONG.replace("Left,70", "Left,170"), "party 'Left'.*add up to 200"),
        (LONG.replace("Should taxes rise?,Unsure,,", ",Unsure,,"), "row 3: the `question` is empty"),
        ("question,option,party,share\nAny tax?,Yes,Left,40\nAny tax?,No,Left,60\n", "no shares for everyone"),
    ],
)
def test_a_table_that_cannot_be_learned_from_says_why(table, message):
    Path("poll.csv").write_text(table)
    with pytest.raises(sw.InputError, match=message):
        sw.Mind(fit="poll.csv")


@pytest.mark.model
def test_crosstabs_test_a_model_in_place_of_respondents_and_are_stored_with_the_run(server, cli):
    server.forecast = true_odds
    question = {"id": "new", "text": NEW.text, "options": OPTIONS, "ordered": True}
    mind = {"fit": polls(year=2021, country="Freedonia"), **server.model}
    study = {"population": {"margins": PEOPLE, "size": 100}, "questions": [question, "Q3"], "mind": mind}
    assert cli("run", write("study.yaml", study)).status == 0
    run = sw.load_run()
    (prompt,) = (each for each in server.prompts if question_in(each) == NEW.text)
    assert "Place: Freedonia\nDate of the fieldwork: 2021" in prompt
    assert prompt.count("- party: Left: ") == 6
    assert run.mind["questions"]["new"]["tested_on"] == 24
    assert run.mind["questions"]["Q3"]["kind"] == "published"
    shares = run.shares(by="party").query("question == 'new'")
    assert (shares["high"] - shares["low"]).max() < 0.2
    assert run.shares(by="town")["low"].isna().all()
    sw.Mind(**mind).save("polls.mind")
    Path("polls.csv").unlink()
    assert stored(run.rerun()) == stored(run)
    loaded = sw.World(run.people, sw.Mind.load("polls.mind")).survey(run.questions)
    assert stored(loaded) == stored(run)


@pytest.mark.model
def test_they_stand_beside_respondents(toy, server):
    run = sw.World(toy.people, sw.Mind([toy, polls()], **server.model)).survey([SCALE, NEW])
    assert [each["kind"] for each in run.mind["questions"].values()] == ["known", "new"]
    assert run.mind["questions"]["new"]["tested_on"] > 24


@pytest.mark.model
def test_a_backtest_scores_a_model_on_toplines_beside_the_labels_alone(server, cli):
    server.forecast = true_odds
    server.says = lambda prompt: "No." if question_in(prompt) == "Statement 0.13 -0.13?" else None
    found = cli("backtest", polls(40), "--model", "openai:test", "--base-url", server.model["base_url"], "--json")
    table = pd.DataFrame(found.json["scores"]).pivot(index="predictor", columns="metric", values="value")
    assert "39 questions" in found.json["title"] and "1 left out, since a model failed" in found.json["title"]
    assert table["group_tv"][["simworld", "model alone"]].max() < 0.04 < 0.15 < table["group_tv"]["labels only"]
    assert table["score"]["uniform guess"] == pytest.approx(0, abs=1e-9)
    assert table["score"]["model alone"] > 90
    assert 0.9 < table["coverage"]["simworld"] < 1
    for prompt in server.prompts:
        assert prompt.count(question_in(prompt)) == 1
    with pytest.raises(sw.InputError, match="only `blocks`"):
        sw.backtest("polls.csv", "people")


def test_without_a_total_the_first_of_the_fields_with_as_many_people_is_added_up():
    lines = [
        {"question": "Any tax?", "group": {f"field{n}": value}, "n": 100, "shares": {"Yes": 40 + n, "No": 60 - n}}
        for n in range(20)
        for value in "ab"
    ]
    asked = sw.Question(id="tax", text="Any tax?", options=["Yes", "No"])
    run = sw.World(people(), sw.Mind(fit=sw.read_shares({"shares": lines}))).survey(asked)
    assert run.shares()["share"].tolist() == pytest.approx([0.4, 0.6], abs=1e-3)
