"""Raw exports are drafted right the first time. Each folder of `cases` is one kind of file, and has a sibling here."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import write

import simworld as sw
from simworld.core.io import pack
from simworld.survey.io.readers import read_table

CASES = Path(__file__).parent / "cases"
AGREE = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
GOOD = ("Very bad", "Bad", "Good", "Very good")


class Drafted:
    """What `init` made of a table."""

    def __init__(self, result, folder):
        assert result.status == 0, result.err
        self.said, self.folder = " ".join(result.out.split()), folder
        self.text = (folder / "survey.yaml").read_text("utf-8")
        self.survey = sw.read_survey(folder / "survey.yaml")
        self.people, self.questions = self.survey.people, self.survey.questions
        self.fields = list(self.people.profiles)

    def run(self):
        return sw.run_study(self.folder / "study.yaml")

    def answers(self, key):
        question = self.questions[key]
        codes = zip(*(self.people.recorded[item.key] for item in question.items()), strict=True)
        return [question.kind.answer(each) for each in codes]


@pytest.fixture
def draft(cli):
    folders = (Path(f"study{n}") for n in range(99))

    def drafted(source, *flags):
        if isinstance(source, pd.DataFrame):
            source.to_csv("table.csv", index=False)
            source = "table.csv"
        path, folder = CASES / source if "/" in str(source) else source, next(folders)
        return Drafted(cli("init", folder, "--from", path, *flags), folder)

    return drafted


def table(size=40, **columns):
    """Each column's values over and over."""
    return pd.DataFrame({name: [values[n % len(values)] for n in range(size)] for name, values in columns.items()})


def sav(frame, **about):
    pyreadstat.write_sav(frame, "table.sav", **about)
    return "table.sav"


def test_an_archives_id_weight_and_negative_codes(draft):
    found = draft("archive-negative-codes/in.sav")
    assert (found.people.source_ids[0], found.people.weights[0].round(2), found.fields) == (
        "200001",
        0.4,
        ["education"],
    )
    assert np.nanmean(found.people.recorded["V4"]) == pytest.approx(59.5, abs=0.05)
    assert found.questions["V5"].options == ("Agree strongly", "Agree", "Neither", "Disagree", "Disagree strongly")
    assert found.run().crosstab(questions="V4").frame["value"][0] == pytest.approx(59.5, abs=2)

    labels = {"B": "Respondent ID", "C": "Final weight (post)", "D": "PRE: SUMMARY: Respondent age", "E": "Hours"}
    frame = table(B=range(500, 540), C=[0.5, 1.5], D=[*range(20, 59), -9], E=[*range(0, 60, 2), -7, 9998])
    found = draft(sav(frame, column_labels=labels))
    assert (found.people.weights[:2].tolist(), found.fields, found.questions.ids) == ([0.5, 1.5], ["D"], ["E"])
    assert (found.people.profiles["D"].isna().sum(), np.nanmax(found.people.recorded["E"])) == (1, 58)


def test_one_key_makes_codes_missing_even_where_they_are_options():
    asked = [{"id": "q", "text": "Q?", "ordered": True, "options": {-9: "Gone", 1: "A", 2: "B", 3: "C"}}]
    kept, gone = (
        sw.read_survey({key: [-9], "questions": asked}, table(4, q=[-9, 1, 2, 3]))
        for key in ("missing", "always_missing")
    )
    assert (len(kept.questions[0].options), "always_missing" in kept.people.warnings["q"][0]) == (4, True)
    assert (gone.questions[0].options, gone.people.recorded["q"].tolist()) == (("A", "B", "C"), [-1, 0, 1, 2])


def test_codes_beyond_a_scale_are_missing(draft):
    found = draft("codes-8-9-77-88/in.csv")
    assert [len(found.questions[id].options) for id in ("trust", "agree")] == [11, 5]
    assert "missing: [77, 88, 99]  # GUESS" in found.text

    columns = {"a": [1, 2, 3, 4, 7, 9], "b": [-2, -1, 0, 1, 2, -9], "c": [1, 2, 3, 997, 999], "d": [1, 2, 3, "-", "--"]}
    found = draft(table(**columns, e=range(1, 10), f=[1, 2, 3, 4, 5, 55]))
    options = [" ".join(each.options) for each in found.questions]
    assert options == ["1 2 3 4", "-2 -1 0 1 2", "1 2 3", "1 2 3", "1 2 3 4 5 6 7 8 9", "1 2 3 4 5 55"]
    assert (found.questions["f"].non_answers, "far from the rest of the scale in 'f'" in found.said) == (("55",), True)


