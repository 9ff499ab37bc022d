"""Backtests: how well a mind predicts real answers that it was not shown, beside the simple methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simworld.core import metrics
from simworld.core.display import NotebookDisplay, Summary, progress_bar
from simworld.core.errors import InputError, listing
from simworld.core.intervals import clustered_mean
from simworld.core.text import require
from simworld.minds.backends.call_log import CallLog, MemoryCallLog
from simworld.minds.base import BaseMind
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.mind import Mind
from simworld.minds.regression.segments import field_gains
from simworld.minds.unseen.estimator import LEAST_BLOCKS, LEAST_QUESTIONS, known_questions
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.survey.io.survey_file import read_survey
from simworld.survey.question import Item
from simworld.survey.subgroups import Subgroups, cross_tabulate, indicators
from simworld.survey.survey import Survey
from simworld.validation import baselines
from simworld.validation.baselines import BaselineMethod, items, real_choices
from simworld.validation.folds import Fold, by_blocks, by_people, by_pilots

if TYPE_CHECKING:
    from simworld.report.figures import Figures

FLOOR = "sampling floor"
CROSSTAB = "the fit's own crosstab"
METRICS = ("tv", "group_tv", "gap_size", "gap_sign", "log_loss", "accuracy", "ordinal_alignment")
HOLD_OUTS = ("people", "blocks", "wave", "pilot")


def score(fold: Fold, predictors: Mapping[str, BaselineMethod], groups: Subgroups) -> Iterator[dict[str, Any]]:
    members, weights = groups.members(fold.truth), fold.truth.weights
    theirs = groups.members(fold.fit.people)
    predictions = {name: predict(fold) for name, predict in predictors.items()}
    for item in items(fold):
        truth = fold.truth.recorded[item.key]
        real, sizes = cross_tabulate(members, weights, indicators(truth, len(item.options)))
        about = {"block": item.question.block or item.question.id, "question": item.question.id, "item": item.name}
        for name, each in predictions.items():
            predicted = next(each)
            usable = (truth >= 0) & ~np.isnan(predicted).any(axis=1)
            if usable.any():
                shares = cross_tabulate(members, weights, np.nan_to_num(predicted) * usable[:, None]).shares
                persons = metrics.person_scores(predicted[usable], truth[usable], item.values if item.ordered else None)
                means = {metric: _mean(values, weights[usable]) for metric, values in persons.items()}
                yield about | {"predictor": name} | _distances(item, shares, real, sizes) | means
        if (answers := real_choices(fold, item)) is not None:
            crosstab = cross_tabulate(theirs, fold.fit.people.weights, indicators(answers, len(item.options))).shares
            crosstab = np.where(np.isnan(crosstab), crosstab[0], crosstab)
            yield about | {"predictor": CROSSTAB} | _distances(item, crosstab, real, sizes)
        floors = pd.Series(np.sqrt(real * (1 - real) / np.maximum(sizes, 1)[:, None] / (2 * np.pi)).sum(axis=1))
        yield about | {"predictor": FLOOR, "tv": floors[0], "group_tv": floors[1:].mean()}


def summarise(details: pd.DataFrame) -> pd.DataFrame:
    """A row per predictor and metric. A block's questions miss together, so intervals are over blocks."""
    rows = []
    for name, part in details.groupby("predictor", sort=False):
        for metric in (metric for metric in METRICS if metric in part and part[metric].notna().any()):
            weights = part["gap_weight"].fillna(0).to_numpy() if metric.startswith("gap") else np.ones(len(part))
            estimate = clustered_mean(part[metric].to_numpy(float), weights, part["block"].to_numpy())
            rows.append({"predictor": name, "metric": metric, **estimate._asdict(), "blocks": part["block"].nunique()})
    return pd.DataFrame(rows)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return clustered_mean(values, weights, np.zeros(len(values))).value


def _distances(item: Item, shares: np.ndarray, real: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    distances = pd.Series(metrics.total_variation(shares, real))
    found = {"tv": distances[0], "group_tv": distances[1:].mean()}
    if (on := ~np.isnan(item.values)).any() and len(sizes) > 1:
        ours, theirs = (np.nan_to_num(metrics.normalise(each[:, on]) @ item.values[on]) for each in (shares, real))
        ours, theirs = (ours - ours[0])[1:] * (sizes[1:] > 0), (theirs - theirs[0])[1:] * (sizes[1:] > 0)
        if weight := float(theirs @ theirs):
            # Both count a gap by its square, so that the gaps that matter decide. No gap at all is half right.
            signs = (np.sign((ours * theirs).round(9)) + 1) / 2
            found |= {"gap_size": ours @ theirs / weight, "gap_sign": signs @ theirs**2 / weight, "gap_weight": weight}
    return found


@dataclass
class Backtest(NotebookDisplay):
    title: str
    scores: pd.DataFrame  # a row per predictor and metric, with intervals over blocks
    details: pd.DataFrame  # a row per predictor and item, in each fold
    settings: dict[str, str]  # those that it was called with, as text

    @property
    def table(self) -> pd.DataFrame:
        """A row per predictor."""
        wide = self.scores.pivot(index="predictor", columns="metric", values="value")
        return wide.loc[self.scores["predictor"].unique(), [each for each in METRICS if each in wide]]

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.round(3).to_string(na_rep='')}"

    def report(self, path: str | Path) -> Path:
        from simworld.report.comparison import write_backtest  # imports plotly

        return write_backtest(self.title, self.scores, self.table, self.settings, Path(path))

    def figures(self) -> "Figures":
        from simworld.report.comparison import backtest_figures

        return backtest_figures(self.scores)

    def _summary(self) -> Summary:
        return Summary(self.title, [], [self.table.reset_index()], self.figures().values())


