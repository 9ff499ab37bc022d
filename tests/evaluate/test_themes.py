"""Open answers, coded into themes."""

import numpy as np
import pandas as pd
import pytest
from helpers import SCALE, Fixed, one, write

import simworld as sw

WHY = sw.Question(id="why", text="What is the biggest problem in your town?")
SAID = {
    "housing": ["Rents are far too high.", "Nobody can afford a house here.", "We need cheaper homes to rent."],
    "crime": [
        "Robbery and violent crime are rising.",
        "Burglars and thieves are never caught.",
        "Police do not stop crime.",
    ],
    "traffic": [
        "The roads are jammed with cars.",
        "Traffic is terrible every morning.",
        "Too many cars and no parking.",
    ],
}
THEME_OF = {text: theme for theme, texts in SAID.items() for text in texts}


class Residents(Fixed):
    """On the left, three in four talk of housing and the rest of traffic. On the right, all talk of crime."""

    def text(self, batch):
        themes = [
            "crime" if x["party"] == "Right" else "housing" if n % 4 else "traffic"
            for n, x in zip(batch.personas, batch.profiles, strict=True)
        ]
        return [SAID[theme][n % 3] for n, theme in zip(batch.personas, themes, strict=True)]


def real_survey():
    """Half of the left, by weight, talk of housing and half of crime. The right talk of traffic."""
    rows = [("LEFT", 1, text) for text in SAID["housing"] * 20] + [("LEFT", 2, text) for text in SAID["crime"] * 10]
    rows += [("right", 1, text) for text in SAID["traffic"] * 40] + [("right", 1, "")] * 30
    about = {"profile": ["party"], "weight": "w", "questions": [{"id": "why", "text": WHY.text, "type": "open"}]}
    return sw.read_survey(about, pd.DataFrame(rows, columns=["party", "w", "why"]))


def residents(**settings):
    return sw.World([{"party": "Left"}] * 48 + [{"party": "Right"}] * 48, Residents()).survey(WHY, **settings)


@pytest.mark.model
def test_planted_themes_are_found_with_their_shares_beside_the_real_ones():
    run, themes = residents(compare_with=real_survey()), sw.Themes(3, by="party")
    coded = themes.coded(run)
    assert (coded.groupby("theme")["text"].agg(lambda texts: texts.map(THEME_OF).nunique()) == 1).all()
    scores = run.evaluate(themes)
    shares = scores[scores["metric"] == "theme_share"].assign(theme=lambda rows: rows["example"].map(THEME_OF))
    left = shares[shares["group"] == "Left"].set_index("theme").loc[list(SAID)]
    assert left["value"].tolist() == pytest.approx([0.75, 0, 0.25])
    assert left["baseline"].tolist() == pytest.approx([0.5, 0.5, 0])
    assert left.loc["housing", ["low", "high"]].tolist() == pytest.approx([0.612, 0.851], abs=0.001)
    assert "crime" in left.loc["crime", "option"] and (left["real_high"] > left["baseline"]).all()
    tv = one(scores, metric="theme_tv", group="all")
    assert tv["value"] == pytest.approx(0.375) and tv["low"] < 0.375 < tv["high"] and 0.02 < tv["floor"] < 0.1


@pytest.mark.model
def test_a_codebook_of_ones_own(cli):
    residents()
    codebook = write(
        "themes.yaml", {"homes": "The cost of housing and rent", "safety": ["Crime", "Theft"], "pets": "Dogs"}
    )
    scores = pd.DataFrame(cli("themes", "--themes", codebook, "--json").json["scores"]).set_index("option")
    assert scores["value"].to_dict() == pytest.approx(
        {"safety": 0.5, "homes": 0.375, "(other)": 0.125, "pets": 0}, abs=0.05
    )


def test_the_command_and_replicates_without_a_model(cli, monkeypatch):
    themes = sw.Themes(embedder="words", real={"WHY": ["Rents are far too high.", None, " "]})
    once, thrice = (residents(replicates=n).evaluate(themes) for n in (1, 3))
    assert np.allclose(once["high"], thrice["high"]) and one(once, metric="theme_tv")["n"] == 1
    monkeypatch.setattr("simworld.evaluate.answers.default_embedder", lambda language: "words")
    residents(compare_with=real_survey())
    shown = cli("themes", "--by", "party", "--themes", 3, "-o", "coded.csv").out
    assert "party: Left, real" in shown and "theme_tv" in shown and len(pd.read_csv("coded.csv")) == 96 + 210


def test_arguments_takes_open_answers():
    found = residents().arguments("words")
    assert len(found) == 96 and found.groupby("text")["argument"].nunique().max() == 1 < found["argument"].max()


def test_what_cannot_be_coded_is_refused():
    with pytest.raises(sw.InputError, match="no open question"):
        sw.World([{"age": 1}], Fixed(tax=[1, 1, 1])).survey(SCALE).evaluate(sw.Themes())
    for themes in (1, "many", {}, {"a": ""}, {"a": "x", "A": "y"}):
        with pytest.raises(sw.InputError, match="`themes`"):
            sw.Themes(themes)
