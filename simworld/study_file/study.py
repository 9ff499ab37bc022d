"""Reading a study file into the same `Design` that a script uses."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from simworld.core import plugins
from simworld.core.config import Document
from simworld.core.errors import InputError, listing, suggest
from simworld.core.text import lookup, normalise_name, require
from simworld.datasets import DATASETS
from simworld.evaluate.benchmark import benchmark_for
from simworld.minds.backends.registry import split_model
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.minds.regression.segments import choose_segments
from simworld.study.checks import check_evaluator
from simworld.study.design import Design
from simworld.study_file.spec import PersonasFile, SourceSpec, StudySpec, Targets
from simworld.survey.codebook import Coding
from simworld.survey.io.cells import read_cells
from simworld.survey.io.readers import read_table
from simworld.survey.io.spec import QuestionSpec
from simworld.survey.io.survey_file import read_survey, with_labels
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.shares import Shares, holds_shares, read_shares
from simworld.survey.survey import Survey


def design_of(study: "Study") -> Design:
    """The design that a study file describes. An error names the line that it comes from."""
    spec, document = study.spec, study.document
    people, mind = study.people(), study.mind()
    questions, comparison = study.questions(people, mind), study.comparison()
    if fields := spec.population.segments:
        with document.at("population", "segments"):
            fit = mind.fit if isinstance(mind, Mind) else None
            chosen = choose_segments(fit or Survey("", people), people) if fields == ("auto",) else fields
            people = people.segments(chosen)
    people = replace(people, codebook=study.codebook | people.codebook)
    if comparison is not None:
        with document.at("compare_with"):
            benchmark_for(comparison, people).check(questions)
    for number, each in enumerate(spec.evaluate):
        with document.at("evaluate", number):
            check_evaluator(plugins.typed(each), spec.deliberation, comparison, people)
    settings = spec.model_dump(include={"seed", "language", "context", "replicates", "recall", "forms", "probes"})
    settings |= {"name": spec.name or document.path.stem, "source": document.data}
    settings["local_models"] = None if spec.local_models else False
    settings |= {"mind": plugins.typed(spec.mind.plugin), "evaluate": [plugins.typed(each) for each in spec.evaluate]}
    with document.at("deliberation"):
        settings["deliberation"] = spec.deliberation and _with_files(spec.deliberation.model_dump(), document.beside)
    if spec.deliberation:  # the defaults depend on the mind
        settings["deliberation"]["memory"] = spec.deliberation.memory.model_dump(exclude_unset=True)
    with document.at():
        return Design.new(people, mind, questions, comparison, **settings)


def _with_files(settings: dict[str, Any], beside: Callable[[str], Path]) -> dict[str, Any]:
    """A deliberation's or an arm's settings, with the paths in them taken from the study file's folder."""
    settings = dict(settings)
    if (graph := settings.get("graph") or {}).get("kind") == "file":
        settings["graph"] = graph | {"path": str(beside(graph["path"]))}
    if (rule := settings.get("rule") or {}).get("kind") == "fit":
        settings["rule"] = rule | {key: str(beside(rule[key])) for key in ("before", "after")}
    if settings.get("mind"):
        settings["mind"] = _mind_with_files(settings["mind"], beside)
    if "arms" in settings:
        settings["arms"] = {name: _with_files(changes, beside) for name, changes in settings["arms"].items()}
    return settings


def _mind_with_files(mind: dict[str, Any], beside: Callable[[str], Path]) -> dict[str, Any]:
    """A mind's settings, with its templates, its forecaster and any model folder likewise."""
    provider, name = split_model(mind["model"]) if isinstance(mind.get("model"), str) else (None, "")
    if provider and provider.folders and beside(name).is_dir():
        mind = mind | {"model": f"{provider.prefix}:{beside(name).resolve()}"}
    if isinstance(mind.get("templates"), str):
        mind = mind | {"templates": beside(mind["templates"])}
    if isinstance(mind.get("forecaster"), str):
        mind = mind | {"forecaster": str(beside(mind["forecaster"]).resolve())}
    return mind


