"""A first survey file for a table, with every guess marked."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import yaml

from simworld.core.text import as_text, fold
from simworld.survey.question import MAX_OPTIONS, MAX_TEXT, is_non_answer
from simworld.survey.scales import scale_order
from simworld.survey.tables.numbers import is_number, parse
from simworld.survey.tables.table import Column, Table

_ID = re.compile(r"(^|[ _.])id$|^(resp(ondent|onse)?|case|record|user|person)[ _]?(id|number|no)?$")
_WEIGHT = re.compile(r"^(\w*[ _])?(weight|wgt|wt)s?([ _]\w*)?$|^wtss")
_PROFILE = re.compile(
    r"\b(pp)?(age|agebracket|gender|sex|race|ethnicity|educ|education|degree|income|region|party|partyid|religion|marital)\b"
)
_ASKS_PROFILE = re.compile(r"(what is|what's) your (\w+ ){0,3}(age|gender|sex|race|education|income)\b|how old are you")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d")
_PLACEHOLDER = re.compile(r"na|n/a|nan|null|\.|-\d+|9[789]|99+[789]")
_MOST_OPTIONS = 15

Entry = list[tuple[str, Any, str]]  # keys, their values, and what was guessed about each


def draft_survey(table: Table, source: dict[str, str | None]) -> str:
    lines = ["# A draft. Check each line marked GUESS, and delete the questions that you do not need."]
    lines += [_line(key, value) for key, value in source.items() if value]
    columns, left_out = list(table.columns.values()), []
    for key, pattern, suits in (("id", _ID, _is_id), ("weight", _WEIGHT, _is_weight)):
        if found := next((c for c in columns if pattern.search(fold(c.name)) and suits(c)), None):
            lines.append(_line(key, found.name, "from the column's name"))
            columns = [column for column in columns if column is not found]
    profile: list[Column] = []
    asked: list[Column] = []
    for column in columns:
        if why := _why_not(column):
            left_out.append(f"#   {column.name[:80]}: {why}")
        else:
            (profile if _is_profile(column) else asked).append(column)
    if profile:
        lines.append("profile:  # GUESS from the columns' names. This is what a persona knows of itself.")
        lines += [f"  {_line(column.name, _field(column))}" for column in profile]
    else:
        lines.append(
            "# No column looks demographic. Name some, such as `profile: {age: COLUMN}`, or all personas are alike."
        )
    lines.append("questions:")
    taken: set[str] = set()
    for entry in _questions(asked, taken):
        written = [_line(*each) for each in entry if each[1] or each[1] == 0]
        if entry[-1][0] == "open":  # a fit cannot answer these, so the draft runs without them
            left_out += ["#   An open question, which needs a language model:", f"# - {written[0]}"]
            left_out += [f"#   {line}" for line in written[1:]]
        else:
            lines += [f"- {written[0]}", *(f"  {line}" for line in written[1:])]
    return "\n".join([*lines, *(["", "# Left out:", *left_out] if left_out else []), ""])


def _line(key: str, value: Any, guess: str = "") -> str:
    def flow(each: Any) -> str:
        if isinstance(each, dict):
            return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in each.items()) + "}"
        if isinstance(each, list):
            return f"[{', '.join(map(flow, each))}]"
        text = "true" if each is True else as_text(each)
        if re.fullmatch(r"-?\w([\w .'/()$+-]*\w)?", text) and text != "null":
            return text
        return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**9).strip()

    return f"{flow(key)}: {flow(value)}" + f"  # GUESS: {guess}" * bool(guess)


def _values(column: Column) -> list[str]:
    """The values that rows hold, most common first, one spelling of each, without the file's own missing codes."""
    counts = column.counts
    found: dict[str, str] = {}
    for at in np.argsort(-counts, kind="stable"):
        if counts[at] and column.values[at] and fold(column.values[at]) not in column.missing:
            found.setdefault(fold(column.values[at]), column.values[at])
    return list(found.values())


def _number(value: str) -> float:
    return parse(value, ".") if "," not in value or "." in value else parse(value, ",")


def _numbers(column: Column) -> tuple[list[str], list[str]] | None:
    """A column of numbers as its real values and those that look like codes for no answer. Otherwise None."""
    values = _values(column)
    plain = [v for v in values if not _PLACEHOLDER.fullmatch(fold(v))]
    if not plain or not all(map(is_number, plain)):
        return None
    low, high = min(map(_number, plain)), max(map(_number, plain))

    def stands_apart(value: str) -> bool:
        if fold(value) in column.labels or not is_number(value):
            return fold(value) not in column.labels
        number = _number(value)
        return number > 2 * high or (number < 0 <= low and not (low == 0 and f"{-number:g}" in values and high <= 3))

    codes = [v for v in values if _PLACEHOLDER.fullmatch(fold(v)) and stands_apart(v)]
    return sorted(set(values) - set(codes), key=_number), codes


def _is_id(column: Column) -> bool:
    return column.counts.max() == 1 and not column.counts[column.values.index("")]


