"""What a protocol can do besides letting people speak."""

import json
import random
import threading

import mesa.agent
import numpy as np
import pytest
from helpers import PETS, SCALE, Fixed, Follower, one, personas, prompts_of, protocol, views

import simworld as sw

COIN = sw.Question(id="coin", text="Heads or tails?", options=["Heads", "Tails"])


def play(round, mind=None, size=4, group=2, arms="debate", agent=sw.PersonaAgent, **settings):
    world = sw.World(personas(size), mind or Fixed(), graph=sw.graphs.groups(group), agent=agent, local_models=False)
    return world.deliberate(SCALE, protocol=protocol(round), arms=arms, **{"rounds": 1, **settings})


def heard_texts(run, arm, kind):
    said = run.utterances(arm=arm, kind=kind).merge(run.heard(arm=arm), on="utterance_id")
    return sorted(zip(said["listener_id"], said["text"], strict=True))


@pytest.mark.parametrize(
    ("question", "chances", "answer", "stored"),
    [
        (PETS, {"pet": [0, 1, 0, 0]}, "Dog", "Dog"),
        (sw.Question(id="n", text="How many?", type="numeric", min=0, max=3), {"n": [0, 0, 1, 0]}, 2.0, "2"),
        (
            PETS.changed(type="multi", options=["Cat", "Dog"]),
            {"pet[Cat]": [1, 0], "pet[Dog]": [0, 1]},
            ["Dog"],
            '["Dog"]',
        ),
        (
            PETS.changed(type="ranking", options=["Cat", "Dog"]),
            {"pet[Cat]": [0, 1], "pet[Dog]": [1, 0]},
            ["Dog", "Cat"],
            '["Dog", "Cat"]',
        ),
        ("Who are you?", {}, "I am persona 1.", "I am persona 1."),
    ],
)
def test_any_type_of_question_can_be_asked_and_is_one_row(question, chances, answer, stored):
    given = []
    own = protocol(lambda floor: given.append(floor.ask([1], question)))
    run = sw.World(personas(2), Fixed(**chances)).deliberate(SCALE, protocol=own, arms="debate", rounds=1)
    run.fork(1, rounds=2, mind=Fixed(**chances), protocols=[own])  # which replays round 1 from the store
    assert given == [{1: answer}] * 3
    assert one(run.actions())[["persona_id", "round", "topic", "answer", "group"]].tolist() == [1, 1, "tax", stored, 1]


def test_each_asking_is_a_fresh_draw_and_arms_share_them():
    run = play(
        lambda floor: [floor.ask(floor.personas, COIN) for _ in range(2)],
        size=40,
        rounds=2,
        arms=["debate", "monologue"],
    )
    debate = run.actions(arm="debate").pivot(index="persona_id", columns=["round", "turn"], values="answer")
    assert not debate.T.duplicated().any()
    assert run.actions(arm="debate")["answer"].tolist() == run.actions(arm="monologue")["answer"].tolist()


def test_a_straw_poll_gives_the_ballots_own_answers():
    def round(floor):
        floor.speak(floor.personas)
        floor.ask(floor.personas, floor.question)

    run = play(
        round,
        Follower(),
        size=12,
        group=4,
        rounds=4,
        committed={"answer": "Agree", "share": 0.25},
        memory={"earlier": 0},
    )
    assert run.actions()["answer"].tolist() == run.answers(round=[1, 2, 3, 4])["answer"].tolist()
    assert (run.actions()["source"] == "committed").sum() == 12


def test_groups_with_their_own_questions_are_asked_at_once(server):
    together = threading.Barrier(3, timeout=20)
    server.edit = lambda body, reply: "Question of" in str(body) and together.wait()

    def round(floor):
        chairs = [min(group) for group in floor.groups]
        floor.ask(chairs, {chair: f"Question of {chair}?" for chair in chairs})

    assert set(play(round, sw.Mind(**server.model, retries=0), size=6).actions()["status"]) == {"ok"}


