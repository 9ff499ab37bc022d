"""Published shares: toplines and crosstabs, for when the respondents' own rows are not to be had."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from simworld.core.config import Document, Spec
from simworld.core.errors import InputError, listing, located
from simworld.core.io import pack, unpack
from simworld.core.text import lookup, normalise_label, normalise_name, require
from simworld.survey.io.readers import read_table
from simworld.survey.io.table import Table, parse
from simworld.survey.question import Question, Questions

FORMAT_VERSION = 2
_TOPLINE = ("", "all", "total", "overall", "everyone")
_BASES = ("n", "base", "unweighted base", "unweighted n", "sample size")  # a row of a wide table that counts people
_NEXT_TO_NONE = ("-", "*", "<1", "<1%")
_NAMED = ("question", "option", "share")


class Line(Spec):
    """One question's shares, among everyone or in one group.

    Args:
        question: The question's id or text.
        group: The value of each field that the group has, such as `{party: Democrat}`. Leave it out for everyone.
        n: How many people the shares rest on. Without it there is no interval.
        shares: Each option's share, as fractions or percentages.
        text: The question's wording, if `question` is an id. This key and those below are for a mind's `fit`.
        date: When it was asked.
        place: Where it was asked, or of whom.
        source: The poll that it comes from.
        block: The name of a set of related questions, which are held out together when a model is tested.
        ordered: Whether the options are a scale. By default the common English scales are recognised.
    """

    question: str
    group: dict[str, str] = {}
    n: Annotated[float, Field(gt=0)] | None = None
    shares: dict[str, str]
    text: str | None = None
    date: str | None = None
    place: str | None = None
    source: str | None = None
    block: str | None = None
    ordered: bool | None = None


class SharesSpec(Spec):
    """A file of published shares.

    Args:
        name: What reports call the source. By default it is the file's name.
        n: How many people were asked, for the lines about everyone that give no `n` of their own.
        date: When the questions were asked, for the lines that do not say.
        place: Where they were asked, for the lines that do not say.
        shares: A line for each question and group.
    """

    name: str | None = None
    n: Annotated[float, Field(gt=0)] | None = None
    date: str | None = None
    place: str | None = None
    shares: tuple[Line, ...]


class Published(NamedTuple):
    """A line's shares as fractions, in the order of a question's options."""

    group: dict[str, str]
    shares: np.ndarray  # for a multi-select, the share who selected each.
    n: float | None


@dataclass(frozen=True)
class Shares:
    """Published toplines and crosstabs, to pass as `compare_with` or as a mind's `fit`. `read_shares` makes them.

    Attributes:
        name: What reports call the source.
        lines: The shares of each question and group, as they were written.
        by_first_scales: Whether an earlier release stored them, so that only the scales that it knew are ordered.
    """

    name: str
    lines: tuple[Line, ...]
    by_first_scales: bool = False

    def of(self, question: Question) -> list[Published]:
        """Return the lines about a question, each with its `group`, `shares` and `n`.

        Args:
            question: The question, which a line names by its id, its `same_as` or its text.
        """
        names = set(map(normalise_name, [question.id, question.same_as or question.id, question.text]))
        lines = [line for line in self.lines if normalise_name(line.question) in names]
        return [Published(line.group, self.fractions(line, question), line.n) for line in lines]

    def check(self, questions: Questions) -> None:
        """Raise `InputError` if no line is about any of these questions, or if a line does not suit its question.

        Args:
            questions: The questions that a run asks.
        """
        if not [line for question in questions for line in self.of(question)]:
            named = dict.fromkeys(line.question for line in self.lines)
            raise InputError(f"{self.name} has shares for {listing(named)}, and none of those is asked.")

    def to_bytes(self) -> bytes:
        """Return the shares in the form in which a run stores them."""
        lines = [line.model_dump(exclude_none=True) for line in self.lines]
        about = {"name": self.name, "lines": lines, "by_first_scales": self.by_first_scales}
        return pack("set of shares", FORMAT_VERSION, about, {})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Shares":
        """Read stored shares.

        Args:
            data: What `to_bytes` returned.
        """
        about, _ = unpack("set of shares", FORMAT_VERSION, data)
        return cls(about["name"], tuple(map(Line.model_validate, about["lines"])), about.get("by_first_scales", True))

    def fractions(self, line: Line, question: Question) -> np.ndarray:
        """Return a line's shares as fractions, in the order of the question's options.

        Args:
            line: One of `lines`.
            question: The question that it is about.
        """
        place = f"{self.name}, question {line.question!r}" + "".join(f", {k} {v!r}" for k, v in line.group.items())
        if not question.kind.has_shares:
            raise InputError(f"{place}: published shares suit single choices and multi-selects, not {question.type}.")
        typed = {}
        for label, share in line.shares.items():
            typed[require(label, question.options, "option", place, key=normalise_label)] = share
        if absent := [label for label in question.options if label not in typed]:
            raise InputError(f"{place}: there is no share for {listing(absent)}. Add it, which may be 0.")
        shares = np.array([parse(typed[label].rstrip("% ").replace(",", "."), ".") for label in question.options])
        if (bad := np.flatnonzero(~(shares >= 0))).size:
            raise InputError(f"{place}: {typed[question.options[bad[0]]]!r} is not a share. Give a number, 0 or more.")
        if not question.kind.one_choice:
            if shares.max() > 1 or any("%" in share for share in typed.values()):
                shares /= 100
            if shares.max() > 1:
                raise InputError(f"{place}: a share is above 100%.")
            return shares
        # Rounding and unreported refusals take a few points off a published total.
        if not (0.9 <= shares.sum() <= 1.05 or 90 <= shares.sum() <= 105):
            raise InputError(f"{place}: the shares add up to {shares.sum():g}. They must add up to about 1 or 100.")
        return shares / shares.sum()


def read_shares(source: str | Path | Mapping[str, Any]) -> Shares:
    """Read published toplines and crosstabs, to compare a run with or for a mind to learn from.

    Args:
        source: A YAML file, a dict of the same keys, or a table. A table has the columns `question`, `option` and
            `share`, perhaps `n`, and one for each field that people are grouped by. In place of `share` it may have
            a column for each group, such as `Total` and `party: Democrat`.
    """
    if isinstance(source, Mapping):
        spec, name = SharesSpec(**source), "published shares"
    else:
        path = Path(source)
        spec = Document(path).parse(SharesSpec) if path.suffix.lower() in (".yaml", ".yml") else _from_table(path)
        name = path.name
    lines = [line if line.n or line.group else line.model_copy(update={"n": spec.n}) for line in spec.shares]
    shared = spec.model_dump(include={"date", "place"}, exclude_none=True)
    if shared:
        lines = [Line.checked(**shared | line.model_dump(exclude_none=True)) for line in lines]
    return Shares(spec.name or name, tuple(lines))


def holds_shares(path: Path) -> bool:
    """Whether a file is of published shares, and not a survey file or a table of respondents."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return lookup("shares", Document(path).data) is not None
    if path.suffix.lower() == ".json":  # a survey file, since JSON is YAML
        return False
    columns = read_table(path, expected=_NAMED).columns
    return bool(lookup("share", columns) or (lookup("question", columns) and lookup("option", columns)))


