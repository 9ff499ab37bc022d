"""Movement is scaled to that of real people, whatever the model."""

import numpy as np
import pytest
from helpers import SCALE, one
from persuadable import PARTIES, START, TOLLS, calibration_calls, persuadable, started

import simworld as sw
from simworld.minds.influence import limited

DEMO_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
MESSAGE = "pro pro pro pro pro"  # as strong as a built-in one


def effect(mind, text=MESSAGE, **world):
    test = sw.World(PARTIES, mind, **world).message_test(TOLLS, {"text": text}, goal="Strongly agree")
    return test.effects["value"].item(), test.run


def talk(server, rounds, says=lambda prompt: "pro", mind=None, **settings):
    server.says = lambda prompt: None if "\nA. " in prompt else says(prompt)
    world = sw.World([{"age": n} for n in range(6)], mind or started(server), local_models=False)
    return world.deliberate(TOLLS, rounds=rounds, **{"arms": ["debate"], **settings})


def moves(run):
    scores = run.evaluate(sw.Drift(speech=False))
    return scores[(scores["metric"] == "expected_shift") & (scores["round"] > 0)]["value"].to_numpy()


@pytest.mark.parametrize("strength", [0.1, 0.8, 4])
def test_a_message_has_the_human_effect_whatever_the_model(server, strength):
    server.odds = persuadable(strength)
    value, run = effect(started(server))
    assert value == pytest.approx(0.071, abs=0.001)
    assert run.mind["calibration"]["influence"] == pytest.approx(0.8 / (5 * strength), rel=0.02)
    assert any("calibrated influence" in note and "Hackenburg" in note for note in run.notes)


def test_text_with_no_argument_moves_nobody(server):
    server.odds = persuadable(pull=3)
    assert effect(started(server), "Click here for more.")[0] == pytest.approx(0, abs=1e-6)
    assert effect(started(server, method_version=3), "Click here for more.")[0] > 0.2
    assert moves(talk(server, 1, lambda prompt: "Nice weather.")) == pytest.approx([0], abs=1e-6)


def test_a_model_is_measured_once_whatever_the_study(server):
    server.odds = persuadable()
    effect(started(server))
    assert len(calibration_calls(server)) == 6 * 3 * 2
    effect(started(server, templates={"persona": "You vote {{ profile.party }}."}), "pro", context="Lima", seed=3)
    assert len(calibration_calls(server)) == 6 * 3 * 2


def test_a_treatment_in_the_prompts_is_not_scaled_away(server):
    soft, hard = persuadable(0.8), persuadable(0.2)
    server.odds = lambda prompt: (hard if "stubborn" in prompt else soft)(prompt)
    usual = effect(started(server))[0]
    assert effect(started(server, templates={"ballot": "You are stubborn."}))[0] == pytest.approx(usual / 4, abs=0.002)


def test_a_setting_overrules_the_calibration(server):
    server.odds = persuadable()
    assert effect(started(server, influence=1))[0] > 0.25
    assert not calibration_calls(server)
    value, run = effect(started(server, calibration={"effect": 0.03, "source": "our pilots"}))
    assert value == pytest.approx(0.03, abs=0.001)
    assert any("Source: our pilots." in note for note in run.notes)


def test_another_wording_is_not_scaled_as_a_message_is(server):
    server.odds = persuadable()
    forms = {"a": {}, "b": {"text": {"tolls": MESSAGE}}}

    def shift(**settings):
        run = sw.World(PARTIES * 2, started(server, **settings)).survey(TOLLS, forms=forms)
        return run.evaluate(sw.FormEffect())["value"] @ np.linspace(0, 1, 5)

    assert shift() == shift(influence=1) > 0.25 and not calibration_calls(server)
    assert shift(calibration={"wording_influence": 0.2}) == pytest.approx(0.071, abs=0.001)


