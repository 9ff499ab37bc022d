"""Backtests: how well a mind predicts real answers that it was not shown, beside the simple methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from threadpoolctl import threadpool_limits

from simworld.core.errors import InputError, listing
from simworld.core.text import require
from simworld.minds.base import BaseMind
from simworld.minds.fitted.segments import field_gains
from simworld.minds.ledger import Ledger, MemoryLedger
from simworld.minds.mind import Mind
from simworld.minds.new.mind import LEAST_BLOCKS, LEAST_QUESTIONS, known_questions
from simworld.minds.trained.card import Card
from simworld.report.notebook import Glance, Shown
from simworld.store.cache import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.study.backtests import folds, predictors, scoring
from simworld.study.progress import progress_bar
from simworld.survey.groups import Groups
from simworld.survey.loading import read_survey
from simworld.survey.survey import Survey

if TYPE_CHECKING:
    from simworld.report.figures import Figures

HOLD_OUTS = ("people", "blocks", "wave", "pilot")


@dataclass
class Backtest(Shown):
    title: str
    scores: pd.DataFrame  # a row per predictor and metric, with intervals over blocks
    details: pd.DataFrame  # a row per predictor and item, in each fold
    settings: dict[str, str]  # those that it was called with, as text

    @property
    def table(self) -> pd.DataFrame:
        """A row per predictor."""
        wide = self.scores.pivot(index="predictor", columns="metric", values="value")
        return wide.loc[self.scores["predictor"].unique(), [each for each in scoring.METRICS if each in wide]]

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table.round(3).to_string(na_rep='')}"

    def report(self, path: str | Path) -> Path:
        from simworld.report.backtest import write_backtest  # imports plotly

        return write_backtest(self.title, self.scores, self.table, self.settings, Path(path))

    def figures(self) -> "Figures":
        from simworld.report.backtest import backtest_figures

        return backtest_figures(self.scores)

    def _glance(self) -> Glance:
        return Glance(self.title, [], [self.table.reset_index()], self.figures().values())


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
    every: dict[str, predictors.Predictor] = {}
    mind = Mind(survey, **{"new_questions": "estimate", **settings})
    asks = mind.model is not None or any(getattr(each, "model", None) for each in (minds or {}).values())
    for model in (getattr(each, "model", None) for each in (mind, *(minds or {}).values())):
        if (card := Card.of(model)) and (seen := [each.id for each in survey.questions if card.lesson(each)]):
            raise InputError(f"{model} was trained on {listing(seen, 4)}, so they cannot be held out. See its card.")
    ledger: Ledger = CallCache(Database(db, create=True)) if asks else MemoryLedger()
    every["simworld"] = predictors.of_mind(mind, ledger)
    every |= {name: predictors.of_mind(each, ledger) for name, each in (minds or {}).items()}
    if hold_out == "blocks":
        parts, title = list(folds.by_blocks(survey)), "each block of questions held out in turn"
        every |= _for_new_questions(mind, parts, settings, ledger)
    else:
        every |= {"logistic regression": predictors.logistic_regression(), "overall shares": predictors.overall_shares}
        if hold_out == "pilot":
            parts = list(folds.by_pilots(survey, pilot, draws, seed, use_answers))
            title = f"each block answered by a pilot of {pilot:,}"
            every["logistic regression on 8 components"] = predictors.logistic_regression(8)
        else:
            past, fresh = (survey, later) if later else survey.split(0.8, seed)
            # A later wave often has the same people, whose new answers would give the wave's change away.
            parts = list(folds.by_people(past, fresh, use_answers and not later))
            title = f"predicting {later.name}" if later else f"{len(fresh):,} people held out"
    every["uniform guess"] = predictors.uniform
    truth, shared = parts[0].truth, [name for name in parts[0].truth.profiles if name in survey.people.profiles]
    fields = [require(name, shared, "profile field", "by") for name in ([by] if isinstance(by, str) else by)] or shared
    groups = Groups.of(truth, fields, least=max(30, len(truth) // 30))
    rows: list[dict[str, Any]] = []
    with progress_bar(len(parts), progress) as bar, threadpool_limits(1, "blas"):
        for fold in parts:
            bar.stage(fold.questions[0].block or fold.questions[0].id)
            rows += scoring.score(fold, every, groups)
            bar.advance(1)
    details = pd.DataFrame(rows)
    title = f"{survey.name}, {title}; {len(groups.labels) - 1} groups by {', '.join(groups.fields) or 'no field'}"
    called = {"hold_out": hold_out, "by": fields, "use_answers": use_answers, "seed": seed}
    called |= {"pilot": pilot, "draws": draws} if hold_out == "pilot" else {"later": later.name} if later else {}
    called |= mind.settings.model_dump(exclude_unset=True) | {"simworld": version("simworld")}
    return Backtest(title, scoring.summarise(details), details, {key: str(value) for key, value in called.items()})


def _for_new_questions(
    mind: Mind, parts: list[folds.Fold], settings: dict[str, Any], ledger: Ledger
) -> dict[str, predictors.Predictor]:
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
        found["simworld, no model"] = predictors.of_mind(
            Mind(survey, new_questions="estimate", embedder=mind.settings.embedder), ledger
        )
        found["model alone"] = predictors.of_mind(Mind(**settings | {"segments": None}), ledger, fields)
    told = {"logistic regression": predictors.logistic_regression(), "overall shares": predictors.overall_shares}
    for name, predict in told.items():
        found[f"{name}, shown the answers"] = lambda fold, predict=predict: predict(fold._replace(fit=survey))  # type: ignore[misc]
    return found