def joined(several: Sequence[Shares]) -> Shares:
    """As one. Each line keeps the name of its own as its source."""
    if len(several) == 1:
        return several[0]
    lines = (line.model_copy(update={"source": line.source or each.name}) for each in several for line in each.lines)
    return Shares(" and ".join(each.name for each in several), tuple(lines))


def _from_table(path: Path) -> SharesSpec:
    """Any column besides question, option, share and n is a field, and is empty or "all" on a topline's rows."""
    table = read_table(path, expected=_NAMED)
    if not lookup("share", table.columns) and any(normalise_label(name) in _TOPLINE for name in table.columns):
        return _from_wide_table(path, table)
    named = [table[name] for name in _NAMED]
    size = lookup("n", table.columns)
    fields = [name for name in table.columns if name not in (size, *(column.name for column in named))]
    sizes = table[size].cells() if size else [""] * len(table)
    columns = [column.cells() for column in (*named, *(table[name] for name in fields))]
    lines: dict[tuple[str, ...], dict[str, Any]] = {}
    for row, n, id, label, value, *values in zip(table.row_numbers, sizes, *columns, strict=True):
        if not value and not (id and label):  # a heading or a footnote
            continue
        group = {name: each for name, each in zip(fields, values, strict=True) if normalise_label(each) not in _TOPLINE}
        key = (normalise_name(id), *(f"{field}={normalise_label(each)}" for field, each in group.items()))
        line = lines.setdefault(key, {"question": id, "group": group, "shares": {}})
        if lookup(label, line["shares"], key=normalise_label):
            raise InputError(f"{path}, row {row}: {label!r} of {id!r} has a share already. Keep one.")
        if not id:
            raise InputError(f"{path}, row {row}: the `question` is empty. Repeat it on each of its rows.")
        line["shares"][label] = value
        if n:
            line["n"] = n.replace(",", "")
    with located(path):
        return SharesSpec(shares=list(lines.values()))  # type: ignore[arg-type]


def _from_wide_table(path: Path, table: Table) -> SharesSpec:
    """A banner, as pollsters print it: the column of totals, and after it a column for each group."""
    names = list(table.columns)
    first = next(n for n, name in enumerate(names) if normalise_label(name) in _TOPLINE)
    fixed = [table[name].name for name in _NAMED[:2]]
    size = lookup("n", names)
    shared = [name for name in names[:first] if name not in (*fixed, size)]
    rows = pd.DataFrame({name: column.cells() for name, column in table.columns.items()}, table.row_numbers)
    rows[fixed[0]] = rows[fixed[0]].replace("", None).ffill().fillna("")  # printed once, above its options
    lines: dict[tuple[str, ...], dict[str, Any]] = {}
    for name in (name for name in names[first:] if name not in (*fixed, size)):
        field, _, value = (
            name.replace("=", ":", 1).partition(":") if re.search(r"\w\s*[:=]", name) else ("group", "", name)
        )
        group = {} if name == names[first] else {field.strip(): value.strip()}
        for row, id, label, share, n, *about in rows[[*fixed, name, size or name, *shared]].itertuples():
            if not share:
                continue
            own = group | {key: each for key, each in zip(shared, about, strict=True) if each}
            line = lines.setdefault((normalise_name(id), name, *about), {"question": id, "group": own, "shares": {}})
            if normalise_label(label) in _BASES:
                line["n"] = share.replace(",", "")
            elif lookup(label, line["shares"], key=normalise_label):
                raise InputError(f"{path}, row {row}: {label!r} of {id!r} has a share already. Keep one.")
            else:
                line["shares"][label] = "0" if share in _NEXT_TO_NONE else share
            if size and n and not group:
                line["n"] = n.replace(",", "")
    with located(path):
        return SharesSpec(shares=list(lines.values()))  # type: ignore[arg-type]
