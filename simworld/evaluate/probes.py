"""What a run's probes show: does an answer survive a paraphrase, a second asking or another format?"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.intervals import clustered_mean, clustered_share
from simworld.core.metrics import total_variation
from simworld.evaluate.sides import judged_sides, side_of
from simworld.evaluate.units import units
from simworld.store.reader import StoredRun
from simworld.store.records import OK, Step


def probe_scores(run: StoredRun, judge: str | None) -> Iterator[dict[str, Any]]:
    """With no judge, the open answers are not scored."""
    probes = run.query("SELECT * FROM v_probes WHERE run_id = :run_id AND error IS NULL")
    for (kind, id, arm, round), part in probes.groupby(["probe", "question_id", "arm", "round"], sort=False):
        if kind == "format" and not judge:
            continue
        if kind == "profile":
            metric, values, baseline = "profile_kept", *_profile(run, id, part)
        elif kind == "format":
            metric, values, baseline = "format_agreement", *_format(run, id, part, judge or "")
        else:
            metric, values, baseline = f"{kind}_gap", *_gap(run, id, part)
        if count := int((~np.isnan(values)).sum()):
            unit = units(run, arm)[part["replicate"], part["persona_id"]] if round else part["persona_id"].to_numpy()
            value, low, high = (clustered_share if kind == "format" else clustered_mean)(
                values, run.people.weights[part["persona_id"]], unit
            )
            about = {"metric": metric, "question": id, "arm": arm, "round": round, "n": count, "basis": "probes"}
            yield about | baseline | {"value": value, "low": np.maximum(low, 0), "high": np.minimum(high, 1)}


def _stored(run: StoredRun, id: str, part: pd.DataFrame) -> np.ndarray:
    """The probabilities behind each row's own answer, or NaN."""
    item = run.questions[id].items()[0]
    table = np.full((run.study["replicates"], len(run.people), len(item.options)), np.nan)
    for replicate in set(part["replicate"]):
        answers = run.columns(item, Step(part["arm"].iloc[0], replicate, 0))
        rows = answers.status == OK
        table[replicate, answers.personas[rows]] = answers.probabilities[rows]
    return table[part["replicate"], part["persona_id"]]


def _chances(part: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame([json.loads(each) for each in part["probabilities"]])


def _gap(run: StoredRun, id: str, part: pd.DataFrame) -> tuple[np.ndarray, dict[str, Any]]:
    own, again = _stored(run, id, part), _chances(part).to_numpy()
    others = total_variation(own, own[np.random.default_rng(0).permutation(len(own))])
    baseline = {"baseline": pd.Series(others).mean(), "baseline_name": "another persona"}
    return total_variation(own, again), baseline


def _format(run: StoredRun, id: str, part: pd.DataFrame, judge: str) -> tuple[np.ndarray, dict[str, Any]]:
    question, own = run.questions[id], _stored(run, id, part)
    held = np.where(np.isnan(own[:, 0]), -1, side_of(question, np.nan_to_num(own).argmax(axis=1)))
    said, count = judged_sides(question, part["text"].tolist(), judge), len(question.options)
    sided = held >= 0
    chance = (
        np.bincount(held[sided], minlength=count) @ np.bincount(said[sided], minlength=count) / max(sided.sum(), 1) ** 2
    )
    return np.where(sided, held == said, np.nan), {"baseline": chance, "baseline_name": "shuffled speakers"}


def _profile(run: StoredRun, field: str, part: pd.DataFrame) -> tuple[np.ndarray, dict[str, Any]]:
    chances, own = _chances(part), run.people.column(field).iloc[part["persona_id"]]
    columns = chances.columns.get_indexer(own)
    values = np.where(columns >= 0, chances.to_numpy()[np.arange(len(part)), columns], np.nan)
    return values, {"baseline": 1 / chances.shape[1], "baseline_name": "uniform guess"}
