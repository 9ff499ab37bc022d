"""Drafting a survey file from what a table's columns hold, with every guess marked."""

import json
import re
from collections.abc import Iterator
from itertools import count, groupby
from typing import Any

import numpy as np
import yaml

from simworld.core.text import as_text, first_spellings, lookup, normalise_label, normalise_name, repeated
from simworld.survey.io.table import Column, Table, is_number, parse
from simworld.survey.question import MAX_OPTIONS, MAX_TEXT, is_non_answer
from simworld.survey.scales import scale_order

DraftEntry = list[tuple[str, Any, str]]  # keys, their values, and what was guessed about each

_MOST_OPTIONS = 15
_PLACEHOLDER = re.compile(r"na|n/a|nan|null|\.|-\d+|9[789]|99+[789]")
_WRITTEN_FOR_EMPTY = ("NA", "NaN", "nan", "#N/A", "#NULL!")  # by R, pandas, Excel and SPSS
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
    """The text of a survey file for this table. `source` holds the keys that say where and how it was read."""
    lines = ["# A draft. Check each line marked GUESS, and delete the questions that you do not need."]
    lines += [_line(key, value) for key, value in source.items() if value]
    columns, left_out = list(table.columns.values()), []
    for key, pattern, suits in (("id", _ID, _is_id), ("weight", _WEIGHT, _is_weight)):
        if found := next((c for c in columns if pattern.search(normalise_name(c.name)) and suits(c)), None):
            lines.append(_line(key, found.name, "from the column's name"))
            columns = [column for column in columns if column is not found]
    profile: list[Column] = []
    asked: list[Column] = []
    for column in columns:
        if why := _reason_to_skip(column):
            left_out.append(f"#   {column.name[:80]}: {why}")
        else:
            (profile if _is_profile(column) else asked).append(column)
    if profile:
        lines.append("profile:  # GUESS from names and texts. This is what a persona knows of itself.")
        lines += [f"  {_line(name, _field(column))}" for name, column in _named(profile).items()]
    else:
        example = "`profile: {age: COLUMN}`"
        lines.append(f"# No column looks demographic. Name some, such as {example}, or all personas are alike.")
    lines.append("questions:")
    for entry in _guess_questions(asked, left_out):
        written = [_line(key, value, guess) for key, value, guess in entry if value]
        if entry[-1][0] == "open":  # a fit cannot answer these, so the draft runs without them
            left_out += ["#   An open question, which needs a language model:", f"# - {written[0]}"]
            left_out += [f"#   {line}" for line in written[1:]]
        else:
            lines += [f"- {written[0]}", *(f"  {line}" for line in written[1:])]
    if left_out:
        lines += ["", "# Left out:", *left_out]
    return "\n".join(lines) + "\n"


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

    line = f"{flow(key)}: {flow(value)}"
    return f"{line}  # GUESS: {guess}" if guess else line


def _is_id(column: Column) -> bool:
    return column.counts.max() == 1 and bool(column.filled.all())


def _is_weight(column: Column) -> bool:
    """Survey weights are fractional and always there, which tells them from body weight."""
    values = _held_values(column)
    return bool(column.filled.all()) and all(map(is_number, values)) and any(_as_number(value) % 1 for value in values)


def _reason_to_skip(column: Column) -> str:
    """Why a column is neither a question nor a profile field, or else an empty text."""
    values = _held_values(column)
    if column.kind == "metadata":
        return "the survey tool's own record"
    if column.kind == "embedded" and not _is_profile(column):
        return "embedded data, which can go under `profile` or `extra`"
    if not values:
        return "empty"
    if all(map(_EMAIL.fullmatch, values)):
        return "e-mail addresses"
    if all(_DATE.match(value) for value in values) or normalise_name(column.name) == "timestamp":
        return "dates or times"
    if len(values) < 2 and column.kind != "item" and len(column.labels) < 2:
        return "one value only"
    counting = set(values) == set(map(str, range(1, len(column.codes) + 1)))
    if (counting or _ID.search(normalise_name(column.name))) and len(values) > _MOST_OPTIONS:
        return "looks like an id"
    return ""


def _is_profile(column: Column) -> bool:
    name = normalise_name(column.name).replace("_", " ")
    named = len(name.split()) <= 4 and _PROFILE.search(name)
    few = len(_held_values(column)) <= 60 or bool(_split_numbers(column)[0])
    return bool(named or _asks_for(column)) and few and column.kind != "item"