def test_an_action_knows_the_round_the_notes_and_the_personas_earlier_actions(server):
    class Banker(sw.PersonaAgent):
        def notes(self, question):
            return f"I hold {{{{ {self.persona_id} }}}} for {question.id}."

    run = play(
        lambda floor: floor.ask([0], COIN), sw.Mind(**server.model), rounds=3, agent=Banker, memory={"answers": 1}
    )
    first, *_, last = prompts_of(run, "action")
    assert "Your own notes: I hold {{ 0 }} for coin." in first
    assert "round 3 of your group's session on this: Should taxes rise?" in last
    assert (first.count("Heads or tails?"), last.count("Heads or tails?")) == (1, 2)
    assert f"Heads or tails? {one(run.actions(round=2)).answer}" in last
    assert "ballot" not in last


def test_notes_that_no_model_would_read_are_refused_and_an_older_attribute_of_that_name_is_left_alone(toy):
    class Noting(sw.PersonaAgent):
        def notes(self, question):
            return "I am rich."

    class Older(sw.PersonaAgent):
        def __init__(self, model, persona_id):
            super().__init__(model, persona_id)
            self.notes, self.name = [], "mine"

    class Other(sw.PersonaAgent):
        def notes(self):
            return "For my own use."

    assert sw.World(toy.people.sample(2), sw.Mind(toy), agent=Other).survey(SCALE).status == "finished"
    with pytest.raises(sw.InputError, match="`notes` go into a language model's prompt"):
        sw.World(toy.people.sample(2), sw.Mind(toy), agent=Noting).survey(SCALE)
    assert play(lambda floor: floor.speak(floor.personas), agent=Older).status == "finished"


@pytest.mark.parametrize("prompts", ["conversation", "brief"])
def test_an_instruction_reaches_its_speaker_and_a_pass_is_neither_heard_nor_a_failure(server, prompts):
    server.says = lambda prompt: "PASS." if "Stay quiet" in prompt else None
    given = []
    told = {0: "Stay quiet.", 1: "Ask a question.", 2: "Stay quiet."}
    mind = sw.Mind(**server.model, prompts=prompts)
    run = play(lambda floor: given.extend(floor.speak(told, instruction=told)), mind, size=3, group=3)
    assert [each.speaker for each in given] == [1]
    assert "Ask a question." in prompts_of(run, "speech", persona_id=1)[0]
    assert run.utterances()[["kind", "text"]].to_numpy().tolist()[::2] == [["pass", ""]] * 2
    assert len(run.heard()) == 3
    assert run.query("SELECT * FROM v_failures").empty
    assert run.report("report.html", scores=run.evaluate(sw.Drift(speech=False))).exists()


def test_a_secret_reaches_every_arm_in_private_and_news_only_those_who_hear_others(server):
    def round(floor):
        floor.tell([0], "The secret.")
        floor.speak(floor.personas)
        floor.tell([1], "What the others did today.")
        floor.tell([1], "A leaflet.", treatment=True)

    run = play(round, sw.Mind(**server.model), size=2, arms=["debate", "monologue", "placebo"])
    treatments = [(0, "The secret."), (1, "A leaflet.")]
    assert heard_texts(run, "debate", "private") == [*treatments, (1, "What the others did today.")]
    assert heard_texts(run, "monologue", "private") == heard_texts(run, "placebo", "private") == treatments
    assert "Told to you in private: The secret." in prompts_of(run, "speech", arm="monologue", persona_id=0)[0]
    assert not any("The secret." in prompt for prompt in prompts_of(run, "answer", persona_id=1))
    assert any("'monologue'" in note and "treatment=True" in note for note in run.notes)


def test_a_control_arm_whose_questions_quote_others_says_so():
    def round(floor):
        floor.ask([0], f"Do you like this: {floor.speak([1])[0].text}")

    class Wordy(Fixed):
        def text(self, batch):
            return ["This is a remark of some length."] * len(batch)

    assert [
        "'monologue'" in note for note in play(round, Wordy(), arms=["debate", "monologue"]).notes if "quote" in note
    ] == [True]


