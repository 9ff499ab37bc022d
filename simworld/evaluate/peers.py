"""What hearing other people adds, and whether where a group ends depends on where it began."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.intervals import CHANGE, clustered_mean, detectable
from simworld.core.text import counted, lookup, require
from simworld.evaluate import change, failed_talk
from simworld.evaluate.base import ALL, ScoreRow, by_question, score_frame, score_row
from simworld.evaluate.change import lookup_rows
from simworld.graphs.network import Network
from simworld.plan.plan import Plan
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.survey.question import Item

_ONLY_CHANCE = (
    "The peer effect's intervals hold only the chance of the simulation. The model's error for the effects of talk has "
    "not been measured against real experiments, so they say what this model does, and not what people would."
)


class PeerEffect:
    """Measures what hearing others adds: each persona's change in an arm less its change in a control, at the end.

    The column `detectable` is the true effect that this many groups would find 80% of the time.

    Metrics:
        peer_pull: The difference in the expected move towards the mean first answer of one's neighbours.
        peer_shift: The difference in the expected move towards the last option.
        peer_changed: The difference in the share whose answer changed.

    Args:
        arm: The arm to measure. The default is every arm that hears others.
        control: The arm to set it against, which may be any. The default is each monologue or placebo arm that
            differs from it only in not hearing others.
        groups: The planned number of groups to give `detectable` for, at least 2. The default is the run's own.
    """

    def __init__(self, arm: str | None = None, control: str | None = None, groups: int | None = None) -> None:
        if groups is not None and groups < 2:
            raise InputError(f"an effect needs at least 2 groups, not {groups}.")
        self.arm, self.control, self.groups = arm, control, groups

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        if not (pairs := self.pairs(run)):
            change.check_begun(run)
            raise InputError(f"run {run.id} has no arm with a control. Add a monologue arm, or name `control`.")
        notes = [*failed_talk.notes(run), *([] if self.control else self._cautions(run.plan, pairs))]
        rows = []
        for arm, control in pairs:
            flipped = run.plan.arm(arm).flip != run.plan.arm(control).flip
            table, clusters = self.differences(run, arm, control), change.analysis_clusters(run, arm, control)
            found = list(self._rows(table, clusters, flipped))
            if found and all(np.isnan(row["low"]) for row in found):
                why = change.one_group(arm)
                if change.has_several(change.analysis_clusters(run, arm)):
                    why = f"The groups of {arm} and {control} overlap, which leaves no interval. Add `replicates`."
                notes.insert(0, why)
            rows += [row | {"arm": arm, "control": control} for row in found]
        if "backend" in run.mind and any(run.plan.arm(arm).speaks for arm, _ in pairs):
            notes.append(_ONLY_CHANCE)
        return score_frame(rows, notes, evaluator="peers", baseline=0.0, baseline_name="no effect")

    def pairs(self, run: StoredRun) -> list[tuple[str, str]]:
        """List the arms that would be compared, each with its control.

        Args:
            run: A deliberation.
        """
        plan, names = run.plan, list(change.last_rounds(run, "the peer effect"))
        talking = [name for name in names if plan.arm(name).hears == "others"]
        if any(lookup(each, plan.arms) and not lookup(each, names) for each in filter(None, (self.arm, self.control))):
            change.check_begun(run)
        arms = [require(self.arm, names, "arm")] if self.arm else talking
        if self.control:
            control = require(self.control, names, "arm")
            return [(arm, control) for arm in arms if arm != control]
        controls = [name for name in names if plan.arm(name).hears in ("self", "small_talk")]
        return [(arm, name) for arm in arms for name in controls if plan.arm(name).controls(plan.arm(arm))]

    def differences(self, run: StoredRun, arm: str, control: str) -> pd.DataFrame:
        """Give each persona's change in one arm less its change in another, in the last round that both reached.

        The answers of an arm that ended early, as when all its groups had stopped, stand in later rounds.

        If the control differs only in not hearing others, personas who hear nobody are left out.

        Args:
            run: A deliberation.
            arm: The name of the arm to measure.
            control: The name of the arm to set it against.

        Returns:
            A row per persona, replicate and single-choice question, with the differences `pull`, `shift` and
            `changed`, and the persona's cluster, `unit`.
        """
        change.last_rounds(run, "the peer effect")
        round, clusters = change.common_round(run, arm, control), change.analysis_clusters(run, arm, control)
        # Against anything but a control for hearing others, people who hear nobody can differ too.
        exposed = _hear_someone(run, arm, round) | (not run.plan.arm(control).controls(run.plan.arm(arm)))
        tables = []
        for item in change.single_items(run):
            ours, theirs = change.paired_changes(run, item, arm, control, round)
            shift = ((ours["end"] - ours["start"]) - (theirs["end"] - theirs["start"])).round(12)
            neighbours = lookup_rows(_heard_at_start(run, item, arm, round), ours)
            table = ours[["replicate", "persona", "weight", "question"]].assign(
                round=round,
                unit=lookup_rows(clusters, ours),
                shift=shift,
                pull=shift * change.towards(neighbours, ours["before"].to_numpy()),
                changed=ours["changed"] - theirs["changed"],
            )
            tables.append(table[lookup_rows(exposed, ours)])
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["question"])

    def _rows(self, table: pd.DataFrame, clusters: np.ndarray, flipped: bool) -> Iterator[ScoreRow]:
        for question, whole in by_question(table):
            for name in ("pull", "shift", "changed"):
                # Each question has its own last option, so shifts are not averaged over questions.
                if (part := whole.dropna(subset=name)).empty or (question == ALL and name == "shift"):
                    continue
                people, own = change.second_clusters(clusters, part), part["unit"]
                basis = counted(own.nunique(), "simulated group")
                if people is None and len(clusters) > 1:
                    basis = f"{part['replicate'].nunique():,} replicates with the same people"
                    if (part.groupby(["question", "persona"])[name].nunique() == 1).all():
                        own = np.zeros_like(own)  # copies of one run say nothing about its error
                sample = part[name], part["weight"], own, people
                about = {"question": question, "round": part["round"].iloc[0], "n": len(part), "basis": basis}
                # Arms with one start can differ by one scale's length. One that is flipped can differ by two.
                within = (-2.0, 2.0) if name != "changed" and flipped else CHANGE
                least = detectable(*sample, self.groups)
                yield score_row(f"peer_{name}", clustered_mean(*sample, within=within), detectable=least, **about)

    def _cautions(self, plan: Plan, pairs: list[tuple[str, str]]) -> Iterator[str]:
        talking = [name for name in plan.arms if plan.arm(name).hears == "others" and not plan.arm(name).flip]
        if not self.arm and (alone := [name for name in talking if name not in dict(pairs)]):
            yield f"{listing(alone)} has no peer effect here. Add an arm with its changes and `like: monologue`."
        if all(plan.arm(control).speaks and plan.arm(control).hears == "self" for _, control in pairs):
            yield (
                "With no placebo arm, a pull towards neighbours may only be a drift to the middle, which any text in "
                "the prompt might cause."
            )


def _hear_someone(run: StoredRun, arm: str, round: int) -> np.ndarray:
    """Replicates by personas: who had a neighbour up to a round, or heard a moderator."""
    found = np.zeros((run.plan.replicates, len(run.people)), bool)
    for replicate, row in enumerate(found):
        for network in set(_networks(run, arm, replicate, round)):
            row[network.others.indices] = True
        row[change.moderator_ties(run, arm, replicate)[1]] = True
    return found


def _heard_at_start(run: StoredRun, item: Item, arm: str, round: int) -> np.ndarray:
    """Replicates by personas: the mean first answer of each one's neighbours up to a round, committed or not."""
    found = np.empty((run.plan.replicates, len(run.people)))
    for replicate in range(run.plan.replicates):
        first = change.places(run, item, Step(arm, replicate, 0))
        means = np.array([network.heard_mean(first) for network in _networks(run, arm, replicate, round)])
        with np.errstate(invalid="ignore"):
            found[replicate] = np.nansum(means, axis=0) / (~np.isnan(means)).sum(axis=0)
    return found