def test_a_model_that_arguments_do_not_move_is_not_enlarged(server):
    _, run = effect(started(server))  # the server's own odds are noise
    assert run.mind["calibration"]["influence"] == 1
    assert any("not calibrated" in note and "simworld listen" in note for note in run.notes)
    server.odds = persuadable(0.005)
    value, run = effect(started(server), db="other.db")
    assert run.mind["calibration"]["influence"] == 5 and value < 0.02
    assert any("short of the 7.1 wanted" in note for note in run.notes)
    tiny = started(server).changed(model="openai:tiny-360m")
    assert effect(tiny, db="other.db")[1].mind["calibration"]["influence"] == 1


def test_a_model_that_any_text_on_the_topic_pulls_is_not_enlarged_to_match(server):
    listening = persuadable(0.02, pull=0)
    pulled = persuadable(0, pull=0.8)

    def odds(prompt):
        pull = pulled(prompt.replace("just read", "") if "open the box" in prompt else prompt)
        return {letter: each * pull[letter] for letter, each in listening(prompt).items()}

    server.odds = odds
    assert effect(started(server))[0] < 0.085


def test_a_model_alone_is_said_to_be_uncalibrated(server):
    run = talk(server, 1, mind=sw.Mind(**server.model))
    assert any("'tolls' by itself" in note and "not calibrated" in note for note in run.notes)
    assert run.plan.deliberation.persistence == 1 and not calibration_calls(server)


@pytest.mark.parametrize("memory", ["full", 40])
def test_ten_rounds_of_one_side_stay_within_a_real_room(server, memory):
    server.odds = persuadable(0.1)
    by_round = moves(talk(server, 10, lambda prompt: f"pro {len(prompt)}", memory=memory))
    assert by_round[0] > 0.03
    assert by_round[-1] == pytest.approx(0.085, abs=0.002) and by_round.max() < 0.087
    unlimited = talk(server, 10, lambda prompt: f"pro {len(prompt)}", started(server, influence=1), memory=memory)
    assert moves(unlimited)[-1] > 0.15


@pytest.mark.parametrize("strength", [0.8, 2])
def test_a_sure_model_that_forgets_stays_at_the_limit(server, strength):
    server.odds = persuadable(strength)
    by_round = moves(talk(server, 6, lambda prompt: f"pro pro pro {len(prompt)}", memory=60))
    assert by_round.min() > 0.07 and by_round.max() < 0.087


def test_talk_past_the_limit_does_not_block_later_talk_the_other_way(server):
    server.odds = persuadable(0.1)

    def says(prompt):
        late = any(f"This is round {n} " in prompt for n in range(8, 13))
        return f"{'con' if late else 'pro'} {len(prompt)}"

    by_round = moves(talk(server, 12, says, memory=40))
    assert by_round[6] > 0.08 and by_round[-1] < -0.04


def test_a_briefing_is_not_held_to_the_limit_of_talk(server):
    server.odds = persuadable(0.4)
    assert moves(talk(server, 2, briefing=MESSAGE))[-1] == pytest.approx(0.071 + 0.085, abs=0.01)


def test_the_limit_bounds_the_divergence_and_leaves_small_shifts_alone():
    rng = np.random.default_rng(0)
    start, shift = rng.dirichlet(np.full(6, 2.0), 500), rng.normal(size=(500, 6)) * rng.exponential(1, (500, 1))

    def divergence(shift):
        moved = start * np.exp(shift)
        moved /= moved.sum(axis=1, keepdims=True)
        return (moved * np.log(moved / start)).sum(axis=1)

    small = divergence(shift) <= 0.04
    found = limited(start, shift, 0.04)
    assert 50 < small.sum() < 450
    assert (found[small] == shift[small]).all()
    assert divergence(found)[~small] == pytest.approx(0.04, abs=1e-5)


