"""Reading a study file into the same `Design` that a script uses, to run it, sweep it or cost it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from simworld.core import plugins
from simworld.core.config import Document
from simworld.core.errors import InputError, listing
from simworld.core.text import lookup, normalise_name, require
from simworld.datasets import DATASETS
from simworld.evaluate.benchmark import benchmark_for
from simworld.evaluate.distribution import DistributionMatch
from simworld.evaluate.group_dynamics import GroupChange
from simworld.evaluate.peers import PeerEffect
from simworld.experiments.cost import CostEstimate, estimate
from simworld.experiments.pool import Pool
from simworld.experiments.sweep import Sweep, SweepPoint, execute_sweep, parameter_grid
from simworld.minds.backends.dask import Cluster
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.minds.regression.segments import choose_segments
from simworld.plan.arms import check_effective, with_changes
from simworld.store.database import DEFAULT_PATH
from simworld.study.design import Design
from simworld.study.run import Run, execute
from simworld.study_file.spec import PersonasFile, SourceSpec, StudySpec, Targets
from simworld.survey.io.readers import read_table
from simworld.survey.io.spec import QuestionSpec
from simworld.survey.io.survey_file import read_survey, with_labels
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.shares import Shares, read_shares
from simworld.survey.survey import Survey
from simworld.world import World


def design_of(study: "Study") -> Design:
    spec, document = study.spec, study.document
    people, mind = study.people(), study.mind()
    questions, comparison = study.questions(people, mind), study.comparison()
    if fields := spec.population.segments:
        with document.at("population", "segments"):
            fit = mind.fit if isinstance(mind, Mind) else None
            people = people.segments(
                choose_segments(fit or Survey("", people), people) if fields == ("auto",) else fields
            )
    if comparison is not None:
        with document.at("compare_with"):
            benchmark_for(comparison, people).check(questions)
    for number, each in enumerate(spec.evaluate):
        with document.at("evaluate", number):
            evaluator = plugins.build("evaluator", *_typed(each))
            for arm in filter(None, (getattr(evaluator, key, None) for key in ("arm", "control"))):
                if isinstance(evaluator, PeerEffect | GroupChange):
                    require(arm, spec.deliberation.arms if spec.deliberation else (), "arm")
            if isinstance(evaluator, DistributionMatch):
                if comparison is None:
                    raise InputError("`match` needs real data. Add `compare_with`.")
                benchmark_for(comparison, people, evaluator.by)
    with document.at("deliberation"):
        deliberation = spec.deliberation and _with_files(spec.deliberation.model_dump(), document.beside)
    with document.at():
        return Design.new(
            people,
            mind,
            questions,
            comparison,
            name=spec.name or document.path.stem,
            deliberation=deliberation,
            mind=dict([_typed(spec.mind.plugin)]) if spec.mind.plugin else None,
            evaluate=[dict([_typed(each)]) for each in spec.evaluate],
            source=document.data,
            **spec.model_dump(include={"seed", "language", "context", "replicates", "recall", "forms", "probes"}),
        )


def _with_files(talk: dict[str, Any], beside: Callable[[str], Path]) -> dict[str, Any]:
    """A deliberation's or an arm's settings, with the paths in them taken from the study file's folder."""
    talk = dict(talk)
    if (graph := talk.get("graph") or {}).get("kind") == "file":
        talk["graph"] = graph | {"path": str(beside(graph["path"]))}
    if (rule := talk.get("rule") or {}).get("kind") == "fit":
        talk["rule"] = rule | {key: str(beside(rule[key])) for key in ("before", "after")}
    if talk.get("mind"):
        talk["mind"] = _local(talk["mind"], beside)
    return talk | ({"arms": {k: _with_files(v, beside) for k, v in talk["arms"].items()}} if "arms" in talk else {})


def _local(mind: dict[str, Any], beside: Callable[[str], Path]) -> dict[str, Any]:
    """A mind's settings, with its templates and any model folder likewise."""
    model = str(mind.get("model"))
    if model.startswith("hf:") and (folder := beside(model[3:])).is_dir():
        mind = mind | {"model": f"hf:{folder.resolve()}"}
    return mind | ({"templates": beside(mind["templates"])} if isinstance(mind.get("templates"), str) else {})


