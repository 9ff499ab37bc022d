"""Estimates for groups, on invented people whose true chances are known: interactions, areas, waves and pilots."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import stored, write
from scipy.special import expit

import simworld as sw
from simworld.survey.dates import is_later


def asked(*ids):
    return [{"id": id, "text": f"{id}?", "options": ["No", "Yes"]} for id in ids]


def survey(rows, profile, ids=("q",), **more):
    return sw.read_survey({"profile": list(profile), "questions": asked(*ids), **more}, rows.reset_index(drop=True))


def people(rng, size, **fields):
    return pd.DataFrame({name: rng.choice(values, size) for name, values in fields.items()})


def says(rng, chances):
    return np.where(rng.random(len(chances)) < chances, "Yes", "No")


def yes(run, by=None):
    return run.shares(by).query("option == 'Yes'").set_index("group")


def holds(rows, truth):
    return (rows["low"] <= truth) & (truth <= rows["high"])


def message_test(size=5000):
    rng = np.random.default_rng(0)
    rows = people(rng, size, party=["Dem", "Rep"], message=list("ABCDE"))
    chances = np.where(rows["party"] == "Dem", 0.6, 0.4)
    chances += np.where(rows["message"] == "C", np.where(rows["party"] == "Rep", 0.25, -0.25), 0)
    return rows.assign(q=says(rng, chances))


def test_a_message_that_splits_the_parties_follows_its_own_respondents():
    rows = message_test()
    fit = survey(rows, ["party", "message"])
    run = sw.World(fit.people.where(message="C"), sw.Mind(fit), seed=1).survey(fit.questions)
    own, found = rows.query("message == 'C'").groupby("party")["q"], yes(run, "party")
    assert found["share"].tolist() == pytest.approx(own.agg(lambda each: (each == "Yes").mean()).tolist(), abs=0.012)
    assert found["respondents"].tolist() == own.size().tolist()
    assert found["worth"].tolist() == pytest.approx(own.size().tolist(), rel=0.1)
    assert found["basis"]["Dem"] == f"5,000 real answers; {own.size()['Dem']} in this group"
    assert run.mind["fit"]["interactions"] == ["party by message"]
    assert stored(run.rerun()) == stored(run)


def test_a_run_of_the_earlier_method_has_no_interaction_and_its_interval_allows_for_that():
    fit = survey(message_test(), ["party", "message"])
    run = sw.World(fit.people.where(message="C"), sw.Mind(fit, method_version=2)).survey(fit.questions)
    assert yes(run.rerun(), "party")["share"].tolist() == pytest.approx([0.54, 0.44], abs=0.01)
    assert (yes(run, "party")["worth"] < 50).all()


def test_three_fields_interact_where_no_two_do():
    rng = np.random.default_rng(1)
    rows = people(rng, 4000, a=["x", "y"], b=["x", "y"], c=["x", "y"])
    rows["q"] = says(rng, np.where((rows == "x").sum(axis=1) % 2, 0.7, 0.3))
    fit = survey(rows, "abc")
    found = yes(sw.World(fit.people, sw.Mind(fit)).survey(fit.questions), ["a", "b", "c"])
    truth = np.where((found[list("abc")] == "x").sum(axis=1) % 2, 0.7, 0.3)
    assert len(found) == 8
    assert found["share"].tolist() == pytest.approx(truth.tolist(), abs=0.05)


@pytest.mark.slow
def test_two_way_intervals_hold_the_truth_and_small_cells_borrow_strength():
    held, errors = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        cells = pd.DataFrame(product("ABCD", "PQRST"), columns=["a", "b"])
        odds = np.repeat(rng.normal(0, 0.5, 4), 5) + np.tile(rng.normal(0, 0.5, 5), 4) + rng.normal(0, seed / 30, 20)
        rows = cells.assign(chance=expit(odds)).sample(
            700, replace=True, weights=rng.lognormal(size=20), random_state=1
        )
        rows["q"] = says(rng, rows["chance"])
        fit = survey(rows, "ab")
        found = yes(sw.World(cells, sw.Mind(fit)).survey(fit.questions), ["a", "b"])
        held += holds(found, expit(odds)).tolist()
        own = (rows["q"] == "Yes").groupby(level=0).mean().reindex(cells.index).to_numpy()
        errors += (
            np.abs([found["share"] - expit(odds), own - expit(odds)]).T[found["respondents"].between(1, 15)].tolist()
        )
    assert 0.9 <= np.mean(held) <= 0.99
    assert np.mean(errors, axis=0)[0] < 0.6 * np.mean(errors, axis=0)[1]


def test_an_oversampled_group_is_worth_its_own_respondents_whatever_their_weights():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"race": ["A"] * 600 + ["B"] * 600, "w": [1.7] * 600 + [0.3] * 600})
    fit = survey(rows.assign(q=says(rng, np.where(rows["race"] == "A", 0.3, 0.7))), ["race"], weight="w")
    run = sw.World(fit.people, sw.Mind(fit)).survey(fit.questions)
    assert yes(run, "race")["worth"].tolist() == pytest.approx([600, 600], rel=0.15)


@pytest.fixture(scope="module")
def states():
    """Cells of 80 areas, respondents from 70 of them, and each area's true share."""
    rng = np.random.default_rng(3)
    names = [f"Area {n}" for n in range(80)]
    cells = pd.DataFrame(product(names, ["<35", "35+"]), columns=["state", "age"])
    cells["vote"] = np.repeat(rng.normal(0.5, 0.12, 80).round(3), 2)
    cells["adults"] = rng.integers(1000, 9000, len(cells))
    chances = expit(6 * (cells["vote"] - 0.5) + np.repeat(rng.normal(0, 0.2, 80), 2) + 0.8 * (cells["age"] == "<35"))
    rows = cells.assign(chance=chances)[:140].sample(2500, replace=True, random_state=0)
    truth = (chances * cells["adults"]).groupby(cells["state"]).sum() / cells.groupby("state")["adults"].sum()
    return cells, survey(rows.assign(q=says(rng, rows["chance"])), ["state", "age"]), truth