def test_commas_inside_an_answer_do_not_split_it(draft):
    assert [each.type for each in draft("commas-split-wrongly/single.csv").questions] == ["single", "single"]
    (question,) = draft("commas-split-wrongly/multi.csv").questions
    assert set(question.options) == {"Cost", "Health, mine", "Health, my family's", "Speed"}

    towns, fruit = ["Ash, Kent", "Elm, Kent", "Ash", "Elm", "Oak, Kent"], ["Fig", "Fig, Plum, if ripe", "Plum, if ripe"]
    found = draft(table(town=towns, fruit=[*fruit, "Fig, Kiwi", "Kiwi"]))
    assert (found.questions["town"].type, set(found.questions["fruit"].options)) == (
        "single",
        {"Fig", "Kiwi", "Plum, if ripe"},
    )


def test_stock_scales_are_ordered(draft):
    found = draft("common-scales-unordered/in.csv")
    assert [each.ordered for each in found.questions] == [True] * 12
    lowest = "Very unimportant|Never|Never|Definitely not|None at all|Not important|Never|Too little|Very negative"
    assert [each.options[0] for each in found.questions][:9] == lowest.split("|")
    assert found.questions[1].options == ("Never", "Once in a while", "About half the time", "Usually", "Always")


@pytest.mark.parametrize(
    "scale",
    [
        "Not at all wobbly|Not very wobbly|Somewhat wobbly|Very wobbly",
        "Very unfair|Fairly unfair|Neither fair nor unfair|Fairly fair|Very fair",
        "Much worse|A little worse|About the same|A little better|Much better",
        "Poor|Fair|Good|Very good|Excellent",
        "No|Yes, a little|Yes, a lot",
        "Never|Less than once a month|Once a week|Several times a week|Every day",
        "1 - Poor|2|3|4|5 - Great",
        "Less than $25k|$25k to $49,999|$50-100k|More than $100k",
        "45 mins|1 hour|1.5 hours|2 days",
    ],
)
def test_a_scale_is_ordered_by_its_meaning(draft, scale):
    steps = scale.split("|")
    (question,) = draft(table(q=sorted([*steps, "Don't know (VOL.)"]))).questions
    assert (question.ordered, question.options[:-1], question.non_answers) == (
        True,
        tuple(steps),
        ("Don't know (VOL.)",),
    )


@pytest.mark.parametrize(
    "labels", ["Bus|Car|Train", "Left|Right|Neither", "More parks|Less traffic|Better schools", "2 cups|1 litre|3 jugs"]
)
def test_other_options_are_left_unordered_with_a_word(draft, labels):
    found = draft(table(q=labels.split("|")))
    assert (found.questions[0].ordered, "No order was found for the options of 'q'" in found.said) == (False, True)


def test_the_rows_of_a_grid_share_one_order(draft):
    found = draft(table(**{"Rate - Bus": AGREE, "Rate - Tram": AGREE[3:], "Rate - Boat": AGREE[:3:2]}))
    assert [(each.options, each.block) for each in found.questions] == [(AGREE, "Rate")] * 3


def test_amounts_are_ordered_across_units(draft):
    trip, cycling, rent = draft("scale-units/in.csv").questions
    assert trip.options == ("15 minutes", "30 minutes", "1 hour", "2 hours")
    assert cycling.options == ("1-2 times a year", "3-4 times a month", "2-3 times a week", "5+ times a week")
    assert rent.options[0] == "500 - 999 EUR"


def test_a_column_for_each_option_is_a_single_choice_if_nobody_ticks_two(draft):
    found = draft("expanded-single-as-multi/in.csv")
    assert (found.fields, found.questions[0].type) == (["Gender", "Age"], "single")
    assert (found.answers(0)[:2], found.people.column("Age")[:2].tolist()) == (["No", "Yes"], ["45+", "18-44"])

    found = draft(table(**{"Kids? - 0": [0, None, None], "Kids? - 1": [None, 1, None], "Kids? - 2": [None, None, 2]}))
    assert (found.answers(0)[:3], found.questions[0].ordered) == (["0", "1", "2"], True)
    question = {"id": "q", "text": "Q?", "type": "single", "columns": {"a": "A", "b": "B"}}
    with pytest.raises(sw.InputError, match="row 2: more than one of 'a', 'b' is ticked"):
        sw.read_survey({"questions": [question]}, table(2, a=[1], b=[0, 1]))


