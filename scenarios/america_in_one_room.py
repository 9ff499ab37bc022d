"""Replay America in One Room from its real rooms and recorded starts, and score it against what happened.

    python scenarios/america_in_one_room.py FOLDER [--model hf:NAME --rooms 4]

FOLDER holds before.yaml and after.yaml; docs/experiments.md says where the data is. With no model, a rule fitted on
the other topics moves the delegates.
"""

import argparse
from pathlib import Path

import simworld as sw

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--topic", default="immigration", help="a block of the survey")
parser.add_argument("--model", help="let the delegates talk through this language model")
parser.add_argument("--rooms", type=int, default=40, help="only the rooms up to this number")
options = parser.parse_args()

before, after = (sw.read_survey(options.folder / f"{name}.yaml") for name in ("before", "after"))
asked = [question for question in before.questions if question.block == options.topic]
others = [question for question in before.questions if question not in asked]

rule = sw.rules.fit(before, after, rooms="room", by="party", informed={"education": "BA or above"}, questions=others)
arms = {"rule": {"rule": rule}, "shuffled": {"rule": rule, "graph": sw.graphs.rooms("room", shuffle=True)}}
if options.model:
    arms |= {"debate": {}, "monologue": {}}

delegates = before.people.where(room={"max": options.rooms})
world = sw.World(delegates, sw.Mind(before, options.model), graph=sw.graphs.rooms("room"), seed=1)
run = world.deliberate(asked, rounds=1, arms=arms, start="recorded", compare_with=after, name="america")

scores = run.evaluate(sw.RealChange(by="party"))
print(scores[["arm", "metric", "value", "low", "high", "baseline", "baseline_name"]].round(3).to_string(index=False))