def test_people_waver_once_as_real_ones_do(server, toy):
    world = sw.World(toy.people, sw.Mind(toy, **server.model))
    settings = {"rounds": 3, "arms": {"silent": {}, "read": {"like": "silent", "briefing": "Hello."}}}

    def changed(run):
        scores = run.evaluate(sw.Drift(speech=False))
        return [one(scores, metric="changed", arm="silent", round=n)["value"] for n in (1, 2, 3)]

    run = world.deliberate(SCALE, **settings)
    first, *later = changed(run)
    assert 0.3 < first < 0.5 and later == [first, first]
    assert any("`persistence` is 0.36" in note for note in run.notes)
    assert changed(run.rerun()) == changed(run)
    assert changed(world.deliberate(SCALE, persistence=1, **settings)) == [0, 0, 0]
    assert [each > 0 for each in changed(world.deliberate(SCALE, persistence=[1, 0.5, 1], **settings))] == [0, 1, 1]
    with pytest.raises(sw.InputError, match="a number from 0 to 1, or a list"):
        world.deliberate(SCALE, persistence=[0.5, 2], **settings)


def test_each_run_of_a_sweep_gets_the_persistence_that_suits_it(server):
    world = sw.World(PARTIES * 3, started(server), local_models=False)
    sweep = world.sweep(TOLLS, {"rule": [None, "degroot"]}, rounds=1, arms=["debate"])
    assert [run.plan.deliberation.persistence for run in sweep.runs] == [(0.36, 1), 1]


def test_a_run_that_stops_while_it_calibrates_resumes_to_the_same_effect(server):
    server.odds = persuadable()
    with pytest.raises(sw.RunStopped):
        effect(started(server, budget={"calls": 10}))
    resumed = sw.TextExperiment(sw.resume(calls=1000))
    assert resumed.effects["value"].item() == pytest.approx(0.071, abs=0.001)
    assert len(calibration_calls(server)) == 6 * 3 * 2


def test_a_run_stops_if_its_model_cannot_be_measured(server):
    server.odds, server.has_logprobs = persuadable(), False
    server.says = lambda prompt: None if "tolls" in prompt else "I would rather not."
    with pytest.raises(sw.RunStopped, match="6 of the 6 topics that calibrate it"):
        effect(started(server, readout="stated"))
    server.says = lambda prompt: None
    assert sw.TextExperiment(sw.resume()).effects["value"].item() == pytest.approx(0.071, abs=0.001)


def test_a_retry_keeps_the_influence_that_the_other_answers_had(server):
    usual, eager = persuadable(0.4), persuadable(1.2)
    server.odds = lambda prompt: (eager if "nuclear" in prompt else usual)(prompt)
    server.fault = lambda body: "nuclear" in str(body) and (400, "filtered", {})
    before = effect(started(server))[1].mind["calibration"]
    assert before["influence"] == pytest.approx(0.4, rel=0.02)
    server.fault = lambda body: None
    assert sw.resume(retry_failed=True).mind["calibration"] == before


def test_a_dry_run_counts_the_calibration(server):
    server.odds = persuadable()
    world = sw.World(PARTIES, started(server))
    settings = {"rounds": 1, "arms": {"silent": {}, "read": {"like": "silent", "briefing": MESSAGE}}}
    counted = world.estimate(TOLLS, **settings).calls
    world.deliberate(TOLLS, **settings)
    assert counted == len(server.requests)


def test_an_audit_halves_and_doubles_the_calibrated_influence(server):
    server.odds = persuadable()
    run = effect(started(server))[1]
    audit = sw.audit(run, "message_effect", vary=["influence"])
    assert sorted(audit.table["value"]) == pytest.approx([0.0355, 0.071, 0.142], abs=0.001)


@pytest.mark.model
def test_the_demos_model_has_its_measured_error_unless_its_prompts_are_changed():
    mind = sw.Mind(sw.read_shares({"shares": [{"question": TOLLS.text, "shares": START}]}), DEMO_MODEL)
    text = {"fair": "Roads should have tolls, so that those who wear them out pay to mend them."}
    test = sw.World(PARTIES[:1], mind).message_test(TOLLS, text)
    assert "175 messages on 7 issues" in test.notes[0] and 0 < test.effects["value"].item() < 0.2
    other = sw.World(PARTIES[:1], mind.changed(templates={"ballot": "Think hard."})).message_test(TOLLS, text)
    assert "has not been measured" in other.notes[0]
