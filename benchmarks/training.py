"""Each training method against its controls, at a scale that two CPU cores can bear. Finished adapters are reused.

    python benchmarks/training.py salt planted mixture whole orpo
    python benchmarks/training.py bank --bank bank.csv

tools/question_bank.py writes bank.csv. `tune` compares settings within the training half of the people.
"""

import argparse
import logging
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import simworld as sw
from simworld.core.intervals import clustered_mean
from simworld.core.metrics import person_scores, softmax
from simworld.core.text import normalise_name

QUESTIONS = ["natarms", "natenvir", "natfare"]
DOMESTIC = ["natenvir", "natheal", "natcity", "natcrime", "natdrug", "nateduc", "natrace", "natfare", "natsoc"]
DOMESTIC += ["natchld"]
BANK_FIELDS = ["party", "age", "sex", "education"]


def train(method, name, data, **settings):
    return sw.train_adapter(method, options.model, options.folder / name, data, db=db(), **settings)


def db():
    return options.folder / "training.db"


def last(adapter, metric):
    return adapter.scores[adapter.scores["metric"] == metric].iloc[-1]


def shown(row):
    return f"{row.value:.3f} ({row.low:.3f} to {row.high:.3f})"


def mean_of(values):
    return shown(clustered_mean(values, np.ones(len(values)), np.arange(len(values))))


def parsed(settings):
    return {key: float(value) for key, _, value in (pair.partition("=") for pair in settings.split(",") if pair)}


def halves(*fields):
    gss = sw.datasets.gss_spending()
    return replace(gss, people=replace(gss.people, profiles=gss.people.profiles[list(fields)])).split(0.5, seed=1)


def tune():
    """On other questions than those that are scored, and with none of the held-out people."""
    past = halves("party", "sex", "age")[0]
    for each in options.settings:
        questions = ["natheal", "natrace", "natenrgy"]
        adapter = train("salt", f"tune-{each}", past, questions=questions, by="party", held_out=0.3, **parsed(each))
        row, loss = last(adapter, "group_tv"), last(adapter, "log_loss")
        print(f"{each}: {row.step} steps; TV by party {row.value:.3f}, overall shares {row.baseline:.3f}, fit", end=" ")
        print(f"{row.fit:.3f}; log loss {loss.value:.4f}, fit {loss.fit:.4f}", flush=True)


def salt():
    past, fresh = halves("party", "sex", "age")
    shared = {"held_out": fresh, "questions": QUESTIONS, "by": "party", "check_size": 5000}
    row = last(train("hard", "untrained", past, steps=0, **shared), "group_tv")
    print(f"TV by party. Untrained {row.value:.3f}, overall shares {row.baseline:.3f}, fit {row.fit:.3f}")
    for method, seed in product(options.methods or ["salt"], range(options.seeds)):
        row = last(train(method, f"{method}-{seed}", past, seed=seed, **shared), "group_tv")
        print(f"{method}, seed {seed}: {shown(row)} after {row.step} steps", flush=True)


def planted_people(seed):
    """Each person's distribution follows from their profile. Training sees one answer drawn from it."""
    rng, labels = np.random.default_rng(seed), ["Oppose", "Unsure", "Favor"]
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

    return people(range(600), False), people(range(600, 900), True)


def planted():
    """Each seed plants other distributions, so the intervals hold the chance in the data and in training."""
    found = []
    for seed in range(options.seeds):
        (past, fresh), errors = planted_people(seed), {}
        for method in ("salt", "hard"):
            mind = sw.Mind(model=train(method, f"planted-{method}-{seed}", past, held_out=0.01, seed=seed).model)
            scores = sw.World(fresh.people, mind, db=db()).survey(fresh.questions).evaluate(sw.DistributionMatch(fresh))
            row = scores.query("metric == 'person_tv' and question == 'all'").iloc[0]
            errors |= {method: row.value, "overall shares": row.baseline}
        found.append(errors)
        print(f"seed {seed}, TV per person:", *(f"{name} {value:.3f};" for name, value in errors.items()), flush=True)
    table = pd.DataFrame(found)
    for name in ("hard", "overall shares"):
        print(f"salt {table['salt'].mean():.3f}, {name} {table[name].mean():.3f}; lead", end=" ")
        print(mean_of(table[name] - table["salt"]))


