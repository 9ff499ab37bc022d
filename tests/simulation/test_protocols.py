"""Who hears what, under every protocol and treatment."""

import json

import networkx as nx
import numpy as np
import pytest
from helpers import PETS, SCALE, Fixed, Follower, one, personas, stored

import simworld as sw

HEARD = """
SELECT h.arm, h.replicate, h.round, h.turn, h.listener_id AS listener, u.persona_id AS speaker, u.kind, u.text,
    u.arm AS said_in, u.replicate AS said_on, u.round AS said_round, u.turn AS said_turn, e.weight
FROM v_heard h JOIN v_utterances u USING (run_id, utterance_id)
LEFT JOIN v_edges e ON (e.run_id, e.arm, e.replicate, e.round, e.speaker_id, e.listener_id)
    = (h.run_id, h.arm, h.replicate, h.round, u.persona_id, h.listener_id)
WHERE h.run_id = :run_id
"""
ARMS = ["debate", "monologue", "placebo", "silent", "flipped"]
SHORT = {"earlier": 0}  # loads no embedder


class Shouting(sw.Protocol):
    def round(self, floor):
        floor.speak(floor.personas[:2], to=dict.fromkeys(floor.personas, floor.personas))
        floor.speak(floor.personas[1:])


@pytest.mark.parametrize("protocol", ["neighbours", "turns", "pairs", "poll", Shouting()])
def test_nobody_hears_a_stranger_another_arm_or_the_future(protocol):
    graph = nx.gnm_random_graph(9, 20, seed=1, directed=True)
    graph.add_node(9)
    world = sw.World(personas(10), Follower(), graph=graph)
    run = world.deliberate(SCALE, arms=ARMS, protocol=protocol, rewire=0.4, replicates=2, memory=SHORT)
    heard = run.query(HEARD)
    assert len(heard) == len(run.heard())
    said = heard[["said_in", "said_on", "said_round", "said_turn"]].to_numpy()
    assert (heard[["arm", "replicate", "round", "turn"]].to_numpy() == said).all()
    others = heard[heard["speaker"] != heard["listener"]]
    assert others.query("speaker >= 0")["weight"].notna().all()
    assert set(others["arm"]) == {"debate", "placebo", "flipped"}
    assert set(others.query("arm == 'placebo'")["kind"]) == {"placebo"}


def test_in_turns_a_speaker_has_heard_those_before_and_groups_share_a_batch():
    class Watched(Follower):
        sizes = []

        def text(self, batch):
            self.sizes.append([len(context.heard) for context in batch.contexts])
            return super().text(batch)

    sw.World(personas(12), Watched(), graph=sw.graphs.groups(4)).deliberate(
        SCALE, rounds=1, protocol="turns", arms=["debate"]
    )
    assert Watched.sizes == [[n] * 3 for n in range(4)]


def test_pairs_hear_one_partner_a_round():
    world = sw.World(personas(7), Fixed(), graph=sw.graphs.complete())
    heard = world.deliberate(SCALE, protocol="pairs", arms=["debate"]).query(HEARD).query("speaker != listener")
    partners = [dict(zip(part["speaker"], part["listener"], strict=True)) for _, part in heard.groupby("round")]
    assert all(len(each) == 6 and all(each[each[one]] == one for one in each) for each in partners)
    assert partners[0] != partners[1]


@pytest.mark.model
def test_a_poll_briefs_talks_and_reports_and_its_plenary_joins_the_groups(server):
    world = sw.World(personas(9), sw.Mind(**server.model), graph=sw.graphs.groups(3))
    run = world.deliberate(SCALE, rounds=1, protocol="poll", briefing="Taxes pay for {{ roads }}.")
    said = run.utterances(arm="debate")
    assert said["kind"].drop_duplicates().tolist() == ["briefing", "speech", "moderator"]
    speeches = said[said["kind"] == "speech"]
    for stance, count in speeches["stance"].value_counts().items():
        (line,) = [text for text in said["text"] if text.startswith(f"{stance} ({count}/9)")]
        assert any(text in line for text in speeches[speeches["stance"] == stance]["text"])
    prompts = run.query("SELECT arm, prompt FROM v_prompts WHERE round = 1 AND purpose = 'answer'")
    for text, arms in (("Briefing: Taxes pay for {{ roads }}.", {"debate", "monologue"}), ("Moderator:", {"debate"})):
        assert set(prompts[prompts["prompt"].str.contains(text, regex=False)]["arm"]) == arms
    assert run.evaluate(sw.PeerEffect())["low"].isna().all()
    assert '"kind": "moderator"' in run.report("poll.html", scores=run.evaluate(sw.PeerEffect())).read_text("utf-8")
    lines = [json.loads(line) for line in run.export("poll.jsonl").read_text().splitlines()]
    assert (lines[0]["profile"], len(lines[0]["heard_by"])) == ({}, 9)