def test_small_areas_use_their_predictors_and_get_the_models_intervals(states):
    cells, fit, truth = states
    told, untold = (
        sw.World(sw.read_cells(each), sw.Mind(fit)).survey(fit.questions)
        for each in (cells, cells.drop(columns="vote"))
    )
    found, blind = (yes(run, "state").loc[truth.index] for run in (told, untold))
    assert (found["share"] - truth).abs().mean() < 0.7 * (blind["share"] - truth).abs().mean()
    assert min(holds(found, truth).mean(), holds(blind, truth).mean()) >= 0.9
    assert (found["high"] - found["low"]).mean() < 0.2
    assert (found["respondents"] == 0).sum() == 10
    assert found["respondents"].sum() == 2500
    assert "The predictors of each state are 'vote'." in told.notes
    assert any("nobody whose state is 'Area 70'" in note for note in told.notes)
    alone = sw.World(sw.read_cells(cells).where(state="Area 75"), sw.Mind(fit)).survey(fit.questions)
    columns = ["share", "low", "high"]
    assert yes(alone).loc["all", columns].tolist() == pytest.approx(found.loc["Area 75", columns].tolist(), abs=1e-3)


def test_areas_may_be_numbers_with_their_predictors_in_a_second_file(states, cli):
    cells, fit, _ = states
    clean = yes(sw.World(sw.read_cells(cells), sw.Mind(fit)).survey(fit.questions), "state")
    coded = cells.assign(state=cells["state"].str[5:].astype(int))
    total = pd.DataFrame({"state": ["Total", "3"], "age": ["Total", "other"], "adults": [10**6, None]})
    table = pd.concat([coded.drop(columns="vote"), total]).rename(columns={"adults": "Einwohner"})
    table.assign(Einwohner=table["Einwohner"].map("{:,.0f}".format, "ignore").str.replace(",", ".")).to_csv(
        "cells.csv", sep=";", index=False
    )
    coded[["state", "vote"]].drop_duplicates().rename(columns=str.upper).to_csv(
        "areas.csv", sep=";", decimal=",", index=False
    )
    rows = fit.people.profiles.assign(q=np.array(["No", "Yes"])[fit.people.recorded["q"]])
    rows.assign(state=rows["state"].str[5:]).to_csv("poll.csv", index=False)
    write("poll.yaml", {"data": "poll.csv", "profile": ["state", "age"], "questions": asked("q")})
    study = {"population": {"cells": "cells.csv", "areas": "areas.csv"}, "mind": {"fit": "poll.yaml"}}
    assert cli("run", write("study.yaml", study)).status == 0
    run = sw.load_run()
    found = yes(run, "state").rename("Area {}".format)
    assert found["share"].to_dict() == pytest.approx(clean["share"].to_dict(), abs=1e-3)
    assert "Left out as empty cells: 1. Left out as rows of totals: 1." in run.notes[0]
    assert stored(run.rerun()) == stored(run)


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ({"age": [1, 4], "many": [5, 9]}, {}, "could be 'age', 'many'. Name it with `count`"),
        ({"age": ["a", "b"], "n": [5, -6]}, {}, "column 'n': not a count: '-6'"),
        ({"age": ["a", "b"], "n": ["5", "lots"]}, {}, "not a count: 'lots'"),
        ({"town": ["a", None, "b", None], "age": list("xyxy"), "n": [1, 2, 3, 4]}, {}, "'town': 2 rows .* merged"),
        ({"age": ["a", "b"], "n": [0, 0]}, {}, "no cell"),
        ({"town": ["a", "b"], "n": [1, 2]}, {"areas": pd.DataFrame({"town": ["a"], "x": [1]})}, "no row for 'b'"),
        ({"town": ["a", "b"], "n": [1, 2]}, {"areas": pd.DataFrame({"city": ["a"], "x": [1]})}, "no column of areas"),
    ],
)
def test_a_table_of_cells_that_cannot_be_read_says_why(table, more, message):
    with pytest.raises(sw.InputError, match=message):
        sw.read_cells(pd.DataFrame(table), **more)


