"""Each training method against its controls, at a scale that two CPU cores can bear. Finished adapters are reused."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import simworld as sw
from simworld.core.metrics import softmax
from simworld.validation.character.items import read_items

QUESTIONS = ["natarms", "natenvir", "natfare"]


def train(method, name, data, **settings):
    small = {"steps": options.steps, "batch": 8, "layers": 8, "rate": 3e-3, "check_every": 10**6}
    return sw.train_adapter(method, options.model, options.folder / name, data, db=db(), **small | settings)


def db():
    return options.folder / "training.db"


def last(adapter, metric):
    return adapter.scores[adapter.scores["metric"] == metric].iloc[-1]


def shown(row):
    return f"{row.value:.3f} ({row.low:.3f} to {row.high:.3f})"


def halves(*fields):
    gss = sw.datasets.gss_spending()
    return replace(gss, people=replace(gss.people, profiles=gss.people.profiles[list(fields)])).split(0.5, seed=1)


def salt():
    past, fresh = halves("party", "sex", "age")
    shared = {"held_out": fresh, "questions": QUESTIONS, "by": "party"}
    untrained = last(train("hard", "untrained", past, steps=0, **shared), "group_tv")
    fitted = sw.World(replace(fresh.people, questions=fresh.questions[:0]), sw.Mind(past), db=db())
    match = fitted.survey([past.questions[id] for id in QUESTIONS]).evaluate(sw.DistributionMatch(fresh, by="party"))
    fit = match.query("metric == 'tv' and question == 'all' and by == 'party' and group == 'all'").iloc[0]
    print(f"TV by party. Untrained {untrained.value:.3f}, overall shares {untrained.baseline:.3f}, fit {fit.value:.3f}")
    for seed, method in ((seed, method) for seed in range(3) for method in ("salt", "hard", "shares")):
        adapter = train(method, f"{method}-{seed}", past, seed=seed, **shared)
        print(
            method, seed, *(f"{name} {last(adapter, name).value:.3f}" for name in ("group_tv", "log_loss")), flush=True
        )


def planted():
    """Each person's distribution follows from their profile. Training sees one answer drawn from it."""
    rng, labels = np.random.default_rng(0), ["Oppose", "Unsure", "Favor"]
    fields = {"party": ["Democrat", "Republican"], "home": ["city", "suburb", "farm"], "age": ["young", "old"]}
    texts = {"tolls": "Do you favor road tolls?", "parks": "Do you favor new parks?"}
    effects = {id: {name: rng.normal(0, 0.8, (len(each), 3)) for name, each in fields.items()} for id in texts}

    def people(ids, whole):
        codes = {name: rng.integers(0, len(each), len(ids)) for name, each in fields.items()}
        table, questions = pd.DataFrame({"id": ids} | {name: np.take(fields[name], codes[name]) for name in fields}), []
        for id, text in texts.items():
            truth = softmax(sum(effects[id][name][codes[name]] for name in fields))
            table[[f"{id}{n}" for n in range(3)]], table[id] = truth.round(6), [rng.choice(labels, p=p) for p in truth]
            own = (
                {"distribution": {f"{id}{n}": each for n, each in enumerate(labels)}} if whole else {"options": labels}
            )
            questions.append({"id": id, "text": text, "ordered": True, **own})
        return sw.read_survey({"id": "id", "profile": list(fields), "questions": questions}, table)

    past, fresh = people(range(600), False), people(range(600, 900), True)
    for method in ("salt", "hard"):
        mind = sw.Mind(model=train(method, f"planted-{method}", past, held_out=0.01).model)
        scores = sw.World(fresh.people, mind, db=db()).survey(fresh.questions).evaluate(sw.DistributionMatch(fresh))
        row = scores.query("metric == 'person_tv' and question == 'all'").iloc[0]
        print(f"{method}: TV per person {shown(row)}; overall shares {row.baseline:.3f}", flush=True)


def whole():
    past, fresh = halves("party")
    asked = [past.questions[id] for id in ("natenvir", "natheal", "nateduc")]
    adapter = train(
        "whole", "whole", past, held_out=fresh, questions=[each.id for each in asked], steps=2 * options.steps
    )
    for coherent in (False, True):
        run = sw.World(fresh.people, sw.Mind(model=adapter.model, coherent=coherent), db=db()).survey(asked)
        row = run.evaluate(sw.Coherence(fresh)).iloc[0]
        print(f"coherent {coherent}: correlation error {shown(row)}; floor {row.floor:.3f}", flush=True)


def mixture():
    past, fresh = halves("party")
    for clusters in (1, 3):
        settings = {"held_out": fresh, "questions": QUESTIONS, "clusters": clusters, "steps": 2 * options.steps}
        adapter = train("mixture", f"mixture-{clusters}", past, **settings)
        for name in ("ordinal_alignment", "log_loss"):
            row = last(adapter, name)
            print(f"{clusters} adapters: {name} {shown(row)}; overall shares {row.baseline:.3f}", flush=True)


def orpo():
    settings = {"held_out": 0.5, "samples": 3, "batch": 4, "rate": 1e-3, "mind": {"max_tokens": 30}}
    for name, method, steps in (("no training", "orpo", 0), ("orpo", "orpo", 12), ("adaorpo", "adaorpo", 12)):
        adapter = train(method, f"{method}-{steps}", read_items()[::3], steps=steps, **settings)
        rates = (f"{metric} {shown(last(adapter, metric))}" for metric in ("self_report", "open", "score"))
        print(name, *rates, f"n = {last(adapter, 'open').n:.0f};", adapter.card.data, flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parts = {each.__name__: each for each in (salt, planted, whole, mixture, orpo)}
parser.add_argument("parts", nargs="+", choices=parts)
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--steps", type=int, default=36)
parser.add_argument("--folder", type=Path, default=Path("adapters"))
options = parser.parse_args()
for part in options.parts:
    parts[part]()
