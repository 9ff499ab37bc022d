import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import write

import simworld as sw
from simworld.survey.io.readers import read_table

FRAME = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "w": [0.5, 1.25, 2.0, 1.0],
        "town": ["Évry", "Évry", "Sète, south", None],
        "q": [1, 2, None, 1],
        "diet": ["None", "NA", "N/A", "None"],
    }
)
CSV = 'id,w,town,q,diet\n007,0.5,Évry,1,None\n008,1.25,Évry,2,NA\n009,2,"Sète, south",,N/A\n010,1,,1,None\n'
SEMICOLONS = "id;w;town;q;diet\n007;0,5;Évry;1;None\n008;1,25;Évry;2,0;NA\n009;2;Sète, south;;N/A\n010;1;;1;None\n"
SURVEY = """\
id: id
weight: w
missing: [NA, -1]
profile: {town: town}
questions:
  - {id: q, text: Well, options: {1: Yes, 2: No}}
  - {id: diet, text: Diet, options: [None, NA, N/A]}
"""


def assert_read_right(data, survey=SURVEY):
    read = sw.read_survey(write("survey.yaml", survey), data)
    people = read.people
    assert people.source_ids.tolist() == ["007", "008", "009", "010"]
    assert people.weights.tolist() == [0.5, 1.25, 2, 1]
    assert people.column("town").astype(object).fillna("").tolist() == ["Évry", "Évry", "Sète, south", ""]
    assert read.questions["q"].options == ("Yes", "No")
    assert {key: codes.tolist() for key, codes in people.recorded.items()} == {"q": [0, 1, -1, 0], "diet": [0, 1, 2, 0]}


