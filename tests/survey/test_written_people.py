import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import SCALE, Fixed

import simworld as sw
from simworld.survey.population import records

DAYS = ["2020-01-02", None, "2021-03-04"]
FRAMES = {
    "categories": {"party": pd.Categorical(["Right", None, "left"], ["Green", "left", "Right"], ordered=True)},
    "bands": {"age": pd.cut([20, 40, 99], [0, 35, 65])},
    "categories of numbers": {"room": pd.Categorical([2, None, 1])},
    "nullable": {"age": pd.array([30, None, 2**60 + 1], "Int64"), "votes": pd.array([True, False, None], "boolean")},
    "floats": {"age": [30.0, np.nan, 41.5], "small": np.array([1, 2.5, 3], np.float32)},
    "bools": {"votes": [True, False, True]},
    "dates": {"born": pd.to_datetime(DAYS), "seen": pd.to_datetime(DAYS, utc=True), "wait": pd.to_timedelta([1, 2, 3])},
    "objects": {"mixed": [1, True, 1.5], "day": [datetime.date(2020, 1, 2), pd.NA, None]},
    "spellings": {"party": [" Left", "left ", ""], "town": pd.Series(["Elm", "Ash", "ELM"], dtype=object)},
    "lists": {"pets": [["cat", "dog"], [], np.array(["fish"])]},
    "arrow": {"pets": pd.array([["cat", "dog"], None, []], pd.ArrowDtype(pa.list_(pa.string())))},
    "a late first value": {"a": [None, "x", "y"], "empty": [None] * 3, "b": [1, 2, 3]},
    "names that are not text": {0: [1, 2, 3], 2.0: [4, 5, 6], ("a", "b"): [7, 8, 9]},
    "id and weight": {"ID": [7.0, np.nan, 9.0], "Weight": [1 / 3, None, 2], "age": [1, 2, 3]},
    "no profile": {"id": ["a", "b", "c"]},
}


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.profiles, second.profiles)
    assert sw.Survey("s", first).to_bytes() == sw.Survey("s", second).to_bytes()


@pytest.mark.parametrize("columns", FRAMES.values(), ids=FRAMES)
def test_a_frame_gives_the_same_people_as_its_rows(columns):
    frame = pd.DataFrame(columns).set_axis([5, 5, 0])
    assert_same(sw.Population.of(frame), sw.Population.of(frame.to_dict("records")))


def test_a_world_takes_a_frame():
    frame = pd.DataFrame({"ID": [7.0, 9.0], "Weight": [1, 3], "age": [30.0, np.nan], 2020: ["Left", "left"]})
    people = sw.World(frame, Fixed()).survey(SCALE).people
    assert (people.source_ids.tolist(), people.weights.tolist()) == (["7", "9"], [1, 3])
    assert records(people.profiles) == [{"age": "30", "2020": "Left"}, {"2020": "Left"}]


@pytest.mark.parametrize("names", [("age", "age"), ("Age", "age "), ("ID", "id"), (2020, "2020"), (2, 2.0)], ids=str)
def test_two_columns_with_one_name_are_refused(names):
    frame = pd.DataFrame([[1, "a", 2]], columns=pd.Index([names[0], "party", names[1]], dtype=object))
    with pytest.raises(sw.InputError, match=f"more than one column named '{names[1]}'.*Rename or drop"):
        sw.Population.of(frame)


@pytest.mark.parametrize("name", ["id", "ID"])
def test_an_id_index_that_differs_from_the_id_column_is_refused(name):
    frame = pd.DataFrame({"id": ["a", "b"]}, pd.Index(["c", "d"], name=name))
    with pytest.raises(sw.InputError, match=r"more than one column named 'id'.*An index named id counts"):
        sw.Population.of(frame)


def test_numbers_that_differ_as_names_are_two_columns():
    assert sw.Population.of(pd.DataFrame({"1.1": ["a"], "1.10": ["b"]})).fields == ["1.1", "1.10"]


def test_an_index_counts_only_if_it_is_named_id():
    frame = pd.DataFrame({"Id": ["a", "b"], "row": [8, 9], "age": [30, 40]})
    wanted = sw.Population.of(frame[["Id", "age"]])
    assert_same(sw.Population.of(frame.set_index(["row", "Id"])), wanted)
    assert_same(sw.Population.of(frame.set_index("row")), wanted)
    assert_same(sw.Population.of(frame[["Id", "age"]].set_index("Id")), wanted)
    assert_same(sw.Population.of(frame[["Id", "age"]].set_index("Id", drop=False)), wanted)


@pytest.mark.parametrize(
    ("value", "profile"),
    [
        (["cat", "dog"], {"pets": "cat, dog"}),
        (["cat"], {"pets": "cat"}),
        ((2.0, None, " dog"), {"pets": "2, dog"}),
        ({"dog", "cat"}, {"pets": "cat, dog"}),
        (np.array([1, 2]), {"pets": "1, 2"}),
        ([], {}),
    ],
)
def test_a_list_in_a_profile_reads_as_its_items(value, profile):
    assert records(sw.Population.of([{"pets": value}]).profiles) == [profile]


@pytest.mark.parametrize("given", [list, pd.DataFrame])
def test_a_nested_list_reads_as_its_items_and_a_dict_as_in_the_first_release(given):
    people = sw.Population.of(given([{"home": {"town": "Ash"}, "pets": [["cat", "dog"], "fish"]}]))
    assert records(people.profiles) == [{"home": "{'town': 'Ash'}", "pets": "cat, dog, fish"}]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ({"age": 34}, "one dict. Put one persona in a list"),
        ("people.csv", r"the text 'people.csv'.*pandas.read_csv\(path\)"),
        (Path("people.csv"), r"the text 'people.csv'.*pandas.read_csv\(path\)"),
        (None, "the people are None. Give a list of dicts"),
        (24, "the people are 24. Give a list of dicts"),
        (["a farmer"], "persona 1 is 'a farmer'. Give a list of dicts"),
        ([{"age": 3}, None], "persona 2 is None"),
        ([], "there are no personas"),
        (pd.DataFrame({"age": []}), "there are no personas"),
        (pd.DataFrame({"id": [1, 1.0]}), "duplicate persona id '1'"),
        (pd.DataFrame({"weight": [1, 0]}), "persona 2 has the weight '0'"),
        (pd.DataFrame({"a": ["x", "x" * 10_001]}), "persona 2 has a value longer than"),
    ],
)
def test_what_cannot_be_people_is_refused_with_the_fix(people, message):
    with pytest.raises(sw.InputError, match=message):
        sw.World(people, Fixed())