def _is_weight(column: Column) -> bool:
    """Survey weights are fractional and always there, which tells them from body weight."""
    values = _values(column)
    filled = not column.counts[column.values.index("")]
    return filled and all(map(is_number, values)) and any(_number(value) % 1 for value in values)


def _is_profile(column: Column) -> bool:
    name = fold(column.name).replace("_", " ")
    named = len(name.split()) <= 4 and _PROFILE.search(name)
    few = len(_values(column)) <= 60 or _numbers(column) is not None
    return bool(named or _ASKS_PROFILE.search(fold(column.text or name))) and few and column.kind != "item"


def _why_not(column: Column) -> str:
    values = _values(column)
    if column.kind == "metadata":
        return "the survey tool's own record"
    if not values:
        return "empty"
    if all(_DATE.match(value) for value in values) or fold(column.name) == "timestamp":
        return "dates or times"
    if len(values) < 2 and column.kind != "item" and len(column.labels) < 2:
        return "one value only"
    return "looks like an id" if _ID.search(fold(column.name)) and len(values) > _MOST_OPTIONS else ""


def _field(column: Column) -> Any:
    numbers, codes = _numbers(column) or ([], [])
    settings: dict[str, Any] = {"column": column.name} | ({"missing": codes} if codes else {})
    if len(numbers) > _MOST_OPTIONS and not column.labels:
        cells = np.array([_number(v) if v in set(numbers) else np.nan for v in column.values])[column.codes]
        settings["bands"] = (
            [35, 50, 65]
            if "age" in fold(column.name)
            else np.unique(np.nanquantile(cells, [0.25, 0.5, 0.75], method="lower")).tolist()
        )
    return settings if len(settings) > 1 else column.name


def _questions(columns: list[Column], taken: set[str]) -> Iterator[Entry]:
    def start(name: str, text: str) -> Entry:
        stem = name if len(name) <= 32 else "_".join(re.findall(r"\w+", name.lower())[-5:])[:40] or "q"
        id = next(each for n in range(1, 10**6) if fold(each := stem + f"_{n}" * (n > 1)) not in taken)
        taken.add(fold(id))
        return [
            ("id", id, ""),
            ("text", (text or name)[:MAX_TEXT], "" if text or " " in name else "write the question"),
        ]

    for _, members in groupby(columns, lambda c: c.text if c.kind == "item" else c.name):
        group = list(members)
        ticks = [column for column in group if column.kind == "item" and len(_values(column)) == 1]
        if len(ticks) > 1:
            guess = ("type", "multi", "each of these columns holds one value or none")
            marks = [_values(column)[0] for column in ticks]
            selected = [] if all(fold(mark) == fold(c.item) for mark, c in zip(marks, ticks, strict=True)) else marks
            labels = ("columns", {column.name: column.item for column in ticks}, "")
            yield [*start(ticks[0].text, ticks[0].text), guess, labels, ("selected", sorted(set(selected)), "")]
        for column in (each for each in group if len(_values(each)) > 1 or len(each.labels) > 1):
            entry = start(column.name, f"{column.text} {column.item}".strip())
            yield [*entry, ("column", column.name if column.name != entry[0][1] else "", ""), *_answers(column)]


def _answers(column: Column) -> Entry:
    values = _values(column)
    numbers, codes = _numbers(column) or ([], [])
    missing = ("missing", codes, "these look like codes for no answer")
    # A labelled "Don't know" is an answer, even where the file marks it as missing.
    labels = {
        code: label for code, label in column.labels.items() if code not in column.missing or is_non_answer(label)
    }
    many = len(numbers) > _MOST_OPTIONS or column.kind == "text" or any(_number(value) % 1 for value in numbers)
    if numbers and many and not all(fold(value) in labels for value in numbers):
        codes = codes + [code for code, label in labels.items() if is_non_answer(label)]
        return [("type", "numeric", "many different numbers"), ("missing", codes, missing[2])]
    if numbers or labels:
        options = {fold(value): value for value in numbers or values} | labels
        if all(map(is_number, options)):
            options = dict(sorted(options.items(), key=lambda pair: _number(pair[0])))
        on_scale = {label for label in options.values() if not is_non_answer(label)}
        if 2 <= len(set(options.values())) <= MAX_OPTIONS:
            guess = "" if labels else "the file has only codes, so write in their labels"
            return [
                ("options", options, guess),
                ("ordered", len(on_scale) > 2 or "", "in the order of the codes"),
                missing,
            ]
    if listed := _listed_options(values):
        return [("type", "multi", "cells hold lists"), ("options", listed, "most common first")]
    if not 2 <= len(values) <= min(2 * _MOST_OPTIONS, max(column.counts.sum() / 2, 5)) or column.kind == "text":
        return [("open", "", "")]
    if ordered := scale_order(values):
        return [("options", ordered, "the order, from the words"), ("ordered", True, "")]
    return [("options", values, "most common first; if this is a scale, reorder it and add `ordered: true`")]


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
        if distinct and 2 <= len(labels) < len(values) and len(labels) <= 2 * _MOST_OPTIONS:
            return list(labels)
    return []
