"""The effect of each form in a wording or order experiment."""

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import clustered_mean
from simworld.evaluate.base import choice_items, ends, expected, pooled, tidy
from simworld.store.reader import StoredRun
from simworld.world.routing import FORM


class FormEffect:
    """Each option's share on each form, less its share on the first form."""

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        if not run.study["forms"]:
            raise InputError(f"run {run.id} has no `forms`, so there is no experiment to evaluate.")
        control, *others = run.study["forms"]
        items = choice_items(run)
        rows = []
        for item, (arm, round) in ((item, start) for item in items for start in ends(run)[:1]):
            answers = pooled(run, item, arm, round)
            personas, weights = answers["persona"].to_numpy(), answers["weight"].to_numpy()
            forms = run.people.extra[FORM].to_numpy()[personas]
            for option, chances in zip(item.options, expected(item, answers).T, strict=True):
                base = clustered_mean(chances, weights * (forms == control), personas)
                for form in others:
                    share = clustered_mean(chances, weights * (forms == form), personas)
                    effect, half = share.value - base.value, np.hypot(share.high - share.value, base.high - base.value)
                    about = {"arm": arm, "round": round, "question": item.question.id, "item": item.name, "group": form}
                    estimate = {"value": effect, "low": effect - half, "high": effect + half}
                    rows.append(about | estimate | {"option": option, "n": int((forms == form).sum())})
        shared = {
            "evaluator": "forms",
            "metric": "form_effect",
            "by": FORM,
            "basis": "the model's response to the forms",
        }
        return tidy(rows, baseline=0.0, baseline_name=f"same as form {control}", **shared)
