"""Guessing questions, with their types and options, from what their columns hold."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from simworld.core.text import fold, repeated
from simworld.survey.question import MAX_OPTIONS, MAX_TEXT, is_non_answer
from simworld.survey.scales import scale_order
from simworld.survey.tables.numbers import is_number, parse
from simworld.survey.tables.table import Column

_PLACEHOLDER = re.compile(r"na|n/a|nan|null|\.|-\d+|9[789]|99+[789]")
_WRITTEN_FOR_EMPTY = ("NA", "NaN", "nan", "#N/A", "#NULL!")  # by R, pandas, Excel and SPSS
MOST_OPTIONS = 15

Entry = list[tuple[str, Any, str]]  # keys, their values, and what was guessed about each


def held_values(column: Column) -> list[str]:
    """The values that rows hold, most common first, one spelling of each, without the file's own missing codes."""
    counts = column.counts
    found: dict[str, str] = {}
    for at in np.argsort(-counts, kind="stable"):
        if counts[at] and column.values[at] and fold(column.values[at]) not in column.missing:
            found.setdefault(fold(column.values[at]), column.values[at])
    return list(found.values())


def as_number(value: str) -> float:
    return parse(value, ".") if "," not in value or "." in value else parse(value, ",")


def split_numbers(column: Column) -> tuple[list[str], list[str]] | None:
    """A column of numbers as its real values and those that look like codes for no answer. Otherwise None."""
    values = held_values(column)
    plain = [v for v in values if not _PLACEHOLDER.fullmatch(fold(v))]
    if not plain or not all(map(is_number, plain)):
        return None
    low, high = min(map(as_number, plain)), max(map(as_number, plain))

    def stands_apart(value: str) -> bool:
        if fold(value) in column.labels or not is_number(value):
            return fold(value) not in column.labels
        number = as_number(value)
        return number > 2 * high or (number < 0 <= low and not (low == 0 and f"{-number:g}" in values and high <= 3))

    codes = [v for v in values if _PLACEHOLDER.fullmatch(fold(v)) and stands_apart(v)]
    return sorted(set(values) - set(codes), key=as_number), codes


def blanks(column: Column) -> list[str]:
    return [value for value in held_values(column) if value in _WRITTEN_FOR_EMPTY]


def guess_questions(columns: list[Column], left_out: list[str]) -> Iterator[Entry]:
    taken: set[str] = set()

    def start(name: str, text: str) -> Entry:
        stem = name if len(name) <= 32 else "_".join(re.findall(r"\w+", name.lower())[-5:])[:40] or "q"
        id = next(each for n in range(1, 10**6) if fold(each := stem + f"_{n}" * (n > 1)) not in taken)
        taken.add(fold(id))
        return [
            ("id", id, ""),
            ("text", (text or name)[:MAX_TEXT], "" if text or " " in name else "write the question"),
        ]

    for _, members in groupby(columns, lambda c: (c.block, c.text) if c.kind == "item" else c.name):
        group = list(members)
        name, text = group[0].block or group[0].text, group[0].text
        if _are_ranks(group):
            guess = ("type", "ranking", "nobody gives two of these columns the same number")
            yield [*start(name, text), guess, ("columns", {column.name: column.item for column in group}, "")]
            continue
        # Exported as codes, SurveyMonkey ticks each column with the number of its option.
        marks = [value for column in group for value in held_values(column)]
        numbered = len(set(marks)) == len(marks) == len(group) and all(map(is_number, marks))
        ticks = [column for column in group if column.kind == "item" and (numbered or _is_tick(column))]
        if len(ticks) > 1 and not repeated(column.item for column in ticks):
            guess = ("type", "multi", "each of these columns is ticked or not")
            labels = ("columns", {column.name: column.item for column in ticks}, "")
            yield [*start(name, text), guess, labels, ("selected", marks if numbered else [], "")]
            group = [column for column in group if column.name not in {tick.name for tick in ticks}]
        # The rows of a grid share one scale, even where nobody chose some point of it in one row.
        scale = _scale(group)
        block = start(name, text)[0][1] if len(group) > 1 else ""
        for column in group:
            entry = start(column.name, column.wording)
            answers = _answers(column, scale)
            if answers[-1][0] == "open" and column.kind != "text" and len(held_values(column)) < 2:
                left_out.append(f"#   {column.name[:80]}: one value only")
                continue
            named = ("column", column.name if column.name != entry[0][1] else "", "")
            yield [*entry, named, ("block", block, ""), *answers]


