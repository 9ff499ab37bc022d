import subprocess
import sys

import numpy as np
import pytest
import yaml
from helpers import PETS, SCALE, TOY_SURVEY, TRUTH, one, stored, toy_frame

import simworld as sw


def survey_of(frame, **changes):
    return sw.read_survey(yaml.load(TOY_SURVEY, yaml.BaseLoader) | changes, frame)


def chances(run, **where):
    return run.probabilities(**where).pivot(index="persona_id", columns="position", values="probability").to_numpy()


def test_it_recovers_each_groups_true_shares():
    mind = sw.Mind(fit=survey_of(toy_frame(5000)))
    run = sw.World([{"party": "left ", "age": 30}, {"Party": "Right", "age": 70}], mind).survey(SCALE)
    assert chances(run) == pytest.approx(np.array(list(TRUTH.values())), abs=0.04)
    assert run.notes == []


def test_it_uses_recorded_answers_to_other_questions(toy):
    past, fresh = toy.split(seed=1)
    run = sw.World(fresh.people, sw.Mind(fit=past)).survey(toy.questions["dogs"])
    likes_dogs = fresh.people.meets("pet", "Dog")
    assert chances(run)[likes_dogs, 0].mean() > 0.8
    assert chances(run)[~likes_dogs, 0].mean() < 0.2


def test_scrambling_the_answers_to_the_asked_questions_changes_no_prediction():
    mind = sw.Mind(fit=survey_of(toy_frame(seed=1)))
    frame = toy_frame(100, seed=2)
    scrambled = frame.assign(tax=frame["tax"].to_numpy()[::-1], dogs=frame["dogs"].to_numpy()[::-1])
    reworded = sw.Question(id="walk", text="Any walks with a dog?", options=["Yes", "No"], same_as="dogs")
    first, second = (sw.World(survey_of(each).people, mind).survey([SCALE, reworded]) for each in (frame, scrambled))
    assert first.mind["fit"]["inputs"] == ["pet"]
    assert stored(first) == stored(second)


def test_a_follow_up_to_an_asked_question_is_not_used():
    questions = yaml.load(TOY_SURVEY, yaml.BaseLoader)["questions"]
    questions[2]["ask_if"] = {"pet": "Dog"}
    survey = survey_of(toy_frame(), questions=questions)
    assert sw.World(survey.people, sw.Mind(fit=survey)).survey(PETS).mind["fit"]["inputs"] == ["tax"]


def test_a_reused_id_proves_nothing(toy):
    impostor = SCALE.changed(text="Should taxes fall?")
    with pytest.raises(sw.InputError, match=r"no real answers to 'tax'.*same_as"):
        sw.World(toy.people, sw.Mind(fit=toy)).survey(impostor)


def test_the_texts_1_1_and_1_10_are_different_questions():
    questions = yaml.load(TOY_SURVEY, yaml.BaseLoader)["questions"]
    questions[1]["text"], questions[2]["text"] = "1.1", "1.10"
    survey = survey_of(toy_frame(), questions=questions)
    world = sw.World(survey.people, sw.Mind(fit=survey))
    assert world.survey(survey.questions["pet"]).mind["fit"]["inputs"] == ["tax", "dogs"]
    reworded = PETS.changed(text="1.10", same_as="pet")
    assert world.survey(reworded).basis == {"pet": "600 real answers to other wording"}


def test_options_are_matched_by_label_whatever_their_order(toy):
    world = sw.World(toy.people.sample(20), sw.Mind(fit=toy))
    flipped = SCALE.changed(id="other", text="should  taxes rise?", options=["AGREE", "Unsure", "Disagree"])
    assert chances(world.survey(flipped))[:, ::-1] == pytest.approx(chances(world.survey(SCALE)), abs=1e-4)


def test_an_option_that_nobody_chose_keeps_some_probability():
    mind = sw.Mind(fit=survey_of(toy_frame(50).assign(pet="Cat")))
    assert 0.002 < chances(sw.World([{"party": "Left"}], mind).survey(PETS))[0, 3] < 0.05


def test_the_fit_respects_weights():
    frame = toy_frame(2000)
    frame["w"] = np.where(frame["dogs"] == "Yes", 3, 1)
    survey = survey_of(frame)
    run = sw.World([{"party": "Left"}, {"party": "Right"}], sw.Mind(fit=survey)).survey(survey.questions["dogs"])
    assert one(run.shares(), option="Yes").share == pytest.approx(
        np.average(frame["dogs"] == "Yes", weights=frame["w"]), abs=0.01
    )


def test_unseen_fields_and_values_are_reported(toy):
    run = sw.World([{"party": "Green", "shoe": 42}], sw.Mind(fit=toy)).survey(SCALE)
    assert "'shoe'" in run.notes[0]
    assert "'Green'" in run.notes[1]
    assert chances(run)[0] == pytest.approx(np.mean(list(TRUTH.values()), axis=0), abs=0.1)


def test_what_needs_a_model_is_refused_before_a_run_is_stored(toy, tmp_path):
    world = sw.World(toy.people, sw.Mind(fit=toy))
    with pytest.raises(sw.InputError, match="language model to speak"):
        world.deliberate(SCALE)
    with pytest.raises(sw.InputError, match="open question 'why'"):
        world.survey(sw.Question(id="why", text="Why?"))
    assert not (tmp_path / "simworld.db").exists()


@pytest.mark.slow
def test_a_fitted_run_imports_no_torch_even_when_the_mind_has_a_model(toy):
    script = (
        "import sys, simworld as sw; assert 'numpy' not in sys.modules; s = sw.read_survey('toy.yaml');"
        "sw.World(s.people, sw.Mind(fit=s, model='hf:unused')).survey(s.questions, compare_with=s).evaluate();"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