def test_a_draft_is_stored_unheard_and_each_is_sampled_apart(server):
    drafts = []
    run = play(
        lambda floor: drafts.extend([floor.compose("Sum up."), *floor.compose(["Sum up."] * 2)]),
        sw.Mind(**server.model),
    )
    assert sorted(run.utterances(kind="draft")["text"]) == sorted(set(drafts))
    assert (len(drafts), len(run.heard()), prompts_of(run, "draft")) == (3, 0, ["Sum up."] * 3)
    with pytest.raises(sw.InputError, match="Fixed has no `compose` method"):
        play(lambda floor: floor.compose("Sum up."))


def test_failed_actions_and_drafts_stop_the_run_and_are_asked_again(server):
    def round(floor):
        floor.tell(floor.personas, floor.compose("Sum up."), treatment=True)
        floor.ask(floor.personas, "What now?")

    whole, own = views(play(round, sw.Mind(**server.model, cache=False))), [protocol(round)]
    server.says = lambda prompt: " " if "Sum up" in prompt or "What now" in prompt else None
    with pytest.raises(sw.RunStopped, match="1 of 1 drafts"):
        play(round, sw.Mind(**server.model, cache=False))
    server.says = lambda prompt: " " if "What now" in prompt else None
    with pytest.raises(sw.RunStopped, match="4 of 4 answers to the protocol"):
        sw.resume(protocols=own)
    assert set(sw.load_run().query("SELECT * FROM v_failures")["purpose"]) == {"action"}
    server.says = lambda prompt: None
    assert views(sw.resume(protocols=own)) == whole


def test_a_dry_run_counts_actions_and_drafts(server):
    def round(floor):
        floor.speak(floor.personas)
        floor.announce(floor.compose(" ".join(each.text for each in floor.said)))
        floor.ask(floor.personas, PETS)

    world, settings = sw.World(personas(4), sw.Mind(**server.model)), {"protocol": protocol(round), "arms": "debate"}
    estimate = world.estimate(SCALE, **settings)
    assert not server.requests
    world.deliberate(SCALE, **settings)
    assert estimate.calls == len(server.requests)


def test_a_stopped_group_leaves_the_floor_and_its_answers_stand(server):
    seen = []

    def round(floor):
        floor.speak(floor.personas)
        floor.stop(floor.groups[0])
        seen.append((len(floor.groups), len(floor.personas), len(floor.pairs()), len(floor.agents)))

    run = play(round, sw.Mind(**server.model), size=6, rounds=9, persistence=0, vote=True)
    assert seen == [(2, 4, 2, 4), (1, 2, 1, 2), (0, 0, 0, 0)]
    assert (run.status, run.reached, run.votes().query("group == 'all'")["votes"].sum()) == (
        "finished",
        {"debate": 3},
        6,
    )
    first = run.query("SELECT persona_id FROM v_events WHERE kind = 'stopped' AND round = 1")["persona_id"].tolist()
    assert run.answers(persona=first, round=[1, 2, 3]).groupby("persona_id")["answer"].nunique().tolist() == [1, 1]
    assert not prompts_of(run, "answer", persona_id=first[0], round=2)


def test_arms_and_replicates_that_end_at_different_times_are_all_counted():
    def round(floor):
        floor.speak(floor.personas)
        if floor.round > (floor.model.replicate if floor.model.arm == "debate" else 3):
            floor.stop(floor.personas)

    run = play(round, Follower(), size=12, group=3, rounds=6, replicates=3, arms=["debate", "monologue"], memory="full")
    assert run.reached == {"debate": 3, "monologue": 4}
    assert (
        run.answers(arm="debate", round=3, replicate=0)["answer"].tolist()
        == run.answers(arm="debate", round=1, replicate=0)["answer"].tolist()
    )
    assert one(run.evaluate(sw.PeerEffect()), metric="peer_changed")[["round", "n"]].tolist() == [4, 36]


