"""Comparing minds on whether they stay in character."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from simworld.character import asking, scoring
from simworld.character.items import Items, read_items
from simworld.character.judging import Judge, name_of
from simworld.core.draws import uniforms
from simworld.core.errors import InputError
from simworld.core.text import repeated
from simworld.evaluate.base import ALL, tidy
from simworld.minds.base import Assignment, BaseMind
from simworld.report.notebook import Glance, Shown
from simworld.store.cache import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.study.progress import progress_bar


@dataclass(frozen=True)
class CharacterTest(Shown):
    scores: pd.DataFrame  # tidy, with a `mind` column
    answers: pd.DataFrame  # a row per mind and item

    @property
    def failures(self) -> pd.DataFrame:
        """The items on which a mind was out of character, in either answer."""
        return self.answers[(self.answers["self_report"] == 0) | (self.answers["open"] == 0)]

    def table(self, by_topic: bool = False) -> pd.DataFrame:
        """Each rate with its 95% interval, as text."""
        scores = self.scores[(self.scores["mind"] != "") & ((self.scores["group"] != ALL) == by_topic)]
        cells = [f"{row.value:.2f} ({row.low:.2f} to {row.high:.2f})" for row in scores.itertuples()]
        table = scores.assign(cell=cells, topic=scores["group"]).pivot(
            index=["topic", "mind"], columns="metric", values="cell"
        )
        counted = [name for name in ("failed", "unjudged") if scores.query("metric == @name")["value"].any()]
        table = table[["self_report", "open", "score", "inconsistency", "both", *counted] if len(table) else []]
        return table.rename_axis(columns=None).reset_index().drop(columns=[] if by_topic else "topic")

    def _glance(self) -> Glance:
        return Glance("Answers that are in character", self.scores.attrs["notes"], [self.table()])


def check_character(
    minds: BaseMind | Sequence[BaseMind] | Mapping[str, BaseMind],
    items: Items = None,
    *,
    judge: str | BaseMind | None = None,
    size: int | None = None,
    seed: int = 0,
    db: str | Path = DEFAULT_PATH,
    progress: bool | None = None,
) -> CharacterTest:
    """`size` takes that many of the items at random. Calls are kept in `db`, so a stopped test goes on where it was."""
    listed = [minds] if isinstance(minds, BaseMind) else minds
    if not isinstance(listed, Mapping) and (again := repeated(map(name_of, listed))):
        raise InputError(f"two minds are called {again[0]!r}. Pass a dict that gives each a name.")
    named = dict(listed) if isinstance(listed, Mapping) else {name_of(each): each for each in listed}
    if not named or (size is not None and size < 2):
        raise InputError("the test needs at least one mind, and a `size` of at least 2.")
    every = read_items(items)
    chosen = [every[n] for n in np.sort(np.argsort(uniforms(np.arange(len(every)), seed, "items"))[:size])]
    database = Database(db, create=True)
    marker, tables, rows = Judge(judge, CallCache(database)), [], []
    with progress_bar(len(chosen) * len(named), progress) as bar:
        bar.stage("measuring the judge")
        if measured := scoring.agreement(marker, chosen):
            rows.append(measured | {"mind": "", "basis": "replies of known verdict"})
        for name, mind in named.items():
            bar.stage(name)
            ready = mind.prepare(
                Assignment(asking.cast(chosen), asking.QUESTIONS, CallCache(database), experiments=True)
            )
            ready.calibrate(lambda done: None)
            tables.append(scoring.judged(ready, chosen, marker, seed, bar.advance).assign(mind=name))
            seen = set(ready.account().settings.get("adapter", {}).get("items", ())) & {
                each.fingerprint for each in chosen
            }
            basis = f"judged by {marker.name}" + f"; trained on {len(seen)} of these items" * bool(seen)
            rows += [row | {"mind": name, "basis": basis} for row in scoring.rates(tables[-1])]
    note = "These items have no `known` replies, so the judge was not measured."
    if measured:
        note = (
            f"The judge, {marker.name}, gives the known verdict on {measured['value']:.0%} of {measured['n']} replies "
            f"({measured['low']:.0%} to {measured['high']:.0%}). Its mistakes inflate inconsistency."
        )
    trained = [
        f"{row['mind']} was {row['basis'].partition('; ')[2]}, which flatters it."
        for row in rows
        if "; " in row["basis"]
    ]
    return CharacterTest(tidy(rows, [note, *trained], evaluator="character"), pd.concat(tables, ignore_index=True))
