"""America in One Room replayed with a language model: grounded, as plain personas, or with a stance in the prompt."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

import simworld as sw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-360M-Instruct")
parser.add_argument("--rooms", type=int, default=4)
parser.add_argument("--minds", nargs="+", default=["grounded"], choices=["grounded", "plain", "prompted"])
parser.add_argument("--arms", nargs="+", default=["debate", "silent"])
parser.add_argument("--views", type=int, help="0 makes the prompts of a capable model about half as long")
parser.add_argument("--db", default="replay.db", help="runs that are already in it are resumed")
options = parser.parse_args()

folder = Path(os.environ.get("SIMWORLD_DATA", "../shared/data")) / "america_in_one_room"
before, after = (sw.read_survey(folder / f"{name}.yaml") for name in ("before", "after"))
# The lowest-numbered rooms, and the first proposal of each of the first three topics.
inside = (before.people.column("room").astype(int) <= options.rooms).to_numpy()
delegates = before.people.take(np.flatnonzero(inside))
others = replace(before, people=before.people.take(np.flatnonzero(~inside)))
blocks = list(dict.fromkeys(question.block for question in before.questions))[:3]
proposals = [next(question for question in before.questions if question.block == block) for block in blocks]

variants = {
    "grounded": (sw.Mind(others, options.model, views=options.views), "recorded"),
    "plain": (sw.Mind(model=options.model), "predicted"),
    "prompted": (sw.Mind(model=options.model), "prompted"),
}
done = set(sw.runs(options.db)["name"]) if Path(options.db).exists() else set()
runs = {}
for name in options.minds:
    mind, start = variants[name]
    world = sw.World(delegates, mind, graph=sw.graphs.rooms("room"), seed=1, db=options.db, progress=True)
    settings = {"rounds": 1, "arms": options.arms, "start": start, "compare_with": after, "name": name}
    runs[name] = sw.resume(name, options.db, progress=True) if name in done else world.deliberate(proposals, **settings)

for name, run in runs.items():
    peers = [sw.PeerEffect()] if sw.PeerEffect().pairs(run) else []
    scores = run.evaluate(sw.RealChange(by="party"), *peers).query("question == 'all'")
    print(f"\n{name}", *run.notes, sep="\n")
    print(
        scores[["arm", "metric", "value", "low", "high", "baseline", "baseline_name"]].round(3).to_string(index=False)
    )
    start = run.evaluate(sw.DistributionMatch(replace(before, people=delegates)))
    print(start.query("metric == 'tv' and question == 'all' and round == 0")[["metric", "value", "baseline"]].round(3))
    if name == "grounded":
        print(run.evaluate(sw.ChangeFit())[["metric", "value", "low", "high", "baseline"]].round(3))
