"""Whether each persona answers as its own real person did."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.errors import InputError
from simworld.core.intervals import clustered_mean
from simworld.evaluate.base import ALL, ends, pooled, tidy
from simworld.evaluate.basis import bases, joined
from simworld.evaluate.real import Respondents
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.groups import indicators
from simworld.survey.matching import same_people
from simworld.survey.survey import Survey

_BASELINES = {
    "accuracy": "the commonest answer",
    "ordinal_alignment": "the median answer",
    "log_loss": "overall shares",
}


class PersonMatch:
    """Accuracy, ordinal alignment and log loss, each beside giving everyone the real sample's overall shares.

    `real` defaults to the run's `compare_with`, or else to the personas' own recorded answers.
    """

    def __init__(self, real: Survey | None = None) -> None:
        self.real = real

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        own = run.comparison if isinstance(run.comparison, Survey) else Survey("the population", run.people)
        real = Respondents(self.real or own, run.people, ())
        real.check(run.questions)
        personas, people = same_people(run.people, real.survey.people)
        if not len(personas):
            raise InputError(f"none of the personas is a respondent of {real.name}, so they cannot be paired.")
        person = np.full(len(run.people), -1)
        person[personas] = people
        basis, rows = bases(run, real), []
        for arm, round in ends(run):
            frames = list(_scores(run, real, person, arm, round))
            scores = pd.concat(frames) if frames else pd.DataFrame(columns=["metric", "question"])
            for (metric, question), part in pd.concat([scores.assign(question=ALL), scores]).groupby(
                ["metric", "question"], sort=False
            ):
                weights = part["weight"].to_numpy()
                estimate = clustered_mean(part["value"].to_numpy(), weights, part["person"].to_numpy())
                rows.append(
                    {"metric": metric, "arm": arm, "round": round, "question": question, **estimate._asdict()}
                    | {"baseline": np.average(part["baseline"], weights=weights), "baseline_name": _BASELINES[metric]}
                    | {
                        "n": part["person"].nunique(),
                        "basis": basis.get(question) or joined(basis.values()),
                    }
                )
        return tidy(rows, evaluator="persons")


def _scores(run: StoredRun, real: Respondents, person: np.ndarray, arm: str, round: int) -> Iterator[pd.DataFrame]:
    for item in (item for each in run.questions if each.type not in ("open", "numeric") for item in each.items()):
        if (recorded := real.answers(item)) is None:
            continue
        answers = pooled(run, item, arm, round)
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
