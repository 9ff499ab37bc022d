"""Whether personas answer the same however they are asked, and say what they answer."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.core.metrics import total_variation
from simworld.evaluate.answers import speeches, usable_answers
from simworld.evaluate.base import ScoreRow, clipped, score_frame, score_row
from simworld.evaluate.change import analysis_clusters
from simworld.store.reader import StoredRun
from simworld.survey.question import Question

# By kind of probe: its metric, and the name of its baseline.
_PROBES = {
    "paraphrase": ("paraphrase_gap", "another persona"),
    "repeat": ("repeat_gap", "another persona"),
    "format": ("format_agreement", "shuffled speakers"),
    "profile": ("profile_kept", "uniform guess"),
}


class Consistency:
    """Measures whether personas answer the same however they are asked, and say what they answer.

    A run gets only the metrics that it has the data for. The last four need the study's `probes`.

    Metrics:
        order_sensitivity: The mean total variation between option orders, before they are averaged.
        uninformative: The share of answers that follow the options' position and not their meaning.
        speech_agreement: The share of remarks that the judge puts on the speaker's side, beside shuffled speakers.
            Speakers in the middle of a scale are left out.
        paraphrase_gap: The total variation between two wordings of a question, beside that to another persona.
        repeat_gap: The same for asking again with no cache.
        format_agreement: The share who, asked with no options, are judged to be on the side of their likeliest one.
        profile_kept: The probability that a persona gives its own value when asked for a field of its profile.

    Args:
        speech: Whether to give `speech_agreement` and `format_agreement`. With False, no model is loaded.
        judge: The entailment (NLI) model that reads what was said. The default knows only English, so in another
            language speech is checked only if one is named.
    """

    def __init__(self, speech: bool = True, judge: str | None = None) -> None:
        self.speech, self.judge = speech, judge

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        said, judge, notes = speeches(run).dropna(subset="stance"), self.judge, []
        if not self.speech:
            judge = None
        elif not judge and embeddings.is_english(run.plan.language):
            judge = embeddings.JUDGE
        elif not judge and (len(said) or run.plan.probes.format):
            notes.append("Speech was not checked, since the default judge knows only English. Name another `judge`.")
        rows = [*_orders(run), *_probes(run, judge)]
        if judge:
            rows += _speech(run, said, judge)
        return score_frame(rows, notes, evaluator="consistency")


def _orders(run: StoredRun) -> Iterator[ScoreRow]:
    probed = run.query(
        "SELECT question_id, arm, replicate, persona_id, order_gap, uninformative FROM v_answers "
        "WHERE run_id = :run_id AND order_gap IS NOT NULL"
    )
    for (question, arm), part in probed.groupby(["question_id", "arm"], sort=False):
        weights, clusters = run.people.weights[part["persona_id"]], _clusters(run, arm, part)
        about = {"question": question, "arm": arm, "n": len(part), "basis": "the model, before orders are averaged"}
        about |= {"baseline": 0.0, "baseline_name": "no position bias"}
        yield about | score_row("order_sensitivity", clipped(clustered_mean(part["order_gap"], weights, clusters)))
        flagged = clustered_share(part["uninformative"].to_numpy(float), weights, clusters)
        yield about | score_row("uninformative", flagged)


def _speech(run: StoredRun, said: pd.DataFrame, judge: str) -> Iterator[ScoreRow]:
    for (id, arm), part in said.groupby(["question_id", "arm"], sort=False):
        question = run.questions[id]
        held = side_of(question, np.array([question.options.index(label) for label in part["stance"]]))
        part, held = part[held >= 0], held[held >= 0]
        if part.empty:
            continue
        # The dictated opening states the answer, so judging it would prove nothing.
        judged = judged_sides(question, part["own"].tolist(), judge)
        weights, count = run.people.weights[part["persona_id"]], len(question.options)
        chance = np.bincount(held, weights, count) @ np.bincount(judged, weights, count) / weights.sum() ** 2
        agreement = clustered_share((judged == held).astype(float), weights, _clusters(run, arm, part))
        row = score_row("speech_agreement", agreement, question=id, arm=arm, n=len(part), basis=f"judged by {judge}")
        yield row | {"baseline": chance, "baseline_name": "shuffled speakers"}


def _probes(run: StoredRun, judge: str | None) -> Iterator[ScoreRow]:
    """With no judge, the open answers are not scored."""
    probes = run.query("SELECT * FROM v_probes WHERE run_id = :run_id AND error IS NULL")
    for (kind, id, arm, round), part in probes.groupby(["probe", "question_id", "arm", "round"], sort=False):
        if kind == "profile":
            values, baseline = _profile_kept(run, id, part)
        elif kind != "format":
            values, baseline = _gap(run, id, part)
        elif judge:
            values, baseline = _format_agreement(run, id, part, judge)
        else:
            continue
        if count := (~np.isnan(values)).sum():
            clusters = _clusters(run, arm, part) if round else part["persona_id"].to_numpy()
            mean = clustered_share if kind == "format" else clustered_mean
            estimate = clipped(mean(values, run.people.weights[part["persona_id"]], clusters))
            metric, baseline_name = _PROBES[kind]
            row = score_row(metric, estimate, question=id, arm=arm, round=round, n=count, basis="probes")
            yield row | {"baseline": baseline, "baseline_name": baseline_name}


def _profile_kept(run: StoredRun, field: str, part: pd.DataFrame) -> tuple[np.ndarray, float]:
    chances, own = _probed_chances(part), run.people.column(field).iloc[part["persona_id"]]
    columns = chances.columns.get_indexer(own)
    return np.where(columns >= 0, chances.to_numpy()[np.arange(len(part)), columns], np.nan), 1 / chances.shape[1]


def _gap(run: StoredRun, id: str, part: pd.DataFrame) -> tuple[np.ndarray, float]:
    own = _own_chances(run, id, part)
    others = total_variation(own, own[np.random.default_rng(0).permutation(len(own))])
    return total_variation(own, _probed_chances(part).to_numpy()), pd.Series(others).mean()


def _format_agreement(run: StoredRun, id: str, part: pd.DataFrame, judge: str) -> tuple[np.ndarray, float]:
    question, own = run.questions[id], _own_chances(run, id, part)
    held = np.where(np.isnan(own[:, 0]), -1, side_of(question, np.nan_to_num(own).argmax(axis=1)))
    said, count, sided = judged_sides(question, part["text"].tolist(), judge), len(question.options), held >= 0
    agreeing_pairs = np.bincount(held[sided], minlength=count) @ np.bincount(said[sided], minlength=count)
    return np.where(sided, held == said, np.nan), float(agreeing_pairs) / max(sided.sum(), 1) ** 2


def _own_chances(run: StoredRun, id: str, part: pd.DataFrame) -> np.ndarray:
    """The probabilities behind each row's own answer at the start, or NaN."""
    item = run.questions[id].items()[0]
    answers = usable_answers(run, item, part["arm"].iloc[0], 0).set_index(["replicate", "persona"])
    wanted = pd.MultiIndex.from_frame(part[["replicate", "persona_id"]])
    return answers.reindex(wanted)[list(range(len(item.options)))].to_numpy()