def test_labelled_refusals_are_off_the_scale(draft):
    for question in draft("labelled-refusals-on-scale/in.dta").questions:
        assert (question.options, question.items()[0].values.tolist()[::3]) == (GOOD, [0, 1])

    labels = dict(enumerate(GOOD, 1)) | {0: "IAP", 5: "Don't know", 6: "Haven't heard of it", 9: "NA"}
    (question,) = draft(sav(table(q=list(labels)), variable_value_labels={"q": labels})).questions
    assert (question.options, question.non_answers) == ((*GOOD, "Don't know"), ("Don't know",))


def test_lists_of_codes_are_no_decimals(draft):
    found = draft("multi-codes-read-as-decimals/in.csv")
    assert (found.questions["Q2"].type, found.questions["Q2"].options) == ("multi", ("1", "2", "3", "4"))

    table(rooms=["1", "2,3", "1,2,3", "3"], mark=["1,5", "2,5", "2", "3,5"], area=["1,25", "3,7"]).to_csv(
        "t.csv", sep=";"
    )
    found = draft("t.csv")
    assert [found.answers(id)[1] for id in ("rooms", "mark", "area")] == [["2", "3"], 2.5, 3.7]


def test_portable_and_sas_files_are_read_and_other_kinds_are_refused_by_name(draft, cli):
    assert len(draft("por-read-as-csv/in.por").survey) == 40
    pyreadstat.write_xport(table(sex=[1, 2], q=[1, 2, 3]), "table.xpt")
    assert draft("table.xpt").answers(0)[:3] == ["1", "2", "3"]
    for name in ("form.qsf", "form.docx"):
        assert f"{name[4:]} files are not read" in cli("inspect", write(name, "{}")).err
    Path("renamed.csv").write_bytes((CASES / "por-read-as-csv/in.por").read_bytes())
    assert "not a text table" in cli("inspect", "renamed.csv").err


def test_the_profile_is_found_by_names_labels_and_values(draft):
    assert draft("profile-missed/in.csv").fields == ["age3", "educ4", "race2", "gender"]

    columns = {"S1": ["Male", "Female"], "hhincome": ["Low", "High"], "father_educ": ["A", "B"], "average": [1, 2]}
    found = draft(table(**columns, zip=range(10001, 10041), age_email=[f"{n}@example.org" for n in range(40)]))
    assert (found.fields, found.questions.ids) == (["gender", "hhincome"], ["father_educ", "average"])


def test_previews_and_spam_are_left_out_and_counted(draft):
    found = draft("qualtrics-preview-rows/in.csv")
    assert (len(found.survey), "10 of the rows" in found.said) == (30, True)
    assert "In the survey, `exclude` leaves out 10 of the 40 rows." in found.run().notes

    labels = {"Status": {0: "IP Address", 1: "Survey Preview"}}
    source = sav(table(Status=[0, 0, 0, 1], ResponseId=range(40), q=[1, 2, 3]), variable_value_labels=labels)
    assert len(draft(source).survey) == 30
    older = sw.read_survey({"questions": [{"id": "q", "text": "Q?", "options": [1, 2, 3]}]}, source)
    assert (len(older), "10 previews or spam rows count" in older.people.warnings[""][0]) == (40, True)


@pytest.mark.parametrize(("name", "column"), [("bad_byte.sav", "note"), ("bad_date.sav", "when")])
def test_one_bad_cell_costs_only_its_own_column(draft, name, column):
    found = draft(f"sav-refused-for-one-cell/{name}")
    assert (len(found.questions), f"{column!r} cannot be read" in found.said) == (1, True)
    with pytest.raises(sw.InputError, match=f"column '{column}': it cannot be read"):
        sw.read_survey({"extra": [column]}, CASES / "sav-refused-for-one-cell" / name)


