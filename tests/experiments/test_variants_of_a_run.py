"""Forks, sweeps and audits."""

import re

import networkx as nx
import pytest
import yaml
from helpers import SCALE, Fixed, Follower, personas, stored, write
from server import options_in

import simworld as sw
from simworld.evaluate.toplines import toplines

SHORT = {"earlier": 0}


def study(server, **changes):
    settings = {
        "population": {"survey": "toy.yaml", "size": 6},
        "questions": "tax",
        "mind": {"fit": "toy.yaml", **server.model, "orders": 1, "cache": False},
        "deliberation": {"rounds": 1, "graph": {"size": 3}, "arms": ["debate", "monologue"], "memory": SHORT},
        "evaluate": "peers",
    }
    return write("study.yaml", settings | changes)


def until(run, round):
    frames = run.answers(), run.utterances(), run.heard()
    return [each[each["round"] <= round].drop(columns="run_id").fillna("").to_numpy().tolist() for each in frames]


@pytest.mark.slow
def test_a_fork_with_nothing_changed_is_its_parent_and_pays_only_for_its_future(server, toy):
    def run(rounds):
        world = sw.World(
            toy.people.sample(6), sw.Mind(toy, **server.model, cache=False), graph=sw.graphs.small_world(2)
        )
        settings = {"rewire": 0.5, "persistence": 0.8, "start": "recorded", "protocol": "turns", "memory": SHORT}
        return world.deliberate(SCALE, rounds=rounds, arms=["debate", "flipped"], **settings)

    whole, all_calls = run(3), len(server.requests)
    short = run(2)
    server.requests.clear()
    assert stored(short.fork(2, rounds=3)) == stored(whole)
    paid = len(server.requests)
    assert paid == all_calls - len(short.query("SELECT 1 FROM v_calls WHERE run_id = :run_id")) > 0
    fork = whole.fork(2)
    assert stored(fork) == stored(whole)
    assert fork.query("SELECT sum(attempts) AS n FROM v_calls WHERE run_id = :run_id")["n"][0] == paid


@pytest.mark.slow
def test_a_fork_changes_only_what_comes_after_and_can_be_forked_again(server, toy, cli):
    parent = sw.run_study(study(server)).fork(1, rounds=3)
    changes = ["graph=complete", "messages={text: Think again., rounds: 2}", "mind.model=openai:other"]
    server.requests.clear()
    result = cli("fork", parent.id, "--round", 1, *(part for each in changes for part in ("--set", each)))
    fork = sw.load_run()
    assert (result.status, f"fork of run {parent.id}" in result.out) == (0, True)
    assert until(fork, 1) == until(parent, 1)
    assert {body["model"] for body in server.requests} == {"other"}
    assert fork.heard(arm="debate").groupby("round").size().tolist() == [18, 42, 36]
    assert until(fork.fork(2, committed={"answer": "Agree", "share": 1}), 2) == until(fork, 2)
    assert set(sw.load_run().answers(round=3)["answer"]) == {"Agree"}


@pytest.mark.parametrize(
    ("round", "changes", "message"),
    [
        (5, {}, "has not finished a round 5"),
        (2, {}, "no round comes after"),
        (1, {"seed": 9}, "'seed' cannot change"),
        (1, {"briefing": "Late."}, "which is past"),
        (1, {"arms": ["placebo"]}, "no arm 'placebo'"),
        (1, {"memry": 50}, "Did you mean 'memory'"),
    ],
)
def test_a_fork_that_makes_no_sense_is_refused(round, changes, message):
    run = sw.World(personas(3), Follower()).deliberate(SCALE)
    with pytest.raises(sw.InputError, match=message):
        run.fork(round, changes, mind=Follower())


@pytest.mark.slow
def test_a_sweep_crosses_its_settings_and_resumes_as_a_whole(server, toy, cli, tmp_path):
    path = study(server, sweep={"graph.size": [2, 3]}, replicates=2)
    whole = sw.run_sweep(path, "whole.db", over={"population.size": [6, 12]})
    assert [(len(run.people), run.graph.out_degree[0]) for run in whole.runs] == [(6, 1), (12, 1), (6, 2), (12, 2)]
    assert "simworld sweep" in cli("run", path).err
    limit = len(server.requests) + 100
    server.fault = lambda body: (401, "no", {}) if len(server.requests) > limit else None
    stopped = cli("sweep", path, "--over", "population.size=6,12")
    assert (stopped.status, sw.runs()["status"].tolist()) == (1, ["finished", "stopped", "stopped", "stopped"])
    assert "3 unfinished" in cli("show", "study").out
    server.fault = lambda body: None
    path.unlink()
    result = cli("resume", re.search(r"simworld resume (\w+)", stopped.err)[1], "--json")
    assert [stored(run) for run in sw.load_sweep().runs] == [stored(run) for run in whole.runs]
    assert {(row["graph.size"], row["population.size"]) for row in result.json["scores"]} == {
        (size, people) for size in "23" for people in ("6", "12")
    }


def test_a_bad_value_anywhere_in_a_sweep_stops_it_before_it_starts(server, toy, cli):
    result = cli("sweep", study(server), "--over", "graph.size=3,1")
    assert (result.status, server.requests) == (2, [])
    assert "'graph.size': '1'" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("fickle", [False, True])
