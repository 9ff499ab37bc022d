"""A run for each combination of some settings. All are stored before any begins, so that they resume as a whole."""

import math
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import chain, product
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from simworld.core.config import Spec
from simworld.core.display import progress_bar
from simworld.core.errors import InputError
from simworld.experiments.compare import RunCollection
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.dask import Cluster, DaskExecutor, executor_for
from simworld.minds.backends.executor import Executor
from simworld.minds.base import BaseMind
from simworld.simulation.own import described
from simworld.simulation.protocols import Protocol
from simworld.store.database import Database
from simworld.store.reader import StoredSweep
from simworld.store.writer import NewRun, add_sweep
from simworld.study.design import AgentClasses, Design
from simworld.study.local_models import with_local_models
from simworld.study.run import Run, resume
from simworld.study.runner import check_batch_size

MAX_RUNS = 2000

SweepPoint = tuple[dict[str, Any], Design]  # what is changed, and the design that results


class ResumeOptions(TypedDict, total=False):
    """The keywords of `simworld.resume` that a sweep hands to each of its runs."""

    mind: BaseMind | None
    agent: AgentClasses
    protocols: Sequence[Protocol]
    calls: int | None
    tokens: int | None
    money: float | None
    base_url: str | None
    concurrency: int | None
    timeout: float | None
    retry_failed: bool
    accept_failures: bool
    batch_size: int | None


class Sweep(StoredSweep, RunCollection):
    """The runs of one study, one for each combination of some settings.

    `World.sweep` and `run_sweep` make one, and `load_sweep` opens one that is stored.
    """

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r}, {self.name!r}, {len(self.settings)} runs)"

    @property
    def runs(self) -> list[Run]:
        """Its runs, in the order in which they were stored."""
        return [Run(self.database, id) for id in self.settings]

    def resume(
        self, *, workers: Cluster = None, progress: bool | None = None, **settings: Unpack[ResumeOptions]
    ) -> Self:
        """Finish every run that is not finished, and return this sweep.

        Args:
            workers: As for `World`. As many runs go on at a time as there are workers.
            progress: Whether to show progress. By default it is shown in a terminal or a notebook.
            **settings: Those of `simworld.resume`, such as `mind` or `retry_failed`. A budget is for each run.
        """
        return self._finish(dict.fromkeys(self.settings, settings), workers, progress)

    def finish(
        self, cells: Sequence[SweepPoint], batch_size: int | None, progress: bool | None, workers: Cluster = None
    ) -> Self:
        """Carry out the runs for the first time, while their designs are at hand. For a stored sweep, use `resume`.

        Args:
            cells: The changed settings and the design of each run, in order. An audit's first run has none.
            batch_size: As for `World`.
            progress: Whether to show progress. By default it is shown in a terminal or a notebook.
            workers: As for `World`.
        """
        runs: dict[str, ResumeOptions] = {}
        for id, (_, design) in zip(list(self.settings)[-len(cells) :], cells, strict=True):
            agent, protocols = design.own.agent_classes, list(design.own.protocols.values())
            runs[id] = {"mind": design.mind, "agent": agent, "protocols": protocols, "batch_size": batch_size}
        return self._finish(runs, workers, progress)

    def _finish(self, runs: Mapping[str, ResumeOptions], workers: Cluster, progress: bool | None) -> Self:
        try:
            with executor_for(workers) as executor:
                if isinstance(executor, DaskExecutor):
                    self._side_by_side(runs, executor, progress)
                else:
                    for id, settings in runs.items():
                        resume(id, self.database.path, progress=progress, **settings)
        except BaseException as error:
            command = f"simworld resume {self.id} --db {shlex.quote(str(self.database.path))}"
            error.__notes__ = [f"What was done is stored. To go on with the whole {self.kind}: {command}"]
            raise
        return self

    def _side_by_side(self, runs: Mapping[str, ResumeOptions], workers: DaskExecutor, progress: bool | None) -> None:
        """As many runs at a time as there are workers. Each is led and stored by a thread of this process."""
        with ThreadPoolExecutor(len(workers.live_workers())) as pool, progress_bar(len(runs), progress) as bar:
            shared: dict[str, Any] = {"db": self.database.path, "workers": workers, "progress": False}
            started = [pool.submit(resume, id, **shared, **settings) for id, settings in runs.items()]
            try:
                for done, each in enumerate(as_completed(started), 1):
                    each.result()
                    bar.advance(1)
                    bar.stage(f"{self.kind} {self.id}: {done} of {len(runs)} runs")
            except BaseException:
                workers.stopped = True
                pool.shutdown(cancel_futures=True)
                raise


def parameter_grid(over: Mapping[str, Collection[Any]]) -> list[dict[str, Any]]:
    """Every combination of these values, with the last key changing fastest."""
    if not over:
        raise InputError('a sweep needs settings to vary, such as {"mind.temperature": [0.2, 0.8]}.')
    for key, values in over.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"the sweep needs a list of values for {key!r}.")
        if key.strip().lower() == "name":
            raise InputError("a sweep names its runs itself, so `name` cannot be swept.")
    if (count := math.prod(map(len, over.values()))) > MAX_RUNS:
        raise InputError(f"this sweep has {count:,} runs and the limit is {MAX_RUNS:,}. Split it.")
    return [dict(zip(over, values, strict=True)) for values in product(*over.values())]


def execute_sweep(
    name: str, points: list[SweepPoint], db: str | Path, batch_size: int | None, progress: bool | None, workers: Cluster
) -> Sweep:
    """Store a run for each point, and then carry them all out."""
    check_batch_size(batch_size)
    points = [(changes, with_local_models(design)) for changes, design in points]
    with executor_for(workers) as executor:
        return start_sweep(name, points, db, executor).finish(points, batch_size, progress, executor)


def start_sweep(
    name: str,
    points: Sequence[SweepPoint],
    db: str | Path,
    executor: Executor,
    kind: str = "sweep",
    about: Any = None,
    base_id: str | None = None,
) -> Sweep:
    """Store every run, with nothing asked yet, or none of them. `base_id` is the stored run that an audit varies."""
    for _, design in points:
        design.check()
    # A file that is not ours is refused before a model loads, and none is made until a mind is ready.
    database = Database.if_there(db)
    members = _new_runs(name, points, executor)
    first = next(members)
    database = database or Database(db, create=True)
    return Sweep(database, add_sweep(database, name, kind, about, chain([first], members), base_id))


def _new_runs(name: str, points: Sequence[SweepPoint], executor: Executor) -> Iterator[tuple[dict[str, Any], NewRun]]:
    for number, (changes, design) in enumerate(points, 1):
        run, _, _ = design.changed({"name": f"{name}-{number}"}).prepare(executor, CallLog())
        yield {key: _label(value) for key, value in changes.items()}, run


def _label(value: Any) -> Any:
    """A setting's value as one number or string, for a table."""
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, Protocol):
        return f"{type(value).__name__}({_label(described(value)['parameters'])})"
    if isinstance(value, Spec):
        value = value.model_dump(include={"kind", *value.model_dump(exclude_defaults=True)})
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_label(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(str(_label(each)) for each in value)
    if isinstance(value, str | int | float):
        return value
    return value.item() if hasattr(value, "item") else str(value)
