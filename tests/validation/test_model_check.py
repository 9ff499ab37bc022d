"""`simworld check` tries a model as a run would, and stores nothing."""

import pytest
from helpers import SMALL_MODEL
from langchain_core.language_models import FakeListChatModel
from server import Server, options_in

import simworld as sw


def check(cli, server, *more):
    return cli("check", "openai:test", "--base-url", server.model["base_url"], *more)


def test_it_says_what_works_how_it_is_read_and_how_fast_it_is(server, cli, tmp_path):
    def knows_its_children(prompt):
        return {letter: 27 if f": {label.lower()}" in prompt else 1 for letter, label in options_in(prompt).items()}

    server.odds = knows_its_children
    result = check(cli, server)
    assert result.status == 0
    for words in ("openai:test works.", "read as `logprobs`", "right 90%", "“Remark", "answers a second"):
        assert words in result.out
    assert f"took {len(server.requests)} calls and {sum(map(sum, server.usage)):,} tokens" in result.out
    assert len(server.requests) <= 15
    assert not list(tmp_path.iterdir())


def test_a_model_that_answers_at_chance_is_warned_of_in_the_first_line(server, cli):
    server.odds = lambda prompt: dict.fromkeys(options_in(prompt), 1)
    assert check(cli, server).out.startswith("openai:test works, but it seems not to read the profile")


def test_it_shows_what_a_server_turns_down_as_json(server, cli):
    server.most_logprobs = 5
    server.fault = lambda body: "seed" in body and (400, "Unknown name 'seed'", {})
    found = check(cli, server, "--json", "--set", "extra_body.top_k=40").json
    assert (found["works"], found["readouts"]) == (True, {"scale": "stated", "choice": "logprobs"})
    assert ["`seed`" in note for note in found["notes"]] == [True]
    assert min(found["speed"].values()) > 0
    assert {body["top_k"] for body in server.requests} == {40}


def test_speech_that_fails_is_a_failed_check(server, cli):
    server.says = lambda prompt: None if options_in(prompt) else ""
    result = check(cli, server, "--json")
    assert (result.status, [each["works"] for each in result.json["trials"]]) == (1, [True, True, False])


def test_a_stop_is_reported_with_its_cause(server, cli):
    server.fault = lambda body: (401, "no", {})
    result = check(cli, server)
    assert (result.status, len(server.requests)) == (1, 1)
    assert "Check the key" in result.out
    with Server() as closed:
        pass
    assert "server is running" in check(cli, closed).out


def test_it_takes_a_saved_mind_with_a_fit_and_a_model_object(server, cli, toy):
    assert cli("check", sw.Mind(toy, **server.model, coherent=True).save("mine.mind")).status == 0
    found = sw.check_model(FakeListChatModel(responses=['{"A": 0.5, "B": 0.5}']))
    assert (found.works, found.readouts["choice"]) == (True, "stated")
    with pytest.raises(sw.InputError, match="no language model"):
        sw.check_model(sw.Mind(toy))


@pytest.mark.model
def test_it_checks_a_local_model():
    found = sw.check_model(SMALL_MODEL)
    assert (found.works, found.readouts) == (True, {"scale": "words", "choice": "words"})
    assert found.speed["written_tokens_per_second"] > 0