def test_the_audit_flags_a_mind_that_depends_on_persona_format(server, toy, cli, fickle):
    def odds(prompt):
        """Any talk moves it to agree, but a fickle one moves the other way if its profile is a table."""
        wanted = "Disagree" if fickle and "| age" in prompt else "Agree"
        heard = len(re.findall(r"Remark \d+", prompt))
        return {letter: 1 + heard**2 * (label == wanted) for letter, label in options_in(prompt).items()}

    server.odds = odds
    path = study(server)
    settings = yaml.safe_load(path.read_text())
    write(path, settings | {"mind": settings["mind"] | {"influence": 1}})  # or both arms would be at the limit of talk
    result = cli("audit", path, "--effect", "peer_shift", "--wording", "tax=More tax?", "--json").json
    assert result["stable"] is not fickle
    assert [row["variant"] for row in result["variants"] if not row["keeps_sign"]] == ["a table"] * fickle
    assert len({row["varied"] for row in result["variants"]}) == 8
    assert list(result["skipped"]) == ["model"]
    shown = cli("show", result["sweep_id"]).out
    assert ("under a change of persona format." in shown, "Stable: peer_shift keeps" in shown) == (fickle, not fickle)
    assert "Not varied: model" in shown


def test_the_audit_of_ones_own_mind_says_how_little_it_varied():
    run = sw.World(personas(30), Follower()).deliberate(SCALE, rounds=1)
    audit = sw.audit(run, mind=Follower())
    assert (audit.stable, set(audit.table["varied"])) == (True, {"nothing", "seed", "speaking order"})
    assert "persona format (the mind is your own)" in audit.verdict[-1]


def test_a_fork_replays_its_past_under_the_old_protocol_and_measures_its_new_groups():
    class Twice(sw.Protocol):
        def round(self, floor):
            floor.speak(floor.personas)
            floor.speak(floor.personas)

    run = sw.World(personas(12), Follower(), graph=nx.empty_graph(12)).deliberate(SCALE, protocol=Twice(), memory=SHORT)
    fork = run.fork(1, mind=Follower(), protocols=[Twice()], protocol="turns", graph=sw.graphs.groups(4))
    assert until(fork, 1) == until(run, 1)
    scores = fork.evaluate(sw.PeerEffect(), sw.GroupChange()).query("arm == 'debate'").set_index("metric")
    assert (scores.value["peer_pull"] > 0, scores.n["homogenisation"]) == (True, 3)
    with pytest.raises(sw.InputError, match="is a fork"):
        sw.audit(fork, mind=Follower())


def test_a_sweep_reaches_into_shorthand_and_into_arms_that_keep_the_rest(toy):
    talk = {"rule": "bounded_confidence", "graph": {"size": 6}, "arms": [{"echo": {"graph": {"alike": "party"}}}]}
    settings = {"population": {"survey": "toy.yaml", "size": 12}, "questions": "tax", "mind": {"fit": "toy.yaml"}}
    path = write("study.yaml", settings | {"deliberation": talk | {"committed": {"answer": "Agree", "share": 0.1}}})
    over = {"graph.size": [2, 4], "rule.confidence": [0.1], "committed.share": [0.5]}
    world = sw.World(toy.people.sample(12), sw.Mind(toy))
    for sweep in (
        sw.run_sweep(path, over=over),
        world.sweep(SCALE, over, **talk, committed={"answer": "Agree", "share": 0}),
    ):
        assert [(run.graph.out_degree[0], len(run.answers(origin="given", round=0))) for run in sweep.runs] == [
            (1, 6),
            (3, 6),
        ]
    kinds = world.sweep(SCALE, {"graph.ties": [2], "graph.kind": ["small_world"]}, rule="degroot")
    assert kinds.runs[0].graph.number_of_edges() == 24
    with pytest.raises(sw.InputError, match=r"Change arms\.echo\.graph\.alike"):
        sw.run_sweep(path, over={"graph.alike": ["age"]})


@pytest.mark.slow
def test_an_audit_shows_other_scores_only_if_it_is_given_them():
    run = sw.World(personas(12), Follower()).deliberate(SCALE, rounds=1)
    audit = sw.audit(run, vary=["seed"], mind=Follower())
    scores = audit.evaluate(sw.GroupChange())
    assert list(audit.figures()) == ["peer_pull"]
    assert len(audit.figures(scores=scores)) > 1
    pages = [audit.report("audit.html", scores=each).read_text(encoding="utf-8") for each in (None, scores)]
    assert ["homogenisation" in page for page in pages] == [False, True]


@pytest.mark.slow
def test_a_sweeps_report_works_out_the_shares_of_each_run_that_it_shows_once(monkeypatch):
    sweep = sw.World(personas(3), Follower()).sweep(SCALE, {"seed": range(13)})
    scores, seen = sweep.evaluate(), []

    def counted(run, by=None):
        seen.append(run.id)
        return toplines(run, by)

    for module in ("report.comparison", "study.run"):
        monkeypatch.setattr(f"simworld.{module}.toplines", counted)
    page = sweep.report("sweep.html", scores=scores).read_text(encoding="utf-8")
    assert seen == list(sweep.settings)[:12]
    assert "Shares are drawn for the first 12 runs." in page


def test_a_sweeps_finding_is_of_the_result_that_differs_and_claims_nothing_without_an_interval():
    world = sw.World(personas(6), Follower(), seed=1, local_models=False)
    sweep = world.sweep(SCALE, {"rule.own_weight": [1000, 0.1]}, rule="degroot", rounds=2, arms=["silent", "debate"])
    first = sweep.findings()[0]
    assert "in debate" in first and "no interval" in first and "No setting" not in first
    runs = [
        sw.World(personas(2), Fixed(tax=chances)).survey(SCALE.changed(text=text))
        for text, chances in (("Ban guns?", [1, 0, 0]), ("Like cake?", [0, 0, 1]))
    ]
    assert "nothing to set side by side" in sw.compare(*runs).findings()[0]
