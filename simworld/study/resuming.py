"""Finishing a run that was stopped or killed, from the store alone."""

from pathlib import Path
from typing import Any

from simworld.core import plugins
from simworld.core.errors import InputError
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.writer import RunWriter
from simworld.study.run import Run
from simworld.study.runner import Runner, assignment
from simworld.world.agent import PersonaAgent
from simworld.world.plan import Plan


def resume(
    run_id: str = "latest",
    db: str | Path = DEFAULT_PATH,
    *,
    mind: BaseMind | None = None,
    agent: type[PersonaAgent] | None = None,
    calls: int | None = None,
    base_url: str | None = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Pass `mind` or `agent` if the run used objects of your own. `calls` is a new budget for the whole run."""
    run = Run(Database(db), run_id)
    if run.status == "finished":
        return run
    plan = Plan.model_validate(run.study)
    if plan.agent and agent is None:
        raise InputError(f"run {run.id} used the agent class {plan.agent}. In Python: resume({run.id!r}, agent=...).")
    changes = {"budget": {"calls": calls}} if calls is not None else {}
    mind = mind or _stored_mind(run, changes | ({"base_url": base_url} if base_url else {}))
    saved = {name: data for name in run.mind["files"] if (data := run.file(name))}
    writer = RunWriter()
    ready = mind.prepare(assignment(plan, run.people, writer, saved))
    if (then := run.mind.get("backend")) != (now := ready.account().settings.get("backend")):
        raise InputError(f"run {run.id} began with the model {then} and would go on with {now}. Use the same one.")
    writer.reopen(run.database, run.id)
    graph = run.graph if plan.deliberation else None
    Runner(plan, run.people, graph, ready, writer, agent or PersonaAgent, batch_size, progress).run()
    return Run(run.database, run.id)


def _stored_mind(run: Run, changes: dict[str, Any]) -> BaseMind:
    if named := run.study["mind"]:
        return plugins.build("mind", *next(iter(named.items())))
    settings, backend = run.mind.get("settings"), run.mind.get("backend")
    if settings is None or (backend and "model" not in settings):
        raise InputError(
            f"run {run.id} used a mind or model object of your own. In Python: resume({run.id!r}, mind=...)."
        )
    pinned = {"revision": backend.get("revision")} if backend else {}
    return Mind(run.fit, templates=run.mind["templates"], **settings | pinned | changes)
