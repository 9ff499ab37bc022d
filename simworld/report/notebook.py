"""Showing a result in a notebook, as text, tables and charts."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

_MOST_ROWS, _MOST_CHARTS = 30, 4


class Glance(NamedTuple):
    title: str
    lines: Sequence[str] = ()
    tables: Sequence[pd.DataFrame] = ()
    charts: Iterable[Any] = ()  # plotly figures, made only if they can be shown


class Shown:
    def _glance(self) -> Glance:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return _html(self._glance())

    def _ipython_display_(self) -> None:
        from IPython import get_ipython
        from IPython.display import display

        glance = self._glance()
        display({"text/html": _html(glance), "text/plain": repr(self)}, raw=True)
        if hasattr(get_ipython(), "kernel"):  # in a terminal, a chart would open a browser
            for chart in islice(glance.charts, _MOST_CHARTS):
                display(chart)


def _html(glance: Glance) -> str:
    lines = [f"<p><b>{escape(glance.title)}</b></p>", *(f"<p>{escape(line)}</p>" for line in glance.lines)]
    settings: dict[str, Any] = {"index": False, "na_rep": "", "max_rows": _MOST_ROWS, "float_format": "{:.3f}".format}
    tables = [each.to_html(**settings) for each in glance.tables if len(each)]
    # The classes keep MathJax from reading two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join([*lines, *tables])}</div>'
