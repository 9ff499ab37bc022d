"""Reading the results of real experiments."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing, located
from simworld.core.metrics import effective_size
from simworld.core.text import lookup, normalise_label, normalise_name, repeated, require
from simworld.survey.io.readers import read_table
from simworld.survey.io.table import Table, read_numbers
from simworld.survey.outcome import Outcome
from simworld.survey.question import Question
from simworld.survey.scales import is_scale

Source: TypeAlias = str | Path | pd.DataFrame

AGREEMENT = ("Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree")
_NAMES = {
    "message": ("message", "condition", "arm", "treatment"),
    "experiment": ("experiment", "issue", "study"),
    "statement": ("statement", "stance"),
    "se": ("se", "standard_error", "std_error"),
}
_EXPECTED = ("effect", "se", "text", "text_a", "text_b", "question", "answer", *_NAMES["message"])
_UNCLEAR = 2  # if no effect is larger, they may as well be shares, or steps of a short scale, as points in 100
_WORDING = ("text_a", "text_b", "options", "shares_a", "shares_b")
_SIZES = ("n_a", "n_b")


class RealEffects(NamedTuple):
    """The effects of some messages against one control, on a scale of 0 to 1."""

    messages: list[str]
    effects: np.ndarray
    covariance: np.ndarray
    about: str
    control: float | None = None  # its mean, if the table has each respondent's answer


def read_results(source: Source, outcome: Outcome, names: Sequence[str], scale: float | None) -> RealEffects:
    """A table with a row for each respondent or for each message. `names` are the control's and then the messages'."""
    table = read_table(source, expected=_EXPECTED)
    column = _name(table, "message") or "message"
    pairs = zip(table.row_numbers, table[column].cells(), strict=True)
    found = np.array([require(cell, names, "message", f"{table.source}, row {row}") for row, cell in pairs])
    if _name(table, "answer"):
        return _of_respondents(table, found, outcome, names)
    if not _name(table, "effect"):
        raise InputError(
            f"{table.source} needs the column `answer`, with a row for each respondent, or else `effect` and `se`, "
            "with a row for each message."
        )
    if again := repeated(found):
        raise InputError(f"{table.source}: the message {again[0]!r} has two rows. Keep one.")
    if (found == names[0]).all():
        raise InputError(f"{table.source} has no message but the control. Add a row for each that was tested.")
    if np.nan_to_num(_numbers(table, "effect", needed=False))[found == names[0]].any():
        raise InputError(
            f"{table.source}: the control has an `effect`. Give each message's difference from the control."
        )
    table.leave_out(found == names[0])
    effects, errors, _ = _effects(table, scale)
    messages = found[found != names[0]].tolist()
    return RealEffects(messages, effects, np.diag(errors**2), f"a real experiment on {listing(messages)}")


def holds_experiments(path: Path) -> bool:
    """Whether a file is a table of texts and their real effects."""
    if path.suffix.lower() in (".yaml", ".yml", ".json") or not path.is_file():
        return False
    table = read_table(path, expected=(*_EXPECTED, "option", "share"))
    return bool(_name(table, "effect") or _name(table, "text_b")) and not _name(table, "option")


def read_experiments(source: Source, scale: float | None) -> pd.DataFrame:
    """A row for each message or pair of wordings, with its `kind`, `experiment`, `question`, `text`, `real` and `se`.

    `start` is the control's mean place for a message, or NaN, and the first wording's shares for a pair.
    """
    table = read_table(source, expected=_EXPECTED)
    return pd.DataFrame(_wordings(table) if _name(table, "text_b") else _messages(table, scale))


def _letters(name: object) -> str:
    """So that "Control mean" is control_mean."""
    return re.sub(r"[\s_.-]", "", normalise_name(name))


def _name(table: Table, name: str) -> str | None:
    return next(
        (found for each in _NAMES.get(name, [name]) if (found := lookup(each, table.columns, key=_letters))), None
    )


def _cells(table: Table, name: str, needed: bool = True) -> np.ndarray:
    if not (found := _name(table, name)) and not needed:
        return np.full(len(table), "", object)
    column = table[found or name]
    if needed:
        table.refuse(column, [column.values.index("")], "a value is missing", "Fill it in, or remove the row.")
    return column.cells()


def _numbers(table: Table, name: str, positive: bool = False, needed: bool = True) -> np.ndarray:
    if not any(_cells(table, name, needed)):
        return np.full(len(table), np.nan)
    column = table[_name(table, name) or name]
    if name in _SIZES:  # a count of people has no decimals
        column = replace(column, values=[re.sub(r"[.,](?=\d{3}\b)", "", each) for each in column.values])
    fixes = "Write a plain number.", "Write it with two decimal places, or with four."
    numbers = read_numbers(table, column, np.array(column.values) == "", None, *fixes)
    if positive:
        table.refuse(column, np.flatnonzero(numbers <= 0), "it must be above 0", "Correct it, or remove the row.")
    return numbers[column.codes]


def _effects(table: Table, scale: float | None) -> tuple[np.ndarray, np.ndarray, float]:
    effects, errors = _numbers(table, "effect"), _numbers(table, "se", positive=True)
    if scale is None and max(np.abs(effects).max(), errors.max()) <= _UNCLEAR:
        raise InputError(
            f"{table.source}: the effects are so small that they may not be points in 100. Give `scale`, the distance "
            "from one end of the outcome to the other: 1 for shares, 4 for a scale of 1 to 5, or 100."
        )
    scale = 100 if scale is None else scale
    if not np.abs(effects).max() <= scale:
        raise InputError(f"{table.source}: an effect of {np.abs(effects).max():g} is more than the `scale`, {scale:g}.")
    return effects / scale, errors / scale, scale


def _of_respondents(table: Table, read: np.ndarray, outcome: Outcome, names: Sequence[str]) -> RealEffects:
    column, options = table["answer"], outcome.question.options
    known = [lookup(column.label(each), options, key=normalise_label) for each in column.values]
    unknown = [n for n, each in enumerate(known) if each is None and column.values[n]]
    table.refuse(column, unknown, "not an option", f"Write one of {listing(options, 12)}, or leave the cell empty.")
    values = np.array([np.nan if each is None else outcome.values[options.index(each)] for each in known])[column.codes]
    weights = _numbers(table, "weight", positive=True) if _name(table, "weight") else np.ones(len(table))
    rows = {name: own for name in names if (own := (read == name) & ~np.isnan(values)).any()}
    if names[0] not in rows or len(rows) < 2:
        raise InputError(f"{table.source} needs answers from the group {names[0]!r}, and from at least one other.")
    means = np.array([np.average(values[own], weights=weights[own]) for own in rows.values()])
    sizes = np.array([effective_size(weights[own]) for own in rows.values()])
    # One variance serves all groups. One more answer at each end keeps it above 0 where a few people all agree.
    squares = sum(((values[own] - mean) ** 2).sum() for own, mean in zip(rows.values(), means, strict=True))
    count = int(sum(own.sum() for own in rows.values()))
    errors = (squares + 0.5) / (count - len(rows) + 2) / sizes
    about = f"a real experiment on {count:,} people"
    return RealEffects(list(rows)[1:], means[1:] - means[0], np.diag(errors[1:]) + errors[0], about, float(means[0]))


def _messages(table: Table, scale: float | None) -> Iterator[dict[str, object]]:
    if not (_name(table, "question") or _name(table, "statement")):
        raise InputError(
            f"{table.source} needs the column `question`, or a `statement` that people agreed with or not."
        )
    effects, errors, scale = _effects(table, scale)
    means, lowest = (_numbers(table, name, needed=False) for name in ("control_mean", "lowest"))
    if scale not in (1, 100) and (np.isnan(lowest) & ~np.isnan(means)).any():
        raise InputError(
            f"{table.source}: a scale of length {scale:g} may begin at 0 or at 1, so `control_mean` is unclear. Add "
            "the column `lowest`, with the number of the first option."
        )
    starts = (means - np.nan_to_num(lowest)) / scale
    if (outside := np.flatnonzero((starts <= 0) | (starts >= 1))).size:
        raise InputError(
            f"{table.source}, row {table.row_numbers[outside[0]]}: `control_mean` must lie between the ends of the "
            "scale. If that does not begin at 0, give its first number in the column `lowest`."
        )
    if _name(table, "question"):
        texts, options = _cells(table, "question"), _cells(table, "options")
    else:
        texts = np.array([f"Do you agree or disagree? {each.rstrip('.')}." for each in _cells(table, "statement")])
        options = np.full(len(table), ";".join(AGREEMENT))
    experiments = _cells(table, "experiment") if _name(table, "experiment") else texts
    first: dict[str, tuple[str, Question]] = {}
    for n, text in enumerate(_cells(table, "text")):
        with located(f"{table.source}, row {table.row_numbers[n]}"):
            question = Question.checked(id="question", text=texts[n], options=_listed(options[n]), ordered=True)
            name, asked = first.setdefault(normalise_name(experiments[n]), (experiments[n], question))
            if _wording(asked) != _wording(question):
                raise InputError(f"the experiment {name!r} has another question here. Give each question its own name.")
        row = {"kind": "message", "experiment": name, "question": asked, "text": text, "start": starts[n]}
        yield row | {"real": effects[n], "se": errors[n]}


def _wordings(table: Table) -> Iterator[dict[str, object]]:
    """Rows with the same two texts, such as the years of a survey, are pooled."""
    first, second, options, *shares = (_cells(table, name) for name in _WORDING)
    sizes = np.column_stack([_numbers(table, name, positive=True) for name in _SIZES])
    names, goals = _cells(table, "experiment", needed=False), _cells(table, "goal", needed=False)
    pairs: dict[tuple[object, ...], list[tuple[int, Question, np.ndarray]]] = {}
    for n, row in enumerate(table.row_numbers):
        with located(f"{table.source}, row {row}"):
            labels = _listed(options[n])
            question = Question.checked(id="question", text=first[n], options=labels, ordered=is_scale(labels))
            both = np.array([_shares(each[n], len(labels)) for each in shares])
        pairs.setdefault((_wording(question), normalise_name(second[n])), []).append((n, question, both))
    for number, rows in enumerate(pairs.values(), 1):
        (n, question, _), counts = rows[0], sizes[[each[0] for each in rows]]
        with located(f"{table.source}, row {table.row_numbers[n]}"):
            goal = question.position(goals[n]) if goals[n] else 0
        # Both wordings have the same weight in a year, or a change over time would pass for an effect.
        weights = 1 / (1 / counts).sum(axis=1)
        weights, by_row = weights / weights.sum(), np.array([each[2] for each in rows])
        pooled, own = np.tensordot(weights, by_row, 1), by_row[:, :, goal]
        error = np.sqrt(weights**2 @ (own * (1 - own) / counts).sum(axis=1))
        found = {"kind": "wording", "experiment": names[n] or f"pair {number}", "question": question, "text": second[n]}
        found |= {"start": pooled[0], "goal": question.options[goal]}
        yield found | {"real": pooled[1, goal] - pooled[0, goal], "se": error}


def _wording(question: Question) -> tuple[str, ...]:
    return normalise_name(question.text), *map(normalise_label, question.options)


def _listed(cell: str) -> list[str]:
    """A JSON list, or values parted by semicolons, bars or commas."""
    try:
        if isinstance(found := json.loads(cell), list):
            return [str(each) for each in found]
    except ValueError:
        pass
    separator = next((each for each in ";|" if each in cell), ",")
    return [each.strip(" '\"") for each in cell.strip("[]").split(separator) if each.strip()]


def _shares(cell: str, count: int) -> np.ndarray:
    try:
        shares = np.array([float(each.rstrip("% ").replace(",", ".")) for each in _listed(cell)])
    except ValueError:
        shares = np.zeros(0)
    total = shares.sum()
    if len(shares) != count or not shares.min() >= 0 or not (0.9 <= total <= 1.05 or 90 <= total <= 105):
        raise InputError(f"{cell[:60]!r} must be {count} shares that add up to 1 or 100, parted by semicolons.")
    return shares / total