def test_a_bad_date_in_a_stata_file_costs_only_its_own_column(draft):
    pyreadstat.write_dta(table(q=[1, 2], day=[1e15, 1.0]), "table.dta", variable_format={"day": "%td"})
    assert "'day' cannot be read" in draft("table.dta").said


def test_a_second_header_row_is_no_respondent(draft):
    coded, plain = (draft(f"second-header-row/{name}.csv") for name in ("codes_then_texts", "surveymonkey_no_id"))
    assert sorted([len(coded.survey), len(plain.survey)]) == [12, 40]
    assert (coded.questions["Q2"].text, plain.questions[0].options) == ("Do you own a bicycle?", ("No", "Yes"))

    rows = table(a=["Yes", "No"], b=[1, 2, 3])
    for first, size in (({"a": "Tea or not?", "b": "Cups a day"}, 40), ({"a": "Only on my birthday", "b": 3}, 41)):
        pd.concat([pd.DataFrame([first]), rows]).to_excel("table.xlsx", index=False)
        assert len(read_table("table.xlsx")) == size


@pytest.mark.parametrize("name", ["in.csv", "all_asked.csv"])
def test_a_file_with_many_follow_ups_runs(draft, name):
    assert len(draft(f"slow-with-follow-ups/{name}").run().shares()["question"].unique()) == 30


def test_a_starter_study_asks_a_few_of_hundreds_of_questions(draft):
    rng = np.random.default_rng(0)
    columns = {
        f"Q{n}": np.where(rng.random(60) < (0.2 if n % 3 else 1), rng.integers(1, 4, 60), np.nan) for n in range(200)
    }
    found = draft(pd.DataFrame(columns))
    asked = found.run().questions.ids
    assert (len(found.questions), len(asked), {int(id[1:]) % 3 for id in asked}) == (200, 12, {0})


def test_ticks_parted_by_spaces(draft):
    written = sw.read_survey(CASES / "space-separated-multi/survey.yaml")
    found = draft("space-separated-multi/in.csv")
    assert set(found.answers("travel")[2]) == {"bus", "bike"}
    assert written.people.meets("travel", "bike").tolist() == found.people.meets("travel", "bike").tolist()

    kobo = {"start": ["2025-01-01"], "pets": ["cat", "cat dog", "dog"], "pets/cat": [1, 1, 0], "pets/dog": [0, 1, 1]}
    found = draft(table(**kobo, home=["big flat", "small flat", "big house", "small house", "flat"], _id=range(40)))
    assert [(each.id, each.type) for each in found.questions] == [("pets", "multi"), ("home", "single")]


def test_what_a_file_declares_missing_stays_missing(draft):
    assert draft("spss-declared-missing-as-answer/in.sav").questions["bus"].options == GOOD

    about = {"missing_ranges": {"q": [3]}, "variable_value_labels": {"q": {1: "Tea", 2: "Milk", 3: "Don't know"}}}
    assert draft(sav(table(q=[1, 2, 3]), **about)).answers("q")[:3] == ["Tea", "Milk", None]


def test_a_files_level_of_measurement_is_used(draft):
    assert not draft("spss-nominal-as-ordered/in.sav").questions["shop"].ordered

    labels = {
        "a": {1: "Bronze", 2: "Silver", 3: "Gold"},
        "b": dict(enumerate(GOOD, 1)),
        "c": {1: "Better", 2: "Worse", 3: "Same"},
    }
    measures = {"a": "ordinal", "b": "nominal", "c": "nominal"}
    found = draft(
        sav(table(a=[1, 2, 3], b=[1, 2, 3], c=[1, 2, 3]), variable_value_labels=labels, variable_measure=measures)
    )
    assert ([each.ordered for each in found.questions], found.questions["c"].options[1]) == ([True] * 3, "Same")


def test_missing_codes_among_words(draft):
    question = draft("text-missing-codes/minus99.csv").questions["Q2"]
    assert (question.options, question.ordered) == (AGREE, True)
    found = draft("text-missing-codes/revoked.csv")
    assert (set(found.people.column("Sex").dropna()), "Age" in found.people.bands) == ({"Man", "Woman"}, True)

    (question,) = draft(table(q=[*GOOD, "—", "Not asked", "#N/A", "-1", "999"])).questions
    assert question.options == GOOD