def _probed_chances(part: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame([json.loads(each) for each in part["probabilities"]])


def _clusters(run: StoredRun, arm: str, part: pd.DataFrame) -> np.ndarray:
    return analysis_clusters(run, arm)[part["replicate"], part["persona_id"]]


def judged_sides(question: Question, texts: Sequence[str], judge: str) -> np.ndarray:
    """For each text, the option that it supports best. Of a scale, only the two ends are considered."""
    sides = _sides(question)
    claims = question.statements or [f'The answer to "{question.text}" is "{each}".' for each in question.options]
    support = embeddings.entailment_log_odds([(text, claims[side]) for text in texts for side in sides], judge)
    return np.array(sides)[support.reshape(len(texts), -1).argmax(axis=1)]


def side_of(question: Question, choices: np.ndarray) -> np.ndarray:
    """For each choice, the option among `_sides` that it leans to, or -1."""
    if question.ordered:
        values = question.items()[0].values[choices]
        return np.select([values < 0.5, values > 0.5], _sides(question), -1)
    return np.where(np.isin(choices, _sides(question)), choices, -1)


def _sides(question: Question) -> list[int]:
    """The options that speech is told apart by: a scale's two ends, or all of them."""
    on = np.flatnonzero(question.items()[0].on_scale).tolist()
    return [on[0], on[-1]] if question.ordered else on