def test_the_placebo_is_as_long_as_the_talk_and_off_topic():
    class Wordy(Fixed):
        def text(self, batch):
            return ["Taxes" + " are taxing" * (2 + 3 * persona) for persona in batch.personas]

    run = sw.World(personas(6), Wordy()).deliberate(SCALE, rounds=1, arms=["debate", "placebo"])
    heard = run.query(HEARD).query("speaker != listener").pivot(index=["speaker", "listener"], columns="arm")["text"]
    assert (heard["debate"].str.len() - heard["placebo"].str.len()).abs().max() <= 8
    assert not heard["placebo"].str.contains("ax").any()


def test_a_message_reaches_the_chosen_in_its_round():
    message = {"text": "I say Agree.", "where": {"party": "Left"}, "share": 0.5, "rounds": 2, "question": "tax"}
    arms = {"silent": {}, "told": {"like": "silent", "messages": message}}
    run = sw.World(personas(12), Follower(1)).deliberate([SCALE, PETS], arms=arms)
    heard = run.query(HEARD)
    assert (len(heard), set(heard["arm"]), set(heard["round"]), set(heard["listener"] % 2)) == (3, {"told"}, {2}, {0})
    assert set(run.answers(arm="told", round=2, question_id="tax")["answer"][heard["listener"]]) == {"Agree"}


def test_the_committed_never_move_and_are_not_counted():
    world = sw.World(personas(8), Follower(1), graph=sw.graphs.complete())
    sides = [{"answer": "agree", "share": 0.25}, {"answer": "Disagree", "share": 0.5}]
    run = world.deliberate(SCALE, arms=["debate"], committed=sides)
    given = run.answers(origin="given")
    assert given.groupby("round")["answer"].value_counts().tolist() == [4, 2] * 3
    spoken = run.utterances(round=2).merge(given.query("round == 0"), on="persona_id")
    assert spoken["stance"].tolist() == spoken["answer"].tolist()
    assert one(run.evaluate(sw.Drift(speech=False)), metric="changed", round=2).n == 2


def test_a_recorded_start_is_given_stays_spread_and_can_be_flipped(server, toy):
    people = toy.people.take(np.arange(18))
    arms = ["silent", {"mirror": {"like": "silent", "flip": True}}]
    run = sw.World(people, sw.Mind(toy)).deliberate(SCALE, arms=arms, start="recorded")
    for round in range(3):
        answers = run.answers(arm="silent", round=round)
        assert answers["answer"].tolist() == [SCALE.options[n] for n in people.recorded["tax"]]
        assert set(answers["origin"]) == {"predicted" if round else "given"}
        assert (run.answers(arm="mirror", round=round)["value"] + answers["value"] == 1).all()
    assert run.probabilities()["probability"].between(0.01, 0.95).all()
    sw.World(people, sw.Mind(**server.model)).deliberate(SCALE, arms=["silent"], start="prompted")
    assert all("Your earlier answers:\nShould taxes rise? " in prompt for prompt in server.prompts)


def test_an_arm_can_change_the_mind_the_context_and_the_wording(server):
    arms = {
        "silent": {},
        "other": {"like": "silent", "rounds": 1, "mind": {"model": "openai:other"}, "context": "Oslo"},
        "reworded": {"like": "silent", "wording": {"tax": "More tax?"}},
    }
    run = sw.World(personas(2), sw.Mind(**server.model)).deliberate(SCALE, arms=arms)
    assert {body["model"] for body in server.requests if "Oslo" in str(body)} == {"other"}
    assert set(run.query("SELECT arm FROM v_prompts WHERE prompt LIKE '%More tax?%'")["arm"]) == {"reworded"}
    assert run.answers().groupby("arm")["round"].max().to_dict() == {"other": 1, "reworded": 2, "silent": 2}


