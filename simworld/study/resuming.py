"""Finishing a run that was stopped or killed, from the store alone."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from simworld.core.errors import InputError
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.writer import RunWriter
from simworld.study.arm_minds import Minds
from simworld.study.cluster import Cluster, venue_for
from simworld.study.design import Design
from simworld.study.run import Run
from simworld.study.runner import Runner, check_batch_size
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
    tokens: int | None = None,
    money: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    retry_failed: bool = False,
    workers: Cluster = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Pass `mind`, `agent` or `protocols` if the run used your own.

    `calls`, `tokens` and `money` are new budgets for the whole run. `retry_failed` asks failed answers again, even in a
    finished run, and plays any later rounds again from there.
    """
    check_batch_size(batch_size)
    run = Run(Database(db), run_id)
    if run.status == "finished" and not retry_failed:
        return run
    budgets = {"budget.calls": calls, "budget.tokens": tokens, "budget.money": money}
    changes: dict[str, Any] = {**budgets, "base_url": base_url, "concurrency": concurrency, "timeout": timeout}
    with closing(RunWriter()) as writer:
        writer.reopen(run.database, run.id)
        design = Design.of(run, mind, agent, protocols)
        changes = {f"mind.{key}": value for key, value in changes.items() if value is not None}
        if base_url and isinstance(design.mind, Mind):  # it is the same model, which has moved
            changes["mind.revision"] = design.mind.settings.revision
        design = design.changed(changes)
        saved = {name: data for name in run.mind["files"] if (data := run.file(name))}
        with venue_for(workers) as venue:
            minds = Minds(design.mind, design.plan, run.people, writer.ledger, venue, saved)
            for key in ("backend", "arms"):
                if (then := run.mind.get(key)) != (now := minds.account().settings.get(key)):
                    raise InputError(
                        f"run {run.id} began with the model {then} and would go on with {now}. Use the same one."
                    )
            past = design.plan.past[-1].round if design.plan.past else -1
            writer.restart(past if retry_failed else None)
            Runner(design.plan, run.people, minds, design.parts, writer).run(batch_size, progress)
    return Run(run.database, run.id)
