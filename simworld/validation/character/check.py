"""Comparing minds on whether they stay in character."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.display import NotebookDisplay, Summary, progress_bar
from simworld.core.errors import InputError
from simworld.core.intervals import Estimate, clustered_mean, clustered_share
from simworld.core.random import uniforms
from simworld.core.text import repeated
from simworld.evaluate.base import ALL, score_frame
from simworld.minds.base import BaseMind, RunRequest
from simworld.simulation.answers import answer, generate_texts
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.validation.character.items import (
    OPEN,
    QUESTIONS,
    SELF_REPORT,
    CharacterItem,
    CharacterItems,
    item_batch,
    item_personas,
    read_items,
)
from simworld.validation.character.judge import Judge, name_of

_BATCH = 20
_CHANCE = {"self_report": 0.5, "open": 0.5, "both": 0.25, "inconsistency": 0.5}


def judged(
    mind: BaseMind,
    items: Sequence[CharacterItem],
    judge: Judge,
    seed: int,
    advance: Callable[[int], None] = lambda count: None,
) -> pd.DataFrame:
    """A row per item, from a prepared mind. The self-report is its likelier answer, and a tie counts as a miss."""
    yes, said = [], []
    for start in range(0, len(items), _BATCH):
        rows = np.arange(start, min(start + _BATCH, len(items)))
        yes += answer(mind, item_batch(items, SELF_REPORT, rows, seed, 0))[0][1].probabilities[:, 1].tolist()
        said += generate_texts(mind, item_batch(items, OPEN, rows, seed, 0))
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


def agreement(judge: Judge, items: Sequence[CharacterItem]) -> dict[str, Any] | None:
    """How often the judge gives the known verdict. One that cannot be read counts as wrong."""
    pairs = [(each, each.known) for each in items if each.known]
    if not pairs:
        return None
    verdicts = judge([item for item, _ in pairs], [known.reply for _, known in pairs])["satisfied"]
    truth = np.array([known.satisfied for _, known in pairs], float)
    estimate = clustered_share((verdicts == truth).to_numpy(float), np.ones(len(truth)), np.arange(len(truth)))
    baseline = {"baseline": max(truth.mean(), 1 - truth.mean()), "baseline_name": "the commoner verdict"}
    return {"metric": "judge_agreement", "n": len(truth)} | estimate._asdict() | baseline


@dataclass(frozen=True)
class CharacterTest(NotebookDisplay):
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

    def _summary(self) -> Summary:
        return Summary("Answers that are in character", self.scores.attrs["notes"], [self.table()])


def check_character(
    minds: BaseMind | Sequence[BaseMind] | Mapping[str, BaseMind],
    items: CharacterItems = None,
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
        if measured := agreement(marker, chosen):
            rows.append(measured | {"mind": "", "basis": "replies of known verdict"})
        for name, mind in named.items():
            bar.stage(name)
            ready = mind.prepare(RunRequest(item_personas(chosen), QUESTIONS, CallCache(database), experiments=True))
            ready.calibrate(lambda done: None)
            tables.append(judged(ready, chosen, marker, seed, bar.advance).assign(mind=name))
            seen = set(ready.account().settings.get("adapter", {}).get("items", ())) & {
                each.fingerprint for each in chosen
            }
            basis = f"judged by {marker.name}" + f"; trained on {len(seen)} of these items" * bool(seen)
            rows += [row | {"mind": name, "basis": basis} for row in rates(tables[-1])]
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
    return CharacterTest(
        score_frame(rows, [note, *trained], evaluator="character"), pd.concat(tables, ignore_index=True)
    )