def _asks_for(column: Column) -> str | None:
    """The profile field that the column's question or answers point to."""
    text = normalise_name(column.text or column.name.replace("_", " "))
    if "yourself" in text and {"democrat", "republican"} <= set(map(normalise_label, column.tally())):
        return "party"
    return next((name for name, words in _ASKS_FOR.items() if re.search(words, text)), None)


def _named(profile: list[Column]) -> dict[str, Column]:
    """A model is shown a field's name, and "Q1" would tell it nothing."""
    named: dict[str, Column] = {}
    for column in profile:
        name = _asks_for(column) if re.fullmatch(r"[a-z]{1,3}[\d_.]+", normalise_name(column.name)) else None
        named[name if name and not lookup(name, [*named, *(each.name for each in profile)]) else column.name] = column
    return named


def _field(column: Column) -> Any:
    """A profile field's settings, or only its column's name if it needs no others."""
    numbers, codes = _split_numbers(column)
    settings: dict[str, Any] = {"missing": codes} if codes else {}
    if len(numbers) > _MOST_OPTIONS and not column.labels:
        if re.search(r"(\b|_|pp)age|how old", normalise_name(f"{column.name} {column.text}")):
            settings["bands"] = [35, 50, 65]
        else:
            real = {value: _as_number(value) for value in numbers}
            cells = np.array([real.get(value, np.nan) for value in column.values])[column.codes]
            settings["bands"] = np.unique(np.nanquantile(cells, [0.25, 0.5, 0.75], method="lower")).tolist()
    return {"column": column.name} | settings if settings else column.name


def _guess_questions(columns: list[Column], left_out: list[str]) -> Iterator[DraftEntry]:
    """An entry for each question in these columns. Columns that make none are added to `left_out`."""
    taken: set[str] = set()

    def start(name: str, text: str) -> DraftEntry:
        stem = name if len(name) <= 32 else "_".join(re.findall(r"\w+", name.lower())[-5:])[:40] or "q"
        id, suffixes = stem, count(2)
        while normalise_name(id) in taken:
            id = f"{stem}_{next(suffixes)}"
        taken.add(normalise_name(id))
        guess = "" if text or " " in name else "write the question"
        return [("id", id, ""), ("text", (text or name)[:MAX_TEXT], guess)]

    for _, members in groupby(columns, lambda c: (c.block, c.text) if c.kind == "item" else c.name):
        group = list(members)
        name, text = group[0].block or group[0].text, group[0].text
        if _are_ranks(group):
            guess = ("type", "ranking", "nobody gives two of these columns the same number")
            yield [*start(name, text), guess, ("columns", {column.name: column.item for column in group}, "")]
            continue
        # Exported as codes, SurveyMonkey ticks each column with the number of its option.
        marks = [value for column in group for value in _held_values(column)]
        numbered = len(set(marks)) == len(marks) == len(group) and all(map(is_number, marks))
        ticks = [column for column in group if column.kind == "item" and (numbered or _is_tick(column))]
        if len(ticks) > 1 and not repeated([column.item for column in ticks], key=normalise_label):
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
            if answers[-1][0] == "open" and column.kind != "text" and len(_held_values(column)) < 2:
                left_out.append(f"#   {column.name[:80]}: one value only")
                continue
            named = ("column", column.name if column.name != entry[0][1] else "", "")
            yield [*entry, named, ("block", block, ""), *answers]


def _are_ranks(group: list[Column]) -> bool:
    places = {str(place): place for place in range(1, len(group) + 1)}
    if len(group) < 3 or repeated([column.item for column in group], key=normalise_label):
        return False
    if all(len(_held_values(column)) < 2 for column in group):
        return False
    if not all(normalise_label(value) in places for column in group for value in column.values if value):
        return False
    given = [np.array([places.get(normalise_label(v), 0) for v in column.values])[column.codes] for column in group]
    ranks = np.sort(given, axis=0)
    return ranks.max() > 1 and not ((ranks[1:] == ranks[:-1]) & (ranks[1:] > 0)).any()


def _is_tick(column: Column) -> bool:
    values = set(map(normalise_label, _held_values(column)))
    return values in ({normalise_label(column.item)}, {"1"}, {"0"}, {"0", "1"})


