"""Batches, questions and arms overlap to keep a server busy, and that changes nothing that is stored."""

import random
import threading
import time

import mesa
import pytest
from helpers import PETS, SCALE, personas, stored

import simworld as sw

TICKS = sw.Question(id="own", text="Which do you own?", type="multi", options=["Car", "Bike", "Boat"])
WHY = sw.Question(id="why", text="Why {pet}?", ask_if={"tax": ["Agree", "Unsure"]})
MANY = [SCALE.changed(id=f"q{n}", text=f"Question {n}?") for n in range(6)]


def meeting(server, count, when=lambda body: True):
    """Hold requests back until this many are in flight together. The event says whether they ever were."""
    waiting, met = [], threading.Event()

    def fault(body):
        if when(body):
            waiting.append(body)
            if len(waiting) == count:
                met.set()
            if not met.wait(20):
                return 401, f"only {len(waiting)} calls came together", {}

    server.fault = fault
    return met


def calls(run):
    return run.query("SELECT call_id, attempts FROM v_calls WHERE run_id = :run_id ORDER BY 1").to_numpy().tolist()


@pytest.mark.parametrize(("count", "questions", "batch_size"), [(2, MANY, None), (12, SCALE, 2)])
def test_questions_and_batches_fill_the_window(server, count, questions, batch_size):
    met = meeting(server, 12)
    mind = sw.Mind(**server.model, orders=1, readout="logprobs", concurrency=12)
    sw.World(personas(count), mind, batch_size=batch_size).survey(questions)
    assert met.is_set()
    assert len(server.requests) == 12


def test_arms_and_replicates_fill_the_window(server):
    met = meeting(server, 6, lambda body: "seed" in body)
    world = sw.World(personas(2), sw.Mind(**server.model))
    world.deliberate(SCALE, rounds=1, arms=["debate", "monologue"], replicates=3)
    assert met.is_set()


@pytest.mark.parametrize("has_logprobs", [True, False])
def test_what_is_stored_and_paid_for_does_not_depend_on_timing(server, toy, has_logprobs):
    def talk(db, **settings):
        world = sw.World(toy.people.sample(4), sw.Mind(toy, **server.model, orders=2, **settings), db=db, batch_size=3)
        arms = ["silent", "debate", "monologue"]
        return world.deliberate([SCALE, PETS, WHY], agenda="tax", rounds=2, arms=arms, replicates=2, **extra)

    server.has_logprobs, extra = has_logprobs, {"collector": mesa.DataCollector()}  # which has the arms go in turn
    in_turn, extra = talk("in_turn.db", concurrency=1), {}
    needed = len(server.requests)
    server.fault = lambda body: time.sleep(random.random() ** 4 / 50)
    run = talk("together.db", concurrency=32)
    assert stored(run) == stored(in_turn)
    assert calls(run) == calls(in_turn)
    assert len(server.requests) == 2 * needed
    assert (run.steps, list(run.reached)) == (in_turn.steps, ["silent", "debate", "monologue"])


@pytest.mark.parametrize("recall", [0, 2])
def test_later_questions_see_earlier_answers_however_late_they_come(server, recall):
    server.fault = lambda body: time.sleep(0.05 * ("Why" not in str(body)))
    world = sw.World(personas(6), sw.Mind(**server.model, orders=1, concurrency=32))
    run = world.survey([SCALE, PETS, WHY], recall=recall)
    answers = run.answers().pivot(index="persona_id", columns="question_id", values="answer")
    assert answers["why"].notna().tolist() == (answers["tax"] != "Disagree").tolist()
    prompts = run.query("SELECT persona_id, prompt FROM v_prompts WHERE question_id = 'why'")
    assert len(prompts)
    for persona, prompt in prompts.to_numpy():
        assert f"Why {answers['pet'][persona]}?" in prompt
        assert (SCALE.text in prompt) == bool(recall)


def test_a_users_own_objects_see_one_arm_and_question_at_a_time_in_their_own_thread(server):
    seen = []

    class Noting(sw.Protocol):
        def round(self, floor):
            self.arm = floor.model.arm
            floor.speak(floor.personas)
            seen.append((self.arm, floor.round, threading.current_thread()))

    class Looking(sw.PersonaAgent):
        def recall(self, question):
            if question.id == "pet":
                seen.append(self.answer("tax"))
            return ()

    mind, here = sw.Mind(**server.model, orders=1), threading.current_thread()
    sw.World(personas(2), mind).deliberate(SCALE, rounds=2, arms=["debate", "monologue"], protocol=Noting())
    assert seen == [(arm, round, here) for arm in ("debate", "monologue") for round in (1, 2)]
    seen.clear()
    run = sw.World(personas(3), mind, agent=Looking, db="other.db").survey([SCALE, PETS])
    assert seen == run.answers(question="tax")["answer"].tolist()


def kinds_of_work(toy):
    """By name: what to do with a world, the fit, and how many calls each row of results takes."""
    talk = {"rounds": 1, "arms": ["debate"]}
    return {
        "orders": (lambda world: world.survey(PETS), None, 4),
        "multi-select": (lambda world: world.survey(TICKS), None, 6),
        "text": (lambda world: world.survey(sw.Question(id="why", text="Why?")), None, 1),
        "speech": (lambda world: world.deliberate(SCALE, **talk), toy, 1),
        "grounded": (lambda world: world.deliberate(SCALE, **talk), toy, 4),
    }


@pytest.mark.parametrize("cause", ["budget", "quota"])
@pytest.mark.parametrize("name", ["orders", "multi-select", "text", "speech", "grounded"])
def test_a_stop_shows_the_answers_that_were_paid_for(server, toy, name, cause):
    ask, fit, each = kinds_of_work(toy)[name]
    people = sw.Population.of({"party": "Left", "town": f"Town {n}"} for n in range(10))
    whole = ask(sw.World(people, sw.Mind(fit, **server.model, influence=1), db="whole.db"))
    needed, allowed = len(server.requests), 10 * (name == "grounded") + 6 * each + each // 2
    server.requests.clear()
    settings = {"budget": {"calls": allowed}} if cause == "budget" else {"concurrency": 1}
    server.fault = lambda body: len(server.requests) > allowed and (429, "insufficient_quota", {})
    with pytest.raises(sw.RunStopped, match=cause):
        ask(sw.World(people, sw.Mind(fit, **server.model, influence=1, **settings)))
    run = sw.load_run()
    rows = run.utterances() if name == "speech" else run.answers(round=int(name == "grounded"))
    assert rows["persona_id"].nunique() == 6
    assert run.query("SELECT * FROM v_failures").empty
    server.fault = lambda body: None
    assert stored(sw.resume(calls=999)) == stored(whole)
    assert len(server.requests) == needed + (cause == "quota")