def test_agents_are_an_agent_set_by_persona_id():
    def round(floor):
        floor.stop([0])
        assert isinstance(floor.agents, mesa.agent.AgentSet)
        assert floor.agents[3].persona_id == 3
        floor.speak(floor.agents.select(lambda agent: agent.profile["party"] == "Left"))

    assert play(round).utterances()["persona_id"].tolist() == [2]


@pytest.mark.parametrize(
    "act",
    [
        lambda floor, who: floor.announce("Hello.", to=who),
        lambda floor, who: floor.speak(who),
        lambda floor, who: floor.speak([0], to={0: who}),
        lambda floor, who: floor.ask(who, COIN),
        lambda floor, who: floor.tell(who, "Hello."),
        lambda floor, who: floor.brief([("Hello.", who)]),
        lambda floor, who: floor.stop(who),
    ],
)
def test_nothing_is_stored_for_someone_who_is_not_there(act):
    for who in ([-1], [4], np.array([True, False]), [[0, 1]]):
        with pytest.raises(sw.InputError, match=r"called on persona|takes persona ids"):
            play(lambda floor, who=who: act(floor, who))
    assert sw.query("SELECT * FROM v_heard").empty


def test_a_question_may_not_borrow_the_id_of_one_of_the_runs():
    with pytest.raises(sw.InputError, match="another question with the id 'tax'"):
        play(lambda floor: floor.ask([0], COIN.changed(id="TAX")))


class Chairs(sw.Protocol):
    greeting = "Hello."

    def __init__(self, count=1, api_key="sk-secret"):
        self._count = count

    def round(self, floor):
        floor.announce(self.greeting)
        floor.speak(sorted(floor.personas)[: self._count])


class Counting(sw.PersonaAgent):
    def step(self):
        self.state["steps"] = self.state.get("steps", 0) + 1


class Mute(Counting):
    def wants_to_speak(self, question):
        return self.persona_id != 0


def speakers(run, **where):
    return run.utterances(kind="speech", **where).groupby("round")["persona_id"].agg(list).tolist()


def past(run):
    return {
        name: [row for row in rows if row.startswith(("['debate', 0, 0", "['debate', 0, 1", "['debate', 0, 2"))]
        for name, rows in views(run).items()
    } | {"heard": run.heard(round=[1, 2])["utterance_id"].tolist()}


def test_a_protocols_parameters_are_stored_swept_and_forked():
    world = sw.World(personas(3), Fixed())
    sweep = world.sweep(
        SCALE, {"protocol.count": [1, 3], "protocol.greeting": ["Hi."]}, protocol=Chairs(2), arms="debate"
    )
    assert [speakers(run) for run in sweep.runs] == [[[0]] * 2, [[0, 1, 2]] * 2]
    run = sweep.runs[0]
    assert set(run.utterances(kind="moderator")["text"]) == {"Hi."}
    assert list(run.study["classes"].values()) == [
        {"class": "Chairs", "parameters": {"greeting": "Hello.", "count": 2, "api_key": "[hidden]"}}
    ]
    assert "sk-secret" not in json.dumps(run.study)
    assert speakers(run.fork(1, {"protocol.count": 2}, mind=Fixed(), protocols=[Chairs(2)])) == [[0], [0, 1]]
    with pytest.raises(sw.InputError, match="no parameter of Chairs 'cont'"):
        world.sweep(SCALE, {"protocol.cont": [1]}, protocol=Chairs())


def test_arms_can_differ_in_their_agent_class():
    arms = {"debate": {}, "mute": {"agent": Mute}}
    run = sw.World(personas(2), Fixed(), agent=Counting).deliberate(SCALE, arms=arms, rounds=1)
    again = run.rerun(mind=Fixed(), agent=[Mute, Counting])
    assert [speakers(again, arm=arm) for arm in arms] == [[[0, 1]], [[1]]]
    assert views(again) == views(run)
    with pytest.raises(sw.InputError, match="'Counting', 'Mute'"):
        run.rerun(mind=Fixed(), agent=Counting)


