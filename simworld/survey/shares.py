"""Published shares: toplines and crosstabs, for when the respondents' own rows are not to be had."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from simworld.core.config import Document, Spec
from simworld.core.errors import InputError, listing
from simworld.core.io import pack, unpack
from simworld.core.text import lookup, normalise_label, normalise_name, require
from simworld.survey.io.readers import read_table
from simworld.survey.io.table import parse
from simworld.survey.question import Question, Questions

FORMAT_VERSION = 1
_TOPLINE = ("", "all", "total", "overall", "everyone")


class Line(Spec):
    """One question's shares, among everyone or in one group."""

    question: str
    group: dict[str, str] = {}
    n: Annotated[float, Field(gt=0)] | None = None
    shares: dict[str, str]


class SharesSpec(Spec):
    name: str | None = None
    n: Annotated[float, Field(gt=0)] | None = None  # for toplines that give none of their own
    shares: tuple[Line, ...]


class Published(NamedTuple):
    group: dict[str, str]
    shares: np.ndarray  # by option. For a multi-select, the share who selected each.
    n: float | None


@dataclass(frozen=True)
class Shares:
    name: str
    lines: tuple[Line, ...]

    def of(self, question: Question) -> list[Published]:
        """The lines about a question, which they name by id."""
        names = {
            normalise_name(question.id),
            normalise_name(question.same_as or question.id),
            normalise_name(question.text),
        }
        lines = [line for line in self.lines if normalise_name(line.question) in names]
        return [Published(line.group, self._fractions(line, question), line.n) for line in lines]

    def check(self, questions: Questions) -> None:
        if not [line for question in questions for line in self.of(question)]:
            named = dict.fromkeys(line.question for line in self.lines)
            raise InputError(f"{self.name} has shares for {listing(named)}, and none of those is asked.")

    def to_bytes(self) -> bytes:
        lines = [line.model_dump() for line in self.lines]
        return pack("set of shares", FORMAT_VERSION, {"name": self.name, "lines": lines}, {})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Shares":
        about, _ = unpack("set of shares", FORMAT_VERSION, data)
        return cls(about["name"], tuple(map(Line.model_validate, about["lines"])))

    def _fractions(self, line: Line, question: Question) -> np.ndarray:
        place = f"{self.name}, question {line.question!r}" + "".join(f", {k} {v!r}" for k, v in line.group.items())
        if not question.kind.has_shares:
            raise InputError(f"{place}: published shares suit single choices and multi-selects, not {question.type}.")
        typed = {
            require(label, question.options, "option", place, key=normalise_label): share
            for label, share in line.shares.items()
        }
        if absent := [label for label in question.options if label not in typed]:
            raise InputError(f"{place}: there is no share for {listing(absent)}. Add it, which may be 0.")
        shares = np.array([parse(typed[label].rstrip("% ").replace(",", "."), ".") for label in question.options])
        if (bad := np.flatnonzero(~(shares >= 0))).size:
            raise InputError(f"{place}: {typed[question.options[bad[0]]]!r} is not a share. Give a number, 0 or more.")
        if not question.kind.one_choice:
            shares /= 100 if shares.max() > 1 or any("%" in share for share in typed.values()) else 1
            if shares.max() > 1:
                raise InputError(f"{place}: a share is above 100%.")
            return shares
        # Rounding and unreported refusals take a few points off a published total.
        if not (0.9 <= shares.sum() <= 1.05 or 90 <= shares.sum() <= 105):
            raise InputError(f"{place}: the shares add up to {shares.sum():g}. They must add up to about 1 or 100.")
        return shares / shares.sum()


def read_shares(source: str | Path | Mapping[str, Any]) -> Shares:
    """Read shares from YAML, a dict of the same keys, or a table with the columns question, option and share."""
    if isinstance(source, Mapping):
        spec, name = SharesSpec.checked(**source), "published shares"
    else:
        path = Path(source)
        spec = Document(path).parse(SharesSpec) if path.suffix.lower() in (".yaml", ".yml") else _from_table(path)
        name = path.name
    lines = [line if line.n or line.group else line.model_copy(update={"n": spec.n}) for line in spec.shares]
    return Shares(spec.name or name, tuple(lines))


def _from_table(path: Path) -> SharesSpec:
    """Any column besides question, option, share and n is a field, and is empty or "all" on a topline's rows."""
    table = read_table(path, expected=("question", "option", "share"))
    question, option, share = (table[name] for name in ("question", "option", "share"))
    size = table[name] if (name := lookup("n", table.columns)) else None
    fields = [each for each in table.columns.values() if all(each is not c for c in (question, option, share, size))]
    lines: dict[tuple[str, ...], dict[str, Any]] = {}
    sizes = size.cells() if size else [""] * len(table)
    cells = zip(table.row_numbers, sizes, *(each.cells() for each in (question, option, share, *fields)), strict=True)
    for row, n, id, label, value, *values in cells:
        group = {
            field.name: each
            for field, each in zip(fields, values, strict=True)
            if normalise_label(each) not in _TOPLINE
        }
        key = (normalise_name(id), *(f"{field}={normalise_label(each)}" for field, each in group.items()))
        line = lines.setdefault(key, {"question": id, "group": group, "shares": {}})
        if lookup(label, line["shares"], key=normalise_label):
            raise InputError(f"{path}, row {row}: {label!r} of {id!r} has a share already. Keep one.")
        line["shares"][label] = value
        if n:
            line["n"] = n.replace(",", "")
    try:
        return SharesSpec.checked(shares=list(lines.values()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
