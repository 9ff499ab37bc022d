"""America in One Room by rules. Each topic is held out in turn, and the rule is fitted on the other three."""

import os
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

import simworld as sw
from simworld.evaluate.real_change import as_real, scores

folder = Path(os.environ.get("SIMWORLD_DATA", "../shared/data")) / "america_in_one_room"
before, after = (sw.read_survey(folder / f"{name}.yaml") for name in ("before", "after"))
change = sw.RealChange(after, by="party")
graduates = {"education": "BA or above"}

tables = {}
with tempfile.TemporaryDirectory() as scratch:
    world = sw.World(before.people, sw.Mind(before), graph=sw.graphs.rooms("room"), seed=1, db=f"{scratch}/rules.db")
    for topic in dict.fromkeys(question.block for question in before.questions):
        others = [question for question in before.questions if question.block != topic]
        fit = partial(sw.rules.fit, before, after, rooms="room", by="party", questions=others)
        real, shuffled = fit(informed=graduates), fit(informed=graduates, shuffle=True)
        arms = {
            "fitted": {"rule": real},
            "fitted, rooms shuffled": {"rule": shuffled, "graph": sw.graphs.rooms("room", shuffle=True)},
            "fitted, without `informed`": {"rule": fit()},
            "Friedkin-Johnsen": {"rule": sw.rules.FriedkinJohnsen()},
            "silent": {},
        }
        asked = [question for question in before.questions if question.block == topic]
        run = world.deliberate(asked, rounds=1, arms=arms, start="recorded", replicates=5)
        for arm in arms:
            # A delegate with no first answer is predicted, and is not scored.
            tables.setdefault(arm, []).append(change.table(run, arm, 1))

joined = {arm: pd.concat(parts, ignore_index=True) for arm, parts in tables.items()}
joined["real; no change"] = as_real(joined.pop("silent"))
print(pd.DataFrame({arm: scores(table) for arm, table in joined.items()}).round(3).to_string())
