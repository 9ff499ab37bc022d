"""Showing progress on standard error, and results in a notebook."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from simworld.core.printable import printable

_MOST_ROWS, _MOST_CHARTS = 30, 4
_LINES_PER_STEP = 5  # where there is no terminal for a bar
_SHOW_STEPS: ContextVar[bool | None] = ContextVar("show_steps", default=None)
_open_bars: list[Progress] = []  # of all threads, since they share the terminal


class Bar(NamedTuple):
    """A progress bar's controls: add to the work done, and name the stage that has begun."""

    advance: Callable[[float], None]
    stage: Callable[[str], None]


def announce(lines: list[str], show: bool | None) -> None:
    """Print lines on standard error. If `show` is None, do so only in a terminal or notebook."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if show or (show is None and (console.is_terminal or console.is_jupyter)):
        for line in lines:
            console.print(printable(line, console.encoding), soft_wrap=True)


@contextmanager
def progress_bar(total: int, show: bool | None) -> Iterator[Bar]:
    """A bar in a terminal or notebook. Elsewhere there is a line per stage, and only if `show` is true."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    live = show is not False and (console.is_terminal or console.is_jupyter)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    times = TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, *times, console=console, disable=not live, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)

        def stage(text: str) -> None:
            text = printable(text, console.encoding)
            bar.update(task, description=text)
            if show and not live:
                console.print(f"{bar.tasks[0].percentage:3.0f}%  {text}", soft_wrap=True)

        _open_bars.append(bar)
        try:
            yield Bar(lambda count: bar.advance(task, count), stage)
        finally:
            _open_bars.remove(bar)


@contextmanager
def showing_steps(show: bool | None) -> Iterator[None]:
    """Decide whether any `step` inside shows its progress. None leaves that as it is."""
    token = _SHOW_STEPS.set(_SHOW_STEPS.get() if show is None else show)
    try:
        yield
    finally:
        _SHOW_STEPS.reset(token)


@contextmanager
def step(name: str, total: int) -> Iterator[Callable[[int], None]]:
    """The progress of slow work deep in a call, as a function that adds to what is done. It yields to any other bar.

    A total of 0 is for work that is too short to show.
    """
    if not total:
        yield lambda count: None
        return
    with progress_bar(total, False if _open_bars else _SHOW_STEPS.get()) as bar:
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            before, done = done, done + count
            bar.advance(count)
            if done * _LINES_PER_STEP // total > before * _LINES_PER_STEP // total:
                bar.stage(name)

        bar.stage(name)
        yield advance


class Summary(NamedTuple):
    """What a notebook shows of a result."""

    title: str
    lines: Sequence[str] = ()
    tables: Sequence[pd.DataFrame] = ()
    charts: Iterable[Any] = ()  # plotly figures, made only if they can be shown


class NotebookDisplay:
    """A base for results that a notebook shows as their `_summary`."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return _html(self._summary())

    def _ipython_display_(self) -> None:
        from IPython import get_ipython
        from IPython.display import display

        summary = self._summary()
        display({"text/html": _html(summary), "text/plain": repr(self)}, raw=True)
        if hasattr(get_ipython(), "kernel"):  # in a terminal, a chart would open a browser
            for chart in islice(summary.charts, _MOST_CHARTS):
                display(chart)


def _html(summary: Summary) -> str:
    parts = [f"<p><b>{escape(summary.title)}</b></p>", *(f"<p>{escape(line)}</p>" for line in summary.lines)]
    for table in filter(len, summary.tables):
        parts.append(table.to_html(index=False, na_rep="", max_rows=_MOST_ROWS, float_format="{:.3f}".format))
    # The classes keep MathJax from reading two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
