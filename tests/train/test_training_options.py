"""The options of a training, and what a folder from the first release leans on."""

import inspect
import json
from pathlib import Path

import pytest
from characters import ITEMS, Marker

import simworld as sw
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.respondent import first_words
from simworld.train import adapter
from simworld.train.settings import Training, TrainingOptions


def test_the_options_are_the_settings_and_each_is_described():
    named = ("method", "held_out")
    assert list(TrainingOptions.__annotations__) == [name for name in Training.model_fields if name not in named]
    assert all(inspect.getdoc(sw.train_adapter).count(f"\n    {name}: ") == 1 for name in Training.model_fields)


@pytest.mark.model
def test_a_training_that_the_first_release_began_is_taken_up(monkeypatch):
    begun = {"digest": "d298885dc06621297afa5979", "scores": [{"step": 3}]}
    Path("out").mkdir()
    Path("out/progress.json").write_text(json.dumps(begun))
    monkeypatch.setattr(adapter, "_train", lambda student, training, task, folder, progress: folder.progress)
    settings = {"held_out": 0.5, "judge": Marker(), "steps": 7, "mind": {"max_tokens": 6}}
    assert sw.train_adapter("adaorpo", "hf:none", "out", ITEMS, **settings) == begun
    monkeypatch.setattr(adapter, "_train", lambda student, training, task, folder, progress: training)
    old, new = (sw.train_adapter("adaorpo", "hf:none", each, ITEMS, **settings) for each in ("out", "new"))
    assert (old.batch, old.rate, old.validation, old.trained_layers(30)) == (16, 1e-3, 0, 30)
    assert (new.version, new.trained_layers(30) < 30) == (2, True)


def test_a_card_keeps_the_first_releases_keys():
    about = {"version", "method", "model", "data", "digest", "training", "settings", "templates"}
    assert ModelCard.model_fields.keys() >= about | {"fields", "people", "lessons", "router", "learnt", "scores"}


@pytest.mark.parametrize(
    ("options", "shared", "rest"),
    [
        (("We should cut it", "We should keep it", "We should spend more"), "We should", (" cut", " keep", " spend")),
        (("Too much", "About right", "Too little"), "", ("Too much", "About", "Too little")),
        (("Some of them", "Somewhat more"), "", ("Some of", "Somewhat")),
        (('Agree"', 'Agree strongly"', '1"', '10"'), "", ('Agree"', 'Agree strongly"', '1"', '10"')),
        (("非常同意", "非常反对"), "", ("非常同意", "非常反对")),
    ],
)
def test_an_adapter_scores_each_option_up_to_the_word_that_sets_it_apart(options, shared, rest):
    assert first_words(options) == (shared, rest)
