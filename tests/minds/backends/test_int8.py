"""Local models in 8-bit integers."""

import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from helpers import SCALE, SMALL_MODEL, personas
from tiny_models import SIZES, WIDTHS, saved

import simworld as sw
from simworld.minds.backends.hf import load, quantise

pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="int8 needs an Intel or AMD CPU"),
]


def survey(model, count=4, **settings):
    return sw.World(personas(count), sw.Mind(model=model, **settings)).survey(SCALE)


def distance(first, second):
    """The mean total variation between two runs' probabilities."""
    gaps = first.probabilities()["probability"] - second.probabilities()["probability"]
    return gaps.abs().sum() / 2 / len(first.people)


@pytest.fixture
def all_models_are_large(monkeypatch):
    monkeypatch.setattr(load, "_INT8_FROM", 0)
    load.release()
    yield
    load.release()


def test_a_real_model_is_near_float32_and_the_run_says_that_it_was_rounded():
    full, rounded = (survey(SMALL_MODEL, dtype=dtype) for dtype in ("float32", "int8"))
    assert 0 < distance(full, rounded) < 0.03
    assert rounded.mind["backend"]["dtype"] == "int8"
    assert ["int8" in " ".join(run.notes) for run in (full, rounded)] == [False, True]


def test_it_speaks(toy):
    mind = sw.Mind(fit=toy, model=SMALL_MODEL, dtype="int8")
    said = sw.World(toy.people.sample(3, seed=2), mind).deliberate(SCALE, rounds=1, arms=["debate"]).utterances()
    assert len(said) == 3
    assert all(len(row.text.partition("because")[2].split()) > 4 for row in said.itertuples())


@pytest.mark.slow
@pytest.mark.parametrize("instructions", ["AVX2", "AVX512_CORE"])
def test_a_cpu_without_vnni_is_nearly_as_exact(instructions):
    """Such a CPU adds pairs of products in 16 bits, which can overflow."""
    config = transformers.LlamaConfig(**SIZES | {"hidden_size": 256, "initializer_range": 0.05}, **WIDTHS)
    model = saved(config=config)
    script = (
        f"import helpers, simworld as sw; mind = sw.Mind(model={model!r}, dtype='int8')\n"
        "sw.World(helpers.personas(4), mind, db='old.db').survey(helpers.SCALE)"
    )
    variables = {"ONEDNN_MAX_CPU_ISA": instructions, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
    full = survey(model, dtype="float32")
    assert distance(full, sw.load_run("latest", "old.db")) < 2.5 * distance(full, survey(model, dtype="int8"))


@pytest.mark.parametrize("kernel", ["_as_linear", "_as_convolution"])
@pytest.mark.parametrize("tokens", [1, 7, 300])
def test_both_kernels_give_the_exact_product(kernel, tokens):
    """A CPU uses only one of them."""
    draw = torch.Generator().manual_seed(tokens)
    weights = torch.randint(-64, 65, (75, 96), dtype=torch.int8, generator=draw)
    inputs = torch.randint(0, 256, (tokens, 96), dtype=torch.uint8, generator=draw)
    scales = 2.0 ** torch.randint(-8, 0, (75,), generator=draw)
    found = getattr(quantise, kernel)(weights, scales)(inputs)
    assert torch.equal(found, (inputs.float() - 128) @ weights.float().T * scales)


def test_outlying_channels_and_biases_are_kept():
    config = transformers.Qwen2Config(**SIZES | {"hidden_size": 96, "initializer_range": 0.1}, **WIDTHS)
    name = saved(config=config)
    model = transformers.AutoModelForCausalLM.from_pretrained("tiny")
    with torch.no_grad():
        for layer in model.model.layers:
            layer.self_attn.v_proj.bias.normal_()
            layer.post_attention_layernorm.weight[:3] = 300
            layer.mlp.up_proj.weight[:, :3] /= 300
            layer.mlp.gate_proj.weight[:, :3] /= 300
    model.save_pretrained("tiny")
    assert 0 < distance(survey(name, dtype="float32"), survey(name, dtype="int8")) < 0.03


def test_the_middle_layers_states_can_be_read():
    tokens = torch.tensor([[504, 2643, 2643, 335, 260, 1171, 30]])
    full, rounded = (
        load.load(SMALL_MODEL[3:], None, "cpu", dtype).model(tokens, output_hidden_states=True).hidden_states[20][0]
        for dtype in ("float32", "int8")
    )
    assert torch.cosine_similarity(full, rounded).min() > 0.99


@pytest.mark.usefixtures("all_models_are_large")
def test_it_is_the_default_for_a_large_model_that_can_take_it():
    assert survey(saved()).mind["backend"]["dtype"] == "int8"
    assert survey(saved(config=transformers.GPT2Config(**SIZES))).mind["backend"]["dtype"] != "int8"


def test_it_is_not_the_default_for_a_small_model():
    assert survey(saved()).mind["backend"]["dtype"] != "int8"


def test_where_it_cannot_run_it_is_refused():
    with pytest.raises(sw.InputError, match=r"not in plain linear layers\. Leave `dtype` out"):
        survey(saved(config=transformers.GPT2Config(**SIZES)), dtype="int8")
    with pytest.raises(sw.InputError, match="runs on the CPU"):
        survey(saved(), dtype="int8", device="cuda")


def test_an_adapter_is_trained_in_floats_and_can_be_used_in_int8(toy):
    # Everyone gives one answer, so that a few steps take the adapter far from its base.
    alike = toy.people.recorded | {SCALE.id: np.zeros(len(toy), np.int16)}
    toy = replace(toy, people=replace(toy.people, recorded=alike))
    base = saved(config=transformers.LlamaConfig(**SIZES | {"initializer_range": 0.1}, **WIDTHS))
    short = {"steps": 6, "batch": 4, "held_out": 0.02, "rate": 0.02, "questions": [SCALE.id]}
    with pytest.raises(sw.InputError, match="cannot be trained with `dtype: int8`"):
        sw.train_adapter("hard", base, "refused", toy, mind={"dtype": "int8"}, **short)
    sw.train_adapter("hard", base, "adapter", toy, **short)
    full, rounded = (survey("hf:adapter", dtype=dtype) for dtype in ("float32", "int8"))
    assert 0 < distance(full, rounded) < 0.1 * distance(full, survey(base, dtype="float32"))