class Study:
    """A checked study file. `surveys` holds those that it has read, so that a sweep reads each only once."""

    def __init__(self, document: Document, surveys: dict[object, Survey]) -> None:
        self.document, self.surveys = document, surveys
        self.spec = document.parse(StudySpec)
        self.codebook: dict[str, Coding] = {}  # of the questions that are written out, once `questions` has read them

    def people(self) -> Population:
        spec, seed, at = self.spec.population, self.spec.seed, self.document.at
        if spec.survey or spec.dataset:
            people = self._survey(spec, "population").people
        else:
            with at("population", "cells" if spec.cells else "personas" if spec.margins is None else "margins"):
                if spec.cells:
                    beside = self.document.beside
                    people = read_cells(beside(spec.cells), spec.count, beside(spec.areas) if spec.areas else None)
                elif spec.margins is None:
                    people = self._personas()
                else:
                    people = Population.from_margins(self._targets(spec.margins), spec.size or 0, seed)
            with at("population", "where"):
                people = people.where(spec.where) if spec.where else people
        with at("population", "biographies"):
            people = people.with_biographies(self.document.beside(spec.biographies)) if spec.biographies else people
        with at("population", "rake"):
            people = people.rake(self._targets(spec.rake), spec.trim) if spec.rake else people
        if spec.quota and spec.size:
            with at("population", "quota"):
                return people.quota(self._targets(spec.quota), spec.size, seed)
        return people.sample(spec.size, seed) if spec.size and not spec.margins else people

    def mind(self) -> BaseMind:
        spec = self.spec.mind
        fit = [self._real(each, "mind", "fit") for each in spec.fit]
        with self.document.at("mind"):
            if spec.plugin:
                if spec.model_fields_set != {"plugin"}:
                    raise InputError("a `plugin` takes its settings under its own name, and no other keys beside it.")
                return plugins.build("mind", *plugins.typed(spec.plugin).popitem())
            settings = spec.model_dump(exclude={"fit", "plugin", "load"}, exclude_unset=True)
            settings = _mind_with_files(settings, self.document.beside) | ({"fit": fit} if fit else {})
            return Mind.load(self.document.beside(spec.load), **settings) if spec.load else Mind(**settings)

    def questions(self, people: Population, mind: BaseMind) -> Questions:
        """An id names a question of the population's survey, or else of the fit's."""
        sources = [people.questions]
        if isinstance(mind, Mind) and mind.fit:
            sources.append(mind.fit.questions)
        if isinstance(mind, Mind) and mind.toplines:
            sources.append(
                Questions({normalise_name(each.question.id): each.question for each in mind.toplines}.values())
            )
        if self.spec.questions is None:
            if not any(sources):
                place = self.document.where("questions")
                raise InputError(f"{place}: list the questions, since there is no survey's to ask.")
            return next(filter(None, sources))
        asked: dict[str, Question] = {}
        written: dict[str, QuestionSpec] = {}
        for number, entry in enumerate(self.spec.questions):
            specs = [] if isinstance(entry, str) else self._written(number)
            with self.document.at("questions", number):
                new = [with_labels(each.question(), written) for each in specs] or _named(entry, sources)
                for question in new:
                    if normalise_name(question.id) in asked:
                        raise InputError(f"duplicate question id {question.id!r}. Give each question its own id.")
                    asked[normalise_name(question.id)] = question
            written |= {each.id: each for each in specs}
        self.codebook = {id: found for id, each in written.items() if (found := Coding.of(each.options or {})).codes}
        return Questions(asked.values())

    def comparison(self) -> Survey | Shares | None:
        return self._real(self.spec.compare_with, "compare_with") if self.spec.compare_with else None

    def _real(self, spec: SourceSpec, *place: str) -> Survey | Shares:
        with self.document.at(*place):
            if spec.survey and (path := self.document.beside(spec.survey)) not in self.surveys and holds_shares(path):
                if spec.half or spec.where:
                    raise InputError(f"{path.name} has published shares, and `half` and `where` need respondents.")
                return read_shares(path)
        return self._survey(spec, *place)

    def _written(self, number: int) -> list[QuestionSpec]:
        listed = isinstance(self.document.data[lookup("questions", self.document.data) or ""], list)
        return self.document.parse(QuestionSpec, ("questions", number) if listed else ("questions",)).expanded()

    def _targets(self, written: Any) -> dict[str, dict[str, str]]:
        shares = Document(self.document.beside(written)).data if isinstance(written, str) else written
        return Targets.checked(shares=shares).shares

    def _personas(self) -> Population:
        written = self.spec.population.personas
        if not isinstance(written, str):
            return Population.of(PersonasFile.checked(personas=written).personas)
        path = self.document.beside(written)
        if path.suffix.lower() in (".yaml", ".yml"):
            return Population.of(Document(path).parse(PersonasFile).personas)
        cells = pd.DataFrame({name: column.cells() for name, column in read_table(path).columns.items()})
        return Population.of(cells.where(cells != ""))

    def _survey(self, spec: SourceSpec, *place: str) -> Survey:
        with self.document.at(*place):
            key = self.document.beside(spec.survey) if spec.survey else require(spec.dataset, DATASETS, "dataset")
            if key not in self.surveys:
                self.surveys[key] = read_survey(key) if isinstance(key, Path) else DATASETS[key]()
            survey = self.surveys[key]
            if spec.half:
                survey = survey.split(0.5, self.spec.seed)[spec.half == "second"]
        with self.document.at(*place, "where"):
            return replace(survey, people=survey.people.where(spec.where)) if spec.where else survey


def _named(name: str, sources: list[Questions]) -> list[Question]:
    """The question with this id, or every question in the block or grid of this name, from the first source with it."""
    ids = dict.fromkeys(id for questions in sources for id in questions.ids)
    blocks = [[each for each in questions if each.block and lookup(name, [each.block])] for questions in sources]
    members = dict.fromkeys(each.id for block in blocks for each in block)
    if lookup(name, ids) and members and not lookup(name, members):
        raise InputError(
            f"{name!r} is both a question and the block of {listing(members, 4)}. Give the question another `id` in "
            "its survey file, with `column:` for its column."
        )
    for questions, block in zip(sources, blocks, strict=True):
        if found := lookup(name, questions.ids):
            return [questions[found]]
        if block:
            return block
    raise InputError(f"there is no question {name!r}. {suggest(name, ids)}")
