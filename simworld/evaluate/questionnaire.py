"""Testing a questionnaire: the pretest of each item, and the effect of each form."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import CHANGE, SHARE, Estimate, clustered_mean
from simworld.core.metrics import normalise
from simworld.core.text import lookup
from simworld.evaluate.answers import answers_across_replicates, choice_items, expected
from simworld.evaluate.base import difference, endpoints, score_frame, score_row
from simworld.evaluate.effect_error import KnownError, Z
from simworld.evaluate.readers import groups_by
from simworld.evaluate.toplines import By
from simworld.simulation.questionnaire import FORM
from simworld.store.reader import StoredRun
from simworld.store.records import OK, SKIPPED
from simworld.survey.question import Item

# A measure past its threshold is named in the `flags` column.
_THRESHOLDS = {
    "dont_know": (0.15, "many don't know"),
    "first_end": (0.6, "ceiling at the first option"),
    "last_end": (0.6, "ceiling at the last option"),
    "order_sensitivity": (0.2, "sensitive to option order"),
}
_SMALL_BASE = 0.1
_ORDER_GAPS = """
SELECT question_id, item, avg(order_gap) AS gap FROM v_answers WHERE run_id = :run_id AND round = 0 GROUP BY 1, 2
"""


def pretest(run: StoredRun) -> pd.DataFrame:
    """One row per item. `base` is the share of people whom the skip logic lets through, and `base_n` their number."""
    if not run.steps:
        return pd.DataFrame()
    gaps = run.query(_ORDER_GAPS).set_index(["question_id", "item"])["gap"].astype(float)
    arm, round = endpoints(run)[0]
    rows = []
    for question in run.questions:
        for item in question.items():
            if len(answers := answers_across_replicates(run, item, arm, round)):
                row = {"question": question.id, "item": item.name} | _measures(item, answers)
                row["order_sensitivity"] = gaps[question.id, item.name]
                rows.append(row | {"flags": _flags(row), "basis": run.basis.get(question.id, "")})
    return pd.DataFrame(rows)


def _measures(item: Item, answers: pd.DataFrame) -> dict[str, Any]:
    reached, weights = answers["status"] != SKIPPED, answers["weight"]
    row = {"base": weights[reached].sum() / weights.sum(), "base_n": reached.sum() / answers["replicate"].nunique()}
    row |= dict.fromkeys(_THRESHOLDS, np.nan)
    usable, kind = answers[answers["status"] == OK], item.question.kind
    if (kind.one_choice or kind.is_number) and len(usable):
        shares = normalise(usable["weight"].to_numpy() @ expected(item, usable))
        if not item.on_scale.all():
            row["dont_know"] = shares[~item.on_scale].sum()
        if item.ordered and item.on_scale.sum() > 2:
            row["first_end"], row["last_end"] = normalise(shares[item.on_scale])[[0, -1]]
    return row


def _flags(row: dict[str, Any]) -> str:
    if not row["base_n"]:
        return "nobody reaches it"
    flags = ["small base"] if row["base"] < _SMALL_BASE else []
    return "; ".join(flags + [text for name, (threshold, text) in _THRESHOLDS.items() if row[name] > threshold])


class FormEffect:
    """Measures how the answers differ between the `forms` of a survey experiment.

    Metrics:
        form_effect: An option's share on a form, less its share on the first form. The columns `form` and `option`
            name those. Among everyone, `group` names the form too.

    Args:
        by: Fields such as party, for the effect in each of their groups as well. Those rows have the field in `by`
            and its value in `group`.
        model_error: Whether the intervals hold the model's error against real experiments. Without it they say only
            what the model does, and shrink to nothing as personas are added.
    """

    def __init__(self, by: By = None, model_error: bool = True) -> None:
        self.by, self.model_error = by, model_error

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        if not run.plan.forms:
            raise InputError(f"run {run.id} has no `forms`, so there is no experiment to evaluate.")
        control, *others = run.plan.forms
        rows, notes, groups = [], [], list(groups_by(run.people, self.by))
        for item, (arm, round) in product(choice_items(run), endpoints(run)[:1]):
            answers = answers_across_replicates(run, item, arm, round)
            personas, chances = answers["persona"].to_numpy(), expected(item, answers)
            forms = run.people.extra[FORM].to_numpy()[personas]
            about = {"arm": arm, "round": round, "question": item.question.id, "item": item.name}
            errors = {form: self._error(run, arm, form, item, answers["source"]) for form in others}
            notes += [each.note for each in errors.values() if each]
            for (field, group, members), number in product(groups, range(len(item.options))):
                weights = answers["weight"].to_numpy() * members[personas]
                base, *shares = (
                    clustered_mean(chances[:, number], weights * (forms == form), personas, within=SHARE)
                    for form in (control, *others)
                )
                for (form, error), share in zip(errors.items(), shares, strict=True):
                    row = score_row("form_effect", _widened(difference(share, base), error), **about)
                    row |= {"by": field or FORM, "group": group if field else form, "form": form}
                    row |= {"option": item.options[number], "n": ((forms == form) & members[personas]).sum()}
                    rows.append(row | {"basis": error.basis if error else "the model's response to the forms"})
        return score_frame(rows, notes, evaluator="forms", baseline=0.0, baseline_name=f"same as form {control}")

    def _error(self, run: StoredRun, arm: str, form: str, item: Item, sources: pd.Series) -> KnownError | None:
        """None where the two forms ask alike, since the model then predicts no effect. Only wording has been tested."""
        plan, id = run.plan, item.question.id
        first, own = plan.forms[next(iter(plan.forms))], plan.forms[form]
        if not self.model_error or id not in plan.changed_by(first) | plan.changed_by(own):
            return None
        if any(each.order or lookup(id, each.reverse) for each in (first, own)):
            return KnownError("wording_error", None)
        return KnownError.of(run, "wording_error", [arm], sources)


def _widened(effect: Estimate, error: KnownError | None) -> Estimate:
    if error is None:
        return effect
    half = Z * np.sqrt(error.of_wording(np.array(effect.value)))
    low, high = np.clip(difference(effect, Estimate(0, -half, half))[1:], *CHANGE).tolist()
    return Estimate(effect.value, low, high)
