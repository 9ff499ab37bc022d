"""Back ends of other packages, found through a real entry point."""

import subprocess
import sys

import pytest
from helpers import PETS, SCALE, personas, stored, write

import simworld as sw
from simworld.minds.backends import registry

ACME = """
import json
import urllib.error
import urllib.request

import simworld as sw


class Acme(sw.SimpleBackend):
    def reply(self, call):
        body = {"model": self.name, "messages": call.as_json()["messages"], "max_tokens": self.reply_limits[call.kind]}
        request = urllib.request.Request(f"{self.settings.base_url}/chat/completions", json.dumps(body).encode())
        try:
            with urllib.request.urlopen(request, timeout=self.settings.timeout) as response:
                return json.load(response)["choices"][0]["message"]["content"]
        except urllib.error.HTTPError as error:
            error.close()
            if error.code == 400:
                return {"error": "the server refused this prompt"}
            raise sw.RetryableError(f"HTTP {error.code}", kind="busy" if error.code == 429 else "fault") from None
        except OSError as error:
            raise sw.RetryableError(str(error), kind="unreached") from None


provider = sw.Provider(Acme)
"""
OTHERS = """
import threading

import simworld as sw


class Scorer(sw.SimpleBackend):
    def reply(self, call):
        assert threading.current_thread() is threading.main_thread()
        if call.kind == "words":
            return {"scores": [0 if text == "Agree" else -50 for text in call.continuations]}
        return " it is so."


class Lettered(sw.SimpleBackend):
    def reply(self, call):
        return {"text": "B", "logprobs": [["B", 0.0], ["A", -50.0]], "input_tokens": 7, "output_tokens": 1}


class Gappy(sw.SimpleBackend):
    def reply(self, call):
        if "age: 21" in str(call.messages):
            return {"text": None, "error": "refused"}
        return {"text": "B", "error": None, "input_tokens": None, "output_tokens": None}


class Malformed(sw.SimpleBackend):
    def reply(self, call):
        return {"content": "B"}


scorer = sw.Provider(Scorer, local=True, scores_words=True)
lettered = sw.Provider("others:Lettered", logprobs=True)
gappy = sw.Provider(Gappy)
malformed = sw.Provider(Malformed)
heavy = sw.Provider("not_installed:Backend")
"""
ENTRY_POINTS = """[simworld.backends]
Acme = acme:provider
scorer = others:scorer
lettered = others:lettered
malformed = others:malformed
gappy = others:gappy
heavy = others:heavy
bare = others:Scorer
missing = not_installed:provider
openai = others:malformed
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (tmp_path / "acme-1.dist-info").mkdir()
    write("acme-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    write("acme-1.dist-info/entry_points.txt", ENTRY_POINTS)
    write("acme.py", ACME)
    write("others.py", OTHERS)
    monkeypatch.syspath_prepend(tmp_path)
    registry._provider.cache_clear()
    yield
    registry._provider.cache_clear()


def world(server, model="acme:test", db="simworld.db", **settings):
    return sw.World(personas(4), sw.Mind(model=model, base_url=f"{server.url}/v1", **settings), db=db)


def test_a_survey_gets_the_answers_of_the_built_in_back_end_and_is_cached(server):
    run = world(server, "ACME: test").survey([SCALE, PETS])
    assert run.mind["backend"]["model"] == "acme:test"
    assert set(run.answers()["source"]) == {"stated"}
    sent = len(server.requests)
    assert stored(world(server).survey([SCALE, PETS])) == stored(run)
    assert len(server.requests) == sent
    assert stored(world(server, "openai:test", readout="stated").survey([SCALE, PETS])) == stored(run)


def test_a_deliberation_that_is_stopped_and_meets_faults_resumes_to_the_same_rows(server):
    whole = world(server, db="whole.db").deliberate(SCALE, rounds=1, arms=["debate"])
    assert whole.utterances()["text"].str.startswith("Remark").tolist() == [True] * 4
    with pytest.raises(sw.RunStopped, match="budget"):
        world(server, budget={"calls": 10}).deliberate(SCALE, rounds=1, arms=["debate"])
    faults = [(429, "slow down", {}), (500, "oops", {})]
    server.fault = lambda body: faults and faults.pop()
    assert stored(sw.resume(calls=100)) == stored(whole)
    assert not faults


def test_a_refused_prompt_is_one_failed_answer(server):
    server.fault = lambda body: "age: 21" in str(body) and (400, "no", {})
    assert world(server).survey(SCALE).answers()["status"].tolist() == ["ok", "failed", "ok", "ok"]


def test_a_replys_keys_that_are_none_count_as_absent(server):
    assert world(server, "gappy:x").survey(SCALE).answers()["status"].tolist() == ["ok", "failed", "ok", "ok"]


def test_a_dry_run_counts_the_calls_and_builds_no_back_end(server):
    estimates = [world(server, model).estimate(SCALE, rounds=1, arms=["debate"]) for model in ("acme:test", "heavy:x")]
    assert not server.requests
    world(server).deliberate(SCALE, rounds=1, arms=["debate"])
    assert [each.calls for each in estimates] == [len(server.requests)] * 2


def test_a_study_file_names_it(server, cli, toy):
    mind = {"model": "acme:test", "base_url": f"{server.url}/v1"}
    write("study.yaml", {"population": {"survey": "toy.yaml", "size": 3}, "questions": "tax", "mind": mind})
    assert cli("run", "study.yaml").status == 0
    assert sw.load_run().answers()["status"].tolist() == ["ok"] * 3


def test_a_provider_is_asked_in_the_way_that_it_declares(server):
    run = world(server, "scorer:x", prompts="brief").deliberate(SCALE, rounds=1, arms=["debate"])
    assert run.answers()[["answer", "source"]].drop_duplicates().to_numpy().tolist() == [["Agree", "words"]]
    assert set(run.utterances()["text"]) == {'My answer is "Agree", because it is so.'}
    answers = world(server, "lettered:x", orders=1).survey(SCALE).answers()
    assert answers[["answer", "source"]].drop_duplicates().to_numpy().tolist() == [["Unsure", "logprobs"]]


@pytest.mark.parametrize(
    ("model", "readout", "message"),
    [
        ("acme:x", "logprobs", "acme:x gives no log-probs"),
        ("anthropic:x", "logprobs", "anthropic:x gives no log-probs"),
        ("acme:x", "words", "is for local models"),
        ("scorer:x", "stated", "is for chat models"),
    ],
)
def test_a_readout_that_it_lacks_is_refused(server, model, readout, message):
    with pytest.raises(sw.InputError, match=message):
        world(server, model, readout=readout).survey(SCALE)


def test_a_malformed_reply_stops_the_run_and_is_not_stored(server):
    with pytest.raises(sw.RunStopped, match=r"Malformed\.reply gave no 'text' or 'error' for a stated call"):
        world(server, "malformed:x").survey(SCALE)
    assert sw.query("SELECT count(reply) FROM v_calls").iloc[0, 0] == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("nope:x", f"must be a name after {':, '.join(registry.BUILT_IN)}:, acme:, bare:, .* missing: or scorer:"),
        ("acme:", "must be a name after"),
        ("bare:x", "must name a simworld.Provider, and others:Scorer is not one"),
        ("missing:x", "cannot be loaded from not_installed:provider"),
    ],
)
def test_a_bad_name_or_entry_point_is_bad_input(model, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Mind(model=model)


def test_built_in_back_ends_need_no_metadata(monkeypatch):
    monkeypatch.setattr(registry, "entry_points", None)
    provider, name = registry.split_model("HF:some/model:v2")
    assert (provider.prefix, provider.local, provider.readouts[0], name) == ("hf", True, "words", "some/model:v2")


@pytest.mark.slow
def test_checking_a_name_and_a_chat_models_dry_run_import_nothing_heavy():
    script = """
import sys
import simworld as sw
assert sw.Mind(model="hf:x").settings.is_local
for model in ("openai:x", "ollama:x", "anthropic:x"):
    assert sw.World([{"age": 1}], sw.Mind(model=model)).estimate(sw.Question(id="why", text="Why?")).calls == 1
assert not {"torch", "transformers", "langchain_core", "aiohttp"} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
