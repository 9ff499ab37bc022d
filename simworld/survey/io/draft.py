"""Drafting a survey file from what a table's columns hold, with every guess marked."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

import numpy as np
import yaml

from simworld.core.errors import InputError, listing, suggest
from simworld.core.text import as_text, lookup, normalise_label, normalise_name
from simworld.survey.io import roles
from simworld.survey.io.answers import OUTLIER, UNLABELLED, UNORDERED, Key, answers_in
from simworld.survey.io.batteries import Battery, grouped, is_write_in
from simworld.survey.io.decode import TICKED, UNTICKED, Decoder
from simworld.survey.io.spec import SurveySpec
from simworld.survey.io.table import Column, Table
from simworld.survey.io.values import MOST_OPTIONS, Values, numbers_of
from simworld.survey.non_answers import is_declined
from simworld.survey.question import MAX_TEXT

_NO_TEXT = "write the question"
_TICKS = "each of these columns is ticked or not"
_NONE = "none"


@dataclass(frozen=True)
class Choices:
    """What the user has settled. Columns are named, or matched by patterns such as Q2_*."""

    id: str | None = None
    weight: str | None = None
    profile: Sequence[str] = ()
    questions: Sequence[str] = ()
    missing: Sequence[str] = ()


class Draft:
    """A survey file for a table. `source` holds the keys that say where and how it was read.

    Attributes:
        text: The file's text.
        checks: The guesses that would change results most, the weightiest first.
        answered: For each question, by its id, how many people answered it.
    """

    def __init__(self, table: Table, source: dict[str, str | None], choices: Choices) -> None:
        self._table, self._choices, self._left_out = table, choices, list[str]()
        self._guessed: dict[str, list[str]] = {}  # the ids of the questions that have each guess
        self._codes: dict[str, None] = {}
        self.checks: list[str] = []
        self.answered: dict[str, int] = {}
        lines = ["# A draft. Check each line marked GUESS, and delete the questions that you do not need."]
        lines += [_line(Key(key, value)) for key, value in source.items() if value]
        lines += map(_line, self._about_rows())
        profile, asked = self._sorted()
        if profile:
            guess = "" if choices.profile else "  # GUESS from names and texts. This is what a persona knows of itself."
            lines += [f"profile:{guess}", *(f"  {_line(Key(name, _field(each)))}" for name, each in profile.items())]
            self.checks += (
                [] if choices.profile else [f"The profile is {listing(profile, 12)}. Change it with --profile."]
            )
        else:
            example = "`profile: {age: COLUMN}`"
            lines.append(f"# No column looks demographic. Name some, such as {example}, or all personas are alike.")
            self.checks.append("No column looks demographic, so all personas are alike. Name some with --profile.")
        lines += ["questions:", *self._questions(asked)]
        self.checks += self._question_checks()
        self.text = "\n".join([*lines, *(["", "# Left out:", *self._left_out] if self._left_out else [])]) + "\n"

    def _about_rows(self) -> Iterator[Key]:
        """The rows to leave out, the id, the weight and the user's missing codes."""
        table, choices = self._table, self._choices
        if tests := roles.test_rows(table):
            marked = table.holding(tests)
            self.checks.append(f"Previews and spam are left out by `exclude`: {marked.sum():,} of the rows.")
            table.leave_out(marked)
            yield Key("exclude", tests, "previews and spam")
        lost = []
        for column in table.columns.values():
            codes = (normalise_label(value) for value in (*column.values, *column.labels))
            gone = {code for code in codes if _matches(choices.missing, code, column.label(code))}
            column.missing |= gone
            lost += [
                f"{label} ({column.name})" for x in gone if (label := column.labels.get(x)) and not is_declined(label)
            ]
        if lost:
            self.checks.append(f"--missing also takes what may be real answers: {listing(lost, 5)}.")
        readable = [column for column in table.columns.values() if not column.fault]
        self._id = self._one("id", choices.id, [column for column in readable if roles.is_id(column)])
        if self._id:
            Decoder(table, SurveySpec(id=self._id.name)).ids()  # which refuses one that is not unique
            yield Key("id", self._id.name, "" if choices.id else "from the column's name")
        self._weights = roles.weights_in(table)
        self._weight = weight = self._one("weight", choices.weight, self._weights)
        if weight:
            yield Key("weight", weight.name, "" if choices.weight else "from the column's name")
            values = Values.of(weight)
            if values.missing:
                yield Key("missing", values.missing, "these stand for no weight")
            blank = int(np.isnan(numbers_of(weight, values.given)).sum())
            lacking = f" Rows that have none are left out: {blank:,}." if blank else ""
            others = [column.name for column in self._weights if column is not weight]
            rest = f" It could also be {listing(others)}." if others else ""
            if weight.labels:
                rest += " Its values have labels, as a weight's do not."
            if blank or weight.labels or not choices.weight:
                self.checks.insert(0, f"The weight is {weight.name!r}.{lacking}{rest} Change it with --weight.")
        elif not choices.weight:
            self.checks.insert(0, "No survey weight was found, so everyone counts alike. Name one with --weight.")
        if choices.missing:
            held = (value for column in table.columns.values() for value in column.values if value)
            found = [value for value in dict.fromkeys(held) if _matches(choices.missing, value)]
            plain = [each for each in choices.missing if not re.search(r"[*?\[]", each) and not lookup(each, found)]
            yield Key("always_missing", [*found, *plain])

    def _one(self, flag: str, pattern: str | None, guesses: list[Column]) -> Column | None:
        if pattern is None:
            return next(iter(guesses), None)
        if normalise_name(pattern) == _NONE and not lookup(pattern, self._table.columns):
            return None
        found = self._named(flag, [pattern], list(self._table.columns.values()))
        if len(found) > 1:
            raise InputError(f"--{flag} {pattern} matches {listing(each.name for each in found)}. Name one.")
        return found[0]

    def _named(self, flag: str, patterns: Sequence[str], among: Sequence[Column]) -> list[Column]:
        for pattern in patterns:
            if not any(_matches([pattern], *_names(column)) for column in among):
                hint = suggest(pattern, [column.name for column in among])
                raise InputError(f"--{flag}: no column of {self._table.source} matches {pattern!r}. {hint}")
        return [column for column in among if _matches(patterns, *_names(column))]

    def _skip(self, column: Column, why: str) -> None:
        self._left_out.append(f"#   {column.name[:80]}: {why}")

    def _sorted(self) -> tuple[dict[str, Column], list[Column | Battery]]:
        """The profile's columns by their fields' names, and the questions' columns."""
        choices, own, kept = self._choices, roles.tools_own(self._table), []
        columns = [each for each in self._table.columns.values() if each is not self._id and each is not self._weight]
        doubtful: list[str] = []
        for column in columns:
            if _matches(choices.profile, *_names(column)) and roles.is_personal(column):
                self.checks.append(f"{column.name!r} holds contact details or a location, so it is not in the profile.")
            is_named = _matches([x for x in (*choices.profile, *choices.questions) if "*" not in x], column.name)
            why = "the survey tool's own record" if column.name in own else roles.reason_to_skip(column)
            why = "another weight" if any(column is each for each in self._weights) else why
            # An option that nobody ticked still belongs to its question.
            is_barred = column.fault or (roles.is_personal(column) and _matches(choices.profile, *_names(column)))
            if why in ("", "empty") or (is_named and not is_barred):
                kept.append(column)
            else:
                self._skip(column, why)
                doubtful += [] if column.name in own or column.fault or why == "another weight" else [column.name]
        if doubtful and not choices.questions:
            self.checks.append(f"These are left out too: {listing(doubtful)}. The end of the file says why.")
        if faults := [column.name for column in columns if column.fault]:
            self.checks.append(f"{listing(faults)} cannot be read, and is left out.")
        parts: list[Column | Battery] = []
        for part in grouped([each for each in kept if not is_write_in(each)]):
            one = part.as_one_choice() if isinstance(part, Battery) and part.marks else None
            parts.append(one or part)
        self._left_out += [f"#   {each.name[:80]}: what people wrote in" for each in kept if is_write_in(each)]
        # Kobo writes a multi-select twice: as a list, and as a column for each option.
        ticked = {each.name for each in parts if isinstance(each, Battery) and each.marks}
        ticked |= {each.name for each in parts if isinstance(each, Column) and each.parts}
        parts = [each for each in parts if isinstance(each, Battery) or each.parts or each.name not in ticked]
        flat = [x for each in parts for x in (each.columns if isinstance(each, Battery) else [each])]
        if choices.profile:
            self._named("profile", choices.profile, [*columns, *flat])
            profile = [column for column in flat if _matches(choices.profile, *_names(column))]
        else:
            in_grids = {
                c.name for x in parts if isinstance(x, Battery) and (x.is_declared or x.marks) for c in x.columns
            }
            profile = [column for column in flat if column.name not in in_grids and roles.is_profile(column)]
            profile = [column for column in profile if not _matches(choices.questions, column.name)]
        wanted = self._named("questions", choices.questions, flat) if choices.questions else flat
        names = {column.name for column in wanted} - {column.name for column in profile}
        for part in (each for each in parts if isinstance(each, Battery)):
            if not (part.marks and names & part.labels.keys()):
                part.columns = [column for column in part.columns if column.name in names]
        asked = [each for each in parts if (each.columns if isinstance(each, Battery) else each.name in names)]
        return _by_field(profile), asked

    def _questions(self, parts: list[Column | Battery]) -> Iterator[str]:
        self._taken: set[str] = set()
        for part in parts:
            for keys, filled in self._entries(part):
                written = [_line(key) for key in keys if key.value]
                if filled is None:  # a fit cannot answer these, so the draft runs without them
                    self._left_out += ["#   An open question, which needs a language model:", f"# - {written[0]}"]
                    self._left_out += [f"#   {line}" for line in written[1:]]
                    continue
                self.answered[keys[0].value] = filled
                for key in (key for key in keys if key.value):
                    self._guessed.setdefault(key.name if key.name == "missing" else key.guess, []).append(keys[0].value)
                    self._codes |= dict.fromkeys(key.value if key.name == "missing" else ())
                yield from [f"- {written[0]}", *(f"  {line}" for line in written[1:])]

    def _entries(self, part: Column | Battery) -> Iterator[tuple[list[Key], int | None]]:
        """Each question's keys, and how many answered it, or None for an open one."""
        if isinstance(part, Column):
            yield from self._entry(part, part.wording)
            return
        filled = int(np.any([column.filled for column in part.columns], axis=0).sum())
        codes = list(dict.fromkeys(value for column in part.columns for value in Values.of(column).missing))
        if part.marks:
            usual = {*TICKED, *map(normalise_label, part.labels.values())}
            keys = [Key("type", "multi", _TICKS), Key("columns", part.labels)]
            keys.append(Key("selected", [] if usual >= set(map(normalise_label, part.marks)) else part.marks))
            if part.blanks:
                keys.append(Key("not_selected", [*part.blanks, *UNTICKED], "these codes may mean no answer instead"))
            keys.append(Key("missing", [x for x in codes if x not in (*part.blanks, *part.marks)]))
            yield [*self._start(part.name, part.text), *keys], filled
        elif part.are_ranks():
            keys = [Key("type", "ranking", "nobody gives two of these the same number"), Key("columns", part.labels)]
            yield [*self._start(part.name, part.text), *keys, Key("missing", codes)], filled
        else:
            values = [Values.of(column) for column in part.columns]
            is_grid = len(values) > 1 and (part.is_declared or len({frozenset(each.given) for each in values}) == 1)
            block = self._start(part.name, part.text)[0].value if is_grid else ""
            for column, own in zip(part.columns, values, strict=True):
                text = f"{part.text} {column.item}" if part.is_declared else column.text
                rows = part.columns if part.is_declared or not own.are_numbers else ()
                yield from self._entry(column, text, block, rows)

    def _entry(
        self, column: Column, text: str, block: str = "", rows: Sequence[Column] = ()
    ) -> Iterator[tuple[list[Key], int | None]]:
        values, answers = Values.of(column), answers_in(column, rows, self._table.decimal_commas)
        if not values.given or (answers is None and column.kind != "text" and len(values.given) < 2):
            self._skip(column, "one value only" if values.given else "empty")
            return
        keys = self._start(column.name, text)
        if column.parts and answers:
            by_label = {label: name for name, label in column.parts.items()}
            ordered = {by_label[label]: label for label in (*answers[0].value, *by_label) if label in by_label}
            keys.append(Key("type", "single", "nobody ticks two of these columns"))
            answers = [Key("columns", ordered, answers[0].guess), *(x for x in answers[1:] if x.name != "missing")]
        elif column.name != keys[0].value:
            keys.append(Key("column", column.name))
        filled = sum(n for value, n in zip(column.values, column.counts, strict=True) if value in values.given)
        yield [*keys, Key("block", block), *(answers or ())], filled if answers else None

    def _start(self, name: str, text: str) -> list[Key]:
        stem = name if len(name) <= 32 else "_".join(re.findall(r"\w+", name.lower())[-5:])[:40] or "q"
        id, suffixes = stem, count(2)
        while normalise_name(id) in self._taken or normalise_name(id) == "all":
            id = f"{stem}_{next(suffixes)}"
        self._taken.add(normalise_name(id))
        return [Key("id", id), Key("text", (text or name)[:MAX_TEXT], "" if text or " " in name else _NO_TEXT)]

    def _question_checks(self) -> Iterator[str]:
        sentences = {
            "missing": f"These are taken for no answer: {listing(self._codes)}, in {{}}. Add more with --missing.",
            OUTLIER: "A number is far from the rest of the scale in {}, and is kept off it.",
            _TICKS: "Several columns were joined into each of {}, as ticks.",
            UNLABELLED: "There are only codes, and no labels, in {}. Check which of those are scales.",
            UNORDERED: "No order was found for the options of {}. Order any that are scales.",
            _NO_TEXT: "The file has no wording for {}. A language model needs it.",
        }
        for guess, sentence in sentences.items():
            if ids := self._guessed.get(guess):
                yield listing(ids, 3).join(sentence.rsplit("{}", 1))


