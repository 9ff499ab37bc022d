"""Doing without the embedder and the judge, by choice or on a machine that cannot download them."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, SCALE, Fixed, personas, stored, write

import simworld as sw
from simworld.core import embeddings, local_models

NEED_A_MODEL = {"speech_shift", "speech_similarity", "speech_agreement", "text_distance"}
NEED_NONE = {"changed", "peer_pull", "homogenisation", "order_sensitivity"}
TALK = {"rounds": 4, "memory": 100}  # enough for memory to choose among earlier remarks


@pytest.fixture(autouse=True)
def nothing_loaded(monkeypatch):
    """Within this process, any attempt to get a model fails the test."""
    monkeypatch.setattr(embeddings, "_loaded", {})
    monkeypatch.setattr(local_models, "obtain", lambda kind, name: pytest.fail(f"{name} was asked for"))


def study(server, **more):
    question = {"id": "tax", "text": "Should taxes rise?", "options": ["No", "Yes"]}
    people = {"personas": [{"age": age} for age in range(20, 26)]}
    settings = {"population": people, "questions": [question], "mind": server.model}
    return write("study.yaml", settings | {"deliberation": TALK | {"graph": {"kind": "groups", "size": 3}}} | more)


def assert_only_speech_is_left_out(shown, cause):
    metrics = {row["metric"] for row in shown["scores"]}
    assert (metrics & NEED_A_MODEL, metrics & NEED_NONE) == (set(), NEED_NONE)
    missing = [note for note in shown["notes"] if "Some scores are missing" in note]
    assert len(missing) == 2
    assert "speech_shift and speech_similarity are left out" in missing[0]
    assert "speech_agreement" in missing[1]
    assert all(cause in note for note in missing)
    assert any("by shared words" in note for note in shown["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["study", "environment"])
def test_every_command_does_without(server, cli, monkeypatch, way):
    path = study(server, local_models=way != "study")
    if way == "environment":
        monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "0")
    assert cli("run", path, "--dry-run").status == 0
    assert_only_speech_is_left_out(cli("run", path, "--json").json, "turned off")
    assert_only_speech_is_left_out(cli("sweep", path, "--over", "seed=1,2", "--json").json, "turned off")
    monkeypatch.delenv("SIMWORLD_LOCAL_MODELS", raising=False)  # the choice is stored with the runs
    for command in (["show"], ["rerun"], ["fork", "--round", 2], ["compare", "study-1", "study-2"]):
        assert_only_speech_is_left_out(cli(*command, "--json").json, "local_models: false")
    assert cli("audit", "study-1", "--vary", "speaking order").status == 0
    assert cli("report", "study-1", "-o", "run.html").status == 0
    assert "The arguments are missing: the local embedder is turned off" in Path("run.html").read_text("utf-8")
    refused = cli("search", "taxes")
    assert (refused.status, "turned off" in refused.err) == (2, True)


def test_a_run_without_local_models_resumes_as_it_began(server):
    def world(db, **more):
        return sw.World(personas(4), sw.Mind(**server.model, **more), db=db, local_models=False)

    with pytest.raises(sw.RunStopped):
        world("stopped.db", budget={"calls": 40}).deliberate(SCALE, arms="debate", **TALK)
    whole = world("whole.db").deliberate(SCALE, arms="debate", **TALK)
    assert stored(sw.resume(db="stopped.db", calls=1000)) == stored(whole)


def test_memory_by_shared_words_recalls_the_remark_about_the_question():
    class Rambler(Fixed):
        def text(self, batch):
            self.heard = [remark.text for remark in batch.contexts[0].heard]
            self.round = getattr(self, "round", 0) + 1
            return ["Taxes should rise." if self.round == 2 else f"My cat naps {self.round} times."] * len(batch)

    mind = Rambler()
    sw.World(personas(1), mind, local_models=False).deliberate(SCALE, rounds=8, arms="monologue", memory={"earlier": 1})
    assert mind.heard[0] == "Taxes should rise."


def test_every_arm_does_without_unless_it_names_an_embedder():
    arms = {"debate": {}, "plain": {"memory": {}}, "short": {"memory": 50}, "own": {"memory": {"embedder": "mine"}}}
    plan = sw.World(personas(2), Fixed(), local_models=False).deliberate(SCALE, rounds=1, arms=arms).plan
    assert [plan.arm(name).memory.embedder for name in arms] == ["words", "words", "words", "mine"]


def test_a_fork_or_a_rerun_with_another_memory_still_does_without():
    run = sw.World(personas(2), Fixed(), local_models=False).deliberate(SCALE, rounds=2, arms="debate")
    for again in (run.fork(1, memory=50, mind=Fixed()), run.rerun(memory=50, mind=Fixed())):
        assert again.plan.arm("debate").memory.model_dump(exclude_defaults=True) == {"tokens": 50, "embedder": "words"}


@pytest.mark.parametrize("evaluate", [[], ["match"]])
def test_choices_are_still_matched_where_open_answers_cannot_be(evaluate):
    pd.DataFrame({"age": 30, "tax": SCALE.options * 3, "why": "It is fair."}).to_csv("real.csv", index=False)
    questions = [
        {"id": "why", "text": "Why?", "type": "open"},
        {"id": "tax", "text": "?", "options": list(SCALE.options)},
    ]
    real = sw.read_survey(write("real.yaml", {"data": "real.csv", "profile": {"age": "age"}, "questions": questions}))
    run = sw.World(personas(4), Fixed(), local_models=False).survey(
        real.questions, compare_with=real, evaluate=evaluate
    )
    for scores in (run.evaluate(), run.evaluate(sw.DistributionMatch())):
        assert {"tv", "text_distance"} & set(scores["metric"]) == {"tv"}
        assert scores.attrs["notes"] == [
            "Some scores are missing: text_distance is left out: the local embedder is turned off, by "
            "`local_models: false` or SIMWORLD_LOCAL_MODELS=0."
        ]


def test_scores_that_were_left_out_are_tried_again_once_models_are_allowed(monkeypatch):
    run = sw.World(personas(4), Fixed(), local_models=False).deliberate(SCALE, rounds=1, evaluate="drift")
    assert "speech_similarity" not in set(run.evaluate()["metric"])
    assert run.file("scores 0")
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "1")
    monkeypatch.setattr(embeddings, "EMBEDDER", embeddings.WORDS)
    assert "speech_similarity" in set(run.evaluate()["metric"])


def test_what_cannot_do_without_says_what_to_do_instead(server, toy):
    def world(**settings):
        return sw.World(toy.people.sample(4), sw.Mind(**server.model, **settings), local_models=False)

    with pytest.raises(sw.InputError, match=r"turned off.*Panels"):
        world().pool()
    new = sw.Question(id="new", text="Is rain good?", options=["No", "Yes"])
    with pytest.raises(sw.InputError, match=r"turned off.*`new_questions: model`"):
        world(fit=sw.datasets.gss_spending(), new_questions="estimate").survey(new)
    assert not server.requests
    with pytest.raises(sw.InputError, match=r"turned off.*another `readout`"):
        world(readout="similarity").survey(SCALE)


def test_a_wrong_value_in_the_environment_is_named(monkeypatch):
    monkeypatch.setenv("SIMWORLD_LOCAL_MODELS", "perhaps")
    with pytest.raises(sw.InputError, match="SIMWORLD_LOCAL_MODELS is 'perhaps'"):
        sw.World(personas(2), Fixed()).survey(SCALE)


class Hub(BaseHTTPRequestHandler):
    """A model hub behind a firewall. It notes what the user had been told when each request came."""

    def do_HEAD(self):
        self.server.asked.append((self.path, self.server.told.read_text()))
        self.send_response(403)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def bare_machine(tmp_path):
    """Runs a command where no model has been downloaded, and none can be."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.asked, hub.told = [], tmp_path / "stderr.txt"
        threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "SENTENCE_"))}
        env |= {"HF_HOME": str(tmp_path / "hf"), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}

        def run(*arguments, **more):
            command = [sys.executable, "-m", "simworld", *map(str, arguments), "--json"]
            with hub.told.open("w") as told:
                done = subprocess.run(command, stdout=-1, stderr=told, env=env | more | {"PYTHONPATH": str(ROOT)})
            assert done.returncode == 0, hub.told.read_text()
            return json.loads(done.stdout)

        hub.run = run
        yield hub
        hub.shutdown()


@pytest.mark.slow
def test_the_user_is_told_before_a_download_and_gets_the_run_if_it_fails(server, bare_machine):
    assert bare_machine.run("run", study(server), "--dry-run")["calls"]
    assert bare_machine.asked == []
    shown = bare_machine.run("sweep", study(server), "--over", "seed=1,2")
    assert_only_speech_is_left_out(shown, "could not be downloaded")
    for name, purpose in ((embeddings.EMBEDDER, "by their meaning"), (embeddings.JUDGE, "which side a text takes")):
        (told,) = [told for path, told in bare_machine.asked if name in path]
        (notice,) = [line for line in told.splitlines() if line.startswith(f"Downloading {name} (about ")]
        assert all(part in notice for part in (purpose, "SIMWORLD_LOCAL_MODELS=0", "local_models: false"))
    assert not sw.load_run().file("scores")


@pytest.mark.slow
def test_a_machine_that_is_set_offline_gets_its_run_and_tries_no_download(server, bare_machine):
    assert_only_speech_is_left_out(bare_machine.run("run", study(server), HF_HUB_OFFLINE="1"), "HF_HUB_OFFLINE")
    assert bare_machine.asked == []
    assert "Downloading" not in bare_machine.told.read_text()
