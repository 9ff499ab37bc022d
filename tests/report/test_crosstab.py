"""Banner tables, the order of groups, and exports that keep the source's codes."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from helpers import Fixed, one, personas, write

import simworld as sw
from simworld.survey.scales import natural_order

SATISFIED = {5: "Very", 4: "Fairly", 3: "Neither", 2: "Not very", 1: "Not at all", 8: "Don't know"}
AGES = ["18-29", "30-44", "45-64", "65+"]
DESCRIPTION = {
    "profile": {"age": "age", "sex": {"labels": {2: "Female", 1: "Male"}}},
    "extra": ["children", "postcode"],
    "questions": [
        {"id": "voted", "text": "Voted?", "options": {0: "No", 1: "Yes"}, "missing": [-9]},
        {"id": "sat", "text": "=Satisfied <b>?", "ordered": True, "options": SATISFIED},
        {"id": "hours", "text": "Hours?", "type": "numeric"},
        {"id": "own", "text": "Own?", "type": "multi", "columns": {"car": "Car", "bike": "Bike"}},
    ],
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    values = {"age": AGES, "sex": [1, 2], "voted": [0, 1, 1, -9], "sat": list(SATISFIED), "children": [0, 2, 10]}
    values |= {"postcode": ["01234", "99999"], "hours": range(40), "car": [0, 1], "bike": [0, 0, 1]}
    return pd.DataFrame({name: rng.choice(each, 600) for name, each in values.items()})


@pytest.fixture
def run(rows):
    fit = sw.read_survey(DESCRIPTION, rows)
    return sw.World(fit.people, sw.Mind(fit), seed=1).survey(fit.questions)


def test_the_total_agrees_with_the_respondents_own_figures(run, rows):
    total = run.crosstab().frame
    top, mean = one(total, row="Net: Very + Fairly"), one(total, row="Mean (5 = Very, 1 = Not at all)")
    share, scale = rows["sat"].isin([4, 5]).mean(), rows["sat"][rows["sat"] != 8]
    assert (top.value, top.high - top.low) == pytest.approx(
        (share, 3.92 * np.sqrt(share * (1 - share) / 600)), rel=0.01
    )
    assert (mean.value, mean.high - mean.low) == pytest.approx((scale.mean(), 3.92 * scale.sem()), rel=0.01)
    hours = one(total, question="hours")
    assert (hours.value, hours.high - hours.low) == pytest.approx(
        (rows["hours"].mean(), 3.92 * rows["hours"].sem()), rel=0.01
    )
    assert one(total, row="Bike").value == pytest.approx(rows["bike"].mean(), abs=0.002)
    assert one(total, question="voted", row="Yes").respondents == (rows["voted"] >= 0).sum()


def test_banners_stand_side_by_side_and_agree_with_shares(run, rows):
    tables = run.crosstab(["AGE", ["sex", "age"]], questions="sat", nets={"Happy": ["very", "Fairly", "Neither"]})
    table = tables.table.droplevel("question")
    assert list(table)[:6] == ["Total", *(f"age: {age}" for age in AGES), "sex × age: Female, 18-29"]
    assert table.loc["Base: real respondents", "age: 65+"] == str((rows["age"] == "65+").sum())
    shares = run.shares(["sex", "age"]).query("question == 'sat' and sex == 'Male' and age == '65+'")
    cells = tables.frame.query("group == 'Male, 65+'")
    assert cells[["value", "low", "high"]][:6].to_numpy() == pytest.approx(shares[["share", "low", "high"]].to_numpy())
    assert one(cells, kind="net").value == pytest.approx(shares["share"][:3].sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "shoe"}, "no profile or extra field 'shoe'"),
        ({"by": [["age", "Age"]]}, "twice"),
        ({"nets": {"X": ["Vry"]}}, "net 'X'"),
    ],
)
def test_a_table_that_cannot_be_made_says_why(run, arguments, message):
    with pytest.raises(sw.InputError, match=message):
        run.crosstab(**arguments)


def test_the_command_the_workbook_and_the_report_hold_the_tables(run, cli):
    assert "Net: Not very + Not at all" in " ".join(cli("crosstab", "--by", "age", "--by", "sex,age").out.split())
    assert "Female, 65+" in cli("show", "--by", "sex", "--by", "age").out
    assert cli("crosstab", "--by", "age", "--net", "Happy=Very+Fairly", "-o", "t.xlsx").status == 0
    sheet = openpyxl.load_workbook("t.xlsx")["tables"]
    (net,) = [row for row in sheet.iter_rows(values_only=True) if row[0] == "Happy"]
    assert list(net[1:]) == pytest.approx(
        run.crosstab("age").frame.query("row == 'Net: Very + Fairly'")["value"].tolist()
    )
    assert "simulated" in sheet["A1"].value
    assert not any(cell.data_type == "f" for row in sheet for cell in row)
    assert cli("report", "--by", "age", "--by", "sex,age", "-o", "r.html").status == 0
    page = Path("r.html").read_text()
    assert (">sex × age: Male, 65+</th>" in page, "Satisfied <b>" in page) == (True, False)


def test_a_deliberation_has_tables_for_its_start_and_its_end_and_only_the_start_has_intervals(toy):
    run = sw.World(toy.people.sample(24), sw.Mind(toy)).deliberate(
        toy.questions["tax"], rule="degroot", arms=["debate"]
    )
    tables = run.crosstab("party")
    assert [title[-14:] for title in tables.table.index.unique("question")] == ["(at the start)", "(after debate)"]
    assert (tables.frame["low"].isna() == (tables.frame["round"] > 0)).all()


@pytest.mark.parametrize(
    "labels",
    [
        ["Under 18", "18-29", "30-44", "65+", "Refused"],
        ["Less than $40k", "$40-75k", "$75-125k", "$125k or more"],
        ["None", "$1 - $9,999", "$10,000 - $24,999", "$100,000 or more"],
        ["<35", "35-49", "50+"],
        ["-2", "-1", "0", "2", "10"],
        ["Low", "Medium", "High", "Don't know"],
        ["Strongly disagree", "Disagree", "Agree", "Strongly agree"],
    ],
)
def test_bands_and_scales_come_back_in_order(labels):
    assert natural_order(sorted(labels)) == labels
    run = sw.World([{"field": each} for each in labels], Fixed()).survey(
        sw.Question(id="q", text="?", options=["A", "B"])
    )
    assert run.shares("field")["group"].unique().tolist() == labels


@pytest.mark.parametrize(
    "labels", [["High", "Medium", "Low"], ["15 minutes", "1 hour"], ["West", "East"], ["CA 2", "NY 1"]]
)
def test_an_order_that_was_given_is_kept(labels):
    assert natural_order(labels) == labels


@pytest.mark.parametrize(("name", "read"), [("a.sav", pyreadstat.read_sav), ("a.dta", pyreadstat.read_dta)])
def test_an_export_keeps_the_sources_codes_and_numbers(run, name, read):
    frame, meta = read(str(run.export(name)))
    labels = meta.variable_value_labels
    assert (labels["voted"], labels["sat"], labels["sex"]) == ({0: "No", 1: "Yes"}, SATISFIED, {1: "Male", 2: "Female"})
    assert list(labels["age"].values()) == AGES
    assert frame["sat"].map(SATISFIED).tolist() == run.answers(question="sat")["answer"].tolist()
    assert (set(frame["children"]), "children" in labels) == ({0, 2, 10}, False)
    assert set(labels["postcode"].values()) == {"01234", "99999"}
    assert meta.file_label == "Simulated answers, worth about 440 to 600 real people."


def test_an_spss_files_own_codes_and_missing_values_come_back(rows):
    labels = {"sat": SATISFIED | {9: "Refused"}, "sex": {1: "Male", 2: "Female"}}
    pyreadstat.write_sav(rows[["sex", "sat"]], "in.sav", variable_value_labels=labels, missing_ranges={"sat": [8, 9]})
    asked = [{"id": "sat", "text": "Satisfied?", "options": list(SATISFIED.values())}]
    fit = sw.read_survey({"profile": ["sex"], "questions": asked}, "in.sav")
    assert list(fit.people.in_order("sex").cat.categories) == ["Male", "Female"]
    run = sw.World([{"sex": "Male"}] * 50, sw.Mind(fit)).survey(fit.questions)
    frame, meta = pyreadstat.read_sav(str(sw.load_run(run.id).export("out.sav")), user_missing=True)
    assert meta.variable_value_labels["sat"] == labels["sat"]
    assert [each["lo"] for each in meta.missing_ranges["sat"]] == [8, 9]
    assert 8 in set(frame["sat"])


def test_a_question_that_a_study_writes_out_keeps_its_codes(toy, server):
    asked = {"id": "new", "text": "New?", "options": {7: "No", 3: "Yes"}}
    run = sw.run_study(
        write("s.yaml", {"population": {"personas": [{"age": 30}]}, "questions": [asked], "mind": server.model})
    )
    meta = pyreadstat.read_sav(str(run.export("a.sav")))[1]
    assert meta.variable_value_labels["new"] == {7: "No", 3: "Yes"}
    assert meta.file_label == "Simulated answers, worth no known number of real people."


def test_every_format_says_that_its_answers_are_simulated(run):
    marks = pd.read_csv(run.export("a.csv")).groupby("question_id")["simulated"].first()
    assert marks["sat"] == "yes, worth about 600 real people"
    assert pd.read_csv(run.export("a.tsv", wide=True), sep="\t")["simulated"][0].startswith("yes, worth about 440")
    assert pd.read_excel(run.export("a.xlsx"), "about")["about"][0].startswith("Simulated answers, worth")
    assert pd.read_parquet(run.export("a.parquet")).attrs["about"][0].startswith("Simulated answers, worth")


@pytest.mark.parametrize("published", [False, True])
def test_a_few_real_people_who_all_agree_leave_room_for_doubt(published):
    question = {"id": "q", "text": "Q?", "options": ["No", "Yes"]}
    real = sw.read_survey({"questions": [question]}, pd.DataFrame({"q": ["Yes"] * 5}))
    data = sw.read_shares({"n": 5, "shares": [{"question": "q", "shares": {"No": 0, "Yes": 1}}]}) if published else real
    run = sw.World(personas(4), Fixed(q=[0.5, 0.5])).survey(real.questions, compare_with=data)
    row = one(run.evaluate(), metric="tv", question="q")
    assert (row.high - row.low > 0.3, row.floor > 0.1) == (True, True)
    assert one(sw.DistributionMatch().shares(run), option="Yes")[["low", "high"]].tolist() == pytest.approx(
        [0.55, 1], abs=0.08
    )


def test_a_rich_groups_mean_is_not_hidden_by_the_top_bin():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"job": rng.choice(["Chief", "Other"], 3000, p=[0.05, 0.95])})
    rows["pay"] = (rng.lognormal(10.2, 0.5, 3000) * np.where(rows["job"] == "Chief", 9, 1)).round()
    fit = sw.read_survey({"profile": ["job"], "questions": [{"id": "pay", "text": "Pay?", "type": "numeric"}]}, rows)
    means = sw.World(fit.people, sw.Mind(fit)).survey(fit.questions).crosstab("job").frame.set_index("group")[1:]
    assert rows.groupby("job")["pay"].mean().between(means["low"], means["high"]).all()
    assert means["value"].tolist() == pytest.approx(rows.groupby("job")["pay"].mean().tolist(), rel=0.04)
