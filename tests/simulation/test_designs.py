"""Six published designs: each recovers a planted result, survives a kill, and runs with real parts."""

import shutil
import signal
import subprocess
import sys

import pytest
from designs import MINDS, scenario
from helpers import ROOT, SMALL_MODEL, views

import simworld as sw

KILLED = """
import os, signal, sys
sys.path.insert(0, {tests!r})
from designs import MINDS, scenario

class Dying(MINDS[{name!r}]):
    calls = 0
    def on_call(self):
        self.calls += 1
        if self.calls == {calls}:
            os.kill(os.getpid(), signal.SIGKILL)

scenario({name!r}).study(Dying(), **{settings!r})
"""
each_design = pytest.mark.parametrize("name", MINDS)


@pytest.fixture(autouse=True)
def no_embedder(monkeypatch):
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "0")


def planted(name):
    design = scenario(name)
    run = design.study(MINDS[name]())
    return run, design.result(run)


@each_design
def test_it_takes_under_sixty_lines_of_the_public_interface(name):
    source = (ROOT / "scenarios" / "designs" / f"{name}.py").read_text()
    assert len(source.splitlines()) < 60
    assert "simworld." not in source
    assert "._" not in source.replace(".__init__", "")


def test_a_jury_with_a_holdout_hangs_and_the_other_stops_once_it_is_unanimous():
    run, verdicts = planted("jury")
    hung = run.answers(arm="debate", round=0, persona=0)["group"][0]
    assert set(run.answers(arm="debate", round=0, answer="Not guilty")["group"]) == {1, 2}
    debate = verdicts.query("arm == 'debate'").set_index("group")[["verdict", "round"]]
    assert (debate.loc[hung].tolist(), debate.loc[3 - hung].tolist()) == (["Hung", 5], ["Guilty", 1])
    assert set(verdicts.query("arm == 'monologue'")["verdict"]) == {"Hung"}
    assert set(run.utterances(arm="debate", kind="speech", round=[2, 3, 4, 5])["group"]) == {hung}


def test_talk_uncovers_a_hidden_profile_and_a_monologue_does_not():
    assert planted("hidden_profile")[1].to_dict() == {"debate": 1, "monologue": 0, "all known": 1}


def test_a_large_minority_overturns_a_convention_and_a_small_one_does_not():
    assert planted("naming_game")[1].to_dict() == {"10% committed": 0, "40% committed": 1}


def test_contributions_fall_only_where_players_learn_of_each_other():
    run, means = planted("public_goods")
    assert (means["debate"].tolist(), means["monologue"].tolist()) == ([8, 7, 6, 5, 4], [8] * 5)
    assert set(run.evaluate(sw.PeerEffect())["basis"]) == {"3 simulated groups"}


def test_groups_choose_the_mediators_compromise_and_are_moved_by_it():
    run, chosen = planted("mediator")
    assert (
        chosen["text"].tolist()
        == ["Your group chose this statement: From 5 views, one that everyone could accept."] * 4
    )
    assert [set(run.answers(round=2, arm=arm)["answer"]) for arm in ("debate", "silent")] == [{"Yes"}, {"No"}]


def test_a_feeds_readers_like_what_they_agree_with():
    run, likes = planted("feed")
    assert likes["liked"].to_dict() == {"agrees": 1, "disagrees": 0}
    assert run.actions(arm="monologue").empty


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it needs SIGKILL")
@each_design
def test_a_killed_run_resumes_to_the_same_views(name):
    design, settings, calls = scenario(name), {"rounds": 3}, []
    mind = MINDS[name]()
    mind.on_call = lambda: calls.append(1)
    whole = views(design.study(mind, **settings))
    shutil.move("simworld.db", "whole.db")
    at = len(calls) * 3 // 10
    script = KILLED.format(tests=str(ROOT / "tests"), name=name, calls=at, settings=settings)
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert (sw.load_run().status, views(sw.load_run()) == whole) == ("running", False)
    total, calls[:] = len(calls), []
    run = sw.resume(mind=mind, agent=design.AGENT, protocols=design.PROTOCOLS)
    assert views(run) == whole
    assert len(calls) < total - at / 2
    assert not [note for note in run.notes if "restored" in note]


@each_design
def test_a_spent_budget_on_a_server_resumes_to_the_same_views_and_pays_once(name, server):
    design = scenario(name)
    settings = {"size": 5, "rounds": 2}
    whole = views(design.study(sw.Mind(**server.model, cache=False), **settings))
    sent, server.requests[:] = len(server.requests), []
    with pytest.raises(sw.RunStopped, match="budget"):
        design.study(sw.Mind(**server.model, cache=False, budget={"calls": sent * 6 // 10}), **settings)
    assert views(sw.resume(agent=design.AGENT, protocols=design.PROTOCOLS, calls=sent)) == whole
    assert len(server.requests) == sent


@pytest.mark.model
@pytest.mark.parametrize("name", ["mediator", "public_goods"])
def test_a_tiny_local_model_can_play(name):
    design = scenario(name)
    run = design.study(sw.Mind(model=SMALL_MODEL, orders=1, max_tokens=16), size=2, rounds=1)
    assert set(run.actions()["status"]) == {"ok"}
    assert len(design.result(run))