@pytest.mark.parametrize("name", ["flat_header.csv", "qualtrics_like.sav"])
def test_tick_columns_are_one_multi_select(draft, name):
    (question,) = [each for each in draft(f"tick-columns-lost/{name}").questions if each.type == "multi"]
    assert question.options[:2] == ("Hall", "Attic")


@pytest.mark.parametrize(
    ("heading", "ticked", "unticked"),
    [
        ("Pets? (choice={})", "Checked", "Unchecked"),
        ("Pets? [{}]", "Y", None),
        ("G1[S{0}]. Pets? [{0}]", "Y", None),
        ("Pets?/{}", 1, 0),
        ("pets_{}", 1, 0),
    ],
)
def test_each_tools_tick_columns(draft, heading, ticked, unticked):
    cells = {"Cat": [ticked, ticked, unticked], "Dog": [unticked, ticked, ticked], "Eel": [unticked]}
    found = draft(table(**{heading.format(name): values for name, values in cells.items()}))
    assert (found.questions[0].options, found.answers(0)[:3]) == (tuple(cells), [["Cat"], ["Cat", "Dog"], ["Dog"]])


@pytest.mark.parametrize(
    ("name", "ids"),
    [("phone_and_other.csv", ["Do you swim?"]), ("qualtrics_like.sav", ["Q2", "Q3"]), ("redcap_like.csv", ["pets"])],
)
def test_a_tools_own_columns_are_left_out(draft, name, ids):
    assert draft(f"tool-columns-as-questions/{name}").questions.ids == ids


@pytest.mark.parametrize(
    "own",
    [
        "ID|Start time|Completion time|Name|Last modified time",
        "id|submitdate|lastpage|startlanguage|seed",
        "start|end|deviceid|_id|_submission_time|_validation_status|__version__",
        "record_id|redcap_event_name|intake_timestamp|intake_complete",
    ],
)
def test_other_tools_own_columns_are_left_out(draft, own):
    columns = {name: range(40) if "id" in name.lower() or name == "Name" else [0, 1, 2] for name in own.split("|")}
    assert draft(table(**columns, **{"Do you own a phone?": ["Yes", "No"]})).questions.ids == ["Do you own a phone?"]


def test_valid_utf8_is_utf8(draft):
    assert draft("utf8-read-as-cp1252/in.csv").questions["rent"].options[0] == "Under €500"
    for label in ("₹500", "≥ 5", "✓", "naïve", "はい", "–", "£"):
        Path("t.csv").write_bytes(("id,q\n" + "1,a\n" * 60_000 + f"2,{label}\n").encode())
        assert label in read_table("t.csv")["q"].values


def test_the_weight_is_found_and_is_not_a_bodys(draft):
    assert set(draft("weight-guess/body_weight.csv").people.weights) == {1}
    assert draft("weight-guess/whole_numbers.csv").people.weights[0] == 1053
    found = draft("weight-guess/one_blank.csv")
    assert (len(found.survey), "Rows that have none are left out: 1." in found.said) == (39, True)

    frame = table(weight=[61.5, 80.2, 72.9], wave2_wt=[0.5, None], pweight=[0.7, 1.3], q=["Yes", "No", "No"])
    found, chosen = draft(frame), draft(frame, "--weight", "wave2*")
    assert (found.people.weights[0], "could also be 'wave2_wt'" in found.said) == (0.7, True)
    assert "In the survey, those with no wave2_wt are left out: 20 of the 40 rows." in chosen.run().notes


def test_the_user_may_settle_each_role_with_patterns(draft, cli):
    columns = {"key": range(100, 140), "w": [1, 2], "d_a": ["x", "y"], "d_b": ["u", "v", "w"], "sex": ["F", "M"]}
    frame = table(**columns, d_email=[f"{n}@example.org" for n in range(40)], Q1=[1, 2, 3, 4], Q2=[1, 2, 4], R=[1, 2])
    flags = ["--id", "KEY", "--weight", "w", "--profile", "d_*", "--questions", "Q?,sex", "--missing=4,-*"]
    found = draft(frame, *flags)
    assert (found.people.source_ids[0], found.people.weights[1], found.fields) == ("100", 2, ["d_a", "d_b"])
    assert [(each.id, len(each.options)) for each in found.questions] == [("sex", 2), ("Q1", 3), ("Q2", 2)]
    assert "'d_email' holds contact details" in found.said
    assert cli("inspect", "table.csv", "-o", "s.yaml", *flags).status == 0
    assert sw.read_survey("s.yaml").questions.ids == found.questions.ids
    for wrong, message in ((["--profile", "z*"], "no column of"), (["--id", "Q*"], "matches 'Q1', 'Q2'. Name one")):
        assert message in cli("init", "other", "--from", "table.csv", *wrong).err


