"""Examples a second in training, beside a plain peft loop on the same model, layers, prompts and batch size.

The plain loop pads whole prompts into a batch, and learns each person's answer with the model's own loss. It scores one
option where simworld scores them all. simworld's time includes filling its cache and whitening, and leaves out only
loading the model and the scores at the end.
"""

import argparse
import tempfile
import time
from dataclasses import replace

import numpy as np
import peft
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import simworld as sw
from simworld.minds.base import Context
from simworld.minds.llm.prompts import Prompts
from simworld.survey.population import records
from simworld.train import loop
from simworld.train.settings import Training

QUESTIONS = ["natarms", "natenvir", "natfare"]
DEFAULTS = Training(method="hard")


def plain(survey, steps):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(options.model),
        AutoModelForCausalLM.from_pretrained(options.model, dtype="float32"),
    )
    depth = model.config.num_hidden_layers
    layers = range(depth - DEFAULTS.trained_layers(depth), depth)
    targets = rf".*\.({'|'.join(map(str, layers))})\..*_proj"
    model = peft.get_peft_model(model, peft.LoraConfig(r=DEFAULTS.rank, target_modules=targets))
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
    prompts, profiles, rng = Prompts({}, "en", ""), records(survey.people.profiles), np.random.default_rng(0)

    def example():
        question = survey.questions[rng.choice(QUESTIONS)]
        answers = survey.people.recorded[question.id]
        person = rng.choice(np.flatnonzero(answers >= 0))
        task = prompts.render("words", {}, question=question.text, options=question.statements)
        messages = [
            {"role": role, "content": text}
            for role, text in prompts.messages(task, 0, profiles[person], Context(), True)
        ]
        prompt = tokenizer.encode(tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        answer = tokenizer.encode(question.statements[answers[person]])
        return torch.tensor(prompt + answer), torch.tensor([-100] * len(prompt) + answer)

    start = time.perf_counter()
    for _ in range(steps):
        tokens, labels = zip(*(example() for _ in range(DEFAULTS.batch)), strict=True)
        pad = torch.nn.utils.rnn.pad_sequence
        model(input_ids=pad(tokens, True), labels=pad(labels, True, -100)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return steps * DEFAULTS.batch / (time.perf_counter() - start)


def ours(survey, steps):
    spent = []

    def timed(work):
        def call(*given):
            start = time.perf_counter()
            work(*given)
            spent.append(time.perf_counter() - start)

        return call

    real = loop.Loop.__init__, loop.Loop.run
    loop.Loop.__init__, loop.Loop.run = map(timed, real)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"questions": QUESTIONS, "steps": steps, "validation": 0, "check_size": 3}
        sw.train_adapter("hard", f"hf:{options.model}", folder, survey, **settings)
    loop.Loop.__init__, loop.Loop.run = real
    return steps * DEFAULTS.batch / sum(spent)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--steps", type=int, default=30)
options = parser.parse_args()
gss = sw.datasets.gss_spending()
for fields in (["party", "sex", "age"], list(gss.people.profiles)):
    survey = replace(gss, people=replace(gss.people, profiles=gss.people.profiles[fields]))
    slow, fast = plain(survey, 3), ours(survey, options.steps)
    print(
        f"{len(fields)} fields: {fast:.1f} examples a second, against {slow:.1f}; {fast / slow:.1f} times", flush=True
    )
