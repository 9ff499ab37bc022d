"""Guessing what kind of answers a column holds, and their options."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from simworld.core.errors import listing
from simworld.core.text import first_spellings, normalise_label, repeated
from simworld.survey.io.table import Column, is_number
from simworld.survey.io.values import MOST_OPTIONS, Values, as_number
from simworld.survey.non_answers import is_declined, outliers
from simworld.survey.question import MAX_OPTIONS, is_non_answer
from simworld.survey.scales import Scale, scale_of


class Key(NamedTuple):
    """One line of a draft."""

    name: str
    value: Any
    guess: str = ""  # why, if it is a guess


UNORDERED = "no order was found. If this is a scale, put it in order and add `ordered: true`"
UNLABELLED = "the file has only codes, so write in their labels"
OUTLIER = "this is far from the other numbers. If it is no answer, move it to `missing`"


def answers_in(column: Column, rows: Sequence[Column], decimal_commas: bool) -> list[Key] | None:
    """The keys that describe a column's answers, or None for free text. `rows` are all the rows of its grid."""
    values = Values.of(column)
    meanings = [column.label(each) for each in values.missing if column.label(each) != each]
    missing = Key("missing", values.missing, f"codes for no answer{': ' * bool(meanings)}{listing(meanings)}")
    if ticks := _listed_codes(values.given, decimal_commas):
        return [Key("type", "multi", "cells hold lists of codes"), Key("options", ticks, UNLABELLED), missing]
    if values.are_numbers or column.labels:
        return (found := _coded(column, values, rows)) and [*found, missing]
    if column.kind == "text" or not values.given:
        return None
    lists = {tuple(sorted(part.strip() for part in value.split(";") if part.strip())) for value in values.given}
    ranked = list(min(lists)) if len(values.given) > 1 and len(lists) == 1 else []
    if len(ranked) > 1 and not repeated(ranked, key=normalise_label):
        return [Key("type", "ranking", "every cell lists the same options"), Key("options", ranked), missing]
    labels = _shared_labels(values.given, rows)
    if scale := scale_of(labels) or _numbered(labels) or scale_of(values.given):
        return [*_on_scale(scale, [*scale.steps, *scale.off], "the order, from the words"), missing]
    if not column.parts and (listed := _listed_options(values.given)):
        return [Key("type", "multi", "cells hold lists"), Key("options", listed, "most common first"), missing]
    if not 2 <= len(labels) <= min(2 * MOST_OPTIONS, max(len(column.codes) / 2, 5)) and not column.parts:
        return None
    options = list(column.parts.values()) or labels
    return [Key("options", options, UNORDERED if len(options) > 2 else ""), missing]


def _coded(column: Column, values: Values, rows: Sequence[Column]) -> list[Key] | None:
    """For a column of numbers, or of values with labels."""
    absent = {*column.missing, *map(normalise_label, values.missing)}
    given = {normalise_label(value): value for value in values.given}
    labels = {code: _without_code(code, text) for code, text in column.labels.items() if code not in absent}
    labels = {code: text for code, text in labels.items() if code in given or not is_declined(text)}
    if values.are_numbers and given.keys() - labels.keys():
        is_amount = column.kind == "text" or any(as_number(value) % 1 for value in values.given)
        if is_amount or len(given) > MOST_OPTIONS:
            return [Key("type", "numeric", "many different numbers")]
    for other in (each for each in map(Values.of, rows) if each.are_numbers and not labels):
        # The rows of a grid share one scale, even where nobody chose some point of it in one row.
        if len(other.given) <= MOST_OPTIONS and not outliers(list(map(as_number, other.given))):
            given |= {normalise_label(value): value for value in other.given}
    options = given | labels
    if all(map(is_number, options)):
        options = dict(sorted(options.items(), key=lambda pair: as_number(pair[0])))
    names = list(first_spellings(options.values()).values())
    if not 2 <= len(names) <= MAX_OPTIONS:
        return None
    steps = [name for name in names if not is_declined(name)]
    scale, guess = Scale(steps, [name for name in names if name not in steps]), "in the order of the codes"
    if sum(map(is_number, steps)) >= len(steps) / 3:  # at most the ends and the middle have labels
        far = outliers([as_number(code) for code, name in options.items() if name in steps and is_number(code)])
        off = [name for code, name in options.items() if is_number(code) and as_number(code) in far]
        scale = Scale([name for name in steps if name not in off], [*off, *scale.off])
        found = _on_scale(scale, options, "" if labels else UNLABELLED, guess, OUTLIER if off else "")
        return found[:1] if column.measure == "nominal" and not labels else found
    if column.measure == "ordinal":
        return _on_scale(scale, options, "", "the file says that it is ordinal")
    if not (meant := scale_of(names) or _numbered(names)):
        return [Key("options", options, UNORDERED if len(steps) > 2 and column.measure != "nominal" else "")]
    if [name for name in names if name in meant.steps] not in (meant.steps, meant.steps[::-1]):
        order = [normalise_label(name) for name in (*meant.steps, *meant.off)]
        options = dict(sorted(options.items(), key=lambda pair: order.index(normalise_label(pair[1]))))
        return _on_scale(meant, options, "the order, from the words and not the codes")
    return _on_scale(meant, options, "", "the labels are a scale")


