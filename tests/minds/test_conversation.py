"""What a persona's prompts hold in a deliberation."""

import json
import random
import re
from pathlib import Path

import pytest
from helpers import PETS, SCALE, Fixed, personas, prompts_of, protocol, write
from server import options_in

import simworld as sw


def talk(server, people=None, mind=None, question=SCALE, local_models=False, **settings):
    world = sw.World(
        people or personas(3),
        sw.Mind(**{**server.model, **(mind or {})}),
        graph=sw.graphs.groups(3),
        local_models=local_models,
    )
    return world.deliberate(question, **{"arms": "debate", "protocol": "turns", **settings})


@pytest.mark.parametrize("prompts", ["conversation", "brief"])
def test_a_persona_has_one_name_everywhere(server, prompts):
    server.says = lambda prompt: None if options_in(prompt) else f"I am {re.search(r'age: (..)', prompt)[1]}."
    run = talk(server, personas(12), {"prompts": prompts})
    lines = {
        pair
        for prompt in server.prompts
        for pair in re.findall(r'^Person (\d+)(?::| said,) "?I am (\d+)', prompt, re.M)
    }
    selves = {
        pair for prompt in server.prompts for pair in re.findall(r"You are Person (\d+). About you: age: (\d+)", prompt)
    }
    assert lines == selves == {(str(id), str(20 + id)) for id in range(12)}
    said = run.utterances()
    assert (said["persona_name"] == "Person " + said["persona_id"].astype(str)).all()
    assert '"11": "Person 11"' in run.report("r.html", scores=run.evaluate(sw.Drift(speech=False))).read_text()


def test_a_profile_may_give_the_names_and_no_two_are_the_same(server):
    run = talk(
        server, sw.Population.of([{"Name": "Ada"}, {"Name": "Bo"}, {"Name": "Bo"}, {"age": 3}]), graph="complete"
    )
    names = ["Ada", "Bo 1", "Bo 2", "Person 3"]
    assert run.query("SELECT persona_name FROM v_personas")["persona_name"].tolist() == names
    assert set(re.findall(r'^(.*) said, "Remark', prompts_of(run, "answer", round=2)[0], re.M)) == set(names)


def test_a_speaker_knows_the_round_the_others_and_what_it_said_and_a_ballot_is_private(server):
    run = talk(server)
    second = prompts_of(run, "speech", persona_id=0, round=2)[0]
    assert "round 2 of your group's discussion. The question is: Should taxes rise?" in second
    assert re.search(r"Turn to Person [12] or someone else, call them by name", second)
    assert run.utterances(persona=0, round=1)["text"][0] in second
    assert all("private ballot" in prompt for prompt in prompts_of(run, "answer"))
    assert not re.search("strongly|convince", json.dumps(run.mind["prompts"]))


@pytest.mark.parametrize(
    ("odds", "words"), [((1, 1, 98), "You are sure"), ((15, 15, 70), "fairly sure"), ((33, 33, 34), "only lean")]
)
def test_a_view_is_held_as_firmly_as_its_probability(server, odds, words):
    server.odds = lambda prompt: {k: odds[SCALE.position(v)] for k, v in options_in(prompt).items()}
    agreeing = [each for each in prompts_of(talk(server, personas(18), rounds=1), "speech") if "now: Agree" in each]
    assert agreeing
    assert all(words in each for each in agreeing)


def test_a_persona_knows_its_real_views_but_never_the_answer_to_what_is_asked(server, toy):
    people = toy.people.take([0, 1, 2])

    class Asking(sw.Protocol):
        def round(self, floor):
            floor.speak(floor.personas)
            floor.ask(floor.personas, PETS.changed(id="mine"))

    run = talk(server, people, protocol=Asking(), rounds=1)
    views = [
        prompts_of(run, each, persona_id=0)[0].partition("hold:\n")[2].partition("\n\n")[0]
        for each in ("speech", "action")
    ]
    pet, dog = PETS.options[people.recorded["pet"][0]], ["Yes", "No"][people.recorded["dogs"][0]]
    assert views == [f"- Which pet is best? {pet}\n- Do you walk a dog? {dog}", f"- Do you walk a dog? {dog}"]


