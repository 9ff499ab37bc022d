"""Whether putting the persona last, which is faster, costs a local model any fidelity.

    python benchmarks/prompt_order.py [hf:NAME]

The model answers alone for each party. SIMWORLD_DATA names the folder with nonvoters/survey.yaml.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import simworld as sw
from simworld.core.intervals import clustered_mean
from simworld.minds.regression.coverage import blocks, complete_choices

model = sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
nonvoters = sw.read_survey(Path(os.environ["SIMWORLD_DATA"], "nonvoters", "survey.yaml"))
for survey in (sw.datasets.gss_spending(), nonvoters):
    questions, errors = complete_choices(survey.people, 200), {}
    for last in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            mind = sw.Mind(model=model, persona_last=last)
            run = sw.World(survey.people.segments(["party"]), mind, db=Path(folder, "run.db")).survey(questions)
            scores = run.evaluate(sw.DistributionMatch(survey, by="party"))
        scores = scores.query("metric == 'tv' and by == 'party' and group != 'all' and question != 'all'")
        errors[last] = scores.groupby("question")["value"].mean()[[each.id for each in questions]]
    errors = pd.DataFrame(errors)
    change = clustered_mean(errors[True] - errors[False], np.ones(len(errors)), blocks(questions))
    print(
        f"{survey.name}: TV by party is {errors[False].mean():.3f} with the persona first and {errors[True].mean():.3f}"
        f" with it last, a change of {change[0]:+.3f} ({change[1]:+.3f} to {change[2]:+.3f})",
        flush=True,
    )