def test_a_run_warns_when_its_survey_looks_wrong():
    frame = table(resp_id=range(40), weight=[0.5, 1.5], a=[1, 2, 3, 9], b=[1, 2, 3], c=[*range(30), -99], d=[1, 2, 3])
    asked = [
        {"id": "resp_id", "text": "Id?", "type": "numeric"},
        {"id": "a", "text": "A?", "ordered": True, "options": [1, 2, 3, 9]},
        {"id": "b", "text": "B?", "ordered": True, "options": {1: "Bad", 2: "Good", 3: "Refusal"}},
        {"id": "c", "text": "C?", "type": "numeric"},
        {"id": "d", "text": "D?", "ordered": True, "options": {1: "Bad", 2: "Good", 3: "Don't know"}},
    ]
    survey = sw.read_survey({"questions": asked}, frame)
    world = sw.World([{}], sw.Mind(survey))
    notes = [note[:32] for note in sw.load_run(world.survey(survey.questions).id).notes]
    assert notes[1:] == [
        "'resp_id': this looks like an id",
        "'a': '9' looks like no answer, a",
        "'b': 'Refusal' looks like no ans",
        "'c': '-99' looks like a code for",
    ]
    (note,) = world.survey(survey.questions["d"]).notes
    assert "not weighted, though 'weight'" in note


def test_a_yaml_file_past_the_limit_is_refused_before_its_end_is_read(monkeypatch):
    monkeypatch.setattr("simworld.core.config.MAX_VALUES", 100)
    Path("big.yaml").write_text("missing: [" + "1, " * 200 + "\n}} not YAML")
    with pytest.raises(sw.InputError, match="past the limit of 100 values"):
        sw.read_survey("big.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
def test_a_full_disk_during_an_export_is_an_error_and_leaves_no_file(toy, name):
    sw.World(toy.people.sample(5000), sw.Mind(toy)).survey(toy.questions)

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [sys.executable, "-B", "-m", "simworld", "export", "-o", name]
    result = subprocess.run(command, preexec_fn=small_disk, capture_output=True, text=True, check=False)
    assert (result.returncode, "cannot be written" in result.stderr, list(Path().glob(f"*{name}"))) == (2, True, [])


def test_published_shares_that_a_release_stored_keep_the_scales_that_it_knew():
    shares = sw.read_shares(
        {"shares": [{"question": "How often?", "shares": {"Yearly": 20, "Weekly": 30, "Daily": 50}}]}
    )
    about = {"name": "old", "lines": [line.model_dump(exclude_none=True) for line in shares.lines]}
    stored = [shares.to_bytes(), pack("set of shares", 2, about, {})]
    minds = (sw.Mind.load(sw.Mind(shares.from_bytes(each)).save("a.mind")) for each in stored)
    assert [mind.toplines[0].question.ordered for mind in minds] == [True, False]


@pytest.mark.parametrize("name", ["labels.dta", "labels.sav", "user_missing.sav", "qualtrics.csv", "surveymonkey.csv"])
def test_a_real_export_goes_to_a_scored_run_with_no_edit(draft, data, name):
    assert draft(data / "exports" / name).run().evaluate().query("metric == 'tv'")["value"].notna().any()


@pytest.mark.slow
def test_the_raw_nonvoters_file_gets_the_described_options_and_weight(draft, data):
    found, described = draft(data / "nonvoters" / "respondents.csv"), sw.read_survey(data / "nonvoters" / "survey.yaml")
    right = [
        len(found.questions[each.id].options) == len(each.options)
        and (found.people.recorded[each.id] == described.people.recorded[each.id]).all()
        for each in described.questions
    ]
    assert (len(right), np.mean(right) >= 0.9) == (45, True)
    assert (found.people.weights == described.people.weights).all()
    assert found.run().evaluate().query("metric == 'tv' and question == 'all' and by == ''")["value"].item() < 0.04


@pytest.mark.parametrize(
    "labels",
    [
        "Improved|Stayed the same|Declined",
        "Not relevant at all|Slightly relevant|Very relevant",
        "Does not apply at all|Applies in part|Applies completely",
        "Had it|Refused the vaccine|Don't know where to go|Not available that day|Technical error",
    ],
)
def test_an_answer_that_only_begins_like_a_refusal_is_kept(draft, labels):
    codes = dict(enumerate(labels.split("|"), 1))
    (question,) = draft(sav(table(q=list(codes)), variable_value_labels={"q": codes})).questions
    assert (set(question.options), question.non_answers) == (set(codes.values()), ())


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        ([-2, -1, 0, 1, 2, 3], []),
        ([-2, -1, 0, 1, 2], [9]),
        ([0, 1, 2, 3, 4, 5, 7], []),
        ([3, 4, 5, 6, 8, 9], []),
        ([9, 19, 29, 99], []),
        ([0, 1], [8, 9]),
        (["--", "-", "0", "+", "++"], []),
    ],
)
def test_a_scale_keeps_its_own_points(draft, values, missing):
    found = draft(table(q=[*values, *missing]))
    assert (set(found.questions["q"].options), found.people.warnings) == (set(map(str, values)), {})


