"""Comparing minds on whether they stay in character."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.display import NotebookDisplay, Summary, progress_bar
from simworld.core.errors import InputError
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.core.random import shuffled
from simworld.core.text import repeated
from simworld.evaluate.base import ALL, score_frame, score_row
from simworld.minds.base import BaseMind, RunRequest
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.validation.character.items import QUESTIONS, CharacterItem, CharacterItems, item_personas, read_items
from simworld.validation.character.judge import Judge, name_of

_RATES = ("self_report", "open", "score", "inconsistency", "both")
_FAILURES = ("failed", "unjudged")
_CHANCE = {"self_report": 0.5, "open": 0.5, "both": 0.25, "inconsistency": 0.5}


@dataclass(frozen=True)
class CharacterTest(NotebookDisplay):
    """The result of `check_character`.

    Attributes:
        scores: Each rate with its 95% interval, overall and by topic, in an evaluator's columns and one for the `mind`.
        answers: A row for each mind and item, with what the mind answered and how that was judged.
    """

    scores: pd.DataFrame
    answers: pd.DataFrame

    @property
    def failures(self) -> pd.DataFrame:
        """The items on which a mind was out of character, in either answer."""
        return self.answers[(self.answers["self_report"] == 0) | (self.answers["open"] == 0)]

    def table(self, by_topic: bool = False) -> pd.DataFrame:
        """Lay out each mind's rates as text, with their 95% intervals.

        Args:
            by_topic: Whether to give a row for each topic, in place of one over all items.
        """
        scores = self.scores[(self.scores["mind"] != "") & ((self.scores["group"] != ALL) == by_topic)]
        cells = [f"{row.value:.2f} ({row.low:.2f} to {row.high:.2f})" for row in scores.itertuples()]
        scores = scores.assign(cell=cells, topic=scores["group"])
        table = scores.pivot(index=["topic", "mind"], columns="metric", values="cell")
        counted = [name for name in _FAILURES if scores.query("metric == @name")["value"].any()]
        table = table[[*_RATES, *counted] if len(table) else []]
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
    """Test whether minds stay in character, when asked yes or no and when answering in their own words.

    Each item gives a persona and a scenario. Its two questions are asked in separate conversations, and a judge
    decides whether the open reply is in character.

    Args:
        minds: The mind to test, a list of minds with different models, or a dict of minds by name.
        items: A YAML file of items, a folder of such files, a table, or a list of dicts. By default, the 200 built in.
        judge: The name of an entailment model, a chat model such as "openai:NAME", or a mind. The default is an
            entailment model that knows only English.
        size: How many of the items to take, at random. By default, all of them.
        seed: Decides which items are taken, and seeds the open replies.
        db: The database that keeps the calls, so that a stopped test goes on where it was.
        progress: Whether to show progress. By default it is shown in a terminal or notebook.

    Returns:
        The rates and the answers of every mind. The notes in `scores.attrs` say how good the judge is.
    """
    if isinstance(minds, Mapping):
        named = dict(minds)
    else:
        listed = [minds] if isinstance(minds, BaseMind) else minds
        if again := repeated(map(name_of, listed)):
            raise InputError(f"two minds are called {again[0]!r}. Pass a dict that gives each a name.")
        named = {name_of(each): each for each in listed}
    if not named or (size is not None and size < 2):
        raise InputError("the test needs at least one mind, and a `size` of at least 2.")
    every = read_items(items)
    chosen = [every[n] for n in np.sort(shuffled(len(every), seed, "items")[:size])]
    database = Database(db, create=True)
    marker = Judge(judge, CallCache(database))
    tables, rows = [], []
    notes = ["These items have no `known` replies, so the judge was not measured."]
    with progress_bar(len(chosen) * len(named), progress) as bar:
        bar.stage("measuring the judge")
        if found := agreement(marker, chosen):
            rows.append(found | {"mind": "", "basis": "replies of known verdict"})
            notes = [
                f"The judge, {marker.name}, gives the known verdict on {found['value']:.0%} of {found['n']} replies "
                f"({found['low']:.0%} to {found['high']:.0%}). Its mistakes inflate inconsistency."
            ]
        for name, mind in named.items():
            bar.stage(name)
            ready = mind.prepare(RunRequest(item_personas(chosen), QUESTIONS, CallCache(database), experiments=True))
            ready.calibrate(lambda done: None)
            tables.append(marker.examine(ready, chosen, seed, bar.advance).assign(mind=name))
            basis = f"judged by {marker.name}"
            trained_on = ready.account().settings.get("adapter", {}).get("items", ())
            if seen := len({each.fingerprint for each in chosen}.intersection(trained_on)):
                basis += f"; trained on {seen} of these items"
                notes.append(f"{name} was trained on {seen} of these items, which flatters it.")
            rows += [row | {"mind": name, "basis": basis} for row in rates(tables[-1])]
    return CharacterTest(score_frame(rows, notes, evaluator="character"), pd.concat(tables, ignore_index=True))


def rates(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Overall and by topic. Items with one persona are one unit. Failures are counted, and left out of the rest."""
    table = table.assign(
        both=table["self_report"] * table["open"],
        inconsistency=(table["self_report"] - table["open"]).abs(),
        failed=table["yes"].isna() | (table["reply"] == ""),
        unjudged=(table["reply"] != "") & table["open"].isna(),
    )
    parts = [(ALL, table)]
    if table["topic"].nunique() > 1:
        parts += list(table.groupby("topic", sort=False))
    for topic, part in parts:
        weights, personas = np.ones(len(part)), pd.factorize(part["persona"])[0]
        for metric in (*_RATES, *_FAILURES):
            values = part[metric].to_numpy(float)
            if metric == "score":
                estimate = clustered_mean(values, weights, personas, within=(1, 5))
            else:
                estimate = clustered_share(values, weights, personas)
            about = {"by": "" if topic == ALL else "topic", "group": topic, "n": int(part[metric].count())}
            chance = {"baseline": _CHANCE[metric], "baseline_name": "a coin"} if metric in _CHANCE else {}
            yield score_row(metric, estimate, **about, **chance)


def agreement(judge: Judge, items: Sequence[CharacterItem]) -> dict[str, Any] | None:
    """How often the judge gives the known verdict. One that cannot be read counts as wrong."""
    pairs = [(each, each.known) for each in items if each.known]
    if not pairs:
        return None
    verdicts = judge([item for item, _ in pairs], [known.reply for _, known in pairs])["satisfied"]
    truth = np.array([known.satisfied for _, known in pairs], float)
    estimate = clustered_share((verdicts == truth).to_numpy(float), np.ones(len(truth)), np.arange(len(truth)))
    baseline = {"baseline": max(truth.mean(), 1 - truth.mean()), "baseline_name": "the commoner verdict"}
    return score_row("judge_agreement", estimate, n=len(truth), **baseline)
