"""The simulated answers, added up."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.metrics import normalise
from simworld.evaluate.base import ALL, ends, expected, pooled
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.question import Item


def toplines(run: StoredRun, by: str | None = None) -> pd.DataFrame:
    """Each option's weighted share, at the start and in each arm's last round.

    `share` is the mean probability, and `drawn` the share whose drawn answer it is.
    """
    groups = run.people.column(by) if by else pd.Series([ALL] * len(run.people), dtype="category")
    items = [item for question in run.questions if question.type != "open" for item in question.items()]
    rows = [
        (arm, round, item.question.id, item.name, *row)
        for arm, round in ends(run)
        for item in items
        for row in _shares(item, pooled(run, item, arm, round), groups)
    ]
    return pd.DataFrame(rows, columns=["arm", "round", "question", "item", "group", "option", "share", "drawn", "n"])


def _shares(item: Item, answers: pd.DataFrame, groups: pd.Series) -> Iterator[tuple[Any, ...]]:
    answers = answers[(answers["status"] == OK) & (answers["weight"] > 0)]
    codes = groups.cat.codes.to_numpy()[answers["persona"]]
    for code in np.unique(codes[codes >= 0]):
        part = answers[codes == code]
        share, drawn = (normalise(part["weight"].to_numpy() @ expected(item, part, each)) for each in (False, True))
        for row in zip(item.options, share, drawn, strict=True):
            yield groups.cat.categories[code], *row, len(part)