@pytest.mark.parametrize(
    ("agent", "chairs", "third"),
    [(Counting, Chairs(3), [0, 1, 2]), (Mute, Chairs(2), [1]), (Counting, Chairs(2), [0, 1])],
)
def test_a_fork_with_other_objects_keeps_its_past(agent, chairs, third):
    settings = {"rounds": 3, "arms": "debate", "memory": {"earlier": 0}, "protocol": Chairs(2)}
    run = sw.World(personas(3), Follower(), agent=Counting).deliberate(SCALE, **settings)
    fork = run.fork(2, mind=Follower(), agent=agent, protocols=[chairs])
    assert past(fork) == past(run)
    assert speakers(fork) == [[0, 1], [0, 1], third]
    assert set(fork.query("SELECT state FROM v_states WHERE run_id = :run_id AND round = 3")["state"]) == {
        '{"steps": 4}'
    }


def test_a_restored_past_leads_to_the_same_future_as_a_replayed_one(server):
    class Renamed(sw.PersonaAgent):
        pass

    def round(floor):
        floor.tell([0], f"Secret {floor.round}.", treatment=True)
        floor.speak(floor.personas)
        floor.ask(floor.personas, COIN)

    run = play(round, sw.Mind(**server.model), group=4, rounds=4, memory={"earlier": 0, "tokens": 50})
    assert views(run.fork(3, agent=Renamed, protocols=[protocol(round)])) == views(run)


def test_a_protocol_that_does_not_repeat_itself_changes_no_finished_round():
    def round(floor):
        floor.announce(f"Today's number is {random.random()}.")
        floor.speak(floor.personas)

    run = play(round, Follower(), rounds=3)
    fork = run.fork(2, mind=Follower(), protocols=[protocol(round)])
    assert past(fork) == past(run)
    assert any("restored from the store" in note for note in fork.notes)


def test_unfinished_talk_is_made_anew_if_the_protocol_is_another():
    def broken(floor):
        floor.speak([0])
        raise KeyError

    with pytest.raises(KeyError):
        play(broken)
    run = sw.resume(mind=Fixed(), protocols=[Chairs(0)])
    assert run.utterances()["text"].tolist() == ["Hello."]
    assert any("resumed with Chairs(" in note and "in place of Own()" in note for note in run.notes)


def test_a_fork_with_other_objects_has_each_state_as_it_was():
    class Trusting(sw.PersonaAgent):
        def step(self):
            if self.model.round == 1:
                self.state |= {"trust": {np.int64(3): 1}, "met": {(1, 2)}, "banned": True}
            if self.model.round == 2:
                del self.state["banned"]

    class Looking(Chairs):
        def round(self, floor):
            seen.append(dict(floor.agents[0].state))

    seen = []
    run = sw.World(personas(2), Fixed(), agent=Trusting).deliberate(
        SCALE, protocol=Chairs(), arms="debate", memory="full"
    )
    fork = run.fork(2, rounds=3, mind=Fixed(), agent=Trusting, protocols=[Looking()])
    assert seen == [{"trust": {3: 1}, "met": {(1, 2)}}]
    assert any("other classes" in note for note in fork.notes)


def test_a_parameter_that_was_set_afterwards_holds_in_every_arm():
    class Sized(sw.Protocol):
        def __init__(self, count=1, percent=50, text="a"):
            self.count, self.percent, self.text = count, percent / 100, text

        def round(self, floor):
            floor.announce(f"{self.count} {self.percent} {self.text} {self.more}")

    own = Sized()
    own.count, own.more = 5, "too"
    arms = {"debate": {}, "other": {"protocol_parameters": {"text": "b"}}}
    run = sw.World(personas(2), Fixed()).deliberate(SCALE, protocol=own, arms=arms, rounds=1)
    assert run.utterances()["text"].tolist() == ["5 0.5 a too", "5 0.5 b too"]
    assert [each["parameters"] for each in run.study["classes"].values()] == [{"count": 5, "percent": 50, "text": "a"}]


