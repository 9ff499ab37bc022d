"""Questioning a persona after a run."""

import json
import shutil

import pytest
from helpers import ROOT, SCALE, SMALL_MODEL, one, personas, protocol, view_digests

import simworld as sw


class Noting(sw.PersonaAgent):
    def notes(self, question):
        return f"It is round {self.model.round}."


@pytest.fixture
def run(server):
    def round(floor):
        floor.tell([1], f"Secret {floor.round}.", treatment=True)
        floor.speak(floor.personas)

    world = sw.World(personas(3), sw.Mind(**server.model), agent=Noting)
    return world.deliberate(SCALE, protocol=protocol(round), arms={"debate": {}, "monologue": {"context": "Oslo"}})


def test_a_persona_is_taken_as_it_stood_in_that_arm_and_round(run, server):
    talk = run.interview("person 1", "Why?", round=1)
    prompt, said = server.prompts[-1], run.utterances(arm="debate", kind="speech")
    assert [text in prompt for text in said["text"]] == [True] * 3 + [False] * 3
    assert all(text in prompt for text in ("Secret 1.", "It is round 1.", "You are Person 1.", "Researcher: Why?"))
    assert one(run.answers(arm="debate", round=1, persona=1)).answer in prompt.partition("Should taxes rise?")[2]
    assert (str(talk), talk.name, talk.round) == (talk.exchanges[0][1], "Person 1", 1)
    run.interview(0, "Why?", arm="monologue")
    assert "Setting: Oslo" in server.prompts[-1]
    assert (server.prompts[-1].count("Remark"), "Secret" in server.prompts[-1]) == (2, False)


def test_follow_ups_are_remembered_and_stored_and_the_run_is_unchanged(run, server, cli):
    before = view_digests("simworld.db")
    talk = run.interview(1, "Why?")
    second = talk.ask("Really?")
    result = cli("interview", talk.id, "Are you sure?", "Quite sure?", "--json")
    assert f"Researcher: Really?\nYou: {second}\nResearcher: Are you sure?" in server.prompts[-1]
    rows = run.query("SELECT * FROM v_interviews ORDER BY number")
    assert rows[["question", "reply"]].to_numpy().tolist() == result.json["exchanges"]
    assert (len(rows), set(rows["interview_id"]), rows["tokens"].min() > 0) == (4, {talk.id}, True)
    assert server.requests[-1]["messages"] == json.loads(rows["prompt"].iloc[-1])["messages"]
    after = view_digests("simworld.db")
    assert [name for name in before if before[name] != after[name]] == ["v_interviews"]
    assert "Person 2: Remark" in cli("interview", 2, "Why?", "--arm", "monologue", "--round", 0).out


@pytest.mark.parametrize(
    ("persona", "where", "message"),
    [
        (3, {}, "id from 0 to 2"),
        (-1, {}, "no persona -1"),
        (0, {"round": 5}, "rounds 0 to 2"),
        (0, {"arm": "x"}, "no arm"),
    ],
)
def test_someone_who_was_not_there_is_refused(run, persona, where, message):
    with pytest.raises(sw.InputError, match=message):
        run.interview(persona, "Why?", **where)


def test_a_failed_reply_is_not_stored_and_can_be_asked_again(run, server):
    talk = run.interview(0, "Why?")
    server.says = lambda prompt: " "
    with pytest.raises(sw.RunStopped, match="gave no reply"):
        talk.ask("And?")
    server.says = lambda prompt: "Because."
    assert (talk.ask("And?"), len(run.query("SELECT * FROM v_interviews"))) == ("Because.", 2)


def test_a_run_of_the_first_release_can_be_interviewed(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.model["base_url"])
    shutil.copy(ROOT / "tests" / "fixtures" / "v1-release" / "finished.db", "simworld.db")
    sw.load_run("deliberation").interview(0, "Why?")
    assert ("Taxes pay for schools." in server.prompts[0], server.prompts[0].count(": Remark")) == (True, 6)


@pytest.mark.model
def test_a_survey_with_no_model_takes_one_for_the_interview(toy):
    run = sw.World(toy.people.sample(2), sw.Mind(toy)).survey(SCALE)
    with pytest.raises(sw.InputError, match="used no language model"):
        run.interview(0, "Why?")
    assert len(run.interview(0, "Why?", mind=sw.Mind(model=SMALL_MODEL, max_tokens=40)).reply) > 5


def test_a_committed_persona_remembers_the_talk(server):
    world = sw.World(personas(3), sw.Mind(**server.model))
    world.deliberate(SCALE, arms="debate", committed={"answer": "Agree", "ids": "1"}).interview(0, "Why?")
    assert server.prompts[-1].count('said, "Remark') == 6


def test_a_removed_persona_knows_its_last_answer(server):
    model = sw.World(personas(2), sw.Mind(**server.model)).start(SCALE)
    model.personas[1].remove()
    model.step()
    model.run.interview(1, "Why?")
    assert f"Should taxes rise? {one(model.run.answers(persona=1, round=0)).answer}" in server.prompts[-1]
