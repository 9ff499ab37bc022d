import json

import mesa
import networkx as nx
import numpy as np
import pytest
from helpers import PETS, SCALE, Fixed, one, personas, stored

import simworld as sw

HEARD = """
SELECT h.arm, h.round, h.listener_id AS listener, u.persona_id AS speaker, u.arm AS said_in, u.round AS said_at
FROM v_heard h JOIN v_utterances u USING (run_id, utterance_id) WHERE run_id = :run_id
"""


def test_who_hears_whom_in_each_arm(server):
    graph = nx.path_graph(5)
    graph.add_node(5)
    run = sw.World(personas(6), sw.Mind(**server.model), graph=graph).deliberate(SCALE)
    heard = run.query(HEARD)
    assert (heard["arm"] == heard["said_in"]).all()
    assert (heard["round"] == heard["said_at"]).all()
    pairs = {arm: set(zip(part["speaker"], part["listener"], strict=True)) for arm, part in heard.groupby("arm")}
    own = {(n, n) for n in range(6)}
    assert pairs == {"debate": own | set(graph.to_directed().edges), "monologue": own}
    assert set(run.utterances()["arm"]) == {"debate", "monologue"}


def test_a_prompt_holds_exactly_what_was_heard(server):
    run = sw.World(personas(8), sw.Mind(**server.model), graph=sw.graphs.groups(4)).deliberate(SCALE, rounds=1)
    texts = run.utterances().set_index("utterance_id")["text"]
    for row in run.query("SELECT * FROM v_prompts WHERE round = 1 AND purpose = 'answer'").itertuples():
        heard = run.heard(arm=row.arm, listener_id=row.persona_id)["utterance_id"]
        assert {text for text in texts if text in row.prompt} == set(texts[heard])


def test_arms_share_their_start_and_silent_does_not_drift(server, toy):
    mind = sw.Mind(fit=toy, **server.model)
    why = sw.Question(id="why", text="Why?")
    run = sw.World(toy.people.sample(12), mind).deliberate([SCALE, why], persistence=1)
    answers = run.answers().pivot(index=["persona_id", "question_id"], columns=["arm", "round"], values="answer")
    for column in [("debate", 0), ("monologue", 0), ("silent", 1), ("silent", 2)]:
        assert answers[column].equals(answers["silent", 0])
    assert not answers["debate", 2].equals(answers["silent", 0])
    drift = run.evaluate(sw.Drift(speech=False))
    assert (drift.query("arm == 'silent'")["value"] == 0).all()


def test_a_speaker_argues_the_answer_that_it_last_drew(server):
    run = sw.World(personas(6), sw.Mind(**server.model)).deliberate(SCALE, arms=["debate"])
    for row in run.query("SELECT * FROM v_prompts WHERE purpose = 'speech'").itertuples():
        held = one(run.answers(), round=row.round - 1, persona_id=row.persona_id).answer
        assert f"Your view now: {held}." in json.loads(row.prompt)["messages"][-1]["content"]


def test_answers_do_not_depend_on_batch_size_but_do_on_the_seed(server, toy):
    def run(seed, batch_size):
        world = sw.World(toy.people.sample(7), sw.Mind(fit=toy, **server.model), seed=seed, batch_size=batch_size)
        return stored(world.deliberate([SCALE, PETS], rounds=1))

    assert run(1, 1) == run(1, 3) == run(1, None) != run(2, None)


def test_any_networkx_graph_will_do():
    people = sw.Population.of({"id": name} for name in ("ann", "bo", "cy"))
    graph = nx.MultiDiGraph([("cy", "ann"), ("cy", "ann"), ("bo", "bo")])
    heard = sw.World(people, Fixed(), graph=graph).deliberate(SCALE, rounds=1).query(HEARD)
    assert heard.query("speaker != listener")[["speaker", "listener"]].to_numpy().tolist() == [[2, 0]]
    assert sw.World(personas(6), Fixed(), graph=nx.grid_2d_graph(2, 3)).deliberate(SCALE).graph.number_of_edges() == 14
    with pytest.raises(sw.InputError, match="4 nodes and there are 3 people"):
        sw.World(people, Fixed(), graph=nx.path_graph(4)).deliberate(SCALE)


def test_mesas_data_collector_sees_every_round_of_every_arm(server):
    collector = mesa.DataCollector(
        model_reporters={"mean": lambda model: np.mean([agent.stance() for agent in model.agents])},
        agent_reporters={"persona": "persona_id", "answer": lambda agent: agent.answer()},
    )
    run = sw.World(personas(6), sw.Mind(**server.model)).deliberate(SCALE, collector=collector)
    for arm in ("debate", "silent"):
        answers = run.answers(arm=arm)
        assert run.collector(arm).get_agent_vars_dataframe()["answer"].tolist() == answers["answer"].tolist()
        means = run.collector(arm).get_model_vars_dataframe()["mean"].tolist()
        assert means == pytest.approx(answers.groupby("round")["value"].mean().tolist())


def test_a_users_agent_decides_who_speaks_and_has_its_state_stored():
    class Shy(sw.PersonaAgent):
        def wants_to_speak(self, question):
            return self.profile["party"] == "Left"

        def step(self):
            self.state["heard"] = len(self.recall(SCALE))

    run = sw.World(personas(4), Fixed(), agent=Shy).deliberate(SCALE, arms=["debate"])
    assert set(run.utterances()["persona_id"]) == {0, 2}
    states = run.query("SELECT state FROM v_states WHERE persona_id = 1 ORDER BY round")["state"]
    assert [json.loads(state)["heard"] for state in states] == [0, 2, 4]


def test_failed_speech_is_counted_and_not_heard(server):
    server.says = lambda prompt: " " if "age: 20" in prompt and "turn to speak" in prompt else None
    run = sw.World(personas(3), sw.Mind(**server.model)).deliberate(SCALE, rounds=1, arms=["debate"])
    assert set(run.query(HEARD)["speaker"]) == {1, 2}
    assert any("1 remark failed" in note for note in run.notes)


def test_a_mind_that_breaks_the_interface_is_named():
    with pytest.raises(sw.SimworldError, match=r"Fixed\.probabilities must give 2 rows of 3"):
        sw.World(personas(2), Fixed(tax=[0.5, 0.5])).survey(SCALE)