TEXTS = {
    "plain": CSV.encode(),
    "byte order mark": CSV.encode("utf-8-sig"),
    "utf-16 tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CSV.replace("\n", "\r").encode(),
    "semicolons and decimal commas": SEMICOLONS.encode(),
    "excel's separator note": f"sep=;\n{SEMICOLONS}".encode(),
    "title": f"Wave 3, spring\n\n{CSV}".encode(),
    "padded title": f"Wave 3,,,,\nSaved,today,,,\n,,,,\n{CSV}".encode(),
    "empty rows": (CSV.replace("\n008", "\n\n,,,,\n008") + ",,,,\n\n").encode(),
    "footer": f"{CSV}\nSource: our panel\n".encode(),
    "joined files": CSV.replace("\n009", "\nid,w,town,q,diet\n009").encode(),
    "accents as macOS stores them": CSV.replace("É", "E\u0301").encode(),
    "full-width digits": CSV.replace("0.5", "\uff10\uff0e\uff15").encode(),
    "empty last column": CSV.replace("\n", ",\n").encode(),
    "case and spaces": CSV.replace("id,w,town,q,diet", " ID , W ,Town,Q,DIET").replace("None", " none ").encode(),
    "codes as decimals, and labels": CSV.replace("Évry,1,", "Évry,1.0,").replace("Évry,2,", "Évry,no,").encode(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(tmp_path, name):
    (tmp_path / "data.csv").write_bytes(TEXTS[name])
    assert_read_right("data.csv")


def test_frames_parquet_spss_and_stata():
    assert_read_right(FRAME)
    assert_read_right(FRAME.set_index("id"))
    FRAME.to_parquet("data.parquet")
    filled = FRAME.astype({"id": object, "town": object, "diet": object}).fillna({"town": ""})
    pyreadstat.write_sav(filled, "data.sav")
    pyreadstat.write_dta(filled, "data.dta")
    for name in ("data.parquet", "data.sav", "data.dta"):
        assert_read_right(name)


def test_excel_with_a_sheet_of_notes_and_a_title():
    with pd.ExcelWriter("data.xlsx") as book:
        pd.DataFrame({"Read me": ["Wave 3"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"Wave 3": []}).to_excel(book, sheet_name="Data", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_read_right("data.xlsx")


def test_a_survey_file_in_another_case_and_encoding(tmp_path):
    assert_read_right(FRAME, SURVEY.replace("weight: w", "Weight: W").replace("text:", "TEXT:"))
    (tmp_path / "windows.yaml").write_bytes(
        SURVEY.replace("Well", "Déjà vu, très sûr").replace(", très", " très").encode("cp1252")
    )
    assert sw.read_survey("windows.yaml", FRAME).questions["q"].text == "Déjà vu très sûr"


def test_spss_labels_and_user_missing_codes():
    frame = pd.DataFrame({"sex": [1, 2, 9], "q": [1, 8, 9], "hours": [5, 997, 7]})
    labels = {"sex": {1: "Male", 2: "Female", 9: "Refused"}, "q": {1: "Yes", 2: "No", 8: "Don't know", 9: "Refused"}}
    missing = {"sex": [9], "q": [8, 9], "hours": [{"lo": 990, "hi": 999}]}
    pyreadstat.write_sav(frame, "data.sav", variable_value_labels=labels, missing_ranges=missing)
    questions = [
        {"id": "q", "text": "?", "options": ["Yes", "No", "Don't know"]},
        {"id": "hours", "text": "?", "type": "numeric"},
    ]
    people = sw.read_survey({"data": "data.sav", "profile": ["sex"], "questions": questions}).people
    assert people.column("sex").dropna().tolist() == ["Male", "Female"]
    assert people.recorded["q"].tolist() == [0, 2, -1]
    np.testing.assert_equal(people.recorded["hours"], [5, np.nan, 7])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            ",1,None",
            ",7,None",
            r"column 'q': neither in `options` nor declared missing: '7' \(2 rows, first at row 2\)",
        ),
        ("0.5", "-0.5", r"column 'w': a weight is negative: '-0.5' \(1 row, first at row 2\)"),
        ("1.25", "heavy", r"column 'w': not a number: 'heavy' \(1 row, first at row 3\)"),
        ("008", "007", r"column 'id': duplicate id: '007' \(2 rows"),
        ("008", "", "an id is missing"),
        ('"Sète, south"', "Sète, south", "beyond the header.*row 4"),
        ('south"', "south", "close every quote"),
        ("town,q", "q,q", "no column 'town'"),
        (CSV, "id,w,town,q,diet\n", "no respondents"),
        (CSV, "", "empty"),
        ("Évry", "x" * 10_001, "limit of 10,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_cell_is_an_error_and_never_a_dropped_row(old, new, message):
    write("data.csv", CSV.replace(old, new))
    with pytest.raises(sw.InputError, match=message):
        sw.read_survey(write("survey.yaml", SURVEY), "data.csv")


def test_a_comma_that_could_be_either_mark_needs_decimal():
    frame, question = pd.DataFrame({"pay": ["1,250", "3"]}), {"id": "pay", "text": "?", "type": "numeric"}
    with pytest.raises(sw.InputError, match="decimals or thousands: '1,250'"):
        sw.read_survey({"questions": [question]}, frame)
    for mark, first in ((",", 1.25), (".", 1250)):
        assert sw.read_survey({"decimal": mark, "questions": [question]}, frame).people.recorded["pay"][0] == first


@pytest.mark.parametrize("name", ["x.xlsx", "x.sav", "x.dta", "x.parquet", "x.xls"])
def test_a_damaged_file_is_bad_input(cli, name):
    result = cli("inspect", write(name, "not what it claims"))
    assert (result.status, name in result.err) == (2, True)


def test_limits_on_size_and_options(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2_100_000_000)
    with pytest.raises(sw.InputError, match="limit is 2,000 MB"):
        sw.read_survey({"data": "huge.csv"})
    with pytest.raises(sw.InputError, match="limit is 300"):
        sw.Question.checked(id="q", text="?", options=list(range(301)))


def cells(text):
    table = read_table(write("data.csv", text))
    return {name: column.cells().tolist() for name, column in table.columns.items()}


PLAIN = "id,q,town\n1,Yes,Ash\n2,No,Elm\n"


@pytest.mark.parametrize(
    "text",
    [
        f"Wave 3, spring, final\n\n{PLAIN}",
        f"{PLAIN}\nSource: our panel\nSaved on Monday\n",
        f"{PLAIN}\x1a",
        PLAIN.replace("\n2", "\n\ufeffID,q,town\n2"),
        PLAIN.replace("\n1", "\n\n1"),
    ],
)
def test_titles_notes_and_repeated_headers_without_a_survey_file(text):
    assert cells(text) == {"id": ["1", "2"], "q": ["Yes", "No"], "town": ["Ash", "Elm"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("q\nYes, a lot\nNo\nYes, a lot\n", {"q": ["Yes, a lot", "No", "Yes, a lot"]}),
        ("w\n1,5\n2,25\n", {"w": ["1,5", "2,25"]}),
        ("id;Pay, net\n1;2,5\n2;3,5\n", {"id": ["1", "2"], "Pay, net": ["2,5", "3,5"]}),
        ("Wave 3\nid,2019,2020\n1,5,6\n", {"id": ["1"], "2019": ["5"], "2020": ["6"]}),
        ('id,why\n1,"Well,\nperhaps"\n2\n', {"id": ["1", "2"], "why": ["Well,\nperhaps", ""]}),
        ("q,r\nYes,a\nNo,b\nNot sure,\n", {"q": ["Yes", "No", "Not sure"], "r": ["a", "b", ""]}),
        ("q,r\n1,a\n1,b\nNot sure,\n", {"q": ["1", "1", "Not sure"], "r": ["a", "b", ""]}),
        ("성별,gdzie\n남 👍,Łódź\n", {"성별": ["남 👍"], "gdzie": ["Łódź"]}),
    ],
)
def test_every_respondent_is_kept_in_the_right_columns(text, expected):
    assert cells(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{PLAIN}Total,2,\n", "row 4: 'Total' looks like a note or a total"),
        (f"{PLAIN}\nWeighted by age, sex, town, party, income\n", "row 5: 'Weighted by age' looks like a note"),
        ("q,town\n1,Yes,Ash\n2,No,Elm\n", "beyond the header.*row 2"),
        (f'{PLAIN}3,"Yes,Ash\n4,"No,Elm\n', "column 'q': a cell runs on into the next rows.*row 4"),
    ],
)
def test_rows_that_may_not_be_respondents_are_named(text, message):
    with pytest.raises(sw.InputError, match=message):
        cells(text)


def test_a_point_in_a_file_with_semicolons_could_mark_thousands():
    survey = {"data": "data.csv", "questions": [{"id": "pay", "text": "?", "type": "numeric"}]}
    write("data.csv", "w;pay\n0,5;1.250\n1,5;950\n")
    with pytest.raises(sw.InputError, match=r"decimals or thousands: '1\.250'"):
        sw.read_survey(survey)
    assert sw.read_survey(survey | {"decimal": ","}).people.recorded["pay"].tolist() == [1250, 950]
    write("data.csv", "w;pay\n1;1.250\n1;0.5\n")
    assert sw.read_survey(survey).people.recorded["pay"].tolist() == [1.25, 0.5]


def test_sheets_with_the_same_columns_need_sheet():
    with pd.ExcelWriter("data.xlsx") as book:
        FRAME[:2].to_excel(book, sheet_name="Pilot", index=False)
        FRAME.to_excel(book, sheet_name="Main", index=False)
    with pytest.raises(sw.InputError, match="'Pilot', 'Main' have the same columns"):
        assert_read_right("data.xlsx")
    assert_read_right("data.xlsx", f"sheet: main\n{SURVEY}")


def test_a_survey_file_is_not_read_in_the_encoding_of_its_table(tmp_path):
    (tmp_path / "data.csv").write_bytes(CSV.encode("cp1252"))
    survey = write("survey.yaml", "encoding: cp1252\n" + SURVEY.replace("Well", "Café"))
    assert sw.read_survey(survey, "data.csv").questions["q"].text == "Café"


@pytest.mark.parametrize(("encoding", "town"), [("cp949", "서울 강남구"), ("cp1251", "Нижний Новгород")])
def test_other_encodings_are_found_or_named(tmp_path, encoding, town):
    (tmp_path / "data.csv").write_bytes(f"id,town\n1,{town}\n2,{town}\n".encode(encoding))
    assert read_table("data.csv")["town"].tally() == {town: 2}
    with pytest.raises(sw.InputError, match="name the encoding"):
        read_table("data.csv", encoding="utf-8")
    assert read_table("data.csv", encoding=encoding)["town"].tally() == {town: 2}


def test_a_survey_file_copied_from_a_web_page():
    assert_read_right(FRAME, SURVEY.replace("  - ", "\xa0\xa0-\xa0").replace("weight: ", "weight:\xa0"))
