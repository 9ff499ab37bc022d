"""Backtests: how well a mind predicts real answers that it was not shown, beside the simple methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simworld import __version__
from simworld.core import metrics
from simworld.core.display import NotebookDisplay, Summary, progress_bar
from simworld.core.errors import InputError, listing
from simworld.core.intervals import clustered_mean
from simworld.core.text import require
from simworld.minds.backends.call_log import CallLog
from simworld.minds.base import BaseMind
from simworld.minds.forecast.blend import LEAST_BLOCKS, LEAST_QUESTIONS, are_enough
from simworld.minds.forecast.forecaster import Forecaster
from simworld.minds.forecast.knowledge import MOST_FROM_RESPONDENTS
from simworld.minds.forecast.mind import takes_forecasts
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.mind import Mind, Templates
from simworld.minds.regression.coverage import blocks, complete_choices
from simworld.minds.regression.segments import field_gains
from simworld.minds.settings import MindOptions
from simworld.report.ranking import FLOOR, SHOWN, ranking
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.survey.effects import holds_experiments
from simworld.survey.io.survey_file import read_survey
from simworld.survey.shares import Shares
from simworld.survey.subgroups import Subgroups, cross_tabulate, indicators
from simworld.survey.survey import Survey
from simworld.survey.toplines import read_real
from simworld.validation import baselines, labels_only
from simworld.validation.baselines import BaselineMethod, real_choices
from simworld.validation.distances import METRICS, distances, summarise
from simworld.validation.folds import Fold, by_blocks, by_people, by_pilots
from simworld.validation.toplines import score_toplines

if TYPE_CHECKING:
    from simworld.report.figures import Figures

HOLD_OUTS = ("people", "blocks", "wave", "pilot")
_WITHOUT_MODEL = {"embedder", "method_version"}  # the settings that still matter
_SIMPLE = {"logistic regression": baselines.logistic_regression, "overall shares": baselines.overall_shares}


class BacktestOptions(MindOptions, total=False):
    """The arguments of the mind that a backtest tests, which are all of `Mind`'s but `fit`. `Mind` describes each."""

    model: Any
    templates: Templates | None
    forecaster: Forecaster | str | Path | None


@dataclass
class Backtest(NotebookDisplay):
    """The result of `backtest`.

    Attributes:
        title: What was held out, and which groups were scored.
        scores: A row for each predictor and metric, with 95% intervals over blocks of questions.
        details: A row for each predictor and item, in each fold.
        settings: The settings that it was called with, as text.
    """

    title: str
    scores: pd.DataFrame
    details: pd.DataFrame
    settings: dict[str, str]

    @property
    def table(self) -> pd.DataFrame:
        """The scores with a row for each predictor and a column for each metric."""
        wide = self.scores.pivot(index="predictor", columns="metric", values="value")
        return wide.loc[self.scores["predictor"].unique(), [each for each in METRICS if each in wide]]

    @property
    def findings(self) -> list[str]:
        """Which method is best, or which tie, in sentences: among everyone, and then within groups."""
        return list(ranking(self.scores, self.details))

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.round(3).to_string(na_rep='')}"

    def report(self, path: str | Path) -> Path:
        """Write the findings, figures and scores as one HTML file that works offline.

        Args:
            path: The file to write. Its name must end in .html.

        Returns:
            The file's path.
        """
        from simworld.report.backtest import write_backtest  # imports plotly

        return write_backtest(self.title, self.scores, self.details, self.table, self.settings, Path(path))

    def figures(self) -> "Figures":
        """Plotly figures that rank the predictors, named `tv`, `group_tv` and `log_loss` for their metrics."""
        from simworld.report.backtest import backtest_figures

        return backtest_figures(self.scores)

    def _summary(self) -> Summary:
        return Summary(self.title, self.findings, [self.table.reset_index()], self.figures().values())


