"""Predicted effects of wording against the General Social Survey's 11 long-running pairs."""

import argparse
import os
from pathlib import Path

import pandas as pd

import simworld as sw
from simworld.validation.effect_scores import effect_scores, held_out, model_error

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM3-3B")
parser.add_argument("--db", default="wordings.db", help="calls that are already in it are not made again")
options = parser.parse_args()

table = pd.read_csv(Path(os.environ.get("SIMWORLD_DATA", "../shared/data")) / "gss_wording/effects.csv")
table = table[table.groupby(["var_a", "var_b"])["year"].transform("size") >= 20]
# The codebook gives the interviewer's whole script, and then the topic that goes into it.
for column in ("text_a", "text_b"):
    topics = table[column].str.rpartition("?")[2].str.strip(" .").str.removeprefix("H. ")
    topics = topics.str[0].str.lower() + topics.str[1:]
    table[column] = "Are we spending too much, too little, or about the right amount on " + topics + "?"

result = sw.backtest_experiments(table.assign(experiment=table["var_a"]), model=options.model, db=options.db)
# A pair's interval holds the error that was measured on the other ten.
details = held_out(result.details, lambda others, own: own["predicted"])
shown = details.assign(a=details["question"].str[67:], b=details["text"].str[67:])
print(shown[["a", "b", "real", "se", "predicted"]].round(3).to_string(index=False), *result.notes, sep="\n")
print(effect_scores(details).round(3).to_string(index=False))
large = details[details["real"].abs() > 0.05]
print(f"The sign is right on {(large['real'] * large['predicted'] > 0).sum()} of the {len(large)} over 5 points.")
print(f"For simworld to ship: {model_error(details)!r}")
