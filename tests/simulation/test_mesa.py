"""Driving a run with Mesa's own tools."""

import threading
from functools import partial

import mesa
import networkx as nx
import pytest
from helpers import SCALE, Fixed, Follower, personas, prompts_of, views

import simworld as sw


def world(mind=None, size=4, **settings):
    return sw.World(personas(size), mind or Follower(), **{"graph": nx.complete_graph(size), **settings})


def heard(run, round):
    said = run.utterances(round=round).merge(run.heard(), on="utterance_id").query("persona_id != listener_id")
    return set(zip(said["persona_id"], said["listener_id"], strict=True))


def test_stepping_by_hand_stores_what_deliberate_does():
    model = world().start(SCALE, vote=True, memory="full")
    for round in (1, 2, 3):
        stepping = threading.Thread(target=model.step)  # as SolaraViz does
        stepping.start(), stepping.join()
        assert (model.round, model.steps, model.running, model.run.status) == (round, round, True, "finished")
        assert model.run.evaluate(sw.Drift(speech=False))["round"].max() == round
    assert views(model.run) == views(world().deliberate(SCALE, rounds=3, arms="debate", vote=True, memory="full"))
    assert views(model.run.rerun(mind=Follower())) == views(model.run)
    assert model.datacollector.get_model_vars_dataframe()["round"].tolist() == [0, 1, 2, 3]


def test_a_model_runs_until_its_rounds_are_over_or_it_is_told_to_stop():
    model = world().start(SCALE, rounds=2)
    model.step()
    assert model.run.status == "stopped"
    model.run_model()
    assert (model.run.status, model.run.reached) == ("finished", {"debate": 2})
    with pytest.raises(sw.InputError, match="ended with round 2"):
        model.step()
    early = world().start(SCALE, rounds=5)
    early.step()
    early.running = False
    assert (early.run.status, early.run.plan.rounds("debate")) == ("finished", 1)
    with pytest.raises(sw.InputError, match="cannot be set running again"):
        early.running = True


def test_changes_between_rounds_take_effect_are_stored_and_resume(server):
    def play(calls):
        model = world(sw.Mind(**server.model, cache=False, budget={"calls": calls})).start(SCALE, rounds=3)
        model.step()
        model.graph.remove_edge(0, 1)
        model.agents.select(lambda agent: agent.persona_id == 3).do("remove")
        model.personas[2].profile["party"] = "Green"
        model.personas[2].state["mood"] = "low"
        model.run_model()
        return model.run

    run = play(1000)
    assert heard(run, 2) == {(1, 0), (0, 2), (2, 0), (1, 2), (2, 1)} == heard(run, 3) != heard(run, 1)
    assert run.answers(persona=3)["status"].tolist() == ["ok", "ok", "skipped", "skipped"]
    assert ["party: Green" in each for each in prompts_of(run, "speech", persona_id=2)] == [False, True, True]
    events = run.query("SELECT round, moment, kind FROM v_events ORDER BY kind").to_numpy().tolist()
    assert events == [[2, "before", kind] for kind in ("profile", "removed", "state", "ties")]
    assert set(run.answers()["group"]) == {1}
    assert any("1 persona left" in note for note in run.notes)
    with pytest.raises(sw.RunStopped):
        play(len(server.requests) - 12)
    resumed = views(sw.resume(calls=1000))
    assert resumed == views(run) == views(run.fork(2))
    with pytest.raises(sw.InputError, match="changed by hand"):
        run.rerun()


def test_an_edited_profile_moves_a_grounded_persona(server, toy):
    model = sw.World(toy.people.sample(1), sw.Mind(toy, **server.model)).start(
        SCALE, arm={"quiet": {"like": "silent", "briefing": "Hi."}}
    )
    model.step()
    model.personas[0].profile["town"] = "Oak"
    model.step()
    chances = model.run.probabilities(option="Agree")["probability"]
    assert abs(chances[2] - chances[1]) > 0.01


def test_agents_can_change_the_model_from_within():
    class Leaver(sw.PersonaAgent):
        def __init__(self, model, persona_id):
            super().__init__(model, persona_id)
            self.state["ties"] = model.graph.out_degree(persona_id)

        def step(self):
            if self.model.round == 1 and self.persona_id == 0:
                self.remove()
                self.model.graph.remove_edge(1, 2)
            self.model.running = self.model.round < 2 and self.model.running

    run = world(agent=Leaver, size=3).deliberate(SCALE, rounds=5, arms="debate")
    assert (run.status, run.reached, heard(run, 2)) == ("finished", {"debate": 2}, {(2, 1)})
    assert set(run.query("SELECT state FROM v_states")["state"]) == {'{"ties": 2}'}
    assert views(run.fork(1, mind=Follower(), agent=Leaver)) == views(run)


def test_a_removed_persona_moves_nobody_under_a_rule(toy):
    model = sw.World(toy.people.sample(3, seed=2), sw.Mind(toy), graph=nx.complete_graph(3)).start(
        SCALE, rule="degroot"
    )
    mean = (model.personas[0].stance() + model.personas[1].stance()) / 2
    assert model.personas[2].stance() != mean
    model.personas[2].remove()
    model.step()
    assert model.agents.map("stance") == pytest.approx([mean, mean])


def test_a_survey_has_a_graph_with_no_ties():
    class Looking(sw.PersonaAgent):
        def step(self):
            self.state["graph"] = [len(self.model.graph), self.model.graph.number_of_edges()]

    run = world(agent=Looking).survey(SCALE)
    assert set(run.query("SELECT state FROM v_states")["state"]) == {'{"graph": [4, 0]}'}


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda model: model.graph.add_edge(0, 9), "node 9"),
        ({}, lambda model: model.graph.add_edge(0, 1, weight=-1), "weight -1"),
        ({"redraw": True}, lambda model: model.graph.remove_edge(0, 1), "`redraw` would undo"),
        ({}, lambda model: model.personas[0].profile.update(name="Al"), "keeps one name"),
        ({"rule": "degroot"}, lambda model: model.personas[0].profile.update(age=9), "nothing here would read it"),
        ({}, lambda model: sw.PersonaAgent(model, 1), "cannot join"),
        ({}, lambda model: model.people.profiles.insert(0, "x", "y"), "Change `agent.profile`"),
    ],
)
def test_a_change_that_could_not_take_effect_raises(settings, change, message):
    model = world(graph="complete").start(SCALE, **settings)
    with pytest.raises(sw.InputError, match=message):
        change(model), model.step()
    assert model.round == 0


def test_a_model_whose_round_broke_off_says_so(server):
    model = world(sw.Mind(**server.model, budget={"calls": 10})).start(SCALE)
    with pytest.raises(sw.RunStopped):
        model.step()
    with pytest.raises(sw.InputError, match="broke off"):
        model.step()
    assert sw.resume(calls=100).reached == {"debate": 1}


def test_batch_run():
    start = partial(world(Fixed(), size=20).start, SCALE, rounds=2)
    rows = mesa.batch_run(
        start, {"seed": [1, 2], "protocol": ["turns", "pairs"]}, data_collection_period=1, display_progress=False
    )
    runs = {row["run_id"]: sw.load_run(row["run_id"]) for row in rows}
    assert sorted((run.seed, run.plan.arm("debate").protocol, run.status) for run in runs.values()) == [
        (seed, protocol, "finished") for seed in (1, 2) for protocol in ("pairs", "turns")
    ]
    answers = {id: run.answers().set_index(["round", "persona_id"])["answer"] for id, run in runs.items()}
    assert all(row["answer"] == answers[row["run_id"]][row["round"], row["persona_id"]] for row in rows)