def backtest(
    survey: Survey | Shares | str | Path,
    hold_out: str | None = None,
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
    **settings: Unpack[BacktestOptions],
) -> Backtest:
    """Hold real answers out, and score how well a mind predicts them beside some simple methods.

    Args:
        survey: The real answers, as a survey, published shares, or the path of a file of either.
        hold_out: What to hide: a fifth of the "people", each of the "blocks" of questions in turn, a later "wave", or
            the answers of all but a "pilot" to each block. The default is "people" for a survey. Published shares
            have only "blocks", of which a fifth are held out at a time.
        later: For "wave", the later survey to predict, or the path of its file.
        pilot: For "pilot", how many people answer each block.
        draws: For "pilot", how many pilots are drawn for each block.
        by: The profile fields whose groups are scored. By default, all of them.
        use_answers: Whether personas keep their real answers to the other blocks. If not, they have only their
            profile, as they always do for "blocks" and "wave".
        minds: More minds to test, by name. A `Mind` that has a fit is given each fold's in its place.
        seed: Decides which people are held out, or are in a pilot.
        db: The database that keeps any model calls, so that none is paid for twice.
        progress: Whether to show progress. By default it is shown in a terminal or notebook.
        **settings: The settings of the `Mind` that is tested, such as `model`. Its fit is each fold's, and
            `new_questions` is "estimate" unless you set it.

    Returns:
        The scores of every predictor. The mind's own are under the name "simworld".

    Raises:
        InputError: If the survey has too little to hold out, or a model was trained on its questions.

    Example:
        >>> few, _ = sw.datasets.gss_spending().split(0.3)
        >>> result = sw.backtest(few, by="party", use_answers=False)
        >>> result.table["tv"][["simworld", "uniform guess"]].round(2).to_dict()
        {'simworld': 0.05, 'uniform guess': 0.28}
    """
    if isinstance(survey, str | Path) and holds_experiments(Path(survey)):
        raise InputError(f"{survey} is a table of experiments, so give it to `backtest_experiments`.")
    survey, by = read_real(survey), [by] if isinstance(by, str) else by
    if isinstance(survey, Shares):
        if later is not None or require(hold_out or "blocks", HOLD_OUTS, "way to hold out") != "blocks":
            raise InputError(f"{survey.name} has published shares and no people, so only `blocks` can be held out.")
        return _of_toplines(Mind(survey, **settings), minds or {}, by, db, progress)
    later = read_survey(later) if isinstance(later, str | Path) else later
    hold_out = require(hold_out or "people", HOLD_OUTS, "way to hold out")
    if (hold_out == "wave") != (later is not None):
        raise InputError("holding out a `wave` and giving a `later` survey go together.")
    if draws < 1:
        raise InputError(f"draws must be at least 1, and is {draws}.")
    options: BacktestOptions = {"new_questions": "estimate", **settings}
    mind = Mind(survey, **options)
    others = minds or {}
    models = [model for each in (mind, *others.values()) if (model := getattr(each, "model", None)) is not None]
    for model in models:
        card = ModelCard.of(model)
        if card and (seen := [each.id for each in survey.questions if card.trained_question(each)]):
            raise InputError(f"{model} was trained on {listing(seen, 4)}, so they cannot be held out. See its card.")
    for each in (mind, *others.values()):
        forecaster = each.chosen_forecaster() if isinstance(each, Mind) and hold_out == "blocks" else None
        if forecaster and (seen := [own.id for own in survey.questions if forecaster.was_trained_on(own)]):
            raise InputError(f"the forecaster was trained on {listing(seen, 4)}, so they cannot be held out.")
    call_log = CallCache(Database(db, create=True)) if models else CallLog()
    predictors = {name: baselines.of_mind(each, call_log) for name, each in {"simworld": mind, **others}.items()}
    if hold_out == "blocks":
        folds, title = list(by_blocks(survey)), "each block of questions held out in turn"
        predictors |= _for_new_questions(survey, mind, folds, call_log)
    elif hold_out == "pilot":
        folds = list(by_pilots(survey, pilot, draws, seed, use_answers))
        title = f"each block answered by a pilot of {pilot:,}"
        predictors |= _SIMPLE
        predictors["logistic regression on 8 components"] = partial(baselines.logistic_regression, components=8)
    else:
        past, fresh = (survey, later) if later else survey.split(0.8, seed)
        # A later wave often has the same people, whose new answers would give the wave's change away.
        folds = by_people(past, fresh, use_answers and not later)
        title = f"predicting {later.name}" if later else f"{len(fresh):,} people held out"
        predictors |= _SIMPLE
    predictors["uniform guess"] = baselines.uniform
    truth = folds[0].truth
    shared = [name for name in truth.profiles if name in survey.people.profiles]
    fields = [require(name, shared, "profile field", "by") for name in by] or shared
    groups = Subgroups.of(truth, fields, least=max(30, len(truth) // 30))
    rows: list[dict[str, Any]] = []
    with progress_bar(len(folds), progress) as bar, threadpool_limits(1, "blas"):
        for fold in folds:
            bar.stage(fold.questions[0].block or fold.questions[0].id)
            rows += _score(fold, predictors, groups)
            bar.advance(1)
    details = pd.DataFrame(rows)
    title = f"{survey.name}, {title}; {len(groups.labels) - 1} groups by {', '.join(groups.fields) or 'no field'}"
    called = {"hold_out": hold_out, "by": fields, "use_answers": use_answers, "seed": seed}
    if hold_out == "pilot":
        called |= {"pilot": pilot, "draws": draws}
    elif later:
        called["later"] = later.name
    called |= mind.settings.model_dump(exclude_unset=True) | {"simworld": __version__}
    return Backtest(title, summarise(details), details, {key: str(value) for key, value in called.items()})


def _of_toplines(
    mind: Mind, others: Mapping[str, BaseMind], by: Sequence[str], db: str | Path, progress: bool | None
) -> Backtest:
    assert mind.published
    minds = {"simworld": mind} | {name: each for name, each in others.items() if isinstance(each, Mind)}
    if own := others.keys() - minds.keys():
        raise InputError(f"{listing(sorted(own))} is a mind of your own, which needs a survey's people to answer as.")
    has_model = any(each.model is not None for each in minds.values())
    call_log = CallCache(Database(db, create=True)) if has_model else CallLog()
    with progress_bar(1, progress) as bar, threadpool_limits(1, "blas"):
        details, scored = score_toplines(mind.toplines, minds, by, call_log, bar)
    called = {"hold_out": "blocks", "by": list(by)} | mind.settings.model_dump(exclude_unset=True)
    settings = {key: str(value) for key, value in (called | {"simworld": __version__}).items()}
    title = f"{mind.published.name}, a fifth of the blocks held out at a time; {scored}"
    return Backtest(title, summarise(details), details, settings)


def _for_new_questions(survey: Survey, mind: Mind, folds: list[Fold], call_log: CallLog) -> dict[str, BaselineMethod]:
    """The mind's two halves, each alone, and what having the real answers would give."""
    known = (complete_choices(fold.fit.people, MOST_FROM_RESPONDENTS) for fold in folds)
    if not folds or not all(are_enough(blocks(each).tolist()) for each in known):
        least = f"{LEAST_QUESTIONS} single-choice questions in {LEAST_BLOCKS} blocks"
        raise InputError(f"holding out blocks needs {least} besides each one.")
    found = {}
    if mind.model is not None:
        no_model = Mind(survey, new_questions="estimate", **mind.settings.model_dump(include=_WITHOUT_MODEL))
        found["simworld, no model"] = baselines.of_mind(no_model, call_log)
        forecasts = mind.settings.method_version != 1 and (takes_forecasts(mind.settings) or mind.chosen_forecaster())
        if forecasts:
            alone = mind.changed(fit=None, new_questions="estimate")
            found["model alone"] = baselines.of_mind(alone, call_log, context=_date_of(survey))
        else:
            fields = list(mind.settings.segments or field_gains(survey.people, list(survey.people.profiles), most=1))
            found["model alone"] = baselines.of_mind(mind.changed(fit=None, segments=None), call_log, fields)
    found[labels_only.NAME] = baselines.from_labels
    for name, predict in _SIMPLE.items():
        found[name + SHOWN] = lambda fold, predict=predict: predict(fold._replace(fit=survey))  # type: ignore[misc]
    return found


def _date_of(survey: Survey) -> str:
    return next((work.date for work in survey.fieldwork.values() if work.date), "")


def _score(fold: Fold, predictors: Mapping[str, BaselineMethod], groups: Subgroups) -> Iterator[dict[str, Any]]:
    """A row for each of the fold's items and each predictor, then for the fit's own crosstab and the floor."""
    members, weights = groups.members(fold.truth), fold.truth.weights
    fit = fold.fit.people
    fit_members = groups.members(fit)
    predictions = {name: predict(fold) for name, predict in predictors.items()}
    for item in fold.items:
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
                yield about | {"predictor": name} | distances(item, shares, real, sizes) | means
        if (answers := real_choices(fold, item)) is not None:
            crosstab = cross_tabulate(fit_members, fit.weights, indicators(answers, len(item.options))).shares
            crosstab = np.where(np.isnan(crosstab), crosstab[0], crosstab)
            yield about | {"predictor": "the fit's own crosstab"} | distances(item, crosstab, real, sizes)
        floors = pd.Series(np.sqrt(real * (1 - real) / np.maximum(sizes, 1)[:, None] / (2 * np.pi)).sum(axis=1))
        yield about | {"predictor": FLOOR, "tv": floors[0], "group_tv": floors[1:].mean()}


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return clustered_mean(values, weights, np.zeros(len(values))).value
