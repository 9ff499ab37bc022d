"""Forecasters: training one on toplines, using it, and the one that comes with simworld."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL_MODEL, stored, write

import simworld as sw
from simworld.minds.forecast.demographics import mixtures
from simworld.minds.forecast.forecaster import SHIPPED

LIKED = ["clean water", "safe streets", "good schools", "fresh bread", "kind doctors", "sunny parks", "honest judges"]
LOATHED = ["dirty water", "violent crime", "toxic waste", "rotten food", "cruel torture", "deadly disease", "fraud"]
FRAMES = ["Do you want more {}?", "Should our town have {}?", "Would you welcome {}?"]


def invented(path):
    """People want good things, and the Sunny party wants them more than the Gloomy party does."""
    rows = []
    for (number, frame), thing in product(enumerate(FRAMES), LIKED + LOATHED):
        about = {"question": frame.format(thing), "block": thing, "year": 2020 + number, "country": "Freedonia"}
        for party, n, sure in (("", 900, 80), ("Sunny", 600, 90), ("Gloomy", 300, 60)):
            yes = sure if thing in LIKED else 100 - sure
            own = about | {"party": party, "n": n}
            rows += [own | {"option": "Yes", "share": yes}, own | {"option": "No", "share": 100 - yes}]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecaster")
    sw.train_forecaster(SMALL_MODEL, folder / "own", invented(folder / "polls.csv"), db=folder / "calls.db")
    return folder


def yes(asked):
    return asked.shares.query("option == 'Yes'").set_index("group")["share"]


@pytest.mark.model
def test_it_learns_what_labels_cannot_and_keeps_no_text(trained):
    forecaster = sw.Forecaster.load(trained / "own")
    (scores,) = forecaster.card.scores
    assert scores["tv"] < 0.75 * scores["tv, labels only"]
    assert forecaster.card.margins == {"party": {"Sunny": 0.667, "Gloomy": 0.333}}
    assert (forecaster.card.places, forecaster.card.years) == (("Freedonia",), (2020, 2022))
    assert not any(b"want more" in each.read_bytes() for each in (trained / "own").iterdir())


@pytest.mark.model
def test_ask_gives_intervals_for_the_forecasters_own_people_and_is_a_run_that_needs_no_folder(trained, cli):
    shutil.copytree(trained / "own", "own")
    result = cli(
        "ask", "Do you want more happy children?", "--options", "Yes, No", "--by", "party", "--forecaster", "own"
    )
    assert result.status == 0
    assert all(text in result.out for text in ("party: Gloomy", " to ", "42 questions", "Freedonia", "missed by"))
    run = sw.load_run("ask")
    assert run.mind["backend"]["dtype"] == "mixed"
    good = yes(sw.AskedQuestion(run, ["party"]))
    bad = yes(sw.ask("Do you want more poisoned children?", ["Yes", "No"], by="party", forecaster="own"))
    assert good["Sunny"] > good["Gloomy"] > 0.5
    assert good["Sunny"] > bad["Sunny"] + 0.1
    exact = yes(sw.ask(run.questions[0], by="party", forecaster="own", dtype="float32"))
    assert exact.tolist() == pytest.approx(good.tolist(), abs=2e-3)
    shutil.rmtree("own")
    assert stored(run.rerun()) == stored(run)


@pytest.mark.model
@pytest.mark.parametrize(
    ("text", "settings", "warning"),
    [
        ("Do you want more safe parks?", {}, None),
        ("Do you want more safe parks?", {"place": "Marseille"}, "takes no account of 'Marseille"),
        ("Do you want more safe parks?", {"place": "Sylvania"}, "takes no account of 'Sylvania"),
        ("Do you want more safe parks?", {"language": "de"}, "The language is de"),
        ("Möchten Sie mehr sichere Grünanlagen haben?", {}, "seem not to be in the forecaster's language"),
        ("Should our town have more? Would you welcome more? Do you want our town? 12 + 7 = 19", {}, "subject is far"),
    ],
)
def test_it_warns_of_what_it_was_not_tested_on(trained, text, settings, warning):
    notes = sw.ask(text, ["Yes", "No"], forecaster=trained / "own", **settings).notes
    warnings = [each for each in notes if "may not hold" in each or "no account" in each]
    assert [warning in each for each in warnings] == ([True] if warning else [])


@pytest.mark.model
def test_groups_that_it_does_not_know_have_no_interval(trained):
    people = {"party": {"SUNNY": 50, "Other": 50}, "town": {"Ash": 50, "Elm": 50}}
    asked = sw.ask("Do you want jam?", ["Yes", "No"], by=["party", "town"], people=people, forecaster=trained / "own")
    assert set(asked.shares.dropna(subset="low")["group"]) == {"all", "SUNNY"}
    assert any("differ by party 'Other'; town" in note for note in asked.notes)


@pytest.mark.model
def test_other_weights_are_refused_and_a_copy_of_its_own_is_not(trained):
    from tiny_models import saved

    from simworld.minds.backends.hf.files import snapshot

    with pytest.raises(sw.InputError, match="has other weights"):
        sw.ask("Do you want jam?", ["Yes", "No"], forecaster=trained / "own", model=saved())
    assert not Path("simworld.db").exists()
    shutil.copytree(snapshot(SMALL_MODEL.removeprefix("hf:"), None), "copy")
    assert (
        sw.ask("Do you want jam?", ["Yes", "No"], forecaster=trained / "own", model="hf:copy").run.status == "finished"
    )


@pytest.mark.model
def test_it_starts_a_deliberation_from_a_study_file_and_is_saved_with_a_mind(trained, cli):
    question = {"id": "jam", "text": "Do you want more jam?", "options": ["Yes", "No"]}
    mind = {"model": SMALL_MODEL, "forecaster": str(trained / "own")}
    study = {"population": {"margins": {"party": {"Sunny": 50, "Gloomy": 50}}, "size": 4}, "questions": [question]}
    study |= {"mind": mind, "deliberation": {"rounds": 1, "arms": ["debate"]}, "local_models": False}
    path = write("study.yaml", study)
    assert sw.estimate_study(path).calls > 1
    run = sw.run_study(path)
    assert run.answers().groupby("round")["source"].first().tolist() == ["forecast", "forecast+words"]
    sw.Mind(**mind).save("own.mind")
    again = sw.World(run.people, sw.Mind.load("own.mind")).survey(run.questions)
    assert again.shares()["share"].tolist() == pytest.approx(
        run.shares().query("round == 0")["share"].tolist(), abs=2e-3
    )


@pytest.mark.model
def test_training_again_reads_nothing_twice_and_its_questions_are_never_held_out(trained, cli, monkeypatch):
    monkeypatch.setattr("simworld.minds.backends.hf.hidden.directions", None)
    arguments = "--model", SMALL_MODEL, "--data", trained / "polls.csv", "--db", trained / "calls.db"
    assert "labels only" in cli("train", "forecaster", *arguments, "-o", "again").out
    assert sw.Forecaster.load("again").weights == pytest.approx(sw.Forecaster.load(trained / "own").weights, abs=1e-4)
    with pytest.raises(sw.InputError, match="trained on these questions"):
        sw.backtest(trained / "polls.csv", model=SMALL_MODEL, forecaster="again")


def test_what_cannot_be_trained_on_is_refused_before_a_model_loads():
    table = pd.read_csv(invented("polls.csv"))
    table.drop(columns="year").to_csv("undated.csv", index=False)
    table[:30].to_csv("few.csv", index=False)
    for model, data, message in [
        ("openai:test", "polls.csv", "local model"),
        (SMALL_MODEL, "undated.csv", "no year for .* --set year="),
        (SMALL_MODEL, "few.csv", "30 to 20,000 single-choice questions, and there are 5"),
    ]:
        with pytest.raises(sw.InputError, match=message):
            sw.train_forecaster(model, "own", data)


def test_a_missing_damaged_or_newer_forecaster_is_named():
    with pytest.raises(sw.InputError, match=r"there is no forecaster\.json"):
        sw.Forecaster.load("nowhere")
    card = Path(shutil.copytree(SHIPPED, "own"), "forecaster.json")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"version": 99}))
    with pytest.raises(sw.InputError, match="newer simworld"):
        sw.Forecaster.load("own")
    Path("own/forecaster.npz").write_bytes(b"half")
    with pytest.raises(sw.InputError, match="damaged"):
        sw.Forecaster.load("own")


def test_the_shipped_one_is_small_beat_its_baseline_on_every_source_and_knows_all_us_adults():
    forecaster, people = sw.Forecaster.load(), sw.datasets.us_adults()
    assert sum(each.stat().st_size for each in SHIPPED.iterdir()) < 1e6
    assert (forecaster.scores["tv"] < forecaster.scores["tv, labels only"]).all()
    groups = {(name, value) for name in people.profiles for value in people.column(name)}
    assert groups == set(forecaster.groups[1:])
    assert not any(
        map(forecaster.was_trained_on, [sw.Question(id="a", text="Do you favor jam?", options=["Yes", "No"])])
    )


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("Party ID", "Strong Democrat", {"Democrat"}),
        ("pid3", "GOP", {"Republican"}),
        ("party", "Independent, leans Republican", {"Independent", "Republican"}),
        ("party", "Liberal Democrat", set()),
        ("party", "Other", set()),
        ("age_group", "<35", {"18-29", "30-49"}),
        ("age", "under 30", {"18-29"}),
        ("age", "41", {"30-49"}),
        ("age", "60 and over", {"50-64", "65+"}),
        ("age", "90", {"65+"}),
        ("age", "2", set()),
        ("wage", "41", set()),
        ("gender", "Woman", {"Female"}),
        ("gender", "1", set()),
        ("education", "no diploma", {"High school or less"}),
        ("education", "High school graduate", {"High school or less"}),
        ("educ", "No college degree", {"High school or less", "Some college"}),
        ("education", "Some college, no degree", {"Some college"}),
        ("education", "BA or above", {"Bachelor or more"}),
    ],
)
def test_groups_are_recognised_as_surveys_name_them(field, value, expected):
    known = sw.Forecaster.load().groups
    (row,) = mixtures([(field, value)], known, np.ones(len(known)))
    assert {name for (_, name), weight in zip(known, row, strict=True) if weight > 0} == expected


@pytest.mark.model
def test_a_panel_whose_leanings_it_drew_has_its_warnings(trained):
    mind = sw.Mind(model=SMALL_MODEL, forecaster=trained / "own", max_tokens=3)
    world = sw.World([{"party": "Left"}, {"party": "Right"}], mind, context="Kenya")
    world.pool(prompts=["Why?"])
    panel = sw.load_pool().ask("Should we have a carbon tax?", k=1)
    assert "takes no account of 'Kenya'" in str(panel)
