"""What hearing other people adds, and whether where a group ends depends on where it began."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.intervals import LEAST_UNITS, clustered_mean, detectable
from simworld.core.metrics import effective_size
from simworld.core.text import require
from simworld.evaluate.base import ALL, score_frame
from simworld.evaluate.change import (
    analysis_clusters,
    change_scores,
    groups,
    heard_at_start,
    last_rounds,
    lookup_rows,
    scale_items,
    second_clusters,
    single_items,
    towards,
)
from simworld.plan.plan import Plan
from simworld.store.reader import StoredRun
from simworld.store.records import Step


class PeerEffect:
    """Each persona's change in an arm less its change in the control, at the end.

    By default every arm that hears others is set against each arm that differs from it only in not hearing them.
    Any two can be named. `detectable` is the effect that `groups` groups, by default the run's, would find 80% of
    the time.
    """

    def __init__(self, arm: str | None = None, control: str | None = None, groups: int | None = None) -> None:
        if groups is not None and groups < 2:
            raise InputError(f"an effect needs at least 2 groups, not {groups}.")
        self.arm, self.control, self.groups = arm, control, groups

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        last_rounds(run, "the peer effect")
        if not (pairs := self.pairs(run)):
            raise InputError(f"run {run.id} has no arm with a control. Add a monologue arm, or name `control`.")
        rows, notes = [], [] if self.control else list(self._cautions(run.plan, pairs))
        for arm, control in pairs:
            found = list(self._rows(self.differences(run, arm, control), analysis_clusters(run, arm, control)))
            if found and all(np.isnan(row["low"]) for row in found):
                what = f"{arm} is one connected group, so it has no interval. Add groups, or replicates that differ."
                if effective_size(np.unique(analysis_clusters(run, arm)[0], return_counts=True)[1]) >= LEAST_UNITS:
                    what = f"The groups of {arm} and {control} overlap, which leaves no interval. Add `replicates`."
                notes.insert(0, what)
            rows += [row | {"arm": arm, "control": control} for row in found]
        return score_frame(rows, notes, evaluator="peers", baseline=0.0, baseline_name="no effect")

    def _cautions(self, plan: Plan, pairs: list[tuple[str, str]]) -> Iterator[str]:
        talking = [name for name in plan.arms if plan.arm(name).hears == "others" and not plan.arm(name).flip]
        if not self.arm and (alone := [name for name in talking if name not in dict(pairs)]):
            yield f"{listing(alone)} has no peer effect here. Add an arm with its changes and `like: monologue`."
        if all(plan.arm(control).speaks and plan.arm(control).hears == "self" for _, control in pairs):
            yield (
                "With no placebo arm, a pull towards neighbours may only be a drift to the middle, which any text in "
                "the prompt might cause."
            )

    def pairs(self, run: StoredRun) -> list[tuple[str, str]]:
        plan, names = run.plan, list(last_rounds(run, "the peer effect"))
        talking = [name for name in names if plan.arm(name).hears == "others"]
        arms = [require(self.arm, names, "arm")] if self.arm else talking
        if self.control:
            control = require(self.control, names, "arm")
            return [(arm, control) for arm in arms if arm != control]
        controls = [name for name in names if plan.arm(name).hears in ("self", "small_talk")]
        return [(arm, name) for arm in arms for name in controls if plan.arm(name).controls(plan.arm(arm))]

    def differences(self, run: StoredRun, arm: str, control: str) -> pd.DataFrame:
        """A row per persona, replicate and question, with its `unit`. Those with no ties are left out."""
        rounds, unit = last_rounds(run, "the peer effect"), analysis_clusters(run, arm, control)
        round = min(rounds[arm], rounds[control])
        # Against anything but a control for hearing others, people who hear nobody can differ too.
        exposed = _hear_someone(run, arm, round) | (not run.plan.arm(control).controls(run.plan.arm(arm)))
        tables = []
        for item in single_items(run):
            ours, theirs = change_scores(run, item, arm, round).align(
                change_scores(run, item, control, round), join="inner", axis=0
            )
            shift = ((ours["end"] - ours["start"]) - (theirs["end"] - theirs["start"])).round(12)
            table = ours[["replicate", "persona", "weight"]].assign(
                question=item.question.id,
                round=round,
                unit=lookup_rows(unit, ours),
                shift=shift,
                pull=shift
                * towards(lookup_rows(heard_at_start(run, item, arm, round), ours), ours["before"].to_numpy()),
                changed=ours["changed"] - theirs["changed"],
            )
            tables.append(table[lookup_rows(exposed, ours)])
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["question"])

    def _rows(self, table: pd.DataFrame, unit: np.ndarray) -> Iterator[dict[str, Any]]:
        parts = list(table.groupby("question", sort=False))
        for question, whole in [(ALL, table)] * (len(parts) > 1) + parts:
            for name in ("pull", "changed") if question == ALL else ("pull", "shift", "changed"):
                if (part := whole.dropna(subset=name)).empty:
                    continue
                people, clusters, what = second_clusters(unit, part), part["unit"], "simulated groups"
                if people is None and len(unit) > 1:
                    what = "replicates with the same people"
                    if (part.groupby(["question", "persona"])[name].nunique() == 1).all():
                        clusters = 0 * clusters  # copies of one run say nothing about its error
                columns = part[name], part["weight"], clusters, people
                about = {"metric": f"peer_{name}", "question": question, "round": part["round"].iloc[0], "n": len(part)}
                count = part["replicate" if "replicates" in what else "unit"].nunique()
                about |= {"basis": f"{count:,} {what}"}
                yield about | clustered_mean(*columns)._asdict() | {"detectable": detectable(*columns, self.groups)}


def _hear_someone(run: StoredRun, arm: str, round: int) -> np.ndarray:
    found = np.zeros((run.plan.replicates, len(run.people)), bool)
    for replicate, row in enumerate(found):
        for network in {run.network(Step(arm, replicate, n)) for n in range(1, round + 1)}:
            row[network.others.indices if network else []] = True
    sql = (
        "SELECT DISTINCT replicate, listener_id FROM v_utterances JOIN v_heard USING (run_id, arm, replicate, round, "
        "utterance_id) WHERE run_id = :run_id AND arm = :arm AND kind = 'moderator'"
    )
    found[tuple(run.query(sql, arm=arm).to_numpy(int).T)] = True
    return found


class StartDependence:
    """How much of the gap between a group and its flipped self is left at the end: 1 is all, and 0 is none."""

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rounds, rows, notes = last_rounds(run, "dependence on the start"), [], []
        if not (pairs := self.pairs(run)):
            raise InputError(f"run {run.id} has no flipped start to compare with. Add the arm `flipped`.")
        for arm, flipped in pairs:
            round, unit, group = (
                min(rounds[arm], rounds[flipped]),
                analysis_clusters(run, arm, flipped),
                groups(run, arm),
            )
            for item in scale_items(run):
                ours, theirs = change_scores(run, item, arm, round).align(
                    change_scores(run, item, flipped, round), "inner", axis=0
                )
                gaps = (ours - theirs)[["start", "end"]].dropna()
                who = ours.loc[gaps.index]
                sums = gaps.mul(who["weight"], axis=0).assign(weight=who["weight"])
                sums = sums.groupby(
                    [lookup_rows(unit, who), who["replicate"].to_numpy(), lookup_rows(group, who)]
                ).sum()
                sums = sums[sums["start"].abs() > 1e-6 * sums["weight"]]
                if sums.empty:
                    notes.append(f"On {item.question.id}, flipping changed no group's start, so nothing can be told.")
                    continue
                # The slope of the last gap on the first, through zero.
                columns = sums["end"] / sums["start"], sums["start"] ** 2 / sums["weight"], sums.index.codes[0]
                about = {
                    "metric": "start_kept",
                    "arm": arm,
                    "round": round,
                    "question": item.question.id,
                    "n": len(who),
                }
                basis = f"{len(set(columns[2])):,} simulated groups, against {flipped}"
                rows.append(about | clustered_mean(*columns)._asdict() | {"basis": basis})
        return score_frame(rows, notes, evaluator="start", baseline=0.0, baseline_name="the start is forgotten")

    def pairs(self, run: StoredRun) -> list[tuple[str, str]]:
        plan, names = run.plan, list(last_rounds(run, "dependence on the start"))
        mirrors = {name: plan.arm(name).model_copy(update={"flip": True}) for name in names if not plan.arm(name).flip}
        return [(arm, name) for arm, mirror in mirrors.items() for name in names if plan.arm(name) == mirror]