def test_a_negative_code_is_missing_whatever_its_label(draft):
    labels = {"q": {-7: "-7. Deleted", -3: "-3. Restricted", 1: "1. Yes", 2: "2. No"}, "left": {98: "Still studying"}}
    found = draft(sav(table(q=[-7, -3, 1, 2], left=[*range(14, 34), 98]), variable_value_labels=labels))
    assert (found.questions["q"].options, np.nanmax(found.people.recorded["left"])) == (("Yes", "No"), 33)
    assert "'-3. Restricted'" in found.text


def test_a_question_is_not_taken_for_something_else_by_one_word(draft):
    names = [
        "What is your opinion on gender quotas?",
        "Race distance",
        "Street lighting",
        "what_do_you_think",
        "Status",
    ]
    columns = {name: [1, 2, 3] for name in (*names, "able_to_complete_it")} | {"How long commute": range(5, 45)}
    columns |= {"When?": ["6:00-7:00", "7:00-8:00"], "has_car": [0, 1], "has_cat": [1, 1, 0]}
    found = draft(table(Timestamp=["2025-01-01"], **columns))
    assert (found.fields, found.questions.ids[1:]) == ([], list(columns)[1:])


def test_contact_details_and_sampling_variables_are_left_out_with_a_word(draft):
    contact = {"Contact info - Name": [f"N {n}" for n in range(40)], "Contact info - City": ["Ashby", "Elmham"]}
    rest = {
        "In what ZIP code is your home?": [10001, 10002],
        "vpsu": [1, 2],
        "idno": range(7, 47),
        "demo/sex": ["F", "M"],
    }
    frame = table(**contact, **rest, weight_overall=[0.5, 1.5], q=[1, 2, 3])
    found = draft(frame)
    assert (found.fields, found.questions.ids, found.people.weights[0]) == (["demo/sex"], ["q"], 0.5)
    assert "These are left out too: 'Contact info - Name'" in found.said
    assert draft(frame, "--profile", "Contact*,demo*").fields == ["demo/sex"]
    assert draft(frame, "--questions", "vpsu").questions.ids == ["vpsu"]


def test_an_archives_labelled_ticks(draft):
    labels = {
        name: {0: "Not mentioned", 1: topic, 9: "Inap."} for name, topic in (("qa3_1", "Crime"), ("qa3_2", "Tax"))
    }
    found = draft(sav(table(qa3_1=[0, 1, 9], qa3_2=[1, 1, 9]), variable_value_labels=labels))
    assert found.answers("qa3")[:3] == [["Tax"], ["Crime", "Tax"], None]


@pytest.mark.parametrize("dates", [["1 Mar 2025", "2 Mar 2025"], ["March 1st, 2025", "May 2, 2025"], [45717, 45718]])
def test_dates_are_no_questions_however_they_are_spelt(draft, dates):
    assert draft(table(date=dates, q=[1, 2, 3])).questions.ids == ["q"]
