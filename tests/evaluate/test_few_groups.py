"""Intervals from a handful of groups, and those groups in what a user exports and reads."""

import json
import os
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import ROOT, SCALE, Fixed, Follower, one, personas

import simworld as sw

EVALUATORS = sw.PeerEffect(), sw.Drift(speech=False), sw.GroupChange(), sw.Assortativity()


def talk(size, mind, people=None, seed=0, **settings):
    world = sw.World(people or personas(size), mind, graph=sw.graphs.groups(4), seed=seed)
    return world.deliberate(SCALE, **{"rounds": 1, **settings})


def test_three_groups_with_no_change_do_not_rule_out_an_effect():
    scores = talk(12, Fixed()).evaluate(*EVALUATORS)
    row = one(scores, metric="peer_changed")
    assert (row.value, row.low, row.high) == pytest.approx((0, -3.8416 / 6.8416, 3.8416 / 6.8416))
    assert np.isnan(row.detectable)
    assert not (scores["high"] - scores["low"] < 0.01).any()


@pytest.mark.parametrize("seed", range(4))
def test_two_groups_give_no_impossible_interval(seed):
    scores = talk(8, Follower(0.9), seed=seed).evaluate(*EVALUATORS).dropna(subset="low")
    assert (scores["high"] == 1).any()
    assert ((scores["low"] >= -1) & (scores["low"] <= scores["value"]) & (scores["high"] <= 1)).all()


@pytest.fixture(autouse=True)
def no_embedder(monkeypatch):
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "0")


def test_views_and_exports_have_the_simulated_group():
    run = talk(8, Fixed(), arms="debate", vote=True)
    groups = {id: number for number, each in enumerate(nx.weakly_connected_components(run.graph), 1) for id in each}
    wide = pyreadstat.read_sav(str(run.export("wide.sav")))[0]
    lines = pd.DataFrame(map(json.loads, run.export("talk.jsonl").read_text().splitlines()))
    views = [run.query(f"SELECT * FROM v_{name}") for name in ("answers", "probabilities", "utterances", "votes")]
    for frame in (*views, wide, lines, pd.read_csv(run.export("long.csv"))):
        assert frame["group"].tolist() == frame["persona_id"].map(groups).tolist()
    assert {int(id): number for id, number in nx.read_graphml(run.export("g.graphml")).nodes(data="group")} == groups
    assert set(run.answers(group=2)["persona_id"]) == {id for id in groups if groups[id] == 2}


def test_a_field_called_group_keeps_its_name():
    run = talk(8, Fixed(), sw.Population.of({"group": "AB"[n % 2]} for n in range(8)), arms="debate")
    answers = run.answers(group="A", profiles=True)
    assert (set(answers["group"]), set(answers["persona_id"])) == ({"A"}, {0, 2, 4, 6})
    assert len(run.answers(simulated_group=1, round=0)) == 4
    assert set(pd.read_csv(run.export("wide.csv", wide=True))["simulated_group"]) == {1, 2}


@pytest.mark.parametrize("writable", [True, False])
def test_an_earlier_database_gains_its_groups(writable, monkeypatch):
    source = ROOT / "tests" / "fixtures" / "v1-release" / "finished.db"
    shutil.copy(source, "simworld.db")
    # Root may write to anything.
    monkeypatch.setattr(os, "access", lambda path, mode: writable or mode != os.W_OK or str(path)[-3:] != ".db")
    run = sw.load_run("deliberation")
    groups = run.answers(arm="debate", round=1, question="tax").groupby("group")["persona_id"].agg(set)
    assert groups.tolist() == list(nx.weakly_connected_components(run.graph))
    assert (run.database.path.read_bytes() == source.read_bytes()) != writable
    assert any("numbered people afresh" in note for note in run.notes)


def test_the_methods_name_each_arms_own_settings(toy):
    arms = {"debate": {}, "wavering": {"start": "recorded", "persistence": 0.5, "decay": 0.25}}
    run = talk(4, Fixed(), toy.people.sample(4), arms=arms)
    page = run.report("report.html", scores=run.evaluate(sw.Drift(speech=False))).read_text().replace("&#39;", "'")
    assert "In 'debate', round 0 is drawn from the mind." in page
    assert "In 'wavering', a persona that has a real answer of its own" in page
    assert "In 'wavering', a persona's draw carries over between rounds with a correlation of 0.5." in page
    assert "fades by 25% a round" in page
