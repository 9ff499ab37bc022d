"""Backtests on experiments: how well a mind predicts the real effects of messages or wordings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import optimize

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError
from simworld.core.metrics import softmax
from simworld.datasets import us_adults
from simworld.evaluate.effect_error import Z
from simworld.evaluate.messages import CONTROL, MessageEffect
from simworld.evaluate.questionnaire import FormEffect
from simworld.evaluate.readers import Readers
from simworld.experiments.message_test import message_settings
from simworld.minds.calibration import INFLUENCE_OF, MOST_EFFECT, Calibration
from simworld.minds.influence import TYPICAL_START, is_scaled
from simworld.minds.mind import Mind
from simworld.store.database import DEFAULT_PATH
from simworld.study.design import Design
from simworld.study.local_models import with_local_models
from simworld.study.run import Run, execute
from simworld.survey.effects import Source, read_experiments
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.shares import read_shares
from simworld.validation.backtest import BacktestOptions
from simworld.validation.effect_scores import MEANINGS, effect_scores, model_error, rescaling

_DEALT = 600  # personas for a pair of forms. Like ones share their calls, so more cost nothing.
_LEAST_EXPERIMENTS = 3  # from which the error of a new one can be told
_LEAST_EFFECT = 0.001


@dataclass
class ExperimentBacktest(NotebookDisplay):
    """The result of `backtest_experiments`.

    Attributes:
        title: What was predicted, and by which model.
        scores: A row for each predictor and metric, with 95% intervals over experiments.
        details: A row for each effect: the `real` one with its `se`, and the `predicted` one with its interval.
        calibration: What these experiments show of the model, to give to a `Mind`. It has the model's error only if
            there are at least three experiments.
        notes: What to beware of.
    """

    title: str
    scores: pd.DataFrame
    details: pd.DataFrame
    calibration: Calibration
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """The scores with a row for each predictor and a column for each metric."""
        wide = self.scores.pivot(index="predictor", columns="metric", values="value")
        return wide.loc[self.scores["predictor"].unique(), [each for each in MEANINGS if each in wide]]

    def __repr__(self) -> str:
        return "\n".join([self.title, self.table.round(3).to_string(na_rep=""), *self.notes])

    def _summary(self) -> Summary:
        return Summary(self.title, self.notes, [self.table.reset_index()])


def backtest_experiments(
    table: Source,
    *,
    scale: float | None = None,
    people: Population | Iterable[Mapping[str, Any]] | None = None,
    language: str = "en",
    seed: int = 0,
    db: str | Path = DEFAULT_PATH,
    progress: bool | None = None,
    **settings: Unpack[BacktestOptions],
) -> ExperimentBacktest:
    """Simulate real experiments, and score the predicted effects beside "no effect" and "the average effect".

    Args:
        table: A table or its path, with a row for each message or each pair of wordings. Messages have the columns
            `text`, `effect` and `se`, and either a `statement` that people agreed with or not, or a `question` with
            its `options`. They may have `experiment` and `control_mean`. Wordings have `text_a`, `text_b`, `options`,
            `shares_a`, `shares_b`, `n_a` and `n_b`, and may name the option that counts as their `goal`.
        scale: For messages, the distance from the first option to the last, in the units of `effect`. The default is
            100.
        people: The personas. The default is a Democrat, an independent and a Republican, weighted as US adults are.
        language: The texts' language, as a code such as en or ko.
        seed: Decides which personas get which wording.
        db: The database that keeps a run for each experiment, and the calls, so that none is paid for twice.
        progress: Whether to show progress. By default it is shown in a terminal or notebook.
        **settings: The settings of the `Mind` that is tested. It needs a `model`.

    Raises:
        InputError: If the table lacks a column or has a value that cannot be read. Nothing has been paid for.
    """
    real = read_experiments(table, scale)
    if settings.get("model") is None:
        raise InputError("only a language model can predict an experiment, so give a `model`.")
    people = us_adults().segments(["party"]) if people is None else people
    people = people if isinstance(people, Population) else Population.of(people)
    parts = [part for _, part in real.groupby(real.index if "goal" in real else "experiment", sort=False)]
    designs = [_design(part, people, settings, seed=seed, language=language) for part in parts]
    runs = [execute(with_local_models(each), db, progress=progress) for each in designs]
    details = pd.concat(_predicted(*each) for each in zip(parts, runs, strict=True)).sort_index()
    details["question"] = [each.text for each in details["question"]]
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    if (failed := details["predicted"].isna()).all():
        raise InputError(f"the model gave no usable answer. {' '.join(notes)}")
    if failed.any():
        notes.append(f"{failed.sum():,} of {len(details):,} texts have no prediction, and are left out.")
    if details["start"].isna().any():
        notes.append("Where there is no `control_mean`, people are taken to start around the middle of the scale.")
    details, kind = details[~failed].drop(columns="start"), real["kind"].iloc[0]
    count, model = details["experiment"].nunique(), runs[0].mind["backend"]["model"]
    source = f"{len(details):,} real effects of {kind}s, in {count:,} experiment{'s' * (count > 1)}"
    if count < _LEAST_EXPERIMENTS:
        notes.append(f"It takes {_LEAST_EXPERIMENTS} experiments to measure how far a new one may be missed.")
    if rescaling(details) is None:
        notes.append("The real effects do not clearly go the way that the model predicts, so they cannot rescale it.")
    calibration = _calibration(details, runs[0], model, source)
    return ExperimentBacktest(f"{model} on {source}", effect_scores(details), details, calibration, notes)


def _design(part: pd.DataFrame, people: Population, settings: BacktestOptions, **plan: Any) -> Design:
    """Personas start where the real control group stood."""
    first = part.iloc[0]
    question, is_wording = first["question"], first["kind"] == "wording"
    start = first["start"] if is_wording else _spread_around(part["start"].mean(), question)
    shares = dict(zip(question.options, start.tolist(), strict=True))
    line = {"question": question.id, "text": question.text, "shares": shares, "ordered": question.ordered}
    mind = Mind(read_shares({"name": "the real control group", "shares": [line]}), **settings)
    plan["name"] = f"backtest: {first['experiment']}"[:100]
    if is_wording:
        forms = {"a": {}, "b": {"text": {question.id: first["text"]}}}
        return Design.new(people.sample(_DEALT, plan["seed"]), mind, question, forms=forms, **plan)
    messages = {f"row {row + 1}": text for row, text in part["text"].items()}
    talk = message_settings(people, question, messages, _last(question), None)
    return Design.new(people, mind, question, evaluate=talk.pop("evaluate"), deliberation=talk, **plan)


def _last(question: Question) -> str:
    return question.options[int(np.nanargmax(question.items()[0].values))]


def _spread_around(mean: float, question: Question) -> np.ndarray:
    """Shares with this mean place, that are otherwise as near to a typical start as can be."""
    places = question.items()[0].values
    on = ~np.isnan(places)
    logs, shares = np.log(np.interp(places[on], np.linspace(0, 1, 5), TYPICAL_START)), np.zeros(len(places))
    wanted = 0.5 if np.isnan(mean) else np.clip(mean, 0.01, 0.99)
    tilt = optimize.brentq(lambda each: softmax(logs + each * places[on]) @ places[on] - wanted, -500, 500)
    shares[on] = softmax(logs + tilt * places[on])
    return shares


def _predicted(part: pd.DataFrame, run: Run) -> pd.DataFrame:
    first = part.iloc[0]
    if first["kind"] == "wording":
        scores, stretch = run.evaluate(FormEffect()), 1.0
        found = scores[scores["option"] == first["goal"]] if len(scores) else scores.reindex([0])
    else:
        evaluator = MessageEffect(_last(first["question"]))
        found = run.evaluate(evaluator).set_index("arm").reindex([f"row {row + 1}" for row in part.index])
        stretch = Readers(run, evaluator.outcome(run), [CONTROL]).stretch
    value, low, high = found[["value", "low", "high"]].to_numpy(float).T
    sd = np.maximum(value - low, high - value) / Z  # one end may have been cut off by the end of the scale
    return part.assign(predicted=value, low=low, high=high, sd=sd, stretch=stretch, run_id=run.id)


def _calibration(details: pd.DataFrame, run: Run, model: str, source: str) -> Calibration:
    """Effects grow about in step with the influence, so the best rescaling of the one gives the other."""
    used, kind = run.mind.get("calibration", {}), details["kind"].iloc[0]
    found: dict[str, Any] = dict(run.mind["settings"].get("calibration", {}))
    by, sources, slope = 1.0, [found.get("source")], rescaling(details)
    if slope and kind == "message" and is_scaled(used, "reading"):
        found["effect"] = round(float(np.clip(used["effect"] * slope, _LEAST_EFFECT, MOST_EFFECT)), 4)
        by, sources = found["effect"] / used["effect"], [*sources, source]
    elif slope and kind == "wording" and "measured" in used:  # which it is not where `influence` was set
        by, found["wording_influence"] = slope, round(used["wording_influence"] * slope, 4)
    if details["experiment"].nunique() >= _LEAST_EXPERIMENTS:
        error = model_error(details.assign(predicted=details["predicted"] * by)).model_dump()
        found[f"{kind}_error"] = error | {"influence": round(used.get(INFLUENCE_OF[f"{kind}_error"], 1.0) * by, 4)}
        sources.append(source)
    return Calibration.checked(
        **found | {"model": model, "source": " and ".join(dict.fromkeys(filter(None, sources))) or None}
    )
