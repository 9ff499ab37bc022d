"""Changing what is stored: copying a run's past or replies into another, and removing a run or its failures."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import (
    CompoundSelect,
    Connection,
    Table,
    case,
    delete,
    func,
    insert,
    literal,
    select,
    tuple_,
    union,
    update,
)

from simworld.store import tables
from simworld.store.database import Database, run_lock
from simworld.store.records import AFTER, BEFORE, FAILED, NOTES, PACKAGED
from simworld.store.tables import (
    actions,
    among,
    answers,
    calls,
    events,
    graphs,
    probes,
    runs,
    steps,
    sweeps,
    swept,
    utterances,
)

_CALL_ERROR = func.json_extract(calls.c.reply, "$.error")


def copy_past(db: Connection, run: int, parent_id: str, round: int, arms: list[str]) -> None:
    """Give a fork its parent's steps in these arms, up to the end of `round`, and the calls behind them."""
    parent = db.execute(select(runs.c.key).filter_by(id=parent_id)).scalar_one()
    in_past = (steps.c.run == parent) & (steps.c.round <= round) & steps.c.arm.in_(arms)
    ours, theirs = tables.items.alias(), tables.items.alias()
    same_item = (ours.c.run == run) & (ours.c.question_id == theirs.c.question_id) & (ours.c.item == theirs.c.item)
    new_graphs: dict[int, int] = {}
    for step, graph in db.execute(select(steps.c.key, steps.c.graph).where(in_past).order_by(steps.c.key)).all():
        if graph is not None and graph not in new_graphs:
            new_graphs[graph] = _copy(db, graphs, graphs.c.key == graph, run=run)
            for table in (tables.edges, tables.members):
                _copy(db, table, table.c.graph == graph, graph=new_graphs[graph])
        new = _copy(db, steps, steps.c.key == step, run=run, graph=new_graphs.get(graph))
        _copy(db, answers, answers.c.step == step, answers.c.item == theirs.c.key, same_item, step=new, item=ours.c.key)
        for table in (utterances, tables.heard, tables.states, probes, actions, events):
            _copy(db, table, table.c.step == step, step=new)
    # The calls behind the past, and those behind no step, such as a mind's test of itself. The fork paid for none.
    needed = calls.c.id.in_(_calls_used(run)) | calls.c.id.not_in(_calls_used(parent))
    answered = calls.c.reply.is_not(None) & _CALL_ERROR.is_(None)
    _copy(db, calls, calls.c.run == parent, answered, needed, run=run, attempts=0, tokens=0, money=0, rejected=None)


def copy_replies(database: Database, source_id: str, run_id: str) -> None:
    """Give a new run all the replies of a packaged one, and what was learnt of its model. It paid for none."""
    with database.writing() as db:
        source, run = (db.execute(select(runs.c.key).filter_by(id=id)).scalar_one() for id in (source_id, run_id))
        _copy(db, calls, calls.c.run == source, calls.c.reply.is_not(None), run=run, attempts=0, tokens=0, money=0)
        names = tables.files.c.name
        _copy(
            db,
            tables.files,
            tables.files.c.run == source,
            names.like("model %") | names.in_([PACKAGED, NOTES]),
            run=run,
        )


def even_out_replicates(db: Connection, run: int, arm: str, last_rounds: Mapping[int, int]) -> None:
    """Let the answers of a replicate that ended early stand until the arm's last one ends.

    Otherwise a later round would hold only the replicates that were slow to end, which are not like the rest.
    """
    last = max(last_rounds.values())
    for replicate, end in last_rounds.items():
        own = {"run": run, "arm": arm, "replicate": replicate}
        db.execute(delete(steps).filter_by(**own).where(steps.c.round > end))
        final = db.scalar(select(steps.c.key).filter_by(**own, round=end))
        for round in range(end + 1, last + 1):
            new = _copy(db, steps, steps.c.key == final, round=round)
            error = func.json_extract(answers.c.details, "$.error")
            kept = case((error.is_not(None), func.json_object("error", error)))
            _copy(db, answers, answers.c.step == final, step=new, details=kept)