def _answers(column: Column, scale: list[str] | None) -> DraftEntry:
    """The keys that say what kind of answers a column holds. The last is `open` for free text."""
    values = _given_values(column)
    numbers, codes = _split_numbers(column)
    missing = ("missing", codes, "these look like codes for no answer")
    # A labelled "Don't know" is an answer, even where the file marks it as missing.
    labels = {code: text for code, text in column.labels.items() if code not in column.missing or is_non_answer(text)}
    many = len(numbers) > _MOST_OPTIONS or column.kind == "text" or any(_as_number(value) % 1 for value in numbers)
    if numbers and many and not all(normalise_label(value) in labels for value in numbers):
        codes = codes + [code for code, label in labels.items() if is_non_answer(label)]
        return [("type", "numeric", "many different numbers"), ("missing", codes, missing[2])]
    if numbers or labels:
        options = {normalise_label(value): value for value in numbers or values} | labels
        if all(map(is_number, options)):
            options = dict(sorted(options.items(), key=lambda pair: _as_number(pair[0])))
        on_scale = {label for label in options.values() if not is_non_answer(label)}
        if 2 <= len(set(options.values())) <= MAX_OPTIONS:
            guess = "" if labels else "the file has only codes, so write in their labels"
            return [("options", options, guess), ("ordered", len(on_scale) > 2, "in the order of the codes"), missing]
    lists = {tuple(sorted(part.strip() for part in value.split(";") if part.strip())) for value in values}
    ranked = list(min(lists)) if len(values) > 1 and len(lists) == 1 else []
    if len(ranked) > 1 and not repeated(ranked, key=normalise_label):
        return [("type", "ranking", "every cell lists the same options"), ("options", ranked, ""), missing]
    if listed := _listed_options(values):
        return [("type", "multi", "cells hold lists"), ("options", listed, "most common first"), missing]
    if numbers:  # one number and a code, such as 1 and -1, are a tick and its absence
        missing = ("missing", _blanks(column), missing[2])
    elif scale and values and column.kind != "text":
        ordered = sum(not is_non_answer(label) for label in scale) > 2
        return [("options", scale, "the order, from the words"), ("ordered", ordered, ""), missing]
    if not 2 <= len(values) <= min(2 * _MOST_OPTIONS, max(column.counts.sum() / 2, 5)) or column.kind == "text":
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
        distinct = len(set(map(normalise_label, labels))) == len(labels)
        if distinct and 2 <= len(labels) < len(values) and len(labels) <= 2 * _MOST_OPTIONS:
            return list(labels)
    return []


def _scale(group: list[Column]) -> list[str] | None:
    labels = {normalise_label(value): value for column in group for value in _given_values(column)}
    return scale_order(list(labels.values())) if len(labels) <= 2 * _MOST_OPTIONS else None


def _held_values(column: Column) -> list[str]:
    """The values that rows hold, most common first, one spelling of each, without the file's own missing codes."""
    return [value for code, value in first_spellings(column.commonest).items() if code not in column.missing]


def _given_values(column: Column) -> list[str]:
    return [value for value in _held_values(column) if value not in _WRITTEN_FOR_EMPTY]


def _blanks(column: Column) -> list[str]:
    """The words that a program wrote in this column for an empty cell."""
    return [value for value in _held_values(column) if value in _WRITTEN_FOR_EMPTY]


def _split_numbers(column: Column) -> tuple[list[str], list[str]]:
    """A column's numbers in order, if it is one of numbers, and the values that look like codes for no answer."""
    values = _held_values(column)
    plain = [v for v in values if not _PLACEHOLDER.fullmatch(normalise_label(v))]
    if not plain or not all(map(is_number, plain)):
        return [], _blanks(column)
    low, high = min(map(_as_number, plain)), max(map(_as_number, plain))

    def stands_apart(value: str) -> bool:
        if normalise_label(value) in column.labels or not is_number(value):
            return normalise_label(value) not in column.labels
        number = _as_number(value)
        return number > 2 * high or (number < 0 <= low and not (low == 0 and f"{-number:g}" in values and high <= 3))

    codes = [v for v in values if _PLACEHOLDER.fullmatch(normalise_label(v)) and stands_apart(v)]
    return sorted(set(values) - set(codes), key=_as_number), codes


def _as_number(value: str) -> float:
    return parse(value, ".") if "," not in value or "." in value else parse(value, ",")