def wave(size, share, seed, gap=0.15):
    rng = np.random.default_rng(seed)
    rows = people(rng, size, party=["Dem", "Rep"])
    return rows.assign(q=says(rng, share + np.where(rows["party"] == "Dem", gap, -gap)))


@pytest.mark.parametrize(
    "dates",
    [
        ("October 2016", "October 2020"),
        ("2020-03", "2020-11-02"),
        ("Spring 2020", "Fall 2020"),
        ("Wave 9", "Wave 10"),
        ("Oct-20", "Mar-21"),
        ("9/30/20", "1/15/21"),
        ("2020-W09", "2020-W40"),
    ],
)
def test_the_latest_wave_sets_the_level_and_older_ones_lend_the_gaps(dates):
    old, new = survey(wave(4000, 0.3, 0), ["party"], date=dates[0]), survey(wave(300, 0.6, 1), ["party"], date=dates[1])
    alone = sw.World(new.people, sw.Mind(new)).survey(new.questions)
    for fit in ([old, new], [new, old]):
        run = sw.World(new.people, sw.Mind(fit)).survey(new.questions)
        row = yes(run).iloc[0]
        assert (row.share, row.worth) == pytest.approx((yes(alone).share.iloc[0], 300), rel=0.02)
        assert (row.date, row.respondents) == (dates[1], 300)
        assert (yes(run, "party")["worth"] > 1.05 * yes(alone, "party")["worth"]).all()
    then = sw.World(new.people, sw.Mind([old, new], as_of=dates[0])).survey(new.questions)
    assert yes(then).share.iloc[0] == pytest.approx(0.3, abs=0.03)


