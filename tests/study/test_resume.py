import signal
import subprocess
import sys
import threading

import pytest
from helpers import PETS, SCALE, Fixed, personas, stored, write
from server import digest

import simworld as sw
from simworld.store import database


def study(server, **mind):
    settings = {
        "seed": 3,
        "population": {"survey": "toy.yaml", "size": 8},
        "questions": ["tax"],
        "mind": {"fit": "toy.yaml", **server.model, "concurrency": 2, **mind},
        "deliberation": {"rounds": 2, "graph": {"kind": "groups", "size": 4}},
        "evaluate": [{"drift": {"speech": False}}],
    }
    return write("study.yaml", settings)


def hear_ctrl_c():
    """A shell starts its background jobs deaf to it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.slow
@pytest.mark.parametrize(("how", "after"), [(signal.SIGKILL, 5), (signal.SIGKILL, 47), (signal.SIGINT, 75)])
def test_a_killed_run_resumes_from_the_store_alone_to_the_same_result(server, toy, cli, tmp_path, how, after):
    whole = sw.run_study(study(server), "whole.db")
    needed = len(server.requests)
    server.requests.clear()
    command = [sys.executable, "-m", "simworld", "run", "study.yaml", "--batch-size", "3"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c)
    once, refusals = threading.Lock(), []

    def kill(body):
        if len(server.requests) >= after and once.acquire(blocking=False):
            try:
                sw.resume()
            except sw.InputError as error:
                refusals.append(str(error))
            process.send_signal(how)
            process.wait(30)
        elif once.locked() and process.poll() is None:
            process.wait(30)

    server.fault = kill
    _, err = process.communicate(timeout=120)
    assert "going on in another process" in refusals[0]
    if how == signal.SIGINT:
        assert process.returncode == 1
        assert "simworld resume" in err
    assert sw.load_run().status == ("stopped" if how == signal.SIGINT else "running")
    for name in ("toy.csv", "toy.yaml", "study.yaml"):
        (tmp_path / name).unlink()

    assert cli("resume", sw.load_run().id).status == 0
    assert sw.load_run().status == "finished"
    assert stored(sw.load_run()) == stored(whole)
    assert len(server.requests) <= needed + 2
    assert not list(tmp_path.glob("*.lock"))


@pytest.mark.slow
def test_a_budget_is_never_passed_and_can_be_raised(server, toy, cli):
    result = cli("run", study(server, budget={"calls": 21}))
    assert (result.status, len(server.requests)) == (1, 21)
    assert "budget of 21 calls" in result.err
    assert "not finished" in cli("show").out
    assert (cli("resume").status, len(server.requests)) == (1, 21)
    assert cli("resume", "--calls", 1000).status == 0
    assert stored(sw.load_run()) == stored(sw.run_study(study(server), "whole.db"))


def test_a_fitted_survey_resumes_with_its_stored_parameters(toy):
    class Crashes(sw.PersonaAgent):
        def recall(self, question):
            if question.id == "pet" and self.persona_id == 300 and not mended:
                raise OSError("power cut")
            return ()

    mended = False
    with pytest.raises(OSError, match="power cut"):
        sw.World(toy.people, sw.Mind(fit=toy), agent=Crashes, batch_size=128).survey(toy.questions)
    assert len(sw.load_run().answers()) == 600 + 256
    with pytest.raises(sw.InputError, match="Crashes"):
        sw.resume()
    mended = True
    assert stored(sw.resume(agent=Crashes)) == stored(sw.World(toy.people, sw.Mind(fit=toy)).survey(toy.questions))


def test_a_users_own_mind_resumes_from_python():
    with pytest.raises(sw.SimworldError):
        sw.World(personas(3), Fixed(tax=[1])).survey(SCALE)
    with pytest.raises(sw.InputError, match=r"mind=\.\.\."):
        sw.resume()
    assert len(sw.resume(mind=Fixed()).answers()) == 3


def test_a_run_does_not_go_on_with_another_model(server, toy):
    with pytest.raises(sw.RunStopped) as caught:
        sw.run_study(study(server, budget={"calls": 1}))
    with pytest.raises(sw.InputError, match="Use the same one"):
        sw.resume(caught.value.run_id, mind=sw.Mind(fit=toy, **server.model | {"model": "openai:other"}))


@pytest.mark.slow
@pytest.mark.parametrize("fails", ["age: 35-54", "your turn to speak", "Said in your group"])
def test_retrying_failures_gives_the_run_in_which_nothing_failed(server, toy, cli, fails):
    path = study(server, fit=None) if fails.startswith("age") else study(server, influence=1)
    whole = sw.run_study(path, "whole.db")
    server.fault = lambda body: fails in str(body) and digest(body) % 9 == 0 and (400, "filtered", {})
    broken = sw.run_study(path)
    assert len(broken.query("SELECT * FROM v_failures"))
    before = broken.evaluate()
    answered = [body for body in server.requests[len(whole.query("SELECT * FROM v_calls")) :] if not server.fault(body)]
    server.fault = lambda body: None
    server.requests.clear()
    assert cli("resume", "--retry-failed").status == 0
    assert stored(sw.load_run()) == stored(whole)
    assert not [body for body in server.requests if body in answered]
    assert sw.load_run().evaluate().equals(whole.evaluate())
    assert not before.equals(whole.evaluate())


def test_retrying_an_unusable_reply_also_asks_what_it_had_skipped(server):
    questions = [SCALE, PETS.changed(ask_if={"tax": list(SCALE.options)})]
    server.says = lambda prompt: "I would rather not." if "age: 20" in prompt and "A. Agree" in prompt else None
    world = sw.World(personas(2), sw.Mind(**server.model, readout="stated"))
    world.survey(questions)
    run = world.survey(questions)
    assert run.answers(persona_id=0)["status"].tolist() == ["skipped", "failed"]
    server.says = lambda prompt: None
    server.requests.clear()
    assert set(sw.resume(run.id, retry_failed=True).answers()["status"]) == {"ok"}
    assert len(server.requests) == 1 + 4


def test_retrying_a_call_that_still_fails_finishes_the_run_again(server):
    server.fault = lambda body: "age: 21" in str(body) and (500, "oops", {"Retry-After": 0})
    run = sw.World(personas(3), sw.Mind(**server.model, retries=1)).deliberate(SCALE, rounds=1, arms=["debate"])
    before = stored(run)
    assert stored(sw.resume(retry_failed=True)) == before


def test_a_retry_pays_only_for_the_calls_that_failed(server, toy):
    ticks = sw.Question(id="own", text="Which do you own?", type="multi", options=["Car", "Bike", "Boat"])
    server.fault = lambda body: 'select "Bike"' in str(body) and (400, "filtered", {})
    sw.World(personas(1), sw.Mind(**server.model)).survey(ticks, name="ticks")
    server.fault = lambda body: body.get("logprobs") and "taxes rise" in str(body) and (400, "filtered", {})
    mind = sw.Mind(toy, **server.model, readout="logprobs")
    sw.World(toy.people.sample(2), mind).deliberate(SCALE, rounds=1, arms=["debate"], name="talk")
    server.fault = lambda body: None
    for name, calls in (("ticks", 2), ("talk", 8)):
        server.requests.clear()
        assert set(sw.resume(name, retry_failed=True).answers()["status"]) == {"ok"}
        assert len(server.requests) == calls


def test_a_resumed_run_keeps_the_readout_that_it_found(server):
    plain = server.reply
    odd = [{"token": "Answer", "logprob": 0, "top_logprobs": [{"token": "Answer", "logprob": 0}]}]
    server.reply = lambda body: ("Answer: B", odd) if "age: 24" in str(body) else plain(body)
    with pytest.raises(sw.RunStopped):
        sw.World(personas(8), sw.Mind(**server.model, budget={"calls": 8}), batch_size=4).survey(SCALE)
    with pytest.raises(sw.InputError, match="batch size"):
        sw.resume(calls=99, batch_size=-1)
    assert set(sw.resume(calls=99).answers(status="ok")["source"]) == {"logprobs"}


def test_ctrl_c_just_as_a_write_begins_still_marks_the_run_as_stopped(server, monkeypatch):
    execute, fired = database._patiently, []

    def interrupted(connection, sql):
        execute(connection, sql)
        if sql == "BEGIN IMMEDIATE" and len(server.requests) > 2 and not fired:
            fired.append(sql)
            raise KeyboardInterrupt

    monkeypatch.setattr(database, "_patiently", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sw.World(personas(4), sw.Mind(**server.model)).survey(SCALE)
    assert sw.load_run().status == "stopped"
    assert len(sw.resume().answers(status="ok")) == 4
