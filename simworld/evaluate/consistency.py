"""Whether personas answer the same whatever the option order, and say what they answer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import encoders
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.evaluate.base import speeches, tidy
from simworld.evaluate.units import units
from simworld.store.reader import StoredRun
from simworld.survey.question import Question


class Consistency:
    """With `speech`, the entailment model `judge` reads each remark. The default one knows only English."""

    def __init__(self, speech: bool = True, judge: str | None = None) -> None:
        self.speech, self.judge = speech, judge

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows, notes = list(_orders(run)), []
        said = speeches(run).dropna(subset="stance")
        if self.speech and len(said):
            if self.judge or encoders.is_english(run.study["language"]):
                rows += _speech(run, said, self.judge or encoders.JUDGE)
            else:
                notes.append(
                    "Speech was not checked, since the default judge knows only English. Name another `judge`."
                )
        return tidy(rows, notes, evaluator="consistency")


def sides(question: Question) -> list[int]:
    """The options that speech is told apart by: a scale's two ends, or all of them."""
    on = np.flatnonzero(question.items()[0].on_scale).tolist()
    return [on[0], on[-1]] if question.ordered else on


def judged_sides(question: Question, texts: Sequence[str], judge: str) -> np.ndarray:
    """For each text, the option among `sides` that it supports best."""
    options = sides(question)
    claims = [
        question.statements[n]
        if question.statements
        else f'The answer to "{question.text}" is "{question.options[n]}".'
        for n in options
    ]
    support = encoders.support([(text, claim) for text in texts for claim in claims], judge)
    return np.array(options)[support.reshape(len(texts), -1).argmax(axis=1)]


def _orders(run: StoredRun) -> Iterator[dict[str, Any]]:
    probed = run.query(
        "SELECT question_id, arm, replicate, persona_id, order_gap, uninformative FROM v_answers "
        "WHERE run_id = :run_id AND order_gap IS NOT NULL"
    )
    for (question, arm), part in probed.groupby(["question_id", "arm"], sort=False):
        weights, clusters = (
            run.people.weights[part["persona_id"]],
            units(run, arm)[part["replicate"], part["persona_id"]],
        )
        about = {"question": question, "arm": arm, "n": len(part), "basis": "the model, before orders are averaged"}
        about |= {"baseline": 0.0, "baseline_name": "no position bias"}
        gap, low, high = clustered_mean(part["order_gap"].to_numpy(), weights, clusters)
        yield about | {
            "metric": "order_sensitivity",
            "value": gap,
            "low": np.maximum(low, 0),
            "high": np.minimum(high, 1),
        }
        flagged = clustered_share(part["uninformative"].to_numpy(float), weights, clusters)
        yield about | {"metric": "uninformative", **flagged._asdict()}


def _speech(run: StoredRun, said: pd.DataFrame, judge: str) -> Iterator[dict[str, Any]]:
    for (id, arm), part in said.groupby(["question_id", "arm"], sort=False):
        question = run.questions[id]
        held = np.array([question.options.index(label) for label in part["stance"]])
        if question.ordered:
            values, (first, last) = question.items()[0].values[held], sides(question)
            held = np.select([values < 0.5, values > 0.5], [first, last], -1)
        sided = np.isin(held, sides(question))
        if not sided.any():
            continue
        part, held = part[sided], held[sided]
        # The dictated opening states the answer, so judging it would prove nothing.
        judged = judged_sides(question, part["own"].tolist(), judge)
        weights = run.people.weights[part["persona_id"]]
        count = len(question.options)
        chance = np.bincount(held, weights, count) @ np.bincount(judged, weights, count) / weights.sum() ** 2
        agreement = clustered_share(
            (judged == held).astype(float), weights, units(run, arm)[part["replicate"], part["persona_id"]]
        )
        about = {"metric": "speech_agreement", "question": id, "arm": arm, "n": len(part)}
        yield (
            about
            | agreement._asdict()
            | {"baseline": chance, "baseline_name": "shuffled speakers", "basis": f"judged by {judge}"}
        )
