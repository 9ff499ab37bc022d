"""A first survey file for a table, with every guess marked."""

import json
import re
from typing import Any

import numpy as np
import yaml

from simworld.core.text import as_text, fold, lookup
from simworld.survey.guesses import MOST_OPTIONS, as_number, blanks, guess_questions, held_values, split_numbers
from simworld.survey.tables.numbers import is_number
from simworld.survey.tables.table import Column, Table

_ID = re.compile(r"(^|[ _.])id$|^(resp(ondent|onse)?|case|record|user|person)[ _]?(id|number|no)?$")
_WEIGHT = re.compile(r"^(\w*[ _])?(weight|wgt|wt)s?([ _]\w*)?$|^wtss")
_PROFILE = re.compile(
    r"\b(pp)?(age|agebracket|gender|sex|race|ethnicity|educ|education|degree|income|region|party|partyid|religion|marital)\b"
)
_YOUR = r"(what is|what's) your (\w+ ){0,3}"
_ASKS_FOR = {
    "age": rf"{_YOUR}age\b|how old are you",
    "gender": rf"{_YOUR}(gender|sex)\b",
    "race": rf"{_YOUR}(race|ethnicity)\b",
    "education": rf"{_YOUR}education\b|highest (level of (education|school)|degree)",
    "income": rf"{_YOUR}income\b",
}
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d")
_EMAIL = re.compile(r"\S+@\S+\.\w+")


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
        lines.append("profile:  # GUESS from names and texts. This is what a persona knows of itself.")
        lines += [f"  {_line(name, _field(column))}" for name, column in _named(profile).items()]
    else:
        lines.append(
            "# No column looks demographic. Name some, such as `profile: {age: COLUMN}`, or all personas are alike."
        )
    lines.append("questions:")
    for entry in guess_questions(asked, left_out):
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
        if text.isprintable():  # PyYAML would spell out an emoji as its number
            return json.dumps(text, ensure_ascii=False)
        return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**9).strip()

    return f"{flow(key)}: {flow(value)}" + f"  # GUESS: {guess}" * bool(guess)


def _is_id(column: Column) -> bool:
    return column.counts.max() == 1 and not column.counts[column.values.index("")]


def _is_weight(column: Column) -> bool:
    """Survey weights are fractional and always there, which tells them from body weight."""
    values = held_values(column)
    filled = not column.counts[column.values.index("")]
    return filled and all(map(is_number, values)) and any(as_number(value) % 1 for value in values)


def _is_profile(column: Column) -> bool:
    name = fold(column.name).replace("_", " ")
    named = len(name.split()) <= 4 and _PROFILE.search(name)
    few = len(held_values(column)) <= 60 or split_numbers(column) is not None
    return bool(named or _asks_for(column)) and few and column.kind != "item"


def _asks_for(column: Column) -> str | None:
    """The profile field that the column's question or answers point to."""
    text = fold(column.text or column.name.replace("_", " "))
    if "yourself" in text and {"democrat", "republican"} <= set(map(fold, column.tally())):
        return "party"
    return next((name for name, words in _ASKS_FOR.items() if re.search(words, text)), None)


def _named(profile: list[Column]) -> dict[str, Column]:
    """A model is shown a field's name, and "Q1" would tell it nothing."""
    named: dict[str, Column] = {}
    for column in profile:
        name = _asks_for(column) if re.fullmatch(r"[a-z]{1,3}[\d_.]+", fold(column.name)) else None
        named[name if name and not lookup(name, [*named, *(each.name for each in profile)]) else column.name] = column
    return named


def _why_not(column: Column) -> str:
    values = held_values(column)
    if column.kind == "metadata":
        return "the survey tool's own record"
    if column.kind == "embedded" and not _is_profile(column):
        return "embedded data, which can go under `profile` or `extra`"
    if not values:
        return "empty"
    if all(map(_EMAIL.fullmatch, values)):
        return "e-mail addresses"
    if all(_DATE.match(value) for value in values) or fold(column.name) == "timestamp":
        return "dates or times"
    if len(values) < 2 and column.kind != "item" and len(column.labels) < 2:
        return "one value only"
    counting = set(values) == set(map(str, range(1, len(column.codes) + 1)))
    return "looks like an id" if (counting or _ID.search(fold(column.name))) and len(values) > MOST_OPTIONS else ""


def _field(column: Column) -> Any:
    numbers, codes = split_numbers(column) or ([], blanks(column))
    settings: dict[str, Any] = {"column": column.name} | ({"missing": codes} if codes else {})
    if len(numbers) > MOST_OPTIONS and not column.labels:
        cells = np.array([as_number(v) if v in set(numbers) else np.nan for v in column.values])[column.codes]
        settings["bands"] = (
            [35, 50, 65]
            if re.search(r"(\b|_|pp)age|how old", fold(f"{column.name} {column.text}"))
            else np.unique(np.nanquantile(cells, [0.25, 0.5, 0.75], method="lower")).tolist()
        )
    return settings if len(settings) > 1 else column.name
