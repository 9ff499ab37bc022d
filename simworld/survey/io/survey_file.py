"""Reading a survey file and the table that it describes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.config import Document
from simworld.core.errors import InputError, located
from simworld.core.random import choose, uniforms
from simworld.core.text import lookup, normalise_label, normalise_name
from simworld.survey.codebook import field_key
from simworld.survey.io.decode import Decoder
from simworld.survey.io.readers import read_table
from simworld.survey.io.spec import FieldSpec, QuestionSpec, SurveySpec
from simworld.survey.io.table import Table
from simworld.survey.io.warnings import EVERY_QUESTION, warnings
from simworld.survey.population import Population, distribution_key
from simworld.survey.question import Question, Questions
from simworld.survey.survey import Fieldwork, Survey

At = Callable[..., AbstractContextManager[None]]


def read_survey(description: str | Path | Mapping[str, Any], data: str | Path | pd.DataFrame | None = None) -> Survey:
    """Read a table of respondents, as a survey file describes it.

    Args:
        description: The path of a survey file, or a dict of the same keys.
        data: The table, as a path or a frame. It replaces the description's `data`.

    Raises:
        InputError: If the description is invalid, or a cell is neither an expected value nor declared missing.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"age": [25, 40, 70], "tax": [1, 2, 1]})
        >>> tax = {"id": "tax", "text": "Should taxes rise?", "options": {1: "Yes", 2: "No"}}
        >>> survey = sw.read_survey({"profile": {"age": {"bands": [35, 65]}}, "questions": [tax]}, table)
        >>> survey.people.where(tax="Yes").column("age").tolist()
        ['<35', '65+']
    """
    at: At = _at_key
    if isinstance(description, Mapping):
        spec = SurveySpec(**description)
        name = "survey"
        named = Path(spec.data) if spec.data else None
    else:
        path = Path(description)
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".sav", ".dta", ".parquet", ".por", ".sas7bdat", ".xpt"):
            raise InputError(
                f"{path}: this is a table, and a survey file that describes it is needed. "
                f"Draft one with: simworld inspect {path} -o survey.yaml"
            )
        document = Document(path)
        spec, at = document.parse(SurveySpec), document.at
        name = path.name
        named = document.beside(spec.data) if spec.data else None
    with at("data"):
        source = named if data is None else data
        if source is None:
            raise InputError("name the table of respondents, such as `data: respondents.csv`.")
        table = read_table(source, encoding=spec.encoding, sheet=spec.sheet, expected=spec.column_names)
    people = _people(table, spec, at)
    fieldwork = dict.fromkeys(people.questions.ids, Fieldwork(spec.date, spec.design_effect))
    return Survey(spec.name or name, people, fieldwork)


def with_labels(question: Question, earlier: Mapping[str, QuestionSpec]) -> Question:
    """The question with any codes in its skip logic replaced by the labels of the questions they refer to."""

    def labelled(name: str, wanted: Any) -> Any:
        gate = earlier.get(lookup(name, earlier) or "")
        if gate is None or isinstance(wanted, dict):
            return wanted
        codes = gate.options or gate.columns or {}
        key = normalise_name if gate.columns else normalise_label
        by_code = {key(code): label for code, label in codes.items()}
        by_label = {normalise_label(label): label for label in codes.values()}
        return [by_code.get(key(value)) or by_label.get(normalise_label(value), value) for value in wanted]

    ask_if, skip_if = (
        [{name: labelled(name, wanted) for name, wanted in each.items()} for each in conditions]
        for conditions in (question.ask_if, question.skip_if)
    )
    return question.changed(ask_if=ask_if, skip_if=skip_if) if ask_if or skip_if else question


def _people(table: Table, spec: SurveySpec, at: At) -> Population:
    decoder = Decoder(table, spec)
    with at("exclude" if spec.exclude else "weight"):
        left_out = list(decoder.leave_out_rows())
    with at("id"):
        ids = decoder.ids()
    with at("weight"):
        weights = decoder.weights()

    def fields(key: str, specs: Mapping[str, FieldSpec]) -> pd.DataFrame:
        columns = {}
        for name, each in specs.items():
            with at(key, name):
                columns[name] = decoder.field(name, each)
        return pd.DataFrame(columns, index=range(len(table)))

    profiles, extra = fields("profile", spec.profile), fields("extra", spec.extra)
    if (wave := spec.wave and (lookup(spec.wave, extra) or spec.wave)) and wave not in extra:
        with at("wave"):
            extra[wave] = decoder.field(wave, FieldSpec())
    if wave:  # each wave's weights may be on a scale of their own
        weights = np.nan_to_num(
            weights / pd.Series(weights).groupby(extra[wave].cat.codes).transform("mean").to_numpy()
        )
    questions, seen = [], set()
    recorded: dict[str, np.ndarray] = {}
    specs: dict[str, QuestionSpec] = {}
    for number, written in enumerate(spec.questions):
        with at("questions", number):
            for each in written.without(spec.always_missing).expanded():
                if normalise_name(each.id) in seen:
                    raise InputError(f"duplicate question id {each.id!r}. Give each question its own id.")
                seen.add(normalise_name(each.id))
                question = with_labels(each.question(), specs)
                if each.distribution:
                    recorded[distribution_key(question)] = whole = decoder.distribution(each)
                    recorded[question.id] = _likeliest(whole, question.id)
                else:
                    keys = [item.key for item in question.items()]
                    recorded |= dict(zip(keys, decoder.answers(each, question), strict=True))
                questions.append(question)
                specs[each.id] = each
    bands = {name: each.bands for name, each in (spec.profile | spec.extra).items() if each.bands}
    asked, aliases = Questions(questions), _aliases(specs, spec.profile)
    people = Population(profiles, weights, ids, extra, bands, asked, recorded, numbered=not spec.id, twins=aliases)
    codebook = {
        field_key(name): decoder.coding(each.column or name, each.labels, each.missing)
        for name, each in (spec.profile | spec.extra).items()
        if not (each.bands or each.columns)
    }
    for id, each in specs.items():
        if asked[id].kind.cells in ("choice", "number") and not (each.distribution or each.columns):
            codebook[id] = decoder.coding(each.column or id, each.options, each.missing)
    found = warnings(table, spec, specs, asked)
    if left_out:
        found[EVERY_QUESTION] = left_out + found.get(EVERY_QUESTION, [])
    return replace(people, wave=wave, warnings=found, codebook={key: own for key, own in codebook.items() if any(own)})


def _likeliest(distributions: np.ndarray, id: str) -> np.ndarray:
    """Each person's top option, or -1. A tie is broken at random, or the first option would gain by it."""
    top = distributions == distributions.max(axis=1, keepdims=True)
    return np.where(top.any(axis=1), choose(top, uniforms(np.arange(len(top)), "tie", id)), -1).astype(np.int16)


def _aliases(questions: Mapping[str, QuestionSpec], profile: Mapping[str, FieldSpec]) -> dict[str, tuple[str, ...]]:
    """For each question that shares a column, all the questions and profile fields that are read from its columns."""
    readers: dict[str, list[str]] = defaultdict(list)
    for id, question in questions.items():
        for column in question.column_names:
            readers[normalise_name(column)].append(id)
    for name, field in profile.items():
        for column in field.columns or [field.column or name]:
            readers[normalise_name(column)].append(name)
    aliases = {}
    for id, question in questions.items():
        names = [name for column in question.column_names for name in readers[normalise_name(column)]]
        if len(names) > len(question.column_names):
            aliases[id] = tuple(dict.fromkeys(names))
    return aliases


def _at_key(*place: str | int) -> AbstractContextManager[None]:
    return located(".".join(map(str, place)))
