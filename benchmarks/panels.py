"""Slates chosen from predicted viewpoints and judged on true ones: on surveys, on real replies, and with a model."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import simworld as sw
from simworld import panel
from simworld.core import embeddings
from simworld.core.config import Document
from simworld.panel import baselines
from simworld.panel.predictor import Predictor, PromptSource
from simworld.panel.viewpoints import STANCE_JUDGE, STANCES, ReplySpace, Viewpoints, viewpoints_from_answers
from simworld.validation.listening import TOPICS

DATA = Path(os.environ.get("SIMWORLD_DATA", "../shared/data"))
SPACE = ReplySpace(embeddings.EMBEDDER, STANCE_JUDGE)
PROMPTS = [
    f"Should {text}?"
    for text in (
        "taxes on the rich go up",
        "we send more aid to other countries",
        "the country explore space",
        "welfare payments be cut",
        "we build more highways",
        "cities get more buses and trains",
        "child care be free",
        "the military get a bigger budget",
        "we do more to treat drug addiction",
        "teachers be paid more",
        "pensions be raised",
        "we move faster to solar and wind power",
        "there be more police on the streets",
        "the government fund more scientific research",
        "we create more national parks",
        "guns be harder to buy",
        "the minimum wage be raised",
        "hospitals get more public money",
        "the government do more for Black Americans",
        "the voting age be lowered",
    )
]


def show(title, scores):
    print(
        f"\n{title}\n{scores[['metric', 'group', 'value', 'low', 'high', 'n']].round(3).to_string(index=False)}",
        flush=True,
    )


def blocks(path):
    """For each block of four or more items: held-out people's predicted viewpoints, true ones and weights."""
    past, fresh = sw.read_survey(path).split(0.5, seed=1)
    for block in dict.fromkeys(each.block for each in past.questions):
        asked = [each for each in past.questions if each.block == block]
        if len(asked) >= 4:
            answers = np.array([fresh.people.recorded[each.id] for each in asked])
            people = fresh.people.take(np.flatnonzero((answers >= 0).all(axis=0)))
            with tempfile.TemporaryDirectory() as scratch:
                predicted = viewpoints_from_answers(
                    sw.World(people, sw.Mind(past), db=f"{scratch}/panels.db").survey(asked)
                )
            true = np.hstack([each.items()[0].points[people.recorded[each.id]] for each in asked])
            yield block, predicted, Viewpoints(true), people.weights


def surveys(options):
    found = list(blocks(options.survey))
    for k in (4, 8):
        results, clusters = [], []
        for (block, predicted, true, weights), seed in (
            (each, seed) for each in found for seed in range(options.draws)
        ):
            rows = np.random.default_rng(seed).choice(len(weights), min(300, len(weights)), replace=False)
            ours, theirs = predicted.take(rows), true.take(rows)
            sure = panel.select(Viewpoints(ours.points).distances(), k)
            results.append(baselines.passes(ours, theirs, k, None, seed))
            results[-1]["routed, ignoring doubt"] = float(bool(panel.verify(theirs.distances(), sure)))
            clusters.append(block)
        show(f"k = {k}", baselines.summary(results, clusters, ""))


def pools(options):
    """The pool is a weighted draw and supplies the candidates. The voters are everyone, with their weights."""
    found, rows = list(blocks(options.survey)), []
    for (_, predicted, true, weights), size in ((each, size) for each in found for size in (50, 100, 300)):
        everyone = true.distances()
        for k, seed in ((k, seed) for k in (4, 8) for seed in range(options.draws)):
            pool = np.random.default_rng(seed).choice(len(weights), size, p=weights / weights.sum())
            slates = {"routed": predicted, "on the true viewpoints": true}
            slates = {name: panel.select(views.take(pool).distances(), k) for name, views in slates.items()}
            slates["random"] = panel.at_random(size, k, seed=seed)
            passed = {name: bool(panel.verify(everyone[pool], slate, weights)) for name, slate in slates.items()}
            rows.append({"k": k, "pool": size, **passed})
    print(pd.DataFrame(rows).groupby(["k", "pool"]).mean().round(2))