class Study:
    def __init__(self, document: Document, surveys: dict[object, Survey]) -> None:
        self.document, self.surveys = document, surveys
        self.spec = document.parse(StudySpec)

    def people(self) -> Population:
        spec, seed, at = self.spec.population, self.spec.seed, self.document.at
        if spec.survey or spec.dataset:
            people = self._survey(spec, "population").people
        else:
            with at("population", "personas" if spec.margins is None else "margins"):
                if spec.margins is None:
                    people = self._personas()
                else:
                    people = Population.from_margins(self._targets(spec.margins), spec.size or 0, seed)
            with at("population", "where"):
                people = people.where(spec.where) if spec.where else people
        with at("population", "rake"):
            people = people.rake(self._targets(spec.rake), spec.trim) if spec.rake else people
        if spec.quota and spec.size:
            with at("population", "quota"):
                return people.quota(self._targets(spec.quota), spec.size, seed)
        return people.sample(spec.size, seed) if spec.size and not spec.margins else people

    def mind(self) -> BaseMind:
        spec = self.spec.mind
        fit = [self._survey(each, "mind", "fit") for each in spec.fit]
        with self.document.at("mind"):
            if spec.plugin:
                if spec.model_fields_set != {"plugin"}:
                    raise InputError("a `plugin` takes its settings under its own name, and no other keys beside it.")
                return plugins.build("mind", *_typed(spec.plugin))
            settings = spec.model_dump(exclude={"fit", "plugin", "load"}, exclude_unset=True)
            settings = _local(settings, self.document.beside) | ({"fit": fit} if fit else {})
            return Mind.load(self.document.beside(spec.load), **settings) if spec.load else Mind(**settings)

    def questions(self, people: Population, mind: BaseMind) -> Questions:
        """An id names a question of the population's survey, or else of the fit's."""
        sources = [people.questions, *([mind.fit.questions] if isinstance(mind, Mind) and mind.fit else [])]
        if self.spec.questions is None:
            if not any(sources):
                raise InputError(
                    f"{self.document.where('questions')}: list the questions, since there is no survey's to ask."
                )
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
        return Questions(asked.values())

    def comparison(self) -> Survey | Shares | None:
        spec = self.spec.compare_with
        if spec and spec.survey:
            path = self.document.beside(spec.survey)
            with self.document.at("compare_with"):
                if _holds_shares(path):
                    return read_shares(path)
        return self._survey(spec, "compare_with") if spec else None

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
        return Population.of(cells.where(cells != "").to_dict("records"))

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
    """The question with this id, or every question in the block or grid of this name."""
    ids = [id for questions in sources for id in questions.ids]
    members = [
        q.id for questions in sources for q in questions if normalise_name(q.block or "") == normalise_name(name)
    ]
    if lookup(name, ids) and members and not lookup(name, members):
        raise InputError(
            f"{name!r} is both a question and the block of {listing(dict.fromkeys(members), 4)}. Give the question "
            "another `id` in its survey file, with `column:` for its column."
        )
    for questions in sources:
        if found := lookup(name, questions.ids):
            return [questions[found]]
        if block := [
            question for question in questions if normalise_name(question.block or "") == normalise_name(name)
        ]:
            return block
    return [Questions({q.id: q for questions in sources for q in questions}.values())[name]]


def _holds_shares(path: Path) -> bool:
    if path.suffix.lower() in (".yaml", ".yml"):
        return lookup("shares", Document(path).data) is not None
    return lookup("share", read_table(path, expected=("question", "option", "share")).columns) is not None


def _typed(plugin: dict[str, dict[str, Any]]) -> tuple[str, dict[str, Any]]:
    """A plug-in's name and settings. No spec gives these their types, so numbers, true and false are read here."""
    ((name, settings),) = plugin.items()
    scalar: TypeAdapter[Any] = TypeAdapter(bool | int | float)

    def convert(value: Any) -> Any:
        if isinstance(value, list | dict):
            return [convert(v) for v in value] if isinstance(value, list) else {k: convert(v) for k, v in value.items()}
        try:
            return scalar.validate_json(str(value).lower(), strict=True)
        except ValueError:
            return value

    return name, convert(settings)


def run_study(
    path: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    workers: Cluster = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Run:
    study = Study(Document(Path(path)), {})
    if study.spec.sweep:
        raise InputError(f"{study.document.where('sweep')}: this study is a sweep. Run it with `simworld sweep`.")
    design = design_of(study)
    with study.document.at():
        return execute(design, db, batch_size, progress, workers=workers)


def run_sweep(
    path: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    over: Mapping[str, Sequence[Any]] | None = None,
    workers: Cluster = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Sweep:
    """A run for each combination of the study's `sweep`, and of any more settings in `over`."""
    whole = Study(Document(Path(path)), {})
    return execute_sweep(whole.spec.name or Path(path).stem, _cells(whole, over), db, batch_size, progress, workers)


def estimate_study(
    path: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    over: Mapping[str, Sequence[Any]] | None = None,
    progress: bool | None = None,
) -> CostEstimate:
    """A dry run of the study, or of all of its sweep. Nothing is sent or stored."""
    study = Study(Document(Path(path)), {})
    designs = [design for _, design in _cells(study, over)] if study.spec.sweep or over else [design_of(study)]
    with study.document.at():
        return reduce(add, (estimate(design, db, progress) for design in designs))


def study_pool(
    path: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    size: int | None = None,
    progress: bool | None = None,
    check: Callable[[Population], object] = id,
) -> Pool:
    """The pool of a study's population and mind. Any open questions that it lists are the earlier prompts.

    `check` is shown the people before anything is paid for.
    """
    document = Document(Path(path))
    if size is not None:
        document.data = with_changes(document.data, {"population.size": size}, StudySpec.model_fields)
    study = Study(document, {})
    spec, people, mind = study.spec, study.people(), study.mind()
    check(people)
    prompts = [each.text for each in study.questions(people, mind) if each.kind.is_text] if spec.questions else []
    world = World(people, mind, db=db, progress=progress, **spec.model_dump(include={"seed", "language", "context"}))
    with study.document.at():
        return world.pool(spec.population.size, prompts or None, name=f"{spec.name or Path(path).stem}-pool")


def _cells(whole: Study, over: Mapping[str, Sequence[Any]] | None) -> list[SweepPoint]:
    cells: list[SweepPoint] = []
    for changes in parameter_grid({**whole.spec.sweep, **(over or {})}):
        document = copy.copy(whole.document)
        written = {key: value for key, value in document.data.items() if normalise_name(key) != "sweep"}
        try:
            document.data = with_changes(written, changes, StudySpec.model_fields)
            check_effective(whole.spec.deliberation, changes)
            cells.append((changes, design_of(Study(document, whole.surveys))))
            cells[-1][1].check()
        except InputError as error:
            raise InputError(f"{error}\nThis is in the sweep's run with {changes}.") from None
    return cells
