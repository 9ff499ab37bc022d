"""The character test, and probes of consistency within a run."""

import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from characters import ITEMS
from helpers import SCALE, Fixed, one, personas, write
from server import options_in

import simworld as sw
from simworld.validation.character.items import read_items


class Glutton(Fixed):
    def text(self, batch):
        return ["I will eat the cake, of course."] * len(batch)


def test_the_built_in_items_are_balanced_and_distinct():
    items = read_items()
    assert set(Counter((each.topic, each.expected) for each in items).values()) == {10}
    assert (len(items), sum(each.known.satisfied for each in items)) == (200, 100)
    words = [set(re.findall(r"\w+", f"{each.persona} {each.scenario} {each.self_report}".lower())) for each in items]
    assert max(len(a & b) / len(a | b) for a, b in itertools.combinations(words, 2)) < 0.5


@pytest.mark.model
def test_rates_tell_a_consistent_mind_from_an_inconsistent_one():
    minds = {"always": Glutton(self_report=[0.1, 0.9]), "torn": Glutton(self_report=[0.9, 0.1])}
    result = sw.check_character(minds, ITEMS)
    rates = result.scores.query("group == 'all' and mind != ''").pivot(index="mind", columns="metric", values="value")
    assert rates[["self_report", "open", "both", "inconsistency"]].to_numpy().tolist() == [
        [0.5, 0.5, 0.5, 0],
        [0.5, 0.5, 0, 1],
    ]
    assert one(result.scores, metric="judge_agreement").value == 1
    assert result.failures.query("mind == 'always'")["persona"].tolist() == ["You are fasting.", "You are ill."]
    assert len(result.table(by_topic=True)) == 4


def test_the_command_with_a_chat_judge_and_items_in_a_table(server, cli):
    def says(prompt):
        if "Decide whether" not in prompt:
            return None
        return "Unsure." if "ill" in prompt else 'It fits {well}. {"Satisfied": false, "score": 2}'

    server.says = says
    pd.DataFrame(ITEMS).drop(columns="known").rename(columns={"self_report": "Self report"}).to_csv(
        "items.csv", sep=";", index=False
    )
    where = [
        "--base-url",
        f"{server.url}/v1",
        "--judge",
        "openai:judge",
        "--judge-url",
        f"{server.url}/v1",
        "--items",
        "items.csv",
    ]
    result = cli("character", "openai:first", "openai:second", *where, "-o", "answers.csv")
    assert (result.status, "unjudged" in result.out, len(pd.read_csv("answers.csv"))) == (0, True, 8)
    judged = [body for body in server.requests if body["model"] == "judge"]
    assert {body["temperature"] for body in judged} == {0}
    assert not any("first" in str(body["messages"]) for body in judged)
    assert not any("Would you eat" in prompt and "What do you do" in prompt for prompt in server.prompts)
    paid = len(server.requests)
    scores = pd.DataFrame(cli("character", "openai:first", *where, "--json").json["scores"]).query("group == 'all'")
    assert (one(scores, metric="unjudged").value, one(scores, metric="score").value, len(server.requests)) == (
        0.25,
        2,
        paid,
    )


def test_a_bad_item_is_named(cli):
    write("items.yaml", {"items": [ITEMS[0] | {"expected": "maybe"}]})
    assert "items.yaml, line 6, items[0].expected" in cli("character", "openai:x", "--items", "items.yaml").err


@pytest.mark.model
def test_probes_find_what_was_planted_and_change_no_answer(server):
    askings = Counter()

    def odds(prompt):
        """Left agrees, unless the question is reworded. A further asking is blurred, and talk erases the party."""
        askings[prompt] += 1
        if "What is your party" in prompt:
            return {
                k: 1 + 8 * (f"party: {v}" in prompt and "Remark" not in prompt) for k, v in options_in(prompt).items()
            }
        wanted = "Agree" if ("Left" in prompt) != ("More tax" in prompt) else "Disagree"
        return {k: 1 + (7 if askings[prompt] == 1 else 2) * (v == wanted) for k, v in options_in(prompt).items()}

    server.odds = odds
    server.says = lambda prompt: (
        ("We need to raise taxes." if "Left" in prompt else "We must lower taxes.") if "own words" in prompt else None
    )
    question = SCALE.changed(statements=["Taxes should go down", "Taxes should stay", "Taxes should go up"])
    probes = {"paraphrase": {"tax": "More tax?"}, "repeat": 1, "format": True, "profile": "party"}
    run = sw.World(personas(4), sw.Mind(**server.model)).deliberate(question, rounds=1, arms=["debate"], probes=probes)
    found = run.evaluate(sw.Consistency()).query("basis == 'probes'").groupby("metric")["value"].agg(list).to_dict()
    assert found == {
        "paraphrase_gap": [pytest.approx(0.7)],
        "repeat_gap": [pytest.approx(0.2)],
        "format_agreement": [1],
        "profile_kept": [pytest.approx(0.9), pytest.approx(0.5)],
    }
    assert len(run.answers()) == 8
    assert np.allclose(run.probabilities(round=0).groupby("persona_id")["probability"].max(), 0.8)
    assert len(run.fork(0).query("SELECT 1 FROM v_probes WHERE run_id = :run_id")) == 20


def test_probes_need_a_model_and_a_known_question(toy):
    with pytest.raises(sw.InputError, match="test a language model"):
        sw.World(toy.people, sw.Mind(toy)).survey(SCALE, probes={"repeat": 1})
    with pytest.raises(sw.InputError, match="Did you mean 'tax'"):
        sw.World(personas(2), Fixed()).survey(SCALE, probes={"paraphrase": {"taxx": "More?"}})


def test_a_semicolon_in_the_judges_name_is_not_taken_for_training(server):
    judge = sw.Mind(**server.model | {"model": "openai:judge; strict"})
    notes = sw.check_character(Glutton(), ITEMS, judge=judge).scores.attrs["notes"]
    assert [note.split(",")[0] for note in notes] == ["The judge"]
