"""Banner tables laid out for people to read: in a frame, a terminal, a report or Excel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError
from simworld.core.io import replacing
from simworld.evaluate.crosstab import Banners, Nets, cells
from simworld.report import summary
from simworld.report.writers import EXCEL_COLUMNS, Table, excel_cell, writer_for
from simworld.store.reader import StoredRun

CAPTION = (
    "The answers are simulated. Shares are in percent, with any 95% interval in brackets. Real respondents are those "
    "of the group who answered. Worth is the size of a random sample of the group that would be as precise."
)
_BASES = {"respondents": "Base: real respondents", "worth": "Base: worth", "personas": "Base: personas"}
_GROUP = ["banner", "group"]


class Block(NamedTuple):
    """The table of one question at one moment."""

    question: str
    title: str
    cells: pd.DataFrame

    @property
    def groups(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(zip(self.cells["banner"], self.cells["group"], strict=True)))

    def grid(self, column: str) -> pd.DataFrame:
        """Rows by groups."""
        rows = self.cells.drop_duplicates(["kind", "row"]).set_index(["kind", "row"]).index
        return self.cells.pivot(index=["kind", "row"], columns=_GROUP, values=column).reindex(rows, columns=self.groups)

    def bases(self) -> pd.DataFrame:
        """The least of each group's rows."""
        least = self.cells.groupby(_GROUP, sort=False)[list(_BASES)].min().reindex(self.groups)
        return least.T.rename(_BASES).dropna(how="all").round()

    def text(self) -> pd.DataFrame:
        """With the rows' names in a first column."""
        shown = Block(self.question, self.title, self.cells.assign(text=list(map(_text, self.cells.itertuples()))))
        bases = self.bases().map(lambda size: "" if pd.isna(size) else f"{size:,.0f}")
        table = pd.concat([shown.grid("text").droplevel("kind").fillna(""), bases])
        table.columns = [f"{banner}: {group}" if banner else group for banner, group in self.groups]
        return table.rename_axis("answer").reset_index(allow_duplicates=True)


@dataclass
class Crosstab(NotebookDisplay):
    """A run's answers as banner tables, from `Run.crosstab`.

    Attributes:
        frame: A row for each cell. Its `kind` is share, net or mean, and `value`, `low` and `high` are the estimate and
            its 95% interval. `respondents` is how many real people of the group answered, and `worth` how many the
            estimate is as good as.
        texts: Each question's wording, by its id.
        notes: What a reader should know before trusting the tables.
    """

    frame: pd.DataFrame
    texts: dict[str, str]
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """The tables as text, one below the other, with a column for each group."""
        parts = {block.title: block.text().set_index("answer") for block in blocks(self)}
        return pd.concat(parts, names=["question"]).fillna("") if parts else pd.DataFrame()

    def export(self, path: str | Path) -> Path:
        """Write the tables for another program, and give the file's path.

        Args:
            path: The file to write. An .xlsx file gets the tables as they are printed, and `frame` on a second sheet.
                A .csv, .tsv, .parquet, .sav or .dta file gets `frame`.
        """
        path = Path(path)
        write = writer_for(path)
        with replacing(path) as temporary:
            if path.suffix.lower() == ".xlsx":
                _excel(self, temporary)
            else:
                write(Table(self.frame, about=(CAPTION, *self.notes), mark="yes"), temporary)
        return path

    def __repr__(self) -> str:
        tables = (f"{block.title}\n{block.text().to_string(index=False)}" for block in blocks(self))
        return "\n\n".join([*tables, CAPTION])

    def _summary(self) -> Summary:
        return Summary("Crosstab", [CAPTION, *self.notes], [self.table.reset_index()])


def crosstab(run: StoredRun, by: Banners, questions: str | Sequence[str] = (), nets: Nets | None = None) -> Crosstab:
    """See `Run.crosstab`."""
    texts = {question.id: question.text for question in run.questions}
    return Crosstab(cells(run, by, questions, nets), texts, summary.notes(run))


def blocks(tables: Crosstab) -> Iterator[Block]:
    """In the order of the questions."""
    talks = tables.frame["round"].any()
    for id, own in tables.frame.groupby("question", sort=False):
        for (arm, round), part in own.groupby(["arm", "round"], sort=False):
            when = f" (after {arm})" if round else " (at the start)" if talks else ""
            yield Block(str(id), f"{id}. {tables.texts[str(id)]}{when}", part)


def _text(cell: Any) -> str:
    numbers = (cell.value, cell.low, cell.high)
    value, low, high = (f"{each:z,.2f}" if cell.kind == "mean" else f"{100 * each:.0f}" for each in numbers)
    return value if pd.isna(cell.low) else f"{value} ({low} to {high})"


def _excel(tables: Crosstab, path: Path) -> None:
    """Estimates are numbers, so that they can be charted. Each has its interval in the row below."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    if (count := len(tables.frame.drop_duplicates(_GROUP))) >= EXCEL_COLUMNS:
        raise InputError(f"{count:,} groups do not fit side by side in Excel. Use .csv or .parquet.")
    book, bold, quiet = Workbook(write_only=True), Font(bold=True, size=11), Font(color="666666", size=9)
    sheet, right = book.create_sheet("tables"), Alignment(horizontal="right", wrap_text=True)
    plain, left = Font(size=11), Alignment()
    sheet.freeze_panes = "B1"
    for column in range(count + 1):
        sheet.column_dimensions[get_column_letter(column + 1)].width = 15 if column else 48

    def add(name: str, values: Sequence[Any] = (), font: Font | None = None, format: str = "General") -> None:
        row = [excel_cell(sheet, value, styled=True) for value in (name, *values)]
        for n, cell in enumerate(row):
            cell.font, cell.number_format, cell.alignment = font or plain, format, right if n else left
        sheet.append(row)

    add(CAPTION.replace("in brackets", "below them"))
    for block in blocks(tables):
        add("")
        add(block.title, font=bold)
        add(f"Rests on {block.cells['basis'].iloc[0] or 'a mind of your own'}.", font=quiet)
        for names in zip(*block.groups, strict=True):
            add("", names, bold)
        values, lows, highs = map(block.grid, ("value", "low", "high"))
        for (kind, name), own, low, high in zip(values.index, *map(np.array, (values, lows, highs)), strict=True):
            add(name, own.tolist(), None if kind == "share" else bold, "0.00" if kind == "mean" else "0%")
            if not np.isnan(low).all():
                form = "{:z.2f} to {:z.2f}" if kind == "mean" else "{:.0%} to {:.0%}"
                add(
                    "95% interval",
                    ["" if np.isnan(a) else form.format(a, b) for a, b in zip(low, high, strict=True)],
                    quiet,
                )
        for name, sizes in block.bases().iterrows():
            add(str(name), sizes.tolist(), quiet, "#,##0")
    for title, rows in (
        ("cells", [tables.frame.columns, *tables.frame.to_numpy()]),
        ("notes", [[x] for x in tables.notes]),
    ):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([excel_cell(sheet, value) for value in row])
    book.save(path)
