"""Whether personas answer the same however they are asked, and say what they answer."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.core.metrics import total_variation
from simworld.evaluate.base import score_frame, speeches
from simworld.evaluate.change import analysis_clusters
from simworld.store.reader import StoredRun
from simworld.store.records import OK, Step
from simworld.survey.question import Question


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
    support = embeddings.entailment_log_odds([(text, claim) for text in texts for claim in claims], judge)
    return np.array(options)[support.reshape(len(texts), -1).argmax(axis=1)]


def side_of(question: Question, choices: np.ndarray) -> np.ndarray:
    """For each option, the one among `sides` that it leans to, or -1."""
    if question.ordered:
        values, (first, last) = question.items()[0].values[choices], sides(question)
        return np.select([values < 0.5, values > 0.5], [first, last], -1)
    return np.where(np.isin(choices, sides(question)), choices, -1)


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
            unit = (
                analysis_clusters(run, arm)[part["replicate"], part["persona_id"]]
                if round
                else part["persona_id"].to_numpy()
            )
            value, low, high = (clustered_share if kind == "format" else clustered_mean)(
                values, run.people.weights[part["persona_id"]], unit
            )
            about = {"metric": metric, "question": id, "arm": arm, "round": round, "n": count, "basis": "probes"}
            yield about | baseline | {"value": value, "low": np.maximum(low, 0), "high": np.minimum(high, 1)}


def _stored(run: StoredRun, id: str, part: pd.DataFrame) -> np.ndarray:
    """The probabilities behind each row's own answer, or NaN."""
    item = run.questions[id].items()[0]
    table = np.full((run.plan.replicates, len(run.people), len(item.options)), np.nan)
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


class Consistency:
    """With `speech`, the entailment model `judge` reads each remark. The default one knows only English."""

    def __init__(self, speech: bool = True, judge: str | None = None) -> None:
        self.speech, self.judge = speech, judge

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        said, notes = speeches(run).dropna(subset="stance"), []
        judge = self.judge or (embeddings.JUDGE if embeddings.is_english(run.plan.language) else None)
        if self.speech and not judge and (len(said) or run.plan.probes.format):
            notes.append("Speech was not checked, since the default judge knows only English. Name another `judge`.")
        rows = [*_orders(run), *probe_scores(run, judge if self.speech else None)]
        rows += _speech(run, said, judge) if self.speech and judge else ()
        return score_frame(rows, notes, evaluator="consistency")


def _orders(run: StoredRun) -> Iterator[dict[str, Any]]:
    probed = run.query(
        "SELECT question_id, arm, replicate, persona_id, order_gap, uninformative FROM v_answers "
        "WHERE run_id = :run_id AND order_gap IS NOT NULL"
    )
    for (question, arm), part in probed.groupby(["question_id", "arm"], sort=False):
        weights, clusters = (
            run.people.weights[part["persona_id"]],
            analysis_clusters(run, arm)[part["replicate"], part["persona_id"]],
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
            (judged == held).astype(float), weights, analysis_clusters(run, arm)[part["replicate"], part["persona_id"]]
        )
        about = {"metric": "speech_agreement", "question": id, "arm": arm, "n": len(part)}
        yield (
            about
            | agreement._asdict()
            | {"baseline": chance, "baseline_name": "shuffled speakers", "basis": f"judged by {judge}"}
        )