def test_one_file_of_waves_follows_a_gap_that_turns_round_and_survives_saving():
    years = {1990: -0.2, 2000: -0.1, 2010: 0.05, 2018: 0.2, 2020: 0.2}
    rows = pd.concat(
        wave(150 if year == 2020 else 2000, 0.5, year, gap).assign(Year=year) for year, gap in years.items()
    )
    fit = survey(rows, ["party"], wave="year")
    mind = sw.Mind.load(sw.Mind(fit).save("tracker.mind"))
    found = yes(sw.World(fit.people.where(year=2018), mind).survey(fit.questions), "party")
    assert holds(found, np.array([0.7, 0.3])).all()
    assert found["share"].diff().iloc[1] == pytest.approx(-0.4, abs=0.08)
    assert yes(sw.World(fit.people, mind.changed(as_of=1995)).survey(fit.questions))["date"].tolist() == ["1990"]
    with pytest.raises(sw.InputError, match="no wave is of that date or before it"):
        sw.World(fit.people, mind.changed(as_of=1980)).survey(fit.questions)


@pytest.mark.parametrize(
    ("text", "other", "expected"),
    [
        ("3-7 October 2020", "28 Sept 2020", True),
        ("Dec 2019 - Jan 2020", "December 2019", True),
        ("13/04/2020", "2020-03-30", True),
        ("03.04.2020", "2020-03-30", True),
        ("03/04/2020", "2020-03-30", None),
        ("October 2020", "2020", False),
        ("Q1 2021", "Q4 2020", True),
        ("soon", "2020", None),
    ],
)
def test_dates_are_compared_as_people_write_them(text, other, expected):
    assert is_later(text, other) is expected


def test_fresh_toplines_move_old_respondents_and_keep_their_gaps():
    old = survey(wave(4000, 0.3, 0), ["party"], date="2016")
    line = {"question": "q?", "n": 400, "shares": {"No": 45, "Yes": 55}}

    def run(*lines, **more):
        return sw.World(old.people, sw.Mind([old, sw.read_shares({"shares": lines, **more})])).survey(old.questions)

    fresh = run(line, date="May 2020")
    row = yes(fresh).iloc[0]
    assert (row.share, row.date) == (pytest.approx(0.55, abs=0.003), "May 2020")
    assert row.worth == pytest.approx(400, rel=0.05)
    assert yes(fresh, "party")["share"].diff().iloc[1] == pytest.approx(-0.35, abs=0.05)
    assert stored(fresh.rerun()) == stored(fresh)
    parties = [
        line | {"group": {"party": name}, "n": 2000, "shares": {"No": 100 - n, "Yes": n}}
        for name, n in (("Dem", 40), ("Rep", 70))
    ]
    turned = yes(run(line | {"n": 4000}, *parties, date="2020"), "party")
    assert turned["share"].tolist() == pytest.approx([0.4, 0.7], abs=0.015)
    for unused in (run(line, date="2012"), undated := run(line)):
        assert yes(unused).share.iloc[0] == pytest.approx(0.3, abs=0.02)
    assert any("published shares are not used" in note for note in undated.notes)
    assert yes(run({**line, "n": None}, date="2020"))["low"].isna().all()


@pytest.fixture(scope="module")
def public():
    rng = np.random.default_rng(0)
    rows = people(rng, 20_000, age=["young", "mid", "old"], educ=["BA", "none", "none"], sex=["F", "M"])
    lean = 1.0 * (rows["age"] == "young") - (rows["age"] == "old") + (rows["educ"] == "BA") - 0.35
    for n in range(10):
        rows[f"k{n}"] = np.where(rng.normal(size=len(rows)) + rng.normal(0, 0.15) * lean > 0, "Yes", "No")
    return rows.assign(q=np.where(rng.normal(size=len(rows)) + 0.6 * lean > 0, "Yes", "No"))


FIELDS, KNOWN = ["age", "educ", "sex"], [f"k{n}" for n in range(10)]


