"""An audit's variants leave the study's own design alone, and it can follow any metric."""

import pytest
from helpers import SCALE, Follower, personas, prompts_of

import simworld as sw


def talk_effect(run):
    means = run.answers(round=1).groupby("arm")["value"].mean()
    return means["debate"] - means["monologue"]


@pytest.fixture
def run():
    return sw.World(personas(12), Follower(0.9)).deliberate(SCALE, rounds=1)


@pytest.mark.parametrize("place", ["mind", "arm"])
def test_no_variant_replaces_a_template_of_the_users_own(server, place):
    own = {"system": "You have just lost your job.", "persona": "You are {{ profile.age }}."}
    mind = sw.Mind(**server.model, templates=own if place == "mind" else None)
    arms = {"debate": {"mind": {"templates": own}} if place == "arm" else {}, "monologue": {}}
    run = sw.World(personas(4), mind).deliberate(SCALE, rounds=1, arms=arms)
    audit = sw.audit(run, "expected_shift", vary=["wording", "persona format"])
    _, variant = audit.runs
    sent = variant.query("SELECT prompt FROM v_prompts WHERE run_id = :run_id AND arm = 'debate'")["prompt"]
    assert sent.str.contains("You have just lost your job.").all()
    assert "The discussion so far:\nPerson " in prompts_of(variant, "answer", round=1)[0]
    assert "persona format (the `persona` template is your own)" in audit.verdict[-1]


def test_a_metric_of_ones_own_is_taken_in_every_run_and_stored(run):
    audit = sw.audit(run, talk_effect, vary=["seed"], mind=Follower(0.9))
    values = [talk_effect(each) for each in audit.runs]
    assert len(set(values)) > 1
    assert sw.load_sweep(audit.id).table["value"].tolist() == pytest.approx(values)
    assert audit.verdict[1] == f"talk_effect is {values[0]:+z.3f} in the study itself."
    assert "a metric of your own" in audit.report("audit.html").read_text()


def test_a_metric_may_give_an_interval_or_a_frame(run):
    settings = {"vary": ["speaking order"], "mind": Follower(0.9)}
    table = sw.audit(run, lambda run: (1, 0.5, 2), **settings).table
    assert table[["value", "low", "high"]].to_numpy().tolist() == [[1, 0.5, 2]] * 2
    own = sw.audit(run, sw.PeerEffect(), {"metric": "peer_shift"}, **settings).table
    assert own["value"].tolist() == sw.audit(run, "peer_shift", **settings).table["value"].tolist()


@pytest.mark.parametrize(
    "metric",
    [lambda run: run.answers().groupby("arm")["value"].mean(), lambda run: (3, 1, 2), lambda run: float("nan")],
)
def test_a_metric_that_gives_no_single_effect_is_refused_before_anything_runs(run, metric):
    with pytest.raises(sw.InputError, match=r"must give a number|has no <lambda>"):
        sw.audit(run, metric, mind=Follower(0.9))
    assert len(sw.runs()) == 1
