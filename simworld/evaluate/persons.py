"""Whether each persona answers as its own real person did."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.errors import InputError
from simworld.core.intervals import clustered_mean
from simworld.evaluate.base import ALL, answers_across_replicates, choice_items, endpoints, expected, score_frame
from simworld.evaluate.benchmark import MicrodataBenchmark, bases, joined
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.harmonise import same_people
from simworld.survey.subgroups import indicators
from simworld.survey.survey import Survey

_BASELINES = {"accuracy": "the commonest answer", "ordinal_alignment": "the median answer"}


class PersonMatch:
    """Accuracy, ordinal alignment and log loss, each beside giving everyone the real sample's overall shares.

    `real` defaults to the run's `compare_with`, or else to the personas' own recorded answers.
    """

    def __init__(self, real: Survey | None = None) -> None:
        self.real = real

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        own = run.comparison if isinstance(run.comparison, Survey) else Survey("the population", run.people)
        real = MicrodataBenchmark(self.real or own, run.people, ())
        real.check(run.questions)
        person = _persons(run, real)
        if (person < 0).all():
            raise InputError(f"none of the personas is a respondent of {real.name}, so they cannot be paired.")
        return score_frame(_rows(run, bases(run, real), partial(_scores, run, real, person)), evaluator="persons")


def distribution_scores(run: StoredRun, real: MicrodataBenchmark, basis: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Each persona's probabilities against its own real person's, where the survey has those."""
    wholes = {item: whole for item in choice_items(run) if (whole := real.distributions(item)) is not None}
    person = _persons(run, real) if wholes else np.zeros(0, int)

    def scores(arm: str, round: int) -> Iterator[pd.DataFrame]:
        for item, whole in wholes.items():
            answers = answers_across_replicates(run, item, arm, round).assign(
                person=lambda each: person[each["persona"]]
            )
            truth = np.pad(whole, ((0, 1), (0, 0)), constant_values=np.nan)[answers["person"]]
            usable = ~np.isnan(truth[:, 0]) & (answers["status"] == OK) & (answers["weight"] > 0)
            answers, truth = answers[usable], truth[usable]
            overall = metrics.normalise(answers["weight"].to_numpy() @ truth)
            for metric, measure in (("person_tv", metrics.total_variation), ("person_js", metrics.jensen_shannon)):
                values = {"value": measure(expected(item, answers), truth), "baseline": measure(overall, truth)}
                yield answers[["person", "weight"]].assign(metric=metric, question=item.question.id, **values)

    return _rows(run, basis, scores)


def _persons(run: StoredRun, real: MicrodataBenchmark) -> np.ndarray:
    """Each persona's row among the real people, or -1."""
    personas, people = same_people(run.people, real.survey.people)
    person = np.full(len(run.people), -1)
    person[personas] = people
    return person


def _rows(
    run: StoredRun, basis: dict[str, str], scores: Callable[[str, int], Iterator[pd.DataFrame]]
) -> Iterator[dict[str, Any]]:
    for arm, round in endpoints(run):
        frames = list(scores(arm, round))
        table = pd.concat(frames) if frames else pd.DataFrame(columns=["metric", "question"])
        for (metric, question), part in pd.concat([table.assign(question=ALL), table]).groupby(
            ["metric", "question"], sort=False
        ):
            estimate = clustered_mean(part["value"], part["weight"], part["person"])
            yield (
                {"metric": metric, "arm": arm, "round": round, "question": question, **estimate._asdict()}
                | {"baseline": np.average(part["baseline"], weights=part["weight"])}
                | {"baseline_name": _BASELINES.get(metric, "overall shares"), "n": part["person"].nunique()}
                | {"basis": basis.get(question) or joined(basis.values())}
            )


def _scores(
    run: StoredRun, real: MicrodataBenchmark, person: np.ndarray, arm: str, round: int
) -> Iterator[pd.DataFrame]:
    for item in (item for each in run.questions if each.kind.has_options for item in each.items()):
        if (recorded := real.answers(item)) is None:
            continue
        answers = answers_across_replicates(run, item, arm, round)
        truth = np.append(recorded, -1)[person[answers["persona"]]]
        usable = (answers["status"] == OK).to_numpy() & (truth >= 0) & (answers["weight"] > 0).to_numpy()
        if not usable.any():
            continue
        answers, truth, count = answers[usable], truth[usable], len(item.options)
        shares = metrics.normalise(answers["weight"].to_numpy() @ indicators(truth, count))
        positions = item.values if item.ordered else None
        ours = metrics.person_scores(answers[list(range(count))].to_numpy(), truth, positions)
        trivial = metrics.person_scores(np.tile(shares, (len(truth), 1)), truth, positions)
        about: dict[str, Any] = {"question": item.question.id, "person": person[answers["persona"]]}
        for metric, values in ours.items():
            columns = {"metric": metric, "value": values, "baseline": trivial[metric], "weight": answers["weight"]}
            yield pd.DataFrame(about | columns).dropna()