def bank():
    """Scored on those questions of one source that the sources trained on did not ask."""
    table = pd.read_csv(options.bank, dtype=str, keep_default_na=False)
    if options.overall:
        table = table[(table[BANK_FIELDS] == "").all(axis=1)].drop(columns=BANK_FIELDS)
    is_seen, texts = table["source"].isin(options.sources), table["text"].map(normalise_name)
    seen, unseen = (options.folder / f"{'-'.join(names)}.csv" for names in (options.sources, ["new", options.unseen]))
    table[is_seen].to_csv(seen, index=False)
    table[(table["source"] == options.unseen) & ~texts.isin(texts[is_seen])].to_csv(unseen, index=False)
    for each in options.settings:
        name, held_out = f"bank-{options.unseen}-{each}", sw.read_shares(unseen)
        adapter = train("shares", name, seen, held_out=held_out, by=() if options.overall else "party", **parsed(each))
        columns = ["metric", "value", "low", "high", "baseline", "untrained", "n", "step"]
        print(each, adapter.scores[columns].round(3).to_string(index=False), *adapter.verdict, sep="\n", flush=True)


def whole():
    past, fresh = halves("party")
    asked = [past.questions[id] for id in DOMESTIC]
    adapter = train("whole", "whole", past, held_out=fresh, questions=DOMESTIC, steps=options.whole_steps)
    for coherent in (False, True):
        world = sw.World(fresh.people.sample(750, 0), sw.Mind(model=adapter.model, coherent=coherent), db=db())
        row = world.survey(asked).evaluate(sw.Coherence(fresh)).iloc[0]
        print(f"coherent {coherent}: correlation error {shown(row)}; floor {row.floor:.3f}", flush=True)


def mixture():
    """Both have the same number of steps, which a mixture's adapters share."""
    past, fresh = halves("party")
    found = {}
    for clusters in (1, 3):
        settings = {"held_out": fresh, "questions": QUESTIONS, "clusters": clusters, "check_size": 5000}
        adapter = train("mixture", f"mixture-{clusters}", past, **settings)
        for name in ("ordinal_alignment", "log_loss"):
            row = last(adapter, name)
            print(f"{clusters} adapters, {row.step} steps: {name} {shown(row)};", end=" ")
            print(f"overall shares {row.baseline:.3f}, fit {row.fit:.3f}")
        asked = [fresh.questions[id] for id in QUESTIONS]
        run = sw.World(fresh.people, sw.Mind(model=adapter.model), db=db()).survey(asked)
        found[clusters] = pd.DataFrame(alignment(run, fresh, id) for id in QUESTIONS).mean()
    print("The mixture's lead in ordinal alignment, person by person:", mean_of(found[3] - found[1]), flush=True)


def alignment(run, survey, id):
    chances = run.probabilities(question=id).pivot(index="persona_id", columns="option", values="probability")
    item, truth = survey.questions[id].items()[0], survey.people.recorded[id]
    scores = person_scores(chances[list(item.options)].to_numpy(), truth, item.values)
    return np.where(truth >= 0, scores["ordinal_alignment"], np.nan)


def orpo():
    shared = {"held_out": 0.5, "samples": 2, "teachers": options.teacher, "batch": 4, "steps": 80, "rate": 1e-3}
    for each, method in product(options.settings, options.methods or ("adaorpo", "orpo")):
        adapter = train(method, f"{method}-{each}", None, **shared | parsed(each))
        rates = (f"{metric} {shown(last(adapter, metric))};" for metric in ("self_report", "open", "score"))
        lead = last(adapter, "open_lead_over_untrained")
        print(f"{method} {each}, {lead.step} steps on {adapter.card.data}:", *rates)
        print(f"  in character: {lead.untrained:.3f} before, and a rise of {shown(lead)}", flush=True)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parts = {each.__name__: each for each in (tune, salt, planted, bank, whole, mixture, orpo)}
parser.add_argument("parts", nargs="+", choices=parts)
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--teacher", default="hf:HuggingFaceTB/SmolLM3-3B")
parser.add_argument("--methods", nargs="+", help="for salt and orpo")
parser.add_argument("--seeds", type=int, default=3, help="for salt and planted")
parser.add_argument("--whole-steps", type=int, default=960)
parser.add_argument("--settings", nargs="+", default=[""], help="for tune, bank and orpo, such as rate=0.001,layers=4")
parser.add_argument("--bank", help="the file that tools/question_bank.py wrote")
parser.add_argument("--sources", nargs="+", default=["GSS", "FiveThirtyEight"], help="of the bank, to train on")
parser.add_argument("--unseen", default="ANES", help="the bank's source that is scored")
parser.add_argument(
    "--overall", action="store_true", help="leave out the bank's groups, which a large model is slow on"
)
parser.add_argument("--folder", type=Path, default=Path("adapters"))
options = parser.parse_args()
options.folder.mkdir(exist_ok=True)
logging.basicConfig(format="%(asctime)s %(message)s")
logging.getLogger("simworld.train").setLevel(logging.INFO)
for part in options.parts:
    parts[part]()