def _names(column: Column) -> list[str]:
    return [column.name, *column.parts, *([column.block] if column.block else [])]


def _matches(patterns: Sequence[str], *names: str) -> bool:
    pairs = ((normalise_name(name), normalise_name(pattern)) for pattern in patterns for name in names)
    return any(name == pattern or fnmatchcase(name, pattern) for name, pattern in pairs)


def _line(key: Key) -> str:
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

    line = f"{flow(key.name)}: {flow(key.value)}"
    return f"{line}  # GUESS: {key.guess}" if key.guess else line


def _by_field(profile: list[Column]) -> dict[str, Column]:
    """A model is shown a field's name, and "Q1" would tell it nothing."""
    named: dict[str, Column] = {}
    for column in profile:
        is_code = re.fullmatch(r"[a-z]{1,3}[\d_.]+[a-z]?", normalise_name(column.name))
        name = roles.trait_of(column) if is_code or "?" in column.name or len(column.name.split()) > 4 else None
        named[name if name and not lookup(name, [*named, *(each.name for each in profile)]) else column.name] = column
    return named


def _field(column: Column) -> Any:
    """A profile field's settings, or only its column's name if it needs no others."""
    if column.parts:
        return {"columns": column.parts}
    values = Values.of(column)
    settings: dict[str, Any] = {"missing": values.missing} if values.missing else {}
    labelled = sum(normalise_label(x) in column.labels and not is_declined(column.label(x)) for x in values.given)
    if values.are_numbers and len(values.given) - labelled > MOST_OPTIONS:
        if re.search(r"(\b|_|pp)age|how old", normalise_name(f"{column.name} {column.text}")):
            settings["bands"] = [35, 50, 65]
        else:
            quartiles = np.nanquantile(numbers_of(column, values.given), [0.25, 0.5, 0.75], method="lower")
            settings["bands"] = np.unique(quartiles).tolist()
    return {"column": column.name} | settings if settings else column.name
