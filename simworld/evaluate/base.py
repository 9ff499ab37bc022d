"""The tidy frame that every evaluator returns."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.survey.question import Item

Evaluator = Callable[[StoredRun], pd.DataFrame]

ALL = "all"  # in the question and group columns: the mean over questions, or everyone
COLUMNS: dict[str, Any] = {
    "evaluator": "",
    "metric": "",
    "arm": ALL,
    "round": np.nan,
    "question": ALL,
    "item": "",
    "by": "",
    "group": ALL,
    "value": np.nan,
    "low": np.nan,
    "high": np.nan,
    "baseline": np.nan,
    "baseline_name": "",
    "floor": np.nan,
    "n": np.nan,
    "basis": "",
}


def score_frame(rows: Iterable[dict[str, Any]], notes: Iterable[str] = (), **shared: Any) -> pd.DataFrame:
    """Rows with the standard columns first. Notes for the reader travel in `attrs["notes"]`."""
    filled = [COLUMNS | shared | row for row in rows]
    frame = pd.DataFrame(filled) if filled else pd.DataFrame(columns=list(COLUMNS))
    frame = frame.astype({"round": "Int64"})
    frame.attrs["notes"] = list(dict.fromkeys(notes))
    return frame


def evaluate(run: StoredRun, evaluators: Iterable[Evaluator]) -> pd.DataFrame:
    rows, notes = [], []
    for evaluator in evaluators if run.steps else ():
        frame = evaluator(run)
        name = getattr(evaluator, "__name__", type(evaluator).__name__)
        rows += [{"evaluator": name} | row for row in frame.to_dict("records")]
        notes += frame.attrs.get("notes", [])
    return score_frame(rows, notes)


def choice_items(run: StoredRun) -> list[Item]:
    """The items that have options, which is all but the open questions."""
    return [item for question in run.questions if not question.kind.is_text for item in question.items()]


def speeches(run: StoredRun, **where: Any) -> pd.DataFrame:
    """What personas said on the question. `own` is the text without the opening that the template dictated."""
    said = run.utterances(kind="speech", **where)
    pairs = zip(said["text"], said["opening"], strict=True)
    return said.assign(own=[text.removeprefix(opening).strip() for text, opening in pairs])


def answers_across_replicates(run: StoredRun, item: Item, arm: str, round: int) -> pd.DataFrame:
    """An item's stored answers in every replicate. Columns 0, 1, ... hold the options' probabilities."""
    frames = []
    for replicate in range(run.plan.replicates):
        answers = run.columns(item, Step(arm, replicate, round))
        columns = {"persona": answers.personas, "replicate": replicate, "weight": run.people.weights[answers.personas]}
        columns |= {"status": answers.status, "choice": answers.choices, "value": answers.values, "text": answers.texts}
        columns |= {"given": answers.given, "source": answers.sources}
        frames.append(pd.DataFrame(columns | dict(enumerate(answers.probabilities.T))))
    return pd.concat(frames, ignore_index=True)


def rests_on_draws(item: Item) -> bool:
    """Whether rules across the question's items bend the shares away from this one's probabilities."""
    return item.question.kind.joint_items or bool(item.question.max_choices)


def expected(item: Item, answers: pd.DataFrame, drawn: bool = False) -> np.ndarray:
    """Each answer as a distribution: its probabilities, or its draw."""
    count = len(item.options)
    if drawn or rests_on_draws(item):
        return np.vstack([np.eye(count), np.full(count, np.nan)])[answers["choice"].to_numpy()]
    return answers[list(range(count))].to_numpy()


def endpoints(run: StoredRun) -> list[tuple[str, int]]:
    """The start, from the first arm that leaves it as it is, and each arm's last round."""

    def changes_start(name: str) -> tuple[bool, bool]:
        arm = run.plan.arm(name)
        return arm.flip, bool(arm.wording or arm.mind or arm.context)

    last = run.reached or dict.fromkeys((step.arm for step in run.steps), 0)
    return [*((arm, 0) for arm in sorted(last, key=changes_start)[:1]), *(each for each in last.items() if each[1])]
