"""What can be done with a study file: run it, sweep it, cost it, or make a pool of it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

from simworld.core.documents import Document
from simworld.core.errors import InputError
from simworld.core.text import fold
from simworld.store.database import DEFAULT_PATH
from simworld.study.changes import check_effective, with_changes
from simworld.study.cluster import Cluster
from simworld.study.estimating import Estimate, estimate
from simworld.study.pool import Pool
from simworld.study.run import Run, carry_out
from simworld.study.spec import StudySpec
from simworld.study.study_file import Study, design_of
from simworld.study.sweeping import Cell, Sweep, carry_out_sweep, crossed
from simworld.study.world import World
from simworld.survey.population import Population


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
        return carry_out(design, db, batch_size, progress, workers=workers)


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
    return carry_out_sweep(whole.spec.name or Path(path).stem, _cells(whole, over), db, batch_size, progress, workers)


def estimate_study(
    path: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    over: Mapping[str, Sequence[Any]] | None = None,
    progress: bool | None = None,
) -> Estimate:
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
    prompts = [each.text for each in study.questions(people, mind) if each.type == "open"] if spec.questions else []
    world = World(people, mind, db=db, progress=progress, **spec.model_dump(include={"seed", "language", "context"}))
    with study.document.at():
        return world.pool(spec.population.size, prompts or None, name=f"{spec.name or Path(path).stem}-pool")


def _cells(whole: Study, over: Mapping[str, Sequence[Any]] | None) -> list[Cell]:
    cells: list[Cell] = []
    for changes in crossed({**whole.spec.sweep, **(over or {})}):
        document = copy.copy(whole.document)
        written = {key: value for key, value in document.data.items() if fold(key) != "sweep"}
        try:
            document.data = with_changes(written, changes, StudySpec.model_fields)
            check_effective(whole.spec.deliberation, changes)
            cells.append((changes, design_of(Study(document, whole.surveys))))
            cells[-1][1].check()
        except InputError as error:
            raise InputError(f"{error}\nThis is in the sweep's run with {changes}.") from None
    return cells
