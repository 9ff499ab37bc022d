"""Whether personas answer the same however they are asked, and say what they answer."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.errors import InputError
from simworld.core.intervals import SHARE, clustered_mean, clustered_share
from simworld.core.metrics import total_variation
from simworld.evaluate.answers import speeches, unless_off, usable_answers
from simworld.evaluate.base import ScoreRow, score_frame, score_row
from simworld.evaluate.change import analysis_clusters
from simworld.evaluate.sampling import judged_by_default, sampled, share_out
from simworld.store.reader import StoredRun
from simworld.survey.question import Question

# By kind of probe: its metric, and the name of its baseline.
_PROBES = {
    "paraphrase": ("paraphrase_gap", "another persona"),
    "repeat": ("repeat_gap", "another persona"),
    "profile": ("profile_kept", "uniform guess"),
}
_ONLY_ENGLISH = "Speech was not checked, since the default judge knows only English. Name another `judge`."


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
        sample: How many distinct texts are judged for each of those two metrics, or "all". The default is one text in
            twenty, but from 50 to 500. A run with more is sampled at random, equally for each question and arm, and
            with at least 25 for each.
    """

    def __init__(
        self, speech: bool = True, judge: str | None = None, sample: int | Literal["all"] | None = None
    ) -> None:
        if sample not in (None, "all") and not (str(sample).isdecimal() and int(sample)):
            raise InputError(f"`sample` is the number of texts to judge, from 1 up, or all. It is {sample!r}.")
        self.speech, self.judge, self.sample = speech, judge, sample

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows, notes = [*_orders(run), *_probes(run)], []
        texts = {"format_agreement": _open_answers(run), "speech_agreement": _remarks(run)} if self.speech else {}
        for metric, table in texts.items():
            if table.empty:
                continue
            if not self.judge and not embeddings.is_english(run.plan.language):
                notes.append(_ONLY_ENGLISH)
                continue
            most = len(table) if self.sample == "all" else int(self.sample or judged_by_default(len(table)))
            found = list(_agreement(run, metric, table, self.judge or unless_off(run, embeddings.JUDGE), most))
            if (size := sum(row["n"] for row in found)) < len(table):
                notes.append(
                    f"{metric} rests on a random sample of {size:,} of {len(table):,} texts, which its intervals allow "
                    "for. To judge more, set `sample` in the consistency evaluator."
                )
            rows += found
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
        yield about | score_row("order_sensitivity", clustered_mean(part["order_gap"], weights, clusters, within=SHARE))
        flagged = clustered_share(part["uninformative"].to_numpy(float), weights, clusters)
        yield about | score_row("uninformative", flagged)


def _remarks(run: StoredRun) -> pd.DataFrame:
    """The speeches of those who hold a side, which is in `held`."""
    said = speeches(run).dropna(subset="stance")
    # The dictated opening states the answer, so judging it would prove nothing.
    said = said.assign(text=said["own"], held=-1)
    for id, part in said.groupby("question_id"):
        question = run.questions[str(id)]
        said.loc[part.index, "held"] = side_of(question, pd.Index(question.options).get_indexer(part["stance"]))
    return said[said["held"] >= 0]


def _open_answers(run: StoredRun) -> pd.DataFrame:
    """The answers to the format probe of those whose likeliest option is on a side, which is in `held`."""
    probes = run.query("SELECT * FROM v_probes WHERE run_id = :run_id AND error IS NULL AND probe = 'format'")
    probes = probes.assign(held=-1)
    for (id, _), part in probes.groupby(["question_id", "arm"]):
        own = _own_chances(run, id, part)
        sides = side_of(run.questions[id], np.nan_to_num(own).argmax(axis=1))
        probes.loc[part.index, "held"] = np.where(np.isnan(own[:, 0]), -1, sides)
    return probes[probes["held"] >= 0]


def _agreement(run: StoredRun, metric: str, texts: pd.DataFrame, judge: str, most: int) -> Iterator[ScoreRow]:
    """The share of texts that are judged to be on the side that is `held`, for each question and arm.

    A sample's clusters differ by its own noise too, so an interval that is clustered on the sample allows for it.
    """
    wholes = [part for _, part in texts.groupby(["question_id", "arm"], sort=False)]
    samples = share_out(wholes, most, run.seed)
    chosen = pd.concat(samples)
    # A question's arms are judged together, since they often say the same.
    for id, part in chosen.groupby("question_id", sort=False):
        chosen.loc[part.index, "judged"] = judged_sides(run.questions[str(id)], part["text"].tolist(), judge)
    for whole, sample in zip(wholes, samples, strict=True):
        id, arm = sample[["question_id", "arm"]].iloc[0]
        held, judged = sample["held"].to_numpy(), chosen.loc[sample.index, "judged"].to_numpy(int)
        weights, count = run.people.weights[sample["persona_id"]], len(run.questions[id].options)
        chance = np.bincount(held, weights, count) @ np.bincount(judged, weights, count) / weights.sum() ** 2
        about = {"question": id, "arm": arm, "n": len(sample), "baseline": chance, "baseline_name": "shuffled speakers"}
        if metric == "speech_agreement":
            clusters, basis = _clusters(run, arm, sample), f"judged by {judge}"
        else:  # it is asked before anyone has heard anyone
            clusters, basis, about["round"] = sample["persona_id"].to_numpy(), "probes", 0
        agreement = clustered_share((judged == held).astype(float), weights, clusters)
        yield score_row(metric, agreement, basis=basis + sampled(len(sample), len(whole), "texts"), **about)


def _probes(run: StoredRun) -> Iterator[ScoreRow]:
    probes = run.query("SELECT * FROM v_probes WHERE run_id = :run_id AND error IS NULL AND probe != 'format'")
    for (kind, id, arm, round), part in probes.groupby(["probe", "question_id", "arm", "round"], sort=False):
        values, baseline = _profile_kept(run, id, part) if kind == "profile" else _gap(run, id, part)
        if count := (~np.isnan(values)).sum():
            clusters = _clusters(run, arm, part) if round else part["persona_id"].to_numpy()
            estimate = clustered_mean(values, run.people.weights[part["persona_id"]], clusters, within=SHARE)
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