def _scale(group: list[Column]) -> list[str] | None:
    labels = {
        fold(value): value for column in group for value in held_values(column) if value not in _WRITTEN_FOR_EMPTY
    }
    return scale_order(list(labels.values())) if len(labels) <= 2 * MOST_OPTIONS else None


def _is_tick(column: Column) -> bool:
    values = set(map(fold, held_values(column)))
    return values in ({fold(column.item)}, {"1"}, {"0"}, {"0", "1"})


def _are_ranks(group: list[Column]) -> bool:
    places = {str(place): place for place in range(1, len(group) + 1)}
    if (
        len(group) < 3
        or all(len(held_values(column)) < 2 for column in group)
        or repeated(column.item for column in group)
    ):
        return False
    if not all(fold(value) in places for column in group for value in column.values if value):
        return False
    ranks = np.sort([np.array([places.get(fold(v), 0) for v in column.values])[column.codes] for column in group], 0)
    return ranks.max() > 1 and not ((ranks[1:] == ranks[:-1]) & (ranks[1:] > 0)).any()


def _answers(column: Column, scale: list[str] | None) -> Entry:
    values = [value for value in held_values(column) if value not in _WRITTEN_FOR_EMPTY]
    numbers, codes = split_numbers(column) or ([], blanks(column))
    missing = ("missing", codes, "these look like codes for no answer")
    # A labelled "Don't know" is an answer, even where the file marks it as missing.
    labels = {
        code: label for code, label in column.labels.items() if code not in column.missing or is_non_answer(label)
    }
    many = len(numbers) > MOST_OPTIONS or column.kind == "text" or any(as_number(value) % 1 for value in numbers)
    if numbers and many and not all(fold(value) in labels for value in numbers):
        codes = codes + [code for code, label in labels.items() if is_non_answer(label)]
        return [("type", "numeric", "many different numbers"), ("missing", codes, missing[2])]
    if numbers or labels:
        options = {fold(value): value for value in numbers or values} | labels
        if all(map(is_number, options)):
            options = dict(sorted(options.items(), key=lambda pair: as_number(pair[0])))
        on_scale = {label for label in options.values() if not is_non_answer(label)}
        if 2 <= len(set(options.values())) <= MAX_OPTIONS:
            guess = "" if labels else "the file has only codes, so write in their labels"
            return [
                ("options", options, guess),
                ("ordered", len(on_scale) > 2 or "", "in the order of the codes"),
                missing,
            ]
    lists = {tuple(sorted(part.strip() for part in value.split(";") if part.strip())) for value in values}
    if len(values) > 1 and len(lists) == 1 and len(ranked := list(min(lists))) > 1 and not repeated(ranked):
        return [("type", "ranking", "every cell lists the same options"), ("options", ranked, ""), missing]
    if listed := _listed_options(values):
        return [("type", "multi", "cells hold lists"), ("options", listed, "most common first"), missing]
    if numbers:  # one number and a code, such as 1 and -1, are a tick and its absence
        missing = ("missing", blanks(column), missing[2])
    elif scale and values and column.kind != "text":
        ordered = sum(not is_non_answer(label) for label in scale) > 2
        return [("options", scale, "the order, from the words"), ("ordered", ordered or "", ""), missing]
    if not 2 <= len(values) <= min(2 * MOST_OPTIONS, max(column.counts.sum() / 2, 5)) or column.kind == "text":
        return [("open", "", "")]
    return [("options", values, "most common first; if this is a scale, reorder it and add `ordered: true`"), missing]


def _listed_options(values: list[str]) -> list[str]:
    """The options of a multi-select whose cells list them: a few parts that recur in different company."""
    for separator in (";", ","):
        cells = [[part.strip() for part in value.split(separator) if part.strip()] for value in values]
        company: dict[str, set[int]] = {}
        for number, parts in enumerate(cells):
            for part in parts:
                company.setdefault(part, set()).add(number)
        # Parts that always stand together are one label with a comma in it.
        labels: dict[str, None] = {}
        for parts in cells:
            runs = groupby(parts, company.get)
            labels |= dict.fromkeys(f"{separator} ".join(run) for _, run in runs)
        distinct = len(set(map(fold, labels))) == len(labels)
        if distinct and 2 <= len(labels) < len(values) and len(labels) <= 2 * MOST_OPTIONS:
            return list(labels)
    return []
