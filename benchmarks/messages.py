"""Predicted effects of messages against the real ones of Hackenburg and others, with each issue held out in turn."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import simworld as sw
from simworld.validation.effect_scores import effect_scores, held_out, model_error

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM3-3B")
parser.add_argument("--messages", type=int, default=25, help="the most for each issue")
parser.add_argument("--db", default="messages.db", help="calls that are already in it are not made again")
options = parser.parse_args()

table = pd.read_csv(Path(os.environ.get("SIMWORLD_DATA", "../shared/data")) / "persuasion/messages.csv")
broken, coherent = table["task_completion"] <= 1, table["task_completion"] == 3
# The neutral text was chosen on these 28, so they are never scored.
tried = pd.concat(table[rows].groupby("issue").sample(2, random_state=0) for rows in (broken, coherent))
sample = table.drop(tried.index).sample(frac=1, random_state=1).groupby("issue").head(options.messages)

parts = []
for issue, own in sample.groupby("issue"):
    human = table.loc[coherent & (table["issue"] != issue), "effect"].mean() / 100
    settings = {"model": options.model, "calibration": {"effect": human}, "db": options.db}
    # One persona, since each further one costs a third as much again.
    result = sw.backtest_experiments(own, people=[{"party": "Independent"}], **settings)
    parts.append(result.details.assign(quality=own["task_completion"].to_numpy()[result.details.index]))
    print(issue, *result.notes, flush=True)
# An issue's intervals hold the error that was measured on the other six.
details = held_out(pd.concat(parts, ignore_index=True), lambda others, own: own["predicted"])
details.to_csv(Path(options.db).with_suffix(".csv"), index=False)

print(effect_scores(details).round(3).to_string(index=False))
for name, part in (("Coherent", details[details["quality"] == 3]), ("Broken", details[details["quality"] <= 1])):
    real, predicted = 100 * part["real"], 100 * part["predicted"]
    print(f"{name}: {len(part)} messages, real {real.mean():.1f}, predicted {predicted.mean():.1f}", end=", ")
    print(f"and {predicted.abs().mean():.1f} either way")
    within = effect_scores(part).query("metric == 'within_correlation' and predictor in ('simworld', 'message length')")
    print(within.round(3).to_string(index=False, header=False))
print(f"{len(details)} messages. A 95% interval reaches {196 * np.mean(details['sd']):.1f} points each way.")
influence = np.mean([sw.load_run(id, options.db).mind["calibration"]["influence"] for id in details["run_id"].unique()])
print(f"For simworld to ship: {model_error(details)!r} at an influence of {influence:.3f}")
