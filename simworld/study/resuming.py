"""Finishing a run that was stopped or killed, from the store alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simworld.core.errors import InputError
from simworld.minds.base import BaseMind
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.writer import RunWriter
from simworld.study.arm_minds import Minds
from simworld.study.design import Design
from simworld.study.run import Run
from simworld.study.runner import Runner
from simworld.world.agent import PersonaAgent
from simworld.world.protocols import Protocol


def resume(
    run_id: str = "latest",
    db: str | Path = DEFAULT_PATH,
    *,
    mind: BaseMind | None = None,
    agent: type[PersonaAgent] | None = None,
    protocols: Sequence[Protocol] = (),
    calls: int | None = None,
    base_url: str | None = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Pass `mind`, `agent` or `protocols` if the run used your own. `calls` is a new budget for the whole run."""
    run = Run(Database(db), run_id)
    if run.status == "finished":
        return run
    changes: dict[str, Any] = {"mind.budget.calls": calls, "mind.base_url": base_url}
    design = Design.of(run, mind, agent, protocols).changed({k: v for k, v in changes.items() if v is not None})
    saved = {name: data for name in run.mind["files"] if (data := run.file(name))}
    writer = RunWriter()
    minds = Minds(design.mind, design.plan, run.people, writer, saved)
    for key in ("backend", "arms"):
        if (then := run.mind.get(key)) != (now := minds.account().settings.get(key)):
            raise InputError(f"run {run.id} began with the model {then} and would go on with {now}. Use the same one.")
    writer.reopen(run.database, run.id)
    Runner(design.plan, run.people, minds, design.parts, writer).run(batch_size, progress)
    return Run(run.database, run.id)