def test_the_agenda_public_answers_and_the_vote():
    class Timid(sw.PersonaAgent):
        def public_answer(self, question):
            return "Unsure"

    class Lopsided(Fixed):
        def probabilities(self, batch):
            heard = np.array([len(context.heard) > 0 for context in batch.contexts], int)
            return np.eye(4)[heard] if batch.question == PETS else np.eye(3)[np.minimum(batch.personas, 2)]

    world = sw.World(personas(5), Lopsided(), agent=Timid)
    run = world.deliberate([SCALE, PETS], rounds=1, arms=["debate"], agenda="tax", vote=True)
    assert run.utterances()[["question_id", "stance"]].drop_duplicates().to_numpy().tolist() == [["tax", "Unsure"]]
    assert run.answers(question_id="pet").groupby("round")["answer"].agg(set).tolist() == [{"Cat"}, {"Dog"}]
    votes = run.votes().query("group == '1'")
    assert votes[["vote", "votes", "wins"]].to_numpy().tolist() == [
        ["Agree", 3, True],
        ["Disagree", 1, False],
        ["(abstain)", 1, False],
    ]


def test_a_full_memory_keeps_ones_own_remark_and_those_over_heavier_ties():
    graph = nx.complete_graph(8)
    graph[0][5]["weight"] = 9
    run = sw.World(personas(8), Fixed(), graph=graph).deliberate(SCALE, rounds=1, memory=21, arms=["debate"])
    heard = run.query(HEARD).groupby("listener")["speaker"].agg(set)
    assert all(listener in speakers and len(speakers) == 3 for listener, speakers in heard.items())
    assert 5 in heard[0]


@pytest.mark.model
@pytest.mark.parametrize("arm", ["debate", "monologue"])
def test_a_prompt_is_no_longer_in_round_50_and_still_holds_the_relevant_remark(arm):
    class Rambling(Fixed):
        seen = []

        def probabilities(self, batch):
            self.seen.append([remark.text for remark in batch.contexts[0].heard])
            return super().probabilities(batch)

        def text(self, batch):
            round = len(self.seen)
            return [
                f"{'Taxes must go up' if round == 7 else 'My kite is green'} {round:02}{n}." for n in batch.personas
            ]

    sw.World(personas(3), Rambling()).deliberate(SCALE, rounds=50, memory=100, arms=[arm], decay=1)
    lengths = [len("".join(texts)) for texts in Rambling.seen]
    assert max(lengths) == lengths[5] == lengths[50]
    assert any(text.startswith("Taxes") for text in Rambling.seen[50])
    assert Rambling.seen[50][-1].startswith("My kite is green 50")


def test_a_stopped_run_with_every_treatment_resumes_to_the_same_result(server):
    def run(db, calls):
        mind = sw.Mind(**server.model, orders=1, budget={"calls": calls})
        treatments = {"briefing": "Read this.", "committed": {"answer": "Agree", "ids": 1}, "persistence": 0.7}
        world = sw.World(personas(6), mind, graph=nx.cycle_graph(6), db=db)
        return world.deliberate(SCALE, arms=ARMS, protocol=Shouting(), rewire=0.5, memory=SHORT, **treatments)

    with pytest.raises(sw.RunStopped):
        run("cut.db", 33)
    with pytest.raises(sw.InputError, match="protocols="):
        sw.resume(db="cut.db")
    assert stored(sw.resume(db="cut.db", protocols=[Shouting()], calls=999)) == stored(run("whole.db", 999))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arms": ["debate", "placebbo"]}, "Did you mean 'placebo'"),
        ({"arms": {"long": {"round": 3}}}, "arm 'long': unknown key 'round'"),
        ({"arms": {"hot": {"mind": {"temperature": 1}}}}, "a mind of your own"),
        ({"protocol": "turn"}, "Did you mean 'turns'"),
        ({"start": "recorded"}, "needs the personas' own answers"),
        ({"memory": "all"}, "or `full`"),
        ({"protocol_parameters": {"size": 2}}, "has no parameters"),
        ({"messages": {"text": "Hi", "rounds": 3}}, "round 3, and there are 2"),
        ({"committed": {"answer": "Agree"}}, "say who is committed"),
        ({"committed": {"answer": "Yes", "share": 0.5}}, "no option 'Yes'"),
        ({"committed": {"answer": "Agree", "ids": [99]}}, "nobody has the id '99'"),
    ],
)
def test_bad_settings_are_refused_with_the_fix(settings, message):
    with pytest.raises(sw.InputError, match=message):
        sw.World(personas(4), Fixed()).deliberate(SCALE, **settings)
