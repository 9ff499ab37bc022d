"""A run's charts by name, for the report, for notebooks and for papers."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from simworld.core.errors import InputError, missing_extra
from simworld.core.io import replacing
from simworld.core.random import evenly
from simworld.core.text import lookup, require
from simworld.evaluate.base import ALL, endpoints
from simworld.evaluate.distribution import DistributionMatch
from simworld.evaluate.drift import Drift
from simworld.evaluate.toplines import toplines
from simworld.panel.result import Panel
from simworld.report import plots
from simworld.simulation.questionnaire import FORM
from simworld.store.reader import StoredRun
from simworld.survey.question import Question
from simworld.survey.survey import Survey

MOST_QUESTIONS, MOST_PATHS, MOST_POINTS, MOST_ROWS = 100, 20, 1500, 60
_MOST_FIELDS, MOST_ROUNDS = 8, 100
_PATHS = {"changed": ("changed", "Share who changed"), "expected_shift": ("shift", "Shift towards {}")}
_KEYS = ["question", "item", "group", "option"]


class Figures(dict[str, go.Figure]):
    """A dict of Plotly figures by name, which can save them all as files."""

    def save(self, folder: str | Path, format: str = "pdf", width: int = 700) -> list[Path]:
        """Write each figure to a file that is named after it. This needs the `figures` extra, and Chrome or Chromium.

        Args:
            folder: Where to write the files. Any that have the same names are replaced.
            format: One of "pdf", "svg" and "png".
            width: Each figure's width in pixels. A png is drawn at three times that size.

        Returns:
            The files' paths, in the figures' order.
        """
        format = require(format.lstrip("."), ("pdf", "svg", "png"), "format")
        try:
            import kaleido
            from kaleido.errors import ChromeNotFoundError
        except ImportError:
            raise missing_extra("saving figures needs", "figures", "kaleido") from None
        paths: list[Path] = []
        for name in self:
            stem = re.sub(r"\W+", "-", name).strip("-")[:80] or "figure"
            while any(each.stem.lower() == stem.lower() for each in paths):
                stem += "-2"
            paths.append(Path(folder, f"{stem}.{format}"))
        with tempfile.TemporaryDirectory() as scratch:
            options = {"format": format, "width": width, "scale": 3 if format == "png" else 1}
            jobs = [
                {"fig": figure, "path": Path(scratch, path.name), "opts": options | {"height": figure.layout.height}}
                for path, figure in zip(paths, self.values(), strict=True)
            ]
            try:
                # Without MathJax, which would come from the network and read a dollar sign as a formula.
                kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
            except ChromeNotFoundError:
                raise InputError("saving figures needs Chrome or Chromium. Install either one.") from None
            for path in paths:
                with replacing(path) as temporary:
                    shutil.copyfile(Path(scratch, path.name), temporary)
        return paths


class Charts:
    """The figures of one run, each made when it is asked for.

    `by` is the field to break answers down by. By default it is the form, if the run has forms, or else the field on
    which the real people differ most.
    """

    def __init__(self, run: StoredRun, scores: pd.DataFrame, by: str | None = None) -> None:
        self._run, self._scores = run, scores
        self.questions = list(run.questions[:MOST_QUESTIONS])
        self.by = require(by, run.people.fields, "field") if by else None
        if self.by is None and run.plan.forms:
            self.by = FORM
        if self.by is None and len(grouped := self.real[self.real["by"] != ""]):
            gaps = grouped.groupby(["by", "question", "item", "option"])["real"].std()
            self.by = str(gaps.fillna(0).groupby("by").mean().idxmax())

    def named(self) -> Figures:
        """Every figure that the run has."""
        found = {"viewpoints": self.viewpoints()}
        for by, figure in self.agreement().items():
            found[f"simulated against real by {by}" if by else "simulated against real"] = figure
        found |= {f"{id} {name}": figure for id, name, figure in self.paths()}
        for question in self.questions:
            found |= {question.id: self.shares_of(question), f"{question.id} by {self.by}": self.groups_of(question)}
        return Figures({name: figure for name, figure in found.items() if figure is not None})

    @cached_property
    def shares(self) -> pd.DataFrame:
        return toplines(self._run)

    @cached_property
    def real(self) -> pd.DataFrame:
        """The real shares beside the run's first ones."""
        run = self._run
        if run.comparison is None or not run.steps:
            return pd.DataFrame(columns=["by", "real", "low", "high", *_KEYS])
        fields = [each for each in DistributionMatch.by_shared_fields(run).by if each in set(self._scores["by"])]
        if self.by and isinstance(run.comparison, Survey) and lookup(self.by, run.comparison.people.fields):
            fields = list(dict.fromkeys([self.by, *fields]))
        return DistributionMatch(by=fields[:_MOST_FIELDS]).shares(run).query("round == 0")

    def agreement(self) -> dict[str, go.Figure]:
        """Simulated against real shares, by field. The one for everyone is under ""."""
        parts = self.real.groupby("by", sort=False)
        return {str(by): plots.agreement(part.iloc[evenly(len(part), MOST_POINTS)]) for by, part in parts}

    def viewpoints(self) -> go.Figure | None:
        return plots.viewpoints(Panel(self._run).map, self._run.people) if self._run.plan.panel else None

    def paths(self) -> Iterator[tuple[str, str, go.Figure]]:
        """Opinion over the rounds, as a question's id, a name for the metric and its figure."""
        scores = self._scores
        if not scores["metric"].isin(_PATHS).any() and any(step.round for step in self._run.steps):
            scores = Drift(speech=False)(self._run)
        drift = scores[scores["metric"].isin(_PATHS) & (scores["item"] == "") & (scores["question"] != ALL)]
        rounds = drift["round"].drop_duplicates().sort_values()
        drift = drift[drift["round"].isin(rounds.iloc[evenly(len(rounds), MOST_ROUNDS)])]
        for question, part in list(drift.groupby("question", sort=False))[:MOST_PATHS]:
            item = self._run.questions[question].items()[0]
            scale = list(compress(item.options, item.on_scale))
            last = f"“{scale[-1]}”" if scale and len(scale[-1]) <= 40 else "the last option"
            for metric, rows in part.groupby("metric", sort=False):
                name, title = _PATHS[metric]
                yield question, name, plots.paths(rows, title.format(last))

    def shares_of(self, question: Question) -> go.Figure | None:
        """A question's shares at the start and after each arm, beside any real ones."""
        shares, bars = self.shares[self.shares["question"] == question.id], {}
        for arm, round in endpoints(self._run):
            if len(part := shares[(shares["arm"] == arm) & (shares["round"] == round)]):
                start = "simulated" if arm == "main" else "at the start"
                bars[f"after {arm}" if round else start] = part
        if len(real := self.real[(self.real["question"] == question.id) & (self.real["by"] == "")]):
            bars["real"] = real.assign(share=real["real"])
        return plots.answers(question, bars) if bars else None

    def groups_of(self, question: Question) -> go.Figure | None:
        """A question's first shares in the largest groups, beside any real ones."""
        if self.by is None or not question.kind.has_shares:
            return None
        ours, real = (each[each["question"] == question.id] for each in (self._grouped, self.real))
        real = real[real["by"] == self.by][[*_KEYS, "real", "low", "high"]]
        both = ours.merge(real, "left", _KEYS, suffixes=("", "_real"))
        if not question.kind.one_choice:
            both = both[both["option"] == question.items()[0].options[1]].assign(option=lambda each: each["item"])
        sizes = both.groupby("group", sort=False)["n"].first()
        kept = sizes.nlargest(max(MOST_ROWS // max(both["option"].nunique(), 1), 2)).index
        both = both[both["group"].isin(kept)]
        order = both["option"].map({label: n for n, label in enumerate(question.options)})
        rows = both.loc[order.sort_values(kind="stable").index[: 2 * MOST_ROWS]]
        note = f"The {len(kept)} largest of {len(sizes)} groups" if len(kept) < len(sizes) else ""
        if len(rows) < len(both):
            note = f"{note or 'Every group'}, on the first {rows['option'].nunique()} options"
        return plots.by_group(rows, note) if len(rows) else None

    @cached_property
    def _grouped(self) -> pd.DataFrame:
        return toplines(self._run, self.by).query("round == 0")