def with_pilot(public, rows):
    main, pilot = survey(public[:2000], FIELDS, KNOWN, name="main"), survey(rows, FIELDS, name="pilot")
    return sw.World(main.people, sw.Mind([main, pilot]), seed=1).survey(pilot.questions)


def test_an_opt_in_pilot_is_named_adjusted_and_given_a_wider_interval(public):
    rest, truth = public[2000:], (public["q"] == "Yes").mean()
    odds = rest["age"].map({"young": 8, "mid": 2, "old": 0.5}) * rest["educ"].map({"BA": 6, "none": 1})
    rows = rest.sample(100, weights=odds, random_state=1)
    skewed, fair = with_pilot(public, rows), with_pilot(public, rest[:100])
    row, (note,) = yes(skewed).iloc[0], [note for note in skewed.notes if "unlike the rest" in note]
    assert ("age “young”" in note, "educ “BA”" in note, "sex" in note) == (True, True, False)
    assert row.low < truth < row.high
    assert abs(row.share - truth) < 0.6 * abs((rows["q"] == "Yes").mean() - truth)
    assert row.error > 1.5 * yes(fair).error.iloc[0]
    assert not any("unlike" in note for note in fair.notes)


def test_a_pilot_is_compared_on_the_answers_that_it_shares_too(public):
    rows = public[2000:].sample(150, weights=public[2000:]["k0"].map({"Yes": 5, "No": 1}), random_state=0)
    main, pilot = survey(public[:2000], FIELDS, KNOWN), survey(rows, FIELDS[:2], ["k0", "q"], name="vendor")
    notes = " ".join(sw.World(main.people, sw.Mind([main, pilot])).survey(pilot.questions["q"]).notes)
    assert "They have more of k0 “Yes”" in notes
    assert "vendor has no 'sex'" in notes


def test_labels_that_only_one_side_has_are_named_and_get_no_interval(public):
    run = with_pilot(public, public[2000:2100].replace({"age": {"young": "18-29", "old": "65 and over"}}))
    assert any("'old', 'young' in main; '18-29', '65 and over' in pilot" in note for note in run.notes)
    assert yes(run, "age")["low"].isna().to_dict() == {"mid": False, "old": True, "young": True}


def test_a_split_ballot_is_no_pilot_and_a_follow_up_is_named(public):
    rows, form = public[:1000].copy(), np.random.default_rng(0).permutation(1000) < 480
    rows["k1"], rows["k2"] = rows["k1"].where(form), rows["k2"].where(~form)
    rows["k3"] = rows["k3"].where(rows["age"] == "old")
    fit = survey(rows, FIELDS, KNOWN)
    run = sw.World(fit.people, sw.Mind(fit)).survey(fit.questions[1:4])
    assert [run.basis["k1"], run.basis["k2"]] == ["480 real answers", "520 real answers"]
    assert [note[:44] for note in run.notes] == ["'k3': only those whose age is 'old' answered"]
    assert yes(run, "age").query("question == 'k3'")["low"].notna().to_dict() == {
        "mid": False,
        "old": True,
        "young": False,
    }
    assert yes(run)["worth"].tolist()[:2] == pytest.approx([480, 520], rel=0.08)


def test_a_pilot_keeps_its_weights_where_they_bear_on_the_answer(public):
    rows = public[:2000].assign(w=np.where(public["q"][:2000] == "Yes", 3, 1))
    fit = survey(rows.assign(q=rows["q"][:200]), FIELDS, ["q", *KNOWN], weight="w")
    own = np.average(rows["q"][:200] == "Yes", weights=rows["w"][:200])
    assert yes(sw.World(fit.people, sw.Mind(fit)).survey(fit.questions["q"])).share.iloc[0] == pytest.approx(
        own, abs=0.04
    )