def backtest(
    survey: Survey | str | Path,
    hold_out: str = "people",
    *,
    later: Survey | str | Path | None = None,
    pilot: int = 100,
    draws: int = 3,
    by: str | Sequence[str] = (),
    use_answers: bool = True,
    minds: Mapping[str, BaseMind] | None = None,
    seed: int = 0,
    db: str | Path = DEFAULT_PATH,
    progress: bool | None = None,
    **settings: Any,
) -> Backtest:
    """Hold out a fifth of the `people`, each of the `blocks`, a `later` wave, or all but a `pilot`.

    `settings` are a `Mind`'s, such as `model`. `minds` are more to test, and each one's fit is replaced by the fold's.
    Without `use_answers`, personas have only their profile. Model calls are kept in `db` and never repeated.
    """
    survey = survey if isinstance(survey, Survey) else read_survey(survey)
    later = read_survey(later) if isinstance(later, str | Path) else later
    hold_out = require(hold_out, HOLD_OUTS, "way to hold out")
    if (hold_out == "wave") != (later is not None):
        raise InputError("holding out a `wave` and giving a `later` survey go together.")
    if draws < 1:
        raise InputError(f"draws must be at least 1, and is {draws}.")
    every: dict[str, baselines.BaselineMethod] = {}
    mind = Mind(survey, **{"new_questions": "estimate", **settings})
    asks = mind.model is not None or any(getattr(each, "model", None) for each in (minds or {}).values())
    for model in (getattr(each, "model", None) for each in (mind, *(minds or {}).values())):
        if (card := ModelCard.of(model)) and (seen := [each.id for each in survey.questions if card.lesson(each)]):
            raise InputError(f"{model} was trained on {listing(seen, 4)}, so they cannot be held out. See its card.")
    call_log: CallLog = CallCache(Database(db, create=True)) if asks else MemoryCallLog()
    every["simworld"] = baselines.of_mind(mind, call_log)
    every |= {name: baselines.of_mind(each, call_log) for name, each in (minds or {}).items()}
    if hold_out == "blocks":
        parts, title = list(by_blocks(survey)), "each block of questions held out in turn"
        every |= _for_new_questions(mind, parts, settings, call_log)
    else:
        every |= {"logistic regression": baselines.logistic_regression(), "overall shares": baselines.overall_shares}
        if hold_out == "pilot":
            parts = list(by_pilots(survey, pilot, draws, seed, use_answers))
            title = f"each block answered by a pilot of {pilot:,}"
            every["logistic regression on 8 components"] = baselines.logistic_regression(8)
        else:
            past, fresh = (survey, later) if later else survey.split(0.8, seed)
            # A later wave often has the same people, whose new answers would give the wave's change away.
            parts = list(by_people(past, fresh, use_answers and not later))
            title = f"predicting {later.name}" if later else f"{len(fresh):,} people held out"
    every["uniform guess"] = baselines.uniform
    truth, shared = parts[0].truth, [name for name in parts[0].truth.profiles if name in survey.people.profiles]
    fields = [require(name, shared, "profile field", "by") for name in ([by] if isinstance(by, str) else by)] or shared
    groups = Subgroups.of(truth, fields, least=max(30, len(truth) // 30))
    rows: list[dict[str, Any]] = []
    with progress_bar(len(parts), progress) as bar, threadpool_limits(1, "blas"):
        for fold in parts:
            bar.stage(fold.questions[0].block or fold.questions[0].id)
            rows += score(fold, every, groups)
            bar.advance(1)
    details = pd.DataFrame(rows)
    title = f"{survey.name}, {title}; {len(groups.labels) - 1} groups by {', '.join(groups.fields) or 'no field'}"
    called = {"hold_out": hold_out, "by": fields, "use_answers": use_answers, "seed": seed}
    called |= {"pilot": pilot, "draws": draws} if hold_out == "pilot" else {"later": later.name} if later else {}
    called |= mind.settings.model_dump(exclude_unset=True) | {"simworld": version("simworld")}
    return Backtest(title, summarise(details), details, {key: str(value) for key, value in called.items()})


def _for_new_questions(
    mind: Mind, parts: list[Fold], settings: dict[str, Any], call_log: CallLog
) -> dict[str, baselines.BaselineMethod]:
    """The mind's two halves, each alone, and what having the real answers would give."""
    assert mind.fit
    survey = mind.fit
    if not parts or not all(known_questions(fold.fit.people) for fold in parts):
        raise InputError(
            f"holding out blocks needs {LEAST_QUESTIONS} single-choice questions in {LEAST_BLOCKS} blocks "
            "besides each one."
        )
    found = {}
    if mind.model is not None:
        fields = list(mind.settings.segments or field_gains(survey.people, list(survey.people.profiles), most=1))
        found["simworld, no model"] = baselines.of_mind(
            Mind(survey, new_questions="estimate", embedder=mind.settings.embedder), call_log
        )
        found["model alone"] = baselines.of_mind(Mind(**settings | {"segments": None}), call_log, fields)
    told = {"logistic regression": baselines.logistic_regression(), "overall shares": baselines.overall_shares}
    for name, predict in told.items():
        found[f"{name}, shown the answers"] = lambda fold, predict=predict: predict(fold._replace(fit=survey))  # type: ignore[misc]
    return found