def _networks(run: StoredRun, arm: str, replicate: int, round: int) -> list[Network]:
    return [network for n in range(1, round + 1) if (network := run.network(Step(arm, replicate, n)))]


class StartDependence:
    """Measures whether where a group ends depends on where it began. The run needs the arm `flipped`.

    Metrics:
        start_kept: The slope of the last gap between a group and its flipped self on the first gap. At 1 all of the
            gap is left, and at 0 the start is forgotten. It is given for ordered and two-way questions.
    """

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows, notes = [], failed_talk.notes(run)
        if not (pairs := self.pairs(run)):
            change.check_begun(run)
            raise InputError(f"run {run.id} has no flipped start to compare with. Add the arm `flipped`.")
        for arm, flipped in pairs:
            round = change.common_round(run, arm, flipped)
            clusters, groups = change.analysis_clusters(run, arm, flipped), change.groups(run, arm)
            for item in change.scale_items(run):
                ours, theirs = change.paired_changes(run, item, arm, flipped, round)
                if ours.empty:
                    continue
                gaps = (ours[["start", "end"]] - theirs[["start", "end"]]).dropna()
                who = ours.loc[gaps.index]
                keys = [lookup_rows(clusters, who), who["replicate"].to_numpy(), lookup_rows(groups, who)]
                sums = gaps.mul(who["weight"], axis=0).assign(weight=who["weight"]).groupby(keys).sum()
                sums = sums[sums["start"].abs() > 1e-6 * sums["weight"]]
                if sums.empty:
                    notes.append(f"On {item.question.id}, flipping changed no group's start, so nothing can be told.")
                    continue
                own = sums.index.codes[0]
                # The slope of the last gap on the first, through zero.
                slope = clustered_mean(sums["end"] / sums["start"], sums["start"] ** 2 / sums["weight"], own)
                basis = f"{counted(len(set(own)), 'simulated group')}, against {flipped}"
                about = {"arm": arm, "round": round, "question": item.question.id}
                rows.append(score_row("start_kept", slope, n=len(who), basis=basis, **about))
        return score_frame(rows, notes, evaluator="start", baseline=0.0, baseline_name="the start is forgotten")

    def pairs(self, run: StoredRun) -> list[tuple[str, str]]:
        """List the arms that would be compared, each with the arm that differs from it only in a flipped start.

        Args:
            run: A deliberation.
        """
        plan, names = run.plan, list(change.last_rounds(run, "dependence on the start"))
        mirrors = {name: plan.arm(name).model_copy(update={"flip": True}) for name in names if not plan.arm(name).flip}
        return [(arm, name) for arm, mirror in mirrors.items() for name in names if plan.arm(name) == mirror]
