"""Printing for people and for programs."""

import json
import math
import re
import sys
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # stored text must not be able to drive the terminal


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(_CONTROL.sub(" ", text), style=style, soft_wrap=not sys.stdout.isatty())


def print_table(frame: pd.DataFrame, caption: str = "", most: int | None = None, digits: int | None = 3) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else f"{cell:.0f}" if cell.is_integer() else str(round(cell, digits or 15))
        return "" if cell is None else _CONTROL.sub(" ", str(cell))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(text(name), overflow="fold")
    for row in frame.iloc[:most].itertuples(index=False):
        table.add_row(*map(text, row))
    _console().print(table)
    if most is not None and len(frame) > most:
        caption = f"The first {most} of {len(frame):,} rows; --json and the report have the rest. {caption}"
    if caption:
        say(caption, "dim")


def print_json(value: Any) -> None:
    def plain(each: Any) -> Any:
        if isinstance(each, pd.DataFrame):
            return [plain(dict(zip(each.columns, row, strict=True))) for row in each.astype(object).to_numpy()]
        if isinstance(each, dict):
            return {key: plain(inner) for key, inner in each.items()}
        return None if each is pd.NA or (isinstance(each, float) and not math.isfinite(each)) else each

    print(json.dumps(plain(value), default=str, indent=1))
