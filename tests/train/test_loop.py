"""The kept states of frozen layers, stopping on validation, and learning from published shares."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny_models
import torch
import transformers
from safetensors.torch import load_file
from test_training import _stop, scores, survey

import simworld as sw
from simworld.train import frozen, loop

pytestmark = pytest.mark.model

DEEP = tiny_models.SIZES | {"num_hidden_layers": 4}


def weights(folder):
    return load_file(f"{folder}/adapter_model.safetensors")


@pytest.mark.parametrize("kind", ["Llama", "Qwen3", "GPT2", "GPTNeoX"])
def test_frozen_layers_read_each_prompt_once_and_change_no_weight(kind, monkeypatch):
    model = tiny_models.saved(config=getattr(transformers, f"{kind}Config")(**DEEP, **tiny_models.WIDTHS))
    settings = {"questions": "a", "steps": 12, "layers": 2, "held_out": 0.02, "validation": 0}
    read, computed = [], frozen.TrainingBackend._computed
    monkeypatch.setattr(frozen.TrainingBackend, "_computed", lambda *given: read.append(1) or computed(*given))
    sw.train_adapter("hard", model, "kept", survey(), **settings)
    assert 1 < len(read) < 6  # there are four prompts, and one more for the trial
    monkeypatch.setattr(frozen, "_MOST_BYTES", 0)
    sw.train_adapter("hard", model, "full", survey(), **settings)
    assert len(read) > 12
    monkeypatch.setattr(frozen.TrainingBackend, "_can_skip", lambda self: False)
    sw.train_adapter("hard", model, "plain", survey(), **settings)
    for folder in ("kept", "full"):
        torch.testing.assert_close(weights(folder), weights("plain"), atol=2e-4, rtol=0)


def noise(size):
    """Each person has a number of their own, so there is nothing to learn from it but noise."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": [f"n{n}" for n in rng.permutation(size)], "a": rng.choice(["No", "Yes"], size)})
    question = {"id": "a", "text": "a?", "options": ["No", "Yes"]}
    return sw.read_survey({"profile": ["code"], "questions": [question]}, table)


@pytest.mark.parametrize(("share", "is_validated"), [(0.15, False), (0.3, True)])
def test_under_a_hundred_people_do_not_decide_when_training_stops(tiny, share, is_validated):
    adapter = sw.train_adapter("hard", tiny, "adapter", noise(400), steps=2, validation=share, held_out=0.02)
    assert ("validation_losses" in adapter.card.learnt) == is_validated


def test_training_stops_on_validation_with_its_best_weights_and_resumes_to_the_same(tiny, monkeypatch):
    data = noise(400)
    settings = {"steps": 2000, "rate": 0.02, "validation": 0.3, "patience": 2, "batch": 8, "held_out": 0.05}
    seen, validate = [], loop.Loop._validate

    def watched(self, adapter):
        seen.append(next(iter(self._weights.values())).clone())
        validate(self, adapter)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Loop, "_validate", watched)
        adapter = sw.train_adapter("hard", tiny, "whole", data, **settings)
    losses, (steps,) = adapter.card.learnt["validation_losses"]["default"], set(adapter.scores["step"])
    assert np.argmin(losses) == len(losses) - 3 and steps == 40 * len(losses) < 2000
    assert any(torch.equal(each, seen[-3]) for each in weights("whole").values())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_SAVE_AFTER", 0)
        patch.setattr(loop, "schedule", lambda n, most, real=loop.schedule: real(n, most) if n < steps - 5 else _stop())
        sw.train_adapter("hard", tiny, "cut", data, **settings)
    assert sw.train_adapter("hard", tiny, "cut", data, **settings).card.learnt == adapter.card.learnt
    torch.testing.assert_close(weights("cut"), weights("whole"))


def toplines(name, numbers):
    """The wording decides how many say yes, and the Left says it more than the Right."""
    rows = []
    for n in numbers:
        text, overall = (f"{n}: " + "good " * 12 + "?", 0.7) if n % 2 else (f"{n}: " + "awful " * 12 + "?", 0.3)
        for party, yes in (("", overall), ("Left", overall + 0.15), ("Right", overall - 0.15)):
            about = {"question": f"q{n}", "text": text, "party": party}
            rows += [about | {"option": "No", "share": 1 - yes}, about | {"option": "Yes", "share": yes}]
    pd.DataFrame(rows).round(2).to_csv(name, index=False)
    return name