@pytest.mark.model
def test_the_views_are_those_nearest_in_meaning(server):
    gss = sw.datasets.gss_spending()
    people = gss.people.where(natenrgy="Too little", natroad="Too little").sample(1)
    (prompt,) = prompts_of(talk(server, people, {"views": 2}, gss.questions["natenvir"], True, rounds=1), "speech")
    assert (prompt.count("\n- "), "alternative energy" in prompt, "highways" in prompt) == (2, True, False)


@pytest.mark.parametrize(
    ("settings", "converses"),
    [
        ({"model": "openai:gpt-4.1-mini"}, True),
        ({"model": "anthropic:claude-3-5-haiku-20241022"}, True),
        ({"model": "ollama:mixtral:8x7b"}, True),
        ({"model": "openai:Qwen/Qwen3-30B-A3B"}, True),
        ({"model": "hf:HuggingFaceTB/SmolLM3-3B"}, True),
        ({"model": "ollama:smollm2:135m"}, False),
        ({"model": "hf:Qwen/Qwen2.5-1.5B-Instruct"}, False),
        ({"model": "ollama:smollm2:135m", "prompts": "conversation"}, True),
        ({"model": "openai:big", "method_version": 2}, False),
    ],
)
def test_only_capable_models_get_the_conversation_prompts(settings, converses):
    assert sw.Mind(**settings).converses() is converses


@pytest.mark.parametrize(("width", "converses"), [(576, False), (4096, True)])
def test_a_local_model_with_no_size_in_its_name_goes_by_its_configuration(width, converses):
    Path("mine").mkdir()
    write("mine/config.json", json.dumps({"hidden_size": width, "num_hidden_layers": 30, "vocab_size": 49152}))
    assert sw.Mind(model="hf:mine").converses() is converses


def test_a_survey_keeps_the_plain_prompts(server, toy):
    sw.World(toy.people.sample(1), sw.Mind(**server.model)).survey(SCALE)
    assert not re.search("ballot|discussion|views", server.prompts[0])


def test_what_a_model_puts_around_a_speech_is_taken_off(server):
    server.says = lambda prompt: None if options_in(prompt) else '**Person 0:** "I think so." PASS'
    assert talk(server, personas(1), rounds=1).utterances()["text"].tolist() == ["I think so."]


LONG = "I have seen with my own eyes how the old base in our town stood empty for years and years."


@pytest.mark.parametrize("garbled", [f"Well. {LONG}", "Person 9, you are wrong.", "Person 0: Person 1, I agree."])
def test_a_speech_that_copies_another_or_names_a_stranger_is_sampled_again(server, garbled):
    replies = iter([LONG, garbled, "I see it otherwise."])
    server.says = lambda prompt: None if options_in(prompt) else next(replies)

    def round(floor):
        floor.speak([0])
        floor.speak([1])

    run = talk(server, personas(2), rounds=1, protocol=protocol(round))
    assert run.utterances()["text"].tolist() == [LONG, "I see it otherwise."]


def test_a_run_goes_on_with_the_templates_that_it_stored(server, monkeypatch):
    with pytest.raises(sw.RunStopped):
        talk(server, mind={"budget": {"calls": 8}})
    from simworld.minds.llm import prompts

    later = prompts.built_in("conversation") | {"ballot": "A later wording."}
    monkeypatch.setattr(prompts, "built_in", lambda kind: later)
    sw.resume(calls=100).fork(1, {"mind.temperature": 1})
    assert not any("A later wording." in prompt for prompt in server.prompts)
    talk(server)
    assert "A later wording." in server.prompts[-1]