@pytest.mark.parametrize(
    "given",
    [
        {"headers": {"X-Team": "hush"}},
        {"api_keys": ["hush"]},
        {"accessToken": "hush"},
        {"login": {"Password": "hush"}},
        {"anything": "sk-hush-0123456789"},
    ],
)
def test_a_secret_among_the_parameters_is_never_stored(given):
    class Calling(sw.Protocol):
        def __init__(self, tokens=10, secret="The butler.", **more):
            pass

        def round(self, floor):
            pass

    world = sw.World(personas(2), Fixed())
    study = json.dumps(world.deliberate(SCALE, protocol=Calling(**given), rounds=1).study)
    assert ("hush" in study, '"tokens": 10, "secret": "The butler."' in study) == (False, True)
    with pytest.raises(sw.InputError, match="looks like a key") as refused:
        world.deliberate(SCALE, protocol=Calling(**given), protocol_parameters=given)
    assert "hush" not in str(refused.value)


def test_talk_that_is_made_anew_takes_its_stops_with_it():
    class Failing(Fixed):
        def probabilities(self, batch):
            if batch.contexts[0].heard:
                raise KeyError
            return super().probabilities(batch)

    with pytest.raises(KeyError):
        play(lambda floor: (floor.speak(floor.personas), floor.stop(floor.personas)), Failing(), rounds=2)
    assert sw.resume(mind=Fixed(), protocols=[Chairs()]).reached == {"debate": 2}


def test_a_group_is_stopped_on_one_agenda_item_at_a_time(server):
    def round(floor):
        floor.speak(floor.personas)
        if floor.round == {"tax": 1, "pet": 2}[floor.question.id]:
            floor.stop(floor.personas)

    world = sw.World(personas(2), sw.Mind(**server.model))
    run = world.deliberate([SCALE, PETS], protocol=protocol(round), arms="debate", rounds=5)
    assert run.utterances().groupby("question_id")["round"].max().to_dict() == {"tax": 1, "pet": 2}
    assert (run.reached, prompts_of(run, "answer", question_id="tax", round=2)) == ({"debate": 2}, [])


def test_a_persona_never_sees_another_forms_wording(server):
    def round(floor):
        floor.speak(floor.personas)
        floor.ask(floor.personas, "tax")
        floor.ask(floor.personas, "Why do you say {tax}?")

    forms = {"rise": {}, "levy": {"text": {"tax": "A new levy?"}}}
    run = play(round, sw.Mind(**server.model), size=2, rounds=2, forms=forms)
    persona = run.answers(form="levy")["persona_id"][0]
    run.interview(persona, "Why?")
    seen = "".join(each for kind in ("speech", "action") for each in prompts_of(run, kind, persona_id=persona))
    assert not any(text in seen + server.prompts[-1] for text in (SCALE.text, "{tax}"))
    first = run.answers(persona=persona, round=0)["answer"][0]
    assert run.actions(persona=persona, round=1)["text"].tolist() == ["A new levy?", f"Why do you say {first}?"]


def test_a_new_protocol_overrules_an_earlier_forks_parameter_and_known_classes_keep_their_arms():
    arms = {"debate": {}, "mute": {"agent": Mute}}
    run = sw.World(personas(3), Fixed()).deliberate(SCALE, protocol=Chairs(1), arms=arms, rounds=3, memory="full")
    fork = run.fork(1, {"protocol.count": 2}, mind=Fixed(), protocols=[Chairs(1)], agent=Mute)
    again = fork.fork(2, mind=Fixed(), protocols=[Chairs(3)], agent=[Mute, Counting])
    assert [speakers(again, arm=arm) for arm in arms] == [[[0], [0, 1], [0, 1, 2]], [[1], [1, 2]]]