def test_a_long_fit_shows_its_progress(public, capsys):
    rows = public[:60].assign(**{f"x{n}": np.roll(public["q"][:60], n) for n in range(50)})
    fit = survey(rows, ["sex"], [f"x{n}" for n in range(50)])
    sw.World(fit.people, sw.Mind(fit), progress=True).survey(fit.questions)
    assert " 60%  Fitting to the real answers" in capsys.readouterr().err


@pytest.mark.parametrize("dates", [("early 2020", "late 2020"), ("Autumn 2020", "Winter 2020"), ("before", "after")])
def test_dates_whose_order_is_unclear_are_kept_apart_with_a_warning(dates):
    fit = [survey(wave(300, share, 0), ["party"], date=date) for date, share in zip(dates, (0.3, 0.7), strict=True)]
    run = sw.World(fit[0].people, sw.Mind(fit)).survey(fit[0].questions)
    assert "order is unclear" in " ".join(run.notes)
    named = sw.World(fit[0].people, sw.Mind(fit, as_of=dates[1])).survey(fit[0].questions)
    assert yes(named).share.iloc[0] == pytest.approx(0.7, abs=0.06)


def test_a_question_of_the_last_wave_alone_is_not_pulled_back_whatever_the_scale_of_the_weights():
    old, new = wave(3000, 0.3, 0).assign(year=2016, w=5000), wave(500, 0.7, 1).assign(year=2020, w=1)
    fit = survey(pd.concat([old, new.assign(more=new["q"])]), ["party"], ["q", "more"], wave="year", weight="w")
    run = sw.World(fit.people, sw.Mind(fit)).survey(fit.questions)
    assert yes(run)["share"].tolist() == pytest.approx([(new["q"] == "Yes").mean()] * 2, abs=0.015)
    assert yes(run)["worth"].tolist() == pytest.approx([500, 500], rel=0.15)
    assert any("personas are from several waves" in note for note in run.notes)


def test_a_topline_is_matched_in_the_population_and_one_that_is_not_used_is_named():
    rows = wave(3000, 0.4, 0).query("party == 'Dem' or index < 700")
    old, cells = (
        survey(rows, ["party"], date="2016"),
        sw.read_cells(pd.DataFrame({"party": ["Dem", "Rep"], "n": [5, 5]})),
    )

    def run(question):
        shares = sw.read_shares(
            {"date": "Oct-20", "n": 1000, "shares": [{"question": question, "shares": {"No": 40, "Yes": 60}}]}
        )
        return sw.World(cells, sw.Mind([old, shares])).survey(old.questions)

    assert yes(run("q"))[["share", "worth"]].iloc[0].tolist() == pytest.approx([0.6, 1000], rel=0.06)
    assert any("do not update the respondents" in note for note in run("Q? ?").notes)


def test_counts_with_thousands_marks_are_whole_and_an_areas_population_is_no_count():
    Path("c.csv").write_text("state;age;many;state_population\nA;x;1,250;2150\nA;y;900;2150\nB;x;5;11\nB;y;6;11\n")
    assert sw.read_cells("c.csv").weights.tolist() == [1250, 900, 5, 6]


def test_ranking_only_the_first_places_does_not_flatter_the_unpopular_options():
    liking = np.log([0.6, 0.2, 0.15, 0.05]) + np.random.default_rng(0).gumbel(size=(3000, 4))
    rows = pd.DataFrame({"r": [",".join(each[:2]) for each in np.array(list("WXYZ"))[np.argsort(-liking)]]})
    fit = sw.read_survey(
        {"questions": [{"id": "r", "text": "Rank?", "type": "ranking", "options": list("WXYZ")}]}, rows
    )
    run = sw.World(fit.people, sw.Mind(fit)).survey(fit.questions, compare_with=fit)
    assert run.shares().query("option == '1'")["share"].tolist() == pytest.approx([0.6, 0.2, 0.15, 0.05], abs=0.03)
    assert run.evaluate().query("metric == 'tv'")["value"].max() < 0.08
    assert any("ranked only their first few" in note for note in run.rerun().notes)
