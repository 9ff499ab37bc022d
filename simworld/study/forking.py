"""Continuing a stored run from one of its rounds, with something changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simworld.core.errors import InputError, listing
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.study.design import Design
from simworld.world.plan import Past

_ANSWERED = "SELECT arm, replicate, round, count(*) AS answers FROM v_answers WHERE run_id = :run_id GROUP BY 1, 2, 3"


def forked(run: StoredRun, design: Design, round: int, changes: Mapping[str, Any]) -> Design:
    old = design.plan
    if not old.deliberation:
        raise InputError(f"run {run.id} is a plain survey, so it has no rounds to fork from.")
    new = design.changed({"name": f"{run.name}-fork", **changes})
    plan = new.plan
    if fixed := [name for name in ("seed", "questions", "replicates") if getattr(plan, name) != getattr(old, name)]:
        raise InputError(f"a fork shares its past, so {listing(fixed)} cannot change. Make a new run.")
    if strays := [arm for arm in plan.arms if arm not in old.arms]:
        raise InputError(f"run {run.id} has no arm {listing(strays)} to go on from. Its arms are {listing(old.arms)}.")
    done = run.query(_ANSWERED)
    whole = done[done["answers"] == len(old.only or run.people) * sum(len(each.items()) for each in old.questions)]
    started, last = {Step(*row[:3]) for row in whole.itertuples(index=False)}, run.steps[-1:]
    for arm in plan.arms:
        steps = [Step(arm, replicate, round) for replicate in range(old.replicates)]
        if not started.issuperset(steps) or (run.status != "finished" and last[0] in steps):
            raise InputError(f"run {run.id} has not finished a round {round} in arm {arm!r}. Fork from an earlier one.")
        before, after = old.arm(arm), plan.arm(arm)
        if (before.start, before.flip) != (after.start, after.flip):
            raise InputError("a fork shares its past, so how it started cannot change. Make a new run.")
        if after.rounds <= round:
            raise InputError(f"no round comes after round {round}. Fork from an earlier one, or raise `rounds`.")
        if late := [m for m in after.all_messages if m not in before.all_messages and min(m.rounds) <= round]:
            raise InputError(
                f"the message {late[0].text[:30]!r} is for round {min(late[0].rounds)}, which is past. "
                f"Put it in `messages` with `rounds: {round + 1}`."
            )
    past = [each.model_copy(update={"round": min(each.round, round)}) for each in old.past]
    past.append(Past(run=run.id, round=round, deliberation=old.deliberation))
    return replace(new, plan=plan.model_copy(update={"past": tuple(past)}))
