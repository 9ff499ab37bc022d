"""Whether personas answer the same however they are asked, and say what they answer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import encoders
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.evaluate.base import plan_of, speeches, tidy
from simworld.evaluate.probes import probe_scores
from simworld.evaluate.sides import judged_sides, side_of
from simworld.evaluate.units import units
from simworld.store.reader import StoredRun


class Consistency:
    """With `speech`, the entailment model `judge` reads each remark. The default one knows only English."""

    def __init__(self, speech: bool = True, judge: str | None = None) -> None:
        self.speech, self.judge = speech, judge

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        said, notes = speeches(run).dropna(subset="stance"), []
        judge = self.judge or (encoders.JUDGE if encoders.is_english(run.study["language"]) else None)
        if self.speech and not judge and (len(said) or plan_of(run).probes.format):
            notes.append("Speech was not checked, since the default judge knows only English. Name another `judge`.")
        rows = [*_orders(run), *probe_scores(run, judge if self.speech else None)]
        rows += _speech(run, said, judge) if self.speech and judge else ()
        return tidy(rows, notes, evaluator="consistency")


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
        held = side_of(question, np.array([question.options.index(label) for label in part["stance"]]))
        sided = held >= 0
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
