import numpy as np
import pandas as pd
import pytest
from helpers import PETS, SCALE, Fixed, one, personas

import simworld as sw


def real_survey(answers, weights=None, party=None):
    frame = pd.DataFrame({"tax": answers, "w": weights or 1, "party": party or "Left"})
    question = {"id": "tax", "text": SCALE.text, "options": list(SCALE.options), "ordered": True}
    return sw.read_survey({"weight": "w", "profile": ["party"], "questions": [question]}, frame)


def test_match_against_a_case_worked_by_hand():
    real = real_survey(["Unsure", "Agree", "Agree", None], weights=[2, 1, 1, 9])  # (0, 0.5, 0.5)
    scores = sw.World(personas(2), Fixed(tax=[0.5, 0.5, 0])).survey(SCALE).evaluate(sw.DistributionMatch(real))
    rows = scores.query("question == 'tax'").set_index("metric")
    assert rows["value"].to_dict() == pytest.approx({"tv": 0.5, "js": 0.5, "wasserstein": 0.5, "score": -50})
    assert rows["baseline"][["tv", "wasserstein", "score"]].tolist() == pytest.approx([1 / 3, 0.25, 0])
    assert (rows["n"] == 3).all()
    assert ((scores["low"] <= scores["value"]) & (scores["value"] <= scores["high"])).all()


def test_match_by_group_and_its_mean():
    real = real_survey(["Agree", "Agree", "Disagree"], party=["LEFT", "LEFT", "right"])
    scores = (
        sw.World(personas(4), Fixed(tax=[0.2, 0, 0.8])).survey(SCALE).evaluate(sw.DistributionMatch(real, by="Party"))
    )
    by_party = scores.query("metric == 'tv' and question == 'all' and by == 'party'").set_index("group")["value"]
    assert by_party.to_dict() == pytest.approx({"LEFT": 0.2, "right": 0.8, "all": 0.5})


def test_the_score_divides_by_the_surveys_mean_distance_from_uniform(toy):
    scores = sw.World(toy.people, Fixed()).survey([SCALE, PETS]).evaluate(sw.DistributionMatch(toy))
    tv = scores.query("metric == 'tv'").set_index("question")["value"]
    assert one(scores, metric="score", question="pet").value == pytest.approx(100 * (1 - tv["pet"] / tv["all"]))
    assert one(scores, metric="score", question="all").value == pytest.approx(0, abs=1e-6)


def test_the_floor_is_the_real_samples_sampling_error():
    run = sw.World(personas(1), Fixed()).survey(SCALE)
    scores = run.evaluate(sw.DistributionMatch(real_survey(["Agree", "Disagree"] * 200)))
    assert one(scores, metric="tv", question="tax").floor == pytest.approx(0.025 * np.sqrt(2 / np.pi), rel=0.1)


def test_scores_say_whether_they_are_in_sample(toy):
    past, fresh = toy.split()
    run = sw.World(fresh.people, sw.Mind(fit=past)).survey(toy.questions)
    bases = [set(run.evaluate(sw.DistributionMatch(real))["basis"]) for real in (fresh, past, toy)]
    assert bases == [{"held-out people"}, {"in-sample"}, {"50% in-sample"}]


def test_match_refuses_real_data_that_shares_no_question(toy):
    with pytest.raises(sw.InputError, match="none of the questions"):
        sw.World(personas(2), Fixed()).survey(SCALE.changed(text="Other?"), compare_with=toy)


class Swayed(Fixed):
    """Disagrees until it hears someone else, and says whatever it is given for its answer."""

    def __init__(self, lines=None):
        self.lines = lines

    def probabilities(self, batch):
        swayed = [any(r.speaker != p for r in c.heard) for p, c in zip(batch.personas, batch.contexts, strict=True)]
        return np.eye(3)[2 * np.array(swayed)]

    def text(self, batch):
        return [self.lines[stance] for stance in batch.stances] if self.lines else super().text(batch)


@pytest.mark.model
def test_drift_finds_a_planted_shift_and_sets_it_beside_its_control():
    lines = {0: "Taxes are far too high already.", 2: "My cat sleeps on the piano."}
    drift = sw.World(personas(12), Swayed(lines), graph=sw.graphs.groups(4)).deliberate(SCALE).evaluate(sw.Drift())
    last = drift[drift["round"] == 2]
    for metric in ("changed", "stance_shift", "expected_shift"):
        row = one(last, metric=metric, arm="debate")
        assert (row.value, row.baseline, row.baseline_name, row.basis) == (
            pytest.approx(1),
            0,
            "monologue",
            "3 simulated groups",
        )
    assert one(last, metric="speech_shift", arm="debate").value > 0.7
    assert one(last, metric="speech_shift", arm="monologue").value == pytest.approx(0, abs=1e-5)
    assert one(last, metric="speech_similarity", arm="debate").value == pytest.approx(1, abs=1e-5)


def test_one_connected_group_has_no_interval_until_it_is_replicated():
    world = sw.World(personas(4), Swayed())
    once, thrice = (world.deliberate(SCALE, rounds=1, replicates=n).evaluate(sw.Drift(speech=False)) for n in (1, 3))
    assert np.isnan(one(once, metric="changed", arm="debate").low)
    assert "one connected group" in once.attrs["notes"][0]
    assert one(thrice, metric="changed", arm="debate").low > 0


@pytest.mark.model
@pytest.mark.parametrize("honest", [True, False])
def test_consistency_tells_those_who_say_what_they_answer_from_those_who_do_not(honest):
    class Split(Swayed):
        def probabilities(self, batch):
            return np.eye(3)[2 * (batch.personas % 2)]

    question = SCALE.changed(statements=["Taxes should go down", "Taxes should stay", "Taxes should go up"])
    lines = ["We have to lower taxes now.", "We need to raise taxes now."][:: 1 if honest else -1]
    run = sw.World(personas(4), Split({0: lines[0], 2: lines[1]})).deliberate(question, rounds=1, arms=["debate"])
    row = one(run.evaluate(sw.Consistency()), metric="speech_agreement")
    assert (row.value, row.baseline) == (honest, 0.5)


def test_order_sensitivity_is_the_distance_between_orders(server):
    server.odds = lambda prompt: {"A": 6, "B": 3, "C": 1}
    scores = sw.World(personas(3), sw.Mind(**server.model)).survey(SCALE).evaluate(sw.Consistency())
    assert one(scores, metric="order_sensitivity").value == pytest.approx(0.5)


def test_any_function_of_a_stored_run_is_an_evaluator():
    def agreeing(run):
        return pd.DataFrame([{"metric": "agree", "value": (run.answers()["answer"] == "Agree").mean()}])

    sw.World(personas(2), Fixed(tax=[0, 0, 1])).survey(SCALE)
    row = one(sw.load_run().evaluate(agreeing))
    assert (row.evaluator, row.value, row.question) == ("agreeing", 1, "all")