@pytest.mark.parametrize("readout", [None, "stated"])
def test_like_personas_do_not_share_a_picked_option(server, readout):
    rng, server.has_logprobs = random.Random(0), False
    server.says = lambda prompt: rng.choice("AB")
    question = sw.Question(id="q", text="Tea?", options=["No", "Yes"])
    world = sw.World([{"age": 30}] * 24, sw.Mind(**server.model, orders=1, readout=readout))
    answers = (
        world.survey(question, replicates=2).answers().pivot(index="persona_id", columns="replicate", values="answer")
    )
    assert all(4 <= count <= 20 for count in (answers == "Yes").sum())
    assert (answers[0] != answers[1]).sum() >= 4
    assert len(server.requests) <= 50
    assert 24 <= world.estimate(question).calls <= 26


def test_a_run_of_an_earlier_method_keeps_its_shared_picks_and_says_so(server):
    server.says = lambda prompt: "A"
    run = sw.World([{"age": 30}] * 4, sw.Mind(**server.model, orders=1, readout="stated", method_version=2)).survey(
        SCALE
    )
    assert (len(server.requests), any("share one pick" in note for note in run.notes)) == (1, True)


def test_like_personas_still_share_stated_probabilities(server):
    sw.World([{"age": 30}] * 24, sw.Mind(**server.model, orders=1, readout="stated")).survey(SCALE, replicates=2)
    assert len(server.requests) == 1


INTERVIEW = "\n\n".join(
    [
        "Interviewer: What about your garden?\nParticipant: " + f"I grew {n} marrows and some beans. " * 6
        for n in range(40)
    ]
    + ["Interviewer: And should taxes rise?\nParticipant: Never, I pay enough."]
    + ["Interviewer: Which pet is best?\nParticipant: A parrot, no doubt."]
)


def test_a_long_interview_is_cut_down_to_what_bears_on_each_question(server):
    Path("lives").mkdir()
    Path("lives/P1.TXT").write_bytes(INTERVIEW.replace("\n", "\r\n").encode("utf-16"))
    write("lives/p2.md", "I drive a {{ bus }}.")
    people = sw.Population.of({"id": id} for id in ("p1", "p2", "p3")).with_biographies("lives")
    mind = sw.Mind(**server.model, biography_tokens=150, orders=1)
    run = sw.World(people, mind, local_models=False).survey([SCALE, PETS])
    for question, wanted in (("tax", "taxes rise? Participant: Never, I pay enough."), ("pet", "A parrot")):
        first, second, third = prompts_of(run, "answer", question_id=question)
        assert wanted in first and "[…]" in first and len(first) < 900
        assert "I drive a {{ bus }}." in second and "Your life" not in third
    assert [
        any("1 of 3 people have no biography" in n for n in run.notes),
        any("1 of the biographies" in n for n in run.notes),
    ] == [True] * 2
    assert run.people.biographies.tolist() == [INTERVIEW, "I drive a {{ bus }}.", ""]


def test_a_study_file_takes_biographies(server, cli):
    Path("lives").mkdir()
    write("lives/a.txt", "I drive a bus.")
    population = {"personas": [{"id": "a"}], "biographies": "lives", "size": 2}
    write(
        "s.yaml",
        {
            "population": population,
            "questions": [SCALE.model_dump(include={"id", "text"}) | {"options": ["a", "b"]}],
            "mind": server.model,
        },
    )
    assert cli("run", "s.yaml").status == 0
    assert "I drive a bus." in server.prompts[0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere", "a folder with a file"),
        ({"x": "Hi."}, "whose ids are '1'"),
        ({"1": 3}, "must be a text"),
        ({"1": "gone.txt"}, "name of a file"),
        ({0: "a", 1: "b"}, "not by row"),
    ],
)
def test_biographies_that_cannot_be_used_are_refused(source, message):
    with pytest.raises(sw.InputError, match=message):
        personas(2).with_biographies(source)


def test_a_mind_of_ones_own_may_pass():
    class Quiet(Fixed):
        def text(self, batch):
            return ["PASS"] * len(batch)

    assert set(sw.World(personas(2), Quiet()).deliberate(SCALE).utterances()["kind"]) == {"pass"}