def drop_failures(db: Connection, run: int, past: int) -> None:
    """Remove a run's failed answers, speeches, actions and probes, and all that followed from them, to be asked again.

    `past` is the last round that is left alone, or -1. A fork's past was made under other settings.
    """
    own = select(steps.c.key).where(steps.c.run == run, steps.c.round > past)
    failed_answer = answers.c.step.in_(own) & (answers.c.status == FAILED)
    failed_speech = utterances.c.step.in_(own) & utterances.c.text.is_(None)
    failed_probe = probes.c.step.in_(own) & func.json_extract(probes.c.details, "$.error").is_not(None)
    failed_action = actions.c.step.in_(own) & (actions.c.status == FAILED)

    unusable = set(db.scalars(select(utterances.c.call).where(failed_speech)))
    for table, failed in ((answers, failed_answer), (probes, failed_probe), (actions, failed_action)):
        for text in db.scalars(select(table.c.details).where(failed, table.c.details.is_not(None))):
            details = json.loads(text)
            unusable.update(details.get("unusable", details.get("calls", ())))
    withdrawn = calls.c.rejected == calls.c.reply  # a stop may have come before any answer was stored for these
    errors = set(db.scalars(select(calls.c.id).where(calls.c.run == run, _CALL_ERROR.is_not(None) | withdrawn)))
    rejected = (calls.c.run == run) & calls.c.reply.is_not(None) & among(calls.c.id, unusable | errors)
    db.execute(update(calls).where(rejected).values(rejected=calls.c.reply, reply=None, scope=None))

    # A new answer can change the later rounds, and a new speech its own round too. Prompts that come out the same are
    # answered from the call log.
    reasked = set(db.scalars(select(answers.c.step).where(failed_answer)))
    stale = set(db.scalars(select(utterances.c.step).where(failed_speech)))
    stale.update(db.scalars(select(actions.c.step).where(failed_action)))
    # Errors behind no answer or speech are of a panel's synthesis, or of the mind's self-test, on which estimates rest.
    if errors - unusable:
        estimated = answers.c.step.in_(own) & answers.c.source.like("estimate%")
        stale.update(db.scalars(select(answers.c.step).where(estimated).distinct()))
    stale |= _later_steps(db, reasked | stale)

    # A persona with a failed answer is asked all of that step again. As subqueries, these are not tied to the DELETE.
    unanswered = select(answers.c.step, answers.c.persona).where(failed_answer).subquery()
    unprobed = select(probes.c.step, probes.c.persona).where(failed_probe).subquery()
    for table, whose in ((probes, unprobed), (probes, unanswered), (answers, unanswered)):
        db.execute(delete(table).where(tuple_(table.c.step, table.c.persona).in_(select(whose))))
    for table in (answers, utterances, tables.heard, probes, actions):
        db.execute(delete(table).where(among(table.c.step, stale)))
    # What was changed by hand before a round stays, since no replay would change it again.
    db.execute(delete(events).where(among(events.c.step, stale), events.c.moment != BEFORE))
    db.execute(delete(events).where(among(events.c.step, reasked), events.c.moment == AFTER))
    for table in (tables.votes, tables.states):
        db.execute(delete(table).where(among(table.c.step, stale | reasked)))

    # Only a graph drawn after round 0 rests on that round's answers. Later ones rest on the round before.
    redrawn = among(steps.c.key, stale) | (among(steps.c.key, reasked) & (steps.c.round == 0))
    db.execute(update(steps).where(redrawn).values(graph=None))
    in_use = select(steps.c.graph).where(steps.c.graph.is_not(None))
    db.execute(delete(graphs).where(graphs.c.run == run, graphs.c.key.not_in(in_use)))
    db.execute(delete(tables.files).filter_by(run=run, derived=1))


def remove_run(database: Database, run_id: str) -> None:
    """Delete a run and overwrite its rows. A sweep that is left with no runs goes too."""
    with run_lock(database, run_id), database.writing() as db:
        db.exec_driver_sql("PRAGMA secure_delete = ON")  # a run holds real people's answers
        # An audit means nothing without the run that it varies, which has no settings of its own. Its other runs stay.
        audits = select(swept.c.sweep).where(swept.c.run == runs.c.key, runs.c.id == run_id, swept.c.settings == "{}")
        db.execute(delete(sweeps).where(sweeps.c.key.in_(audits)))
        db.execute(delete(runs).filter_by(id=run_id))
        db.execute(delete(sweeps).where(sweeps.c.key.not_in(select(swept.c.sweep))))


def _copy(db: Connection, table: Table, /, *conditions: Any, **replaced: Any) -> int:
    """Copy the rows that meet the conditions, with some columns replaced. Returns the last copy's key, if any."""
    columns: dict[str, Any] = {column.name: column for column in table.c if column.name != "key"}
    columns |= {name: literal(new) if isinstance(new, int | None) else new for name, new in replaced.items()}
    return db.execute(insert(table).from_select(list(columns), select(*columns.values()).where(*conditions))).lastrowid


def _calls_used(run: int) -> CompoundSelect:
    """The ids of the calls behind a run's speeches, answers, actions and probes."""
    own = select(steps.c.key).filter_by(run=run)
    used = [select(utterances.c.call).where(utterances.c.step.in_(own), utterances.c.call.is_not(None))]
    for table in (answers, probes, actions):
        listed = func.json_each(table.c.details, "$.calls").table_valued("value", joins_implicitly=True)
        used.append(select(listed.c.value).select_from(table).where(table.c.step.in_(own)))
    return union(*used)


def _later_steps(db: Connection, keys: Collection[int]) -> set[int]:
    """The steps that come after any of these, in the same arm and replicate."""
    earlier = steps.alias()
    same = [steps.c[name] == earlier.c[name] for name in ("run", "arm", "replicate")]
    later = select(steps.c.key).where(among(earlier.c.key, keys), steps.c.round > earlier.c.round, *same)
    return set(db.scalars(later))
