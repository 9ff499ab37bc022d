"""Whether each persona answers as its own real person did."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.errors import InputError
from simworld.core.intervals import clustered_mean, range_of
from simworld.evaluate.answers import choice_items, expected, usable_answers
from simworld.evaluate.base import ALL, ScoreRow, endpoints, score_frame, score_row
from simworld.evaluate.benchmark import MicrodataBenchmark, bases, joined
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import same_people
from simworld.survey.question import Item
from simworld.survey.subgroups import indicators
from simworld.survey.survey import Survey

_BASELINES = {"accuracy": "the commonest answer", "ordinal_alignment": "the median answer"}
_KEYS = ["question", "person", "weight"]

# From an item, some answers to it and their real people's: for each metric, every answer's `value` and `baseline`.
_Measure = Callable[[Item, pd.DataFrame, np.ndarray], Iterator[pd.DataFrame]]


class PersonMatch:
    """Measures how well each persona's probabilities predict its own real person's answer.

    The baseline gives everyone the real overall shares. Numeric and open questions are left out.

    Metrics:
        accuracy: The share whose likeliest option is the one that the real person chose.
        ordinal_alignment: 1 less the predicted median's distance from the real answer, as a share of the scale.
        log_loss: The mean negative log of the probability that the real answer was given.

    Args:
        real: A survey of which the personas are respondents. The default is the run's `compare_with`, or else the
            personas' own recorded answers.
    """

    def __init__(self, real: Survey | None = None) -> None:
        self.real = real

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        own = run.comparison if isinstance(run.comparison, Survey) else Survey("the population", run.people)
        real = MicrodataBenchmark(self.real or own, run.people)
        real.check(run.questions)
        person = _persons(run, real)
        if (person < 0).all():
            raise InputError(f"none of the personas is a respondent of {real.name}, so they cannot be paired.")
        items = [item for item in choice_items(run) if item.question.kind.has_options]
        choices = {item: recorded for item in items if (recorded := real.answers(item)) is not None}
        return score_frame(_rows(run, person, choices, _against_choices, bases(run, real)), evaluator="persons")


def distribution_scores(run: StoredRun, real: MicrodataBenchmark, basis: dict[str, str]) -> list[ScoreRow]:
    """Each persona's probabilities against its own real person's, where the survey has those."""
    wholes = {item: whole for item in choice_items(run) if (whole := real.distributions(item)) is not None}
    return list(_rows(run, _persons(run, real), wholes, _against_distributions, basis)) if wholes else []


def _persons(run: StoredRun, real: MicrodataBenchmark) -> np.ndarray:
    """Each persona's row among the real people, or -1."""
    personas, people = same_people(run.people, real.survey.people)
    person = np.full(len(run.people), -1)
    person[personas] = people
    return person


def _rows(
    run: StoredRun, person: np.ndarray, truths: dict[Item, np.ndarray], measure: _Measure, basis: dict[str, str]
) -> Iterator[ScoreRow]:
    """The means of a measure over the personas. `truths` has every real person's answer to each item."""
    for arm, round in endpoints(run):
        frames: list[pd.DataFrame] = []
        for item, truth in truths.items():
            answers = usable_answers(run, item, arm, round)
            answers = answers.assign(person=person[answers["persona"]], question=item.question.id)
            answers = answers[(answers["person"] >= 0) & (answers["weight"] > 0)]
            frames += measure(item, answers, truth[answers["person"]])
        if not frames:
            continue
        table = pd.concat(frames)
        table = pd.concat([table.assign(question=ALL), table])
        for (metric, question), part in table.groupby(["metric", "question"], sort=False):
            estimate = clustered_mean(part["value"], part["weight"], part["person"], within=range_of(metric))
            row = score_row(metric, estimate, arm=arm, round=round, question=question, n=part["person"].nunique())
            row["baseline"] = np.average(part["baseline"], weights=part["weight"])
            row["baseline_name"] = _BASELINES.get(metric, "overall shares")
            yield row | {"basis": basis.get(question) or joined(basis.values())}


def _against_choices(item: Item, answers: pd.DataFrame, truth: np.ndarray) -> Iterator[pd.DataFrame]:
    answers, truth, count = answers[truth >= 0], truth[truth >= 0], len(item.options)
    if answers.empty:
        return
    overall = metrics.normalise(answers["weight"].to_numpy() @ indicators(truth, count))
    positions = item.values if item.ordered else None
    trivial = metrics.person_scores(np.tile(overall, (len(truth), 1)), truth, positions)
    for metric, values in metrics.person_scores(answers[list(range(count))].to_numpy(), truth, positions).items():
        yield answers[_KEYS].assign(metric=metric, value=values, baseline=trivial[metric]).dropna()


def _against_distributions(item: Item, answers: pd.DataFrame, truth: np.ndarray) -> Iterator[pd.DataFrame]:
    answered = ~np.isnan(truth[:, 0])
    answers, truth = answers[answered], truth[answered]
    ours, overall = expected(item, answers), metrics.normalise(answers["weight"].to_numpy() @ truth)
    for metric, distance in (("person_tv", metrics.total_variation), ("person_js", metrics.jensen_shannon)):
        yield answers[_KEYS].assign(metric=metric, value=distance(ours, truth), baseline=distance(overall, truth))
