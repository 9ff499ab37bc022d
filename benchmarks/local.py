"""A stored run with a local model, against plain transformers loops over the prompts that the run stored.

    python benchmarks/local.py [words] [letters] [speech] [--model NAME] [--size N]

The run is timed whole. The loops are slow, so each is timed on an even sample of the prompts.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import simworld as sw
from simworld.core.metrics import softmax, total_variation
from simworld.core.random import evenly

parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", default=["words", "letters", "speech"])
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--size", type=int, default=256, help="distinct personas")
parser.add_argument("--dtype")
options = parser.parse_args()
torch.set_grad_enabled(False)
tokenizer = AutoTokenizer.from_pretrained(options.model)
model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
gss = sw.datasets.gss_spending()
distinct = gss.people.take(np.flatnonzero(~gss.people.profiles.duplicated())[: options.size])
AGREE = sw.Question(
    id="agree",
    text="How much do you agree that the government should do more to reduce differences in income?",
    options=["Strongly disagree", "Somewhat disagree", "Somewhat agree", "Strongly agree"],
    ordered=True,
)


def start_of(prompt):
    text = tokenizer.apply_chat_template(prompt["messages"], tokenize=False, add_generation_prompt=True)
    return tokenizer.encode(text + prompt.get("opening", ""), add_special_tokens=False)


def endings_of(prompt):
    return [tokenizer.encode(each, add_special_tokens=False) for each in prompt["continuations"]]


def plain(prompt):
    """One pass for letters. Options of several tokens take a pass each."""
    start, endings = start_of(prompt), endings_of(prompt)
    if all(len(each) == 1 for each in endings):
        return model(torch.tensor([start])).logits[0, -1].log_softmax(-1)[[each[0] for each in endings]].tolist()
    logits = (model(torch.tensor([start + each])).logits[0, len(start) - 1 : -1] for each in endings)
    return [
        float(rows.log_softmax(-1)[range(len(each)), each].sum()) for rows, each in zip(logits, endings, strict=True)
    ]


def prompt_only(prompt):
    """Less than any loop must do for options of several tokens: it reads none of them."""
    model(torch.tensor([start_of(prompt)]))


def calls_of(work, **settings):
    """The seconds for each call, and a sample of the prompts and replies."""
    mind = sw.Mind(model=f"hf:{options.model}", dtype=options.dtype, **settings)
    with tempfile.TemporaryDirectory() as folder:
        sw.World([{"age": 1}], mind, db=Path(folder, "warm.db")).survey(AGREE)
        start = time.perf_counter()
        run = work(mind, Path(folder, "run.db"))
        seconds = time.perf_counter() - start
        calls = run.query("SELECT prompt, reply FROM v_calls ORDER BY call_id").map(json.loads).to_numpy()
    print(f"{len(calls):,} calls in {run.mind['backend']['dtype']}, {len(calls) / seconds:.1f} a second", end=": ")
    return seconds / len(calls), calls


def each_takes(loop, calls):
    loop(*calls[0])
    start = time.perf_counter()
    found = [loop(*each) for each in calls]
    return (time.perf_counter() - start) / len(calls), found


def probabilities(readout):
    for question in (AGREE, gss.questions["natarms"])[: 1 + (readout == "words")]:
        print(f"{readout}, {question.id}", end=": ")
        ours, calls = calls_of(lambda mind, db, q=question: sw.World(distinct, mind, db=db).survey(q), readout=readout)
        sample = calls[evenly(len(calls), 16)]
        theirs, scores = each_takes(lambda prompt, _: plain(prompt), sample)
        least, _ = each_takes(lambda prompt, _: prompt_only(prompt), sample)
        gap = total_variation(softmax(np.array(scores)), softmax(np.array([reply["scores"] for _, reply in sample])))
        print(
            f"{theirs / ours:.1f} times the loop, {least / ours:.1f} times one pass a prompt; mean TV {gap.mean():.1e}",
            flush=True,
        )


def generate(prompt, reply):
    """As many tokens as the run wrote."""
    start, count = torch.tensor([start_of(prompt)]), reply["output_tokens"]
    sampling = {"do_sample": True, "temperature": 0.6, "top_k": 40, "pad_token_id": tokenizer.eos_token_id}
    model.generate(start, attention_mask=torch.ones_like(start), min_new_tokens=count, max_new_tokens=count, **sampling)


def speech():
    def talk(mind, db):
        world = sw.World(distinct.take(np.arange(48)), mind, db=db)
        return world.survey(sw.Question(id="why", text="What should the government spend more on, and why?"))

    print("speech", end=": ")
    ours, calls = calls_of(talk)
    sample = calls[evenly(len(calls), 16)]
    theirs, _ = each_takes(generate, sample)
    lengths = [np.mean([reply["output_tokens"] for _, reply in each]) for each in (calls, sample)]
    print(f"{theirs / ours * lengths[0] / lengths[1]:.1f} times one-by-one generate, at {lengths[0]:.0f} tokens each")


for part in options.parts:
    speech() if part == "speech" else probabilities(part)
