"""Numbers that would look better than they are."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import PETS, SCALE, TOY_SURVEY, Fixed, one, personas, toy_frame, write

import simworld as sw

TOY = yaml.load(TOY_SURVEY, yaml.BaseLoader)


def test_every_group_of_a_field_with_many_values_is_worth_its_own_respondents_and_what_it_borrows():
    frame = toy_frame(1500).assign(state=[f"s{n % 30}" for n in range(1500)], w=1)
    survey = sw.read_survey(TOY | {"profile": ["state"]}, frame)
    shares = sw.World(survey.people, sw.Mind(fit=survey)).survey(SCALE).shares(by="state")
    assert shares["respondents"].tolist() == [50] * 90
    assert shares["worth"].between(100, 300).all()


def test_people_whom_the_fit_cannot_speak_for_have_no_interval(toy):
    def has_interval(people):
        return sw.World(people, sw.Mind(fit=toy)).survey(SCALE).shares()["low"].notna().all()

    assert has_interval(toy.people.where(party="Left"))
    assert has_interval([{"party": "left", "age": 40}])
    assert not any(map(has_interval, [toy.people.where(town="Ash"), [{"party": "Green"}], [{"job": "nun"}]]))


def test_what_rests_on_a_few_draws_has_a_wide_interval(toy):
    gated = toy.questions["tax"].changed(ask_if={"dogs": "Yes"})
    shares = (
        sw.World(toy.people.segments(["party", "age"]), sw.Mind(fit=toy))
        .survey([toy.questions["dogs"], gated])
        .shares()
    )
    widths = (shares["high"] - shares["low"]).groupby(shares["question"]).min()
    assert widths["dogs"] < 0.1 < 0.4 < widths["tax"]


def test_another_question_on_the_same_column_is_not_used_and_a_profile_field_is_pointed_out():
    net = {"id": "net", "column": "TAX", "text": "Agree at all?", "options": {1: "No", 2: "No", 3: "Yes"}}
    survey = sw.read_survey(TOY | {"questions": [*TOY["questions"], net]}, toy_frame())
    run = sw.World(survey.people, sw.Mind(fit=survey)).survey(survey.questions["net"])
    assert (run.mind["fit"]["inputs"], run.notes) == (["pet", "dogs"], [])
    survey = sw.read_survey(TOY | {"profile": {"view": "tax"}}, toy_frame())
    assert "already know" in sw.World(survey.people, sw.Mind(fit=survey)).survey(SCALE).notes[0]


def test_overlap_is_found_without_ids():
    def read(frame, **changes):
        return sw.read_survey(TOY | {"id": None, "extra": None, "profile": ["age", "party", "town"]} | changes, frame)

    def basis(fit, real):
        run = sw.World(real.people, sw.Mind(fit=fit)).survey(SCALE, compare_with=real)
        return one(run.evaluate(), metric="tv", question="tax", by="").basis

    assert basis(read(toy_frame()), read(toy_frame()[1:])) == "in-sample"
    assert basis(read(toy_frame()), read(toy_frame(seed=1))) == "held-out people"
    assert basis(*read(toy_frame(), profile=[]).split()) == "held-out people"
    assert "no ids" in basis(read(toy_frame(), profile=[]), read(toy_frame(seed=1), profile=[]))


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"party": {"labels": {1: "Liberal", 2: "Tory"}}}, "share no value of party"),
        ({"age": {"bands": [30]}}, "bands"),
    ],
)
def test_a_pilot_with_other_labels_or_bands_is_refused(toy, profile, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Mind(fit=[toy, sw.read_survey(TOY | {"profile": profile}, toy_frame(50))])


def test_a_mistyped_same_as_is_refused(toy, server):
    with pytest.raises(sw.InputError, match="no question 'taxx'"):
        sw.World(toy.people, sw.Mind(fit=toy, **server.model)).survey(SCALE.changed(text="Other?", same_as="taxx"))


def test_the_backtests_regression_has_the_weights_too():
    frame = toy_frame(1500)
    survey = sw.read_survey(
        TOY | {"questions": TOY["questions"][:1]}, frame.assign(w=np.where(frame["tax"] == 3, 4, 1))
    )
    assert sw.backtest(survey).table["tv"]["logistic regression"] < 0.06


def test_one_evaluator_that_cannot_run_costs_no_other_its_scores(toy, cli):
    study = {"population": {"survey": "toy.yaml"}, "mind": {"fit": "toy.yaml"}, "compare_with": "toy.yaml"}
    result = cli(
        "run", write("study.yaml", study | {"evaluate": ["drift", {"match": {"by": "town"}}, "persons"]}), "--json"
    )
    scores = pd.DataFrame(result.json["scores"])
    assert (set(scores["evaluator"]), set(scores["by"])) == ({"match", "persons"}, {"", "town"})
    assert any("drift needs a deliberation" in note for note in result.json["notes"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_default_scores_say_why_one_persona_has_no_coherence(toy):
    run = sw.World(toy.people.sample(1), sw.Mind(fit=toy, coherent=True)).survey(toy.questions, compare_with=toy)
    scores = run.evaluate()
    assert set(scores["evaluator"]) == {"match"}
    assert any("missing: coherence needs two questions whose answers vary" in note for note in scores.attrs["notes"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_coherence_is_refused_if_the_personas_or_the_real_people_all_answer_alike(toy):
    alike = sw.World(toy.people, Fixed(tax=[0, 0, 1])).survey(toy.questions)
    varied = sw.World(toy.people, Fixed()).survey(toy.questions)
    for run, real in ((alike, toy), (varied, sw.read_survey(TOY, toy_frame().assign(tax=3)))):
        with pytest.raises(sw.InputError, match="two questions whose answers vary"):
            run.evaluate(sw.Coherence(real))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_items_that_cancel_out_have_no_alpha():
    class Opposed(Fixed):
        def probabilities(self, batch):
            return np.eye(2)[(batch.personas + (batch.item.question.id == "a")) % 2]

    questions = [{"id": id, "text": f"{id}?", "options": ["No", "Yes"]} for id in "ab"]
    real = sw.read_survey({"questions": questions}, pd.DataFrame(dict.fromkeys("ab", ["No", "Yes"] * 20)))
    scores = sw.World(personas(2), Opposed()).survey(real.questions).evaluate(sw.Coherence(real))
    assert one(scores, metric="correlation_error").value == pytest.approx(2)
    assert np.isnan(one(scores, metric="alpha_error").value)


@pytest.mark.model
@pytest.mark.parametrize("calls", [0, 8, 20])
def test_a_run_stopped_at_any_point_can_be_read(toy, server, cli, calls):
    mind = sw.Mind(fit=toy, coherent=True, budget={"calls": calls}, **server.model)
    with pytest.raises(sw.RunStopped):
        sw.World(toy.people.sample(3), mind).deliberate(
            [PETS.changed(id="new", text="New?"), SCALE, PETS], compare_with=toy
        )
    assert "nan" not in cli("show").out
    assert [cli(*each).status for each in (["pretest"], ["report", "-o", "r.html"], ["export", "-o", "a.sav"])] == [
        0,
        0,
        0,
    ]


def test_the_start_is_never_taken_from_a_flipped_arm(toy):
    world = sw.World(toy.people.where(party="Left"), sw.Mind(toy))
    starts = [
        world.deliberate(toy.questions["tax"], rule="degroot", arms=arms).shares().query("round == 0")["share"].tolist()
        for arms in (["flipped", "debate"], ["debate"])
    ]
    assert starts[0] == starts[1]


def test_personas_who_start_from_the_real_answers_are_not_called_held_out(toy):
    past, fresh = toy.split(0.5, seed=1)
    world = sw.World(fresh.people.sample(50), sw.Mind(past))
    run = world.deliberate(toy.questions["tax"], rule="degroot", start="recorded", compare_with=fresh)
    assert set(run.evaluate(sw.DistributionMatch())["basis"]) == {"personas who started from these very answers"}


def test_a_comparison_tells_one_fit_from_another_of_the_same_name_and_size(toy):
    runs = [sw.World(toy.people, sw.Mind(half)).survey(toy.questions["tax"]) for half in toy.split(0.5, seed=1)]
    assert [list(each) for each in sw.compare(*runs).settings.values()] == [["data.fit"]] * 2