@pytest.fixture
def sure(tiny):
    """Its scores have the range of a real model's, which the shrinking of them counts on."""
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny[3:])
    model.lm_head.weight.data *= 5
    for part in (model, transformers.AutoTokenizer.from_pretrained(tiny[3:])):
        part.save_pretrained("sure")
    return "hf:sure"


def test_an_adapter_learns_from_toplines_and_answers_questions_that_it_never_saw(sure, cli):
    files = ["--data", toplines("past.csv", range(60)), "--held-out", toplines("new.csv", range(60, 72))]
    result = cli("train", "shares", "--model", sure, *files, "--set", "steps=100", "-o", "out")
    assert result.status == 0, result.err
    assert "better than the untrained model" in result.out and "better than a guess from the options'" in result.out
    adapter = sw.train_adapter("shares", sure, "out", "past.csv", held_out=sw.read_shares("new.csv"), steps=100)
    found = scores(adapter)
    row = found.loc["group_tv"]
    assert row.value < row.baseline / 2 and row.baseline == pytest.approx(0.2, abs=0.02)
    assert found.value["group_tv_lead_over_untrained"] == pytest.approx(row.untrained - row.value)

    seen, new = (sw.Question(id=f"q{n}", text=f"{n}: " + "good " * 12 + "?", options=["No", "Yes"]) for n in (1, 61))
    run = sw.World([{"party": "Left"}, {"party": "Right"}], sw.Mind(model=adapter.model)).survey([seen, new])
    assert run.probabilities(question="q61", option="Yes")["probability"].tolist() == pytest.approx(
        [0.85, 0.55], abs=0.12
    )
    assert run.basis == {"q1": "a model trained on published shares", "q61": "the model alone"}
    assert "q1, published shares" in Path("out/README.md").read_text("utf-8")
    assert "may not hold" not in " ".join(run.notes)
    world = sw.World([{"party": "Left", "age": 40}], sw.Mind(model=adapter.model))
    notes = " ".join(world.survey(seen.changed(options=["Yes", "No"])).notes)
    assert "at most one of the fields 'party'" in notes and "learnt 'q1' with the options in another order" in notes


def test_many_published_questions_get_a_step_each_at_a_lower_rate(tiny):
    settings = {"batch": 1, "check_size": 3, "validation": 0}
    used = sw.train_adapter("shares", tiny, "out", toplines("past.csv", range(250)), **settings).card.training
    assert (used["steps"], used["rate"]) == (250, 0.002)


def test_an_adapter_that_took_no_step_has_no_lead_over_the_untrained_model(tiny):
    table = pd.read_csv(toplines("past.csv", range(60))).rename(columns={"party": "Weight"})
    table.to_csv("past.csv", index=False)
    adapter = sw.train_adapter("shares", tiny, "out", "past.csv", steps=0)
    assert scores(adapter).value["group_tv_lead_over_untrained"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_question_that_two_polls_number_and_order_differently_is_trained_on_once_or_held_out(tiny, seed):
    rows = []
    for date, options, shift in (("2020", ("No", "Yes"), 0), ("2024", ("Yes", "No"), 1)):
        for n in range(20):
            about = {"question": f"q{n ^ shift}", "text": f"Is plan {n} good?", "date": date}
            rows += [about | {"option": each, "share": 0.5} for each in options]
    pd.DataFrame(rows).to_csv("polls.csv", index=False)
    adapter = sw.train_adapter("shares", tiny, "out", "polls.csv", steps=0, seed=seed)
    texts = [each.question.text for each in adapter.card.lessons]
    assert len(texts) == len(set(texts)) == 16 and scores(adapter).n["tv"] == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["salt"], "To learn from published shares, use `shares`"),
        (["shares", "--held-out", "past.csv"], "are in the training data"),
        (["shares", "--held-out", "toy.yaml"], "both be published shares"),
        (["shares", "--held-out", 0.001], "too few blocks"),
        (["shares", "--set", "by=prty"], "party"),
        (["shares", "--set", "steps=2"], "Take at least 8"),
    ],
)
def test_a_bad_training_on_toplines_is_refused(toy, cli, arguments, message):
    result = cli("train", *arguments, "--model", "hf:none", "--data", toplines("past.csv", range(60)), "-o", "out")
    assert (result.status, message in result.err) == (2, True), result.err
