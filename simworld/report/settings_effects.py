"""Which of the settings of several runs matter to their results, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simworld.core.errors import listing
from simworld.core.intervals import Estimate
from simworld.evaluate.base import ALL, difference, endpoints
from simworld.evaluate.toplines import toplines
from simworld.report.summary import capitalised
from simworld.report.tables import headlines
from simworld.store.reader import StoredRun

Settings = Mapping[str, Mapping[str, Any]]
Texts = Mapping[tuple[str, str], str]  # by the ids of a run and a question

# The results that are described, with the main one first. All are shares, or changes in shares.
_RESULTS = {
    "message_effect": "the effect of “{arm}”",
    "marginal_effect": "the effect of “{option}”",
    "form_effect": "the effect of the form {group} on “{option}”",
    "peer_pull": "the pull towards neighbours in {arm} against {control}",
    "tv": "the share who would have to answer differently to match the real people{when}",
    "changed": "the share who changed their answer in {arm}",
}
_KEYS = ["question", "text", "item", "option", "group", "arm", "control", "outcome", "when"]
_MOST_ADDED_UP = 200  # runs whose shares are read, if they have no scores
_NOTHING = 0.0005  # a difference that would be printed as 0.0 points


class _Result(NamedTuple):
    name: str
    runs: pd.DataFrame  # value, low and high, by run id


def setting_findings(
    runs: Sequence[StoredRun], settings: Settings, names: Mapping[str, str], scores: pd.DataFrame, is_grid: bool
) -> Iterator[str]:
    """`is_grid` is whether every combination of the settings was run, so that each one's effect can be told apart."""
    finished = [run for run in runs if run.status == "finished"]
    scores = scores[scores["run_id"].isin([run.id for run in finished])]
    # Two runs may give one id to different questions. In a sweep, another wording is one of the settings.
    texts = {} if is_grid else {(run.id, each.id): each.text for run in runs for each in run.questions}
    results = [each for each in _scored(scores, texts) if len(each.runs) > 1] or list(_widest_share(finished, texts))
    if not results:
        yield "No two finished runs have a result in common, so there is nothing to set side by side."
    for result in results:
        table = pd.DataFrame({id: settings[id] for id in result.runs.index}).T.astype(str)
        table = table.loc[:, table.nunique() > 1]
        if np.ptp(result.runs["value"]) < _NOTHING:
            value = 100 * result.runs["value"].mean()
            yield f"{capitalised(result.name)} is {value:z.1f} in 100 in all {len(table)} runs."
            continue
        if is_grid and table.shape[1] and len(table) == table.nunique().prod():
            yield _by_setting(result, table)
        yield _extremes(result, names, None if is_grid else table)


def _scored(scores: pd.DataFrame, texts: Texts) -> Iterator[_Result]:
    """For each metric, the row that differs most among those that the most runs have."""
    shown = headlines(scores).dropna(subset="value")
    shown = shown.reindex(columns=["run_id", "metric", "by", "round", *_KEYS, "value", "low", "high"])
    shown = shown.assign(**{key: shown[key].astype(object).fillna("") for key in _KEYS})
    shown["text"] = [texts.get(pair, "") for pair in zip(shown["run_id"], shown["question"], strict=True)]
    talks = (shown["metric"] == "tv") & (shown["arm"] != "main")
    shown["when"] = np.where(
        talks, np.where(shown["round"].fillna(0) > 0, " after " + shown["arm"], " before any talk"), ""
    )
    for metric, name in _RESULTS.items():
        own = shown[(shown["metric"] == metric) & shown["by"].isin(["", "form"])]
        if (own["question"] == ALL).any():
            own = own[own["question"] == ALL]
        if parts := [part.drop_duplicates("run_id") for _, part in own.groupby(_KEYS, sort=False)]:
            part = max(parts, key=lambda each: (len(each), np.ptp(each["value"]).round(9), each["value"].abs().sum()))
            about = part.iloc[0].to_dict()
            question = f" on {about['question']}" if own["question"].nunique() > 1 else ""
            yield _Result(name.format(**about) + question, part.set_index("run_id")[["value", "low", "high"]])


def _widest_share(runs: Sequence[StoredRun], texts: Texts) -> Iterator[_Result]:
    """For runs with no scores: the answer whose share differs most among them."""
    tables = []
    for run in runs[:_MOST_ADDED_UP]:
        arm, round = endpoints(run)[:2][-1]
        shares = toplines(run).rename(columns={"share": "value"})
        shares["text"] = [texts.get((run.id, id), "") for id in shares["question"]]
        tables.append(shares[(shares["arm"] == arm) & (shares["round"] == round)].assign(run_id=run.id))
    parts = (
        [part for _, part in pd.concat(tables).groupby(["question", "text", "item", "option"], sort=False)]
        if tables
        else []
    )
    if parts := [part for part in parts if len(part) > 1]:
        part = max(parts, key=lambda each: np.ptp(each["value"]).round(9))
        question, item, option = part.iloc[0][["question", "item", "option"]]
        first = f", in the first {_MOST_ADDED_UP} runs," if len(runs) > _MOST_ADDED_UP else ""
        name = f"the share who answer “{option}” to {question}{f' ({item})' if item else ''}{first}"
        yield _Result(name, part.set_index("run_id")[["value", "low", "high"]])


def _by_setting(result: _Result, table: pd.DataFrame) -> str:
    """Each value of a setting has the mean of its runs."""
    effects = []
    for name, values in table.items():
        means = {value: _mean(part) for value, part in result.runs.groupby(values, sort=False)}
        least, *_, most = sorted(means, key=lambda value: means[value].value)
        span = f"{100 * means[least].value:z.1f} in 100 where {name} is {least}"
        span += f", and {100 * means[most].value:z.1f} where it is {most}"
        effects.append((difference(means[most], means[least]), name, span))
    (gap, name, span), *others = sorted(effects, key=lambda each: -each[0].value)
    text = f"{name} matters{' most' if others else ''}."
    if pd.isna(gap.low):
        text = f"The largest difference is by {name}. It has no interval, so it may be chance."
    elif gap.low <= 0:
        text = f"No setting clearly matters{f', and {name} comes nearest' if others else ''}."
    text += f" {capitalised(result.name)} is {span}. That is a difference of {_gap(gap)}."
    if others:
        text += f" The largest difference by {'; by '.join(f'{name} is {_gap(gap)}' for gap, name, _ in others)}."
    return text


def _extremes(result: _Result, names: Mapping[str, str], table: pd.DataFrame | None) -> str:
    least, most = result.runs["value"].idxmin(), result.runs["value"].idxmax()
    low, high = (Estimate(*result.runs.loc[id]) for id in (least, most))
    text = f"{capitalised(result.name)} is highest in “{names[most]}”, at {_gap(high)}"
    text += f", and lowest in “{names[least]}”, at {_gap(low)}."
    if table is None:
        return text
    gap, differing = difference(high, low), table.columns[table.loc[least] != table.loc[most]]
    if not gap.low > 0:
        text += (
            " That may be chance, since there is no interval."
            if pd.isna(gap.low)
            else " That difference may be chance."
        )
    return text + (f" The two differ in {listing(differing, 6)}." if len(differing) else "")


def _mean(runs: pd.DataFrame) -> Estimate:
    """A sweep's runs share their people and draws, so their errors are not taken to cancel."""
    return Estimate(*runs.mean(skipna=False))


def _gap(estimate: Estimate) -> str:
    value, low, high = (f"{100 * each:z.1f}" for each in estimate)
    return f"{value} in 100" + ("" if pd.isna(estimate.low) else f" ({low} to {high})")
