"""How often the peer effect's interval holds zero for a mind that ignores its peers. Each repeat is a stored run."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import simworld as sw
from simworld.core.metrics import softmax
from simworld.core.random import seed_for, uniforms


class Deaf(sw.BaseMind):
    """What it hears only seeds its noise, most of which a group shares."""

    def probabilities(self, batch):
        def noise(who, *key):
            return np.column_stack([ndtri(uniforms(who, *batch.key, *key, option)) for option in batch.options])

        heard = np.array([seed_for(sorted(remark.id for remark in context.heard)) for context in batch.contexts])
        own = noise(batch.personas, "own")
        return softmax(own + 0.5 * noise(heard, "shared") + 0.25 * noise(heard ^ batch.personas, "each"))

    def text(self, batch):
        return ["Well."] * len(batch)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=1000)
repeats = parser.parse_args().repeats

question = sw.Question(id="q", text="Agree?", options=["1", "2", "3", "4", "5"], ordered=True)
for groups in (3, 10, 30):
    people, found = sw.Population.of({"n": n} for n in range(6 * groups)), []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(repeats):
            world = sw.World(people, Deaf(), seed=seed, db=Path(scratch, f"{seed // 50}.db"), progress=False)
            found.append(world.deliberate(question, rounds=1, arms=["debate", "monologue"]).evaluate(sw.PeerEffect()))
    scores = pd.concat(found)
    holds = (scores["low"] <= 0) & (scores["high"] >= 0)
    print(groups, "groups:", holds.groupby(scores["metric"]).mean().round(3).to_dict(), flush=True)