def _on_scale(scale: Scale, options: Any, order: str, ordered: str = "", off: str = "") -> list[Key]:
    found = [Key("options", options, order), Key("ordered", len(scale.steps) > 2, ordered)]
    # A question knows the plainest of these by itself.
    is_known = all(map(is_non_answer, scale.off)) and not any(map(is_non_answer, scale.steps))
    return found if is_known else [*found, Key("off_scale", scale.off, off or "these have no place on the scale")]


def _without_code(code: str, label: str) -> str:
    """An archive's "1. Agree" as "Agree"."""
    return re.sub(rf"^{re.escape(code)}\. +(?=\S)", "", label)


def _numbered(labels: list[str]) -> Scale | None:
    """A scale of numbers, of which only some have words, as in "1 - Poor", "2" and "3 - Good"."""
    steps = [label for label in labels if not is_declined(label)]
    found = [re.fullmatch(r"(\d+)(\W+\D+)?|\D+\((\d+)\)|\D+ (\d+)", label) for label in steps]
    if not (all(found) and any(map(str.isdigit, steps))):
        return None
    places = {each[0]: int(each[1] or each[3] or each[4]) for each in found if each}
    is_distinct = len(set(places.values())) == len(steps) > 2
    return Scale(sorted(steps, key=places.__getitem__), [x for x in labels if x not in steps]) if is_distinct else None


def _shared_labels(own: list[str], rows: Sequence[Column]) -> list[str]:
    """With those of the grid's other rows that hold mostly the same, since nobody may have chosen one in this row."""
    found = first_spellings(own)
    for other in (first_spellings(Values.of(each).given) for each in rows):
        if 2 * len(other.keys() & found.keys()) >= min(len(other), len(found)) and len(other) <= MOST_OPTIONS:
            found = other | found
    return [*own, *(label for label in found.values() if label not in own)]


def _listed_codes(values: list[str], decimal_commas: bool) -> list[str]:
    """The options of a multi-select whose cells list their codes, as in "1,3". Decimals do not keep to a few codes."""
    if not all(re.fullmatch(r"[1-9]\d?([,; ] ?[1-9]\d?)*", value) for value in values):
        return []
    cells = [[int(part) for part in re.findall(r"\d+", value)] for value in values]
    several, codes = [each for each in cells if len(each) > 1], sorted({code for each in cells for code in each})
    if not several or any(len(set(each)) < len(each) for each in several):
        return []
    is_no_number = any(not is_number(value) for value in values)
    rises = all(a < b for each in several for a, b in pairwise(each))
    may_be_halves = {each[-1] for each in several} == {5} and (decimal_commas or [5] not in cells)
    return (
        list(map(str, codes)) if is_no_number or (rises and not may_be_halves and codes[-1] <= len(codes) + 2) else []
    )


def _listed_options(values: list[str]) -> list[str]:
    """The options of a multi-select whose cells list them: a few parts that recur in different company."""
    for separator in (";", "|", ",", " "):
        cells = [_parts(value, separator) for value in values]
        company: dict[str, set[int]] = {}
        for number, parts in enumerate(cells):
            for part in parts:
                company.setdefault(part, set()).add(number)
        # Parts that always stand together are one label with a comma in it.
        joint = f"{separator} ".replace("  ", " ")
        cells = [[joint.join(run) for _, run in groupby(parts, company.get)] for parts in cells]
        labels = list(dict.fromkeys(part for parts in cells for part in parts))
        # In "Eastwick, Farland" the second part is no option: it never comes first, or it is all that ever follows.
        firsts = {parts[0] for parts in cells if parts and (separator != " " or len(parts) == 1)}
        several = [parts for parts in cells if len(firsts.intersection(parts)) > 1]
        is_sure = separator in ";|" or (several and len({parts[-1] for parts in cells if parts[1:]}) > 1)
        is_few = 2 <= len(labels) < len(values) and len(labels) <= 2 * MOST_OPTIONS
        is_of_words = separator == " " and 2 * len(firsts) <= len(labels)
        if is_sure and is_few and not is_of_words and not repeated(labels, key=normalise_label):
            return labels
    return []


def _parts(value: str, separator: str) -> list[str]:
    """A part that starts with a small letter, after one that does not, goes on with it, as in "Yes, but rarely"."""
    parts: list[str] = []
    for part in filter(None, map(str.strip, value.split(separator))):
        if separator == "," and parts and part.split()[0].islower() and value[0].isupper():
            parts[-1] += f", {part}"
        else:
            parts.append(part)
    return parts
