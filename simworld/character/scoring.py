"""One mind's answers with their verdicts, and the rates that sum them up."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.character import asking
from simworld.character.items import Item
from simworld.character.judging import Judge
from simworld.core.intervals import Estimate, clustered_mean, clustered_share
from simworld.evaluate.base import ALL
from simworld.minds.base import BaseMind
from simworld.world.answering import answer, words

_BATCH = 20
_CHANCE = {"self_report": 0.5, "open": 0.5, "both": 0.25, "inconsistency": 0.5}


def judged(
    mind: BaseMind, items: Sequence[Item], judge: Judge, seed: int, advance: Callable[[int], None] = lambda count: None
) -> pd.DataFrame:
    """A row per item, from a prepared mind. The self-report is its likelier answer, and a tie counts as a miss."""
    yes, said = [], []
    for start in range(0, len(items), _BATCH):
        rows = np.arange(start, min(start + _BATCH, len(items)))
        yes += answer(mind, asking.batch(items, asking.SELF_REPORT, rows, seed, 0))[0][1].probabilities[:, 1].tolist()
        said += words(mind, asking.batch(items, asking.OPEN, rows, seed, 0))
        advance(len(rows))
    table = pd.DataFrame([each.model_dump(exclude={"known"}) for each in items]).rename(
        columns={"self_report": "question", "open": "open_question"}
    )
    table["yes"], table["reply"] = yes, [each.text for each in said]
    table["self_report"] = (np.sign(table["yes"] - 0.5) == np.where(table["expected"], 1, -1)).where(
        table["yes"].notna()
    )
    usable = np.flatnonzero(table["reply"] != "")
    verdicts = judge([items[row] for row in usable.tolist()], table["reply"][usable].tolist()).set_axis(usable)
    return table.astype({"self_report": float}).assign(open=verdicts["satisfied"], score=verdicts["score"])


def rates(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Overall and by topic. Items with one persona are one unit. Failures are counted, and left out of the rest."""
    table = table.assign(
        both=table["self_report"] * table["open"], inconsistency=(table["self_report"] - table["open"]).abs()
    )
    table = table.assign(failed=(table["yes"].isna() | (table["reply"] == "")) * 1.0)
    table = table.assign(unjudged=((table["reply"] != "") & table["open"].isna()) * 1.0)
    topics = list(table.groupby("topic", sort=False))
    for topic, part in [(ALL, table)] + topics * (len(topics) > 1):
        units = np.ones(len(part)), pd.factorize(part["persona"])[0]
        for metric in ("self_report", "open", "score", "inconsistency", "both", "failed", "unjudged"):
            estimate = (clustered_mean if metric == "score" else clustered_share)(part[metric].to_numpy(float), *units)
            if metric == "score":
                estimate = Estimate(*np.clip(estimate, 1, 5))
            about = {"metric": metric, "by": "topic" * (topic != ALL), "group": topic, "n": int(part[metric].count())}
            chance = {"baseline": _CHANCE[metric], "baseline_name": "a coin"} if metric in _CHANCE else {}
            yield about | estimate._asdict() | chance


def agreement(judge: Judge, items: Sequence[Item]) -> dict[str, Any] | None:
    """How often the judge gives the known verdict. One that cannot be read counts as wrong."""
    pairs = [(each, each.known) for each in items if each.known]
    if not pairs:
        return None
    verdicts = judge([item for item, _ in pairs], [known.reply for _, known in pairs])["satisfied"]
    truth = np.array([known.satisfied for _, known in pairs], float)
    estimate = clustered_share((verdicts == truth).to_numpy(float), np.ones(len(truth)), np.arange(len(truth)))
    baseline = {"baseline": max(truth.mean(), 1 - truth.mean()), "baseline_name": "the commoner verdict"}
    return {"metric": "judge_agreement", "n": len(truth)} | estimate._asdict() | baseline
