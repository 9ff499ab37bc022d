"""How many of the arguments in Remesh's real replies a simulated discussion covers, beside as many real replies."""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd

import simworld as sw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
model = parser.parse_args().model

folder = Path(os.environ.get("SIMWORLD_DATA", "../shared/data")) / "remesh"
people, replies = (pd.read_csv(folder / f"{name}.csv", dtype=str) for name in ("people", "responses"))
with tempfile.TemporaryDirectory() as scratch:
    for dialogue, theirs in replies.groupby("dialogue"):
        question = sw.Question(id="q", text=theirs["question"].iloc[0])
        profiles = people[people["dialogue"] == dialogue].drop(columns=["dialogue", "person"])
        members = sw.Population.of(profiles.to_dict("records")).sample(12, seed=1)
        world = sw.World(members, sw.Mind(model=model), seed=1, db=f"{scratch}/arguments.db")
        run = world.deliberate(question, rounds=2, arms=["debate"], memory={"earlier": 0})
        real = theirs[theirs["question"] == question.text]["text"]
        row = run.evaluate(sw.ArgumentCoverage({"q": real})).iloc[0]
        ours = f"{row.value:.1%} ({row.low:.1%} to {row.high:.1%})"
        print(f"{dialogue}: {ours}; {row.n} real replies: {row.baseline:.1%}")
