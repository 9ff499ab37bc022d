"""Do personas talk to each other? Two groups of four talk for three rounds, under earlier prompts and today's.

    python benchmarks/conversation.py [--model hf:NAME] [--question ID] [--db FILE] [--versions 2 3]

It prints both transcripts, and counts the names that belong to nobody whom the speaker had heard. Whether a remark
takes up another's point, or repeats the speaker's own, takes a reader: conversation_labels.csv has those labels.
"""

import argparse
import re

import simworld as sw

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM3-3B")
parser.add_argument("--question", default="natspac")
parser.add_argument("--db", default="storage/conversation.db")
parser.add_argument("--versions", type=int, nargs="+", default=[2, 3])
arguments = parser.parse_args()

past, fresh = sw.datasets.gss_spending().split(0.5, seed=1)
for version in arguments.versions:
    mind = sw.Mind(past, arguments.model, method_version=version, orders=1)
    world = sw.World(fresh.people.sample(8, seed=1), mind, graph=sw.graphs.groups(4), seed=1, db=arguments.db)
    run = world.deliberate(fresh.questions[arguments.question], rounds=3, protocol="turns", arms=["debate"])
    said = run.query("SELECT * FROM v_utterances WHERE run_id = :run_id ORDER BY round, turn")
    print(f"\nmethod_version {version}, run {run.id}")
    wrong = 0
    for _, group in said.groupby("group"):
        known = set()
        for row in group.itertuples():
            wrong += len(set(re.findall(r"Person \d+", row.text)) - known)
            known.add(row.persona_name)
            print(f"group {row.group}, round {row.round}, {row.persona_name} ({row.stance}): {row.text or 'passes'}")
    print(f"{wrong} names are of nobody who had spoken in the group.")
