"""The human figures that movement is calibrated to. It needs no language model."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import simworld as sw
from simworld.plan.arms import FITTED_PERSISTENCE

data = Path(os.environ.get("SIMWORLD_DATA", "../shared/data"))

messages = pd.read_csv(data / "persuasion/messages.csv")
coherent = messages[messages["task_completion"] == 3]
by_issue = messages.groupby("issue")["effect"]
within = ((messages["effect"] - by_issue.transform("mean")) ** 2 - messages["se"] ** 2).mean()
print(f"Mean effect of {len(coherent)} coherent messages: {coherent['effect'].mean() / 100:.3f}")
print(f"Spread of effects between issues: {by_issue.mean().std() / 100:.3f}, within one: {np.sqrt(within) / 100:.3f}")
people = pd.read_csv(data / "persuasion/respondents.csv").query("condition == 'control'")
print(
    f"Spread of answers within a party: {np.sqrt(people.groupby(['issue', 'party'])['support'].var().mean()) / 100:.2f}"
)

waves = pd.read_csv(data / "gss_wording/effects.csv").groupby(["var_a", "var_b"])["effect_too_little"]
print(f"Root mean square of wording effects: {np.sqrt((waves.mean()[waves.size() >= 20] ** 2).mean()):.3f}")

before, after = (sw.read_survey(data / f"america_in_one_room/{name}.yaml") for name in ("before", "after"))
# `replay.py` is scored on the first proposal of each of the first three topics, so those are left out.
blocks = list(dict.fromkeys(question.block for question in before.questions))[:3]
scored = [next(question for question in before.questions if question.block == block) for block in blocks]
rooms = before.people.column("room").astype(int).to_numpy()
fit = replace(before, people=before.people.take(np.flatnonzero(rooms % 2 == 0)))
delegates = before.people.take(np.flatnonzero(rooms % 2 == 1))
settings = {"rounds": 1, "arms": "silent", "start": "recorded", "compare_with": after}
with tempfile.TemporaryDirectory() as folder:
    db, proposals = Path(folder, "runs.db"), [each for each in before.questions if each not in scored]
    world = sw.World(delegates, sw.Mind(fit), graph=sw.graphs.rooms("room"), db=db)
    # Asked about one topic, a persona keeps its answers on the others, and the fit uses them. Asked all, it has none.
    topics = [
        [each for each in proposals if each.block == block] for block in dict.fromkeys(x.block for x in proposals)
    ]
    for name, asked in (("a profile", [proposals]), ("other answers too", topics)):
        fitted = pd.concat(world.deliberate(each, **settings).evaluate(sw.ChangeFit()) for each in asked)
        print(f"Persistence with {name}: {np.average(fitted['value'], weights=fitted['n']):.2f}")
    world.people = before.people
    real = world.deliberate(proposals, **settings).evaluate(sw.RealChange()).set_index("metric")["baseline"]
    print(f"The room's pull on {len(proposals)} proposals: {real['room_pull']:.3f}")

    # What `replay.py` can show with four rooms and three proposals: the same for other such samples, with no model.
    parts = []
    for half in (0, 1):
        fit = replace(before, people=before.people.take(np.flatnonzero(rooms % 2 == half)))
        rows = np.flatnonzero((rooms % 2 != half) & (rooms > 4))
        world = sw.World(before.people.take(rows), sw.Mind(fit), graph=sw.graphs.rooms("room"), db=db)
        for each in topics:
            run = world.deliberate(each, persistence=FITTED_PERSISTENCE, **settings)
            table = sw.RealChange(by="party").table(run, "silent", 1).astype({"question": str})
            parts.append(table.assign(rooms=(rooms[rows][table["persona"]] - 1) // 4))
table = pd.concat(parts)
misses = table[["end", "before"]].sub(table["real_after"], axis=0)
errors = misses.groupby([table["rooms"], table["question"], table["kind"]]).mean().abs().groupby(level=[0, 1]).mean()
gaps, rng = (errors["end"] - errors["before"]).unstack().to_numpy(), np.random.default_rng(0)
samples = np.array([rng.choice(rng.choice(gaps), 3, replace=False).mean() for _ in range(5000)])
print(
    f"Error of party means in four rooms: {errors['end'].mean():.3f}, and {errors['before'].mean():.3f} for no change."
)
print(
    f"On three proposals it is no worse in {np.mean(samples <= 0):.0%} of samples, whose spread is {samples.std():.3f}."
)
