"""America in One Room by rules. Each topic is held out in turn, and the rule is fitted on the other three."""

import os
import tempfile
from pathlib import Path

import pandas as pd

import simworld as sw
from simworld.evaluate.replay import scores

folder = Path(os.environ.get("SIMWORLD_DATA", "../shared/data")) / "america_in_one_room"
before, after = (sw.read_survey(folder / f"{name}.yaml") for name in ("before", "after"))
change = sw.RealChange(after, by="party")

tables = {}
with tempfile.TemporaryDirectory() as scratch:
    world = sw.World(before.people, sw.Mind(before), graph=sw.graphs.rooms("room"), seed=1, db=f"{scratch}/rules.db")
    for topic in dict.fromkeys(question.block for question in before.questions):
        others = [question for question in before.questions if question.block != topic]
        real, shuffled = (
            sw.rules.fit(before, after, rooms="room", by="party", questions=others, shuffle=each)
            for each in (False, True)
        )
        arms = {
            "fitted": {"rule": real},
            "fitted, rooms shuffled": {"rule": shuffled, "graph": sw.graphs.rooms("room", shuffle=True)},
            "Friedkin-Johnsen": {"rule": sw.rules.FriedkinJohnsen()},
            "silent": {},
        }
        asked = [question for question in before.questions if question.block == topic]
        run = world.deliberate(asked, rounds=1, arms=arms, start="recorded")
        for arm in arms:
            # A delegate with no first answer is predicted, and is not scored.
            tables.setdefault(arm, []).append(change.table(run, arm, 1))
        print(topic, {name: round(weight, 2) for name, weight in real.weights.items()})

joined = {arm: pd.concat(parts, ignore_index=True) for arm, parts in tables.items()}
truth = joined["silent"].assign(after=lambda table: table["real_after"], end=lambda table: table["real_after"])
print(pd.DataFrame({arm: scores(table) for arm, table in (joined | {"real": truth}).items()}).round(3).to_string())