def remesh(options):
    people, replies = (pd.read_csv(DATA / "remesh" / f"{name}.csv", dtype=str) for name in ("people", "responses"))
    cases = []
    for dialogue, theirs in replies.dropna().groupby("dialogue"):
        table = theirs.drop_duplicates(["person", "question"]).pivot(index="person", columns="question", values="text")
        profiles = (
            people[people["dialogue"] == dialogue].set_index("person").drop(columns="dialogue").reindex(table.index)
        )
        topics = embeddings.embed(list(table), SPACE.embedder)
        points = [SPACE.place(prompt, table[prompt].fillna("").tolist()) for prompt in table]
        sources = [PromptSource(*pair) for pair in zip(topics, points, strict=True)]
        for case in Predictor(sources, [], pd.get_dummies(profiles).to_numpy(float)).held_out():
            others = np.nan_to_num(np.delete(points, case.prompt, axis=0))[:, case.rows]
            counts = np.maximum(others.any(axis=2).sum(axis=0), 1)[:, None]
            cases.append((case, Viewpoints(others.sum(axis=0)[:, :-STANCES] / counts)))
    print(
        "correlation:",
        np.mean(
            [[baselines.correlation(each, case.true) for each in (case.predicted, mean)] for case, mean in cases],
            axis=0,
        ),
    )
    for k in (4, 8):
        results, clusters = [], []
        for (number, (case, mean)), seed in (
            (each, seed) for each in enumerate(cases) for seed in range(options.draws)
        ):
            rows = np.random.default_rng(seed).permutation(len(case.rows))[: len(case.rows) * 2 // 3]
            results.append(baselines.passes(case.predicted.take(rows), case.true.take(rows), k, None, seed))
            plain = panel.select(mean.take(rows).distances(), k)
            results[-1]["by the mean of other replies"] = float(
                bool(panel.verify(case.true.take(rows).distances(), plain))
            )
            clusters.append(number)
        show(f"k = {k}", baselines.summary(results, clusters, ""))


def model(options):
    gss = sw.datasets.gss_spending()
    world = sw.World(gss.people, sw.Mind(gss, options.model), seed=1, db=options.db, progress=True)
    pool = world.pool(options.size, PROMPTS)
    for k in (4, 8):
        show(f"k = {k}", pool.test(k))
    # The same replies, with a predictor that has to guess each persona's side.
    blind = sw.load_pool(pool.run.id, options.db)
    blind._leanings = [None] * len(PROMPTS)
    blind._correlations = {x.prompt: baselines.correlation(x.predicted, x.true) for x in blind._held_out()}
    for k in (4, 8):
        show(f"Not told the leanings, k = {k}", blind.test(k))


def stances(options):
    """Is a reply nearer to another wording of its own side than to its mirror image?"""
    right = []
    for topic in Document(options.topics).data["topics"]:
        sides = topic.get("statements") or [f'My answer is "{option}"' for option in topic["options"]]
        plain = [f"{side}." for side in (sides[0], sides[-1])]
        argued = [f"{sides[n]}, because {topic[key][0]}." for n, key in ((0, "first"), (-1, "last"))]
        points = SPACE.place(topic["text"], plain + argued)
        both = (Viewpoints(each).distances() for each in (points, points[:, :-STANCES]))
        right.append([np.mean([each[n, n + 2] < each[n, 1 - n] for n in (0, 1)]) for each in both])
    print("With the stance coordinates: {:.0%}. Embeddings alone: {:.0%}.".format(*np.mean(right, axis=0)))


parser = argparse.ArgumentParser(description=__doc__)
parts = {each.__name__: each for each in (surveys, pools, remesh, model, stances)}
parser.add_argument("part", choices=parts)
parser.add_argument("--survey", default=DATA / "nonvoters" / "survey.yaml")
parser.add_argument("--topics", type=Path, default=TOPICS)
parser.add_argument("--draws", type=int, default=10)
parser.add_argument("--size", type=int, default=40, help="personas in the model's pool")
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM3-3B")
parser.add_argument("--db", default="panels.db", help="a pool that is already in it is not paid for again")
arguments = parser.parse_args()
parts[arguments.part](arguments)
