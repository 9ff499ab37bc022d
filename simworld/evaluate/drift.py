"""How opinions and talk move over the rounds, in each arm beside its control."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.intervals import CHANGE, clustered_mean, clustered_share
from simworld.core.text import counted
from simworld.evaluate import change, failed_talk
from simworld.evaluate.answers import embedder_for, speeches
from simworld.evaluate.base import ScoreRow, score_frame, score_row
from simworld.plan.plan import Plan
from simworld.store.reader import StoredRun
from simworld.survey.question import Item


class Drift:
    """Measures how far a deliberation's single-choice answers, and its talk, have moved in each round.

    An arm's baseline is the same arm in monologue, or else silent. Intervals treat people who could hear each other
    as one cluster.

    Metrics:
        changed: The share whose answer differs from round 0.
        stance_shift: The drawn answer's mean move towards the last option, on a scale of 0 to 1.
        expected_shift: The same move in the probabilities, which is free of the noise of the draw.
        speech_shift: The cosine distance from the speaker's own first remark.
        speech_similarity: The cosine similarity with the rest of the speaker's group.

    Args:
        speech: Whether to score what was said too. With False, no model is loaded.
        embedder: The sentence-transformers model for speech. The default suits the run's language.

    Example:
        >>> survey = sw.datasets.gss_spending()
        >>> world = sw.World(survey.people.sample(24), sw.Mind(fit=survey), graph=sw.graphs.groups(6))
        >>> run = world.deliberate(survey.questions[0], rule="degroot", rounds=1)
        >>> run.evaluate(sw.Drift()).query("metric == 'changed'")[["arm", "value", "basis"]].round(2)
                 arm  value                basis
        0     debate   0.38   4 simulated groups
        3  monologue   0.00  24 simulated people
        6     silent   0.00  24 simulated people
    """

    def __init__(self, speech: bool = True, embedder: str | None = None) -> None:
        self.speech, self.embedder = speech, embedder

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rounds = change.last_rounds(run, "drift")
        clusters = {arm: change.analysis_clusters(run, arm) for arm in rounds}
        rows: list[ScoreRow] = []
        for item in change.single_items(run):
            for arm, last in rounds.items():
                for round in range(1, last + 1):
                    rows += _opinions(run, item, arm, round, clusters[arm])
        if self.speech and len(said := speeches(run)):
            rows += _talk(run, said, embeddings.embed(said["text"].tolist(), embedder_for(run, self.embedder)))
        notes = [*failed_talk.notes(run), *_cautions(run.plan, clusters)]
        return score_frame(_beside_controls(rows, run.plan), notes, evaluator="drift")


def _opinions(run: StoredRun, item: Item, arm: str, round: int, clusters: np.ndarray) -> Iterator[ScoreRow]:
    table, grouped = change.change_scores(run, item, arm, round), run.plan.arm(arm).hears == "others"
    if table.empty:
        return
    changes = {"changed": table["changed"]}
    if item.question.kind.has_scale:
        changes |= {"stance_shift": table["after"] - table["before"], "expected_shift": table["end"] - table["start"]}
    about = {"arm": arm, "round": round, "question": item.question.id}
    for metric, values in changes.items():
        yield about | _mean(metric, values.to_numpy(), table, clusters, grouped)


def _talk(run: StoredRun, said: pd.DataFrame, vectors: np.ndarray) -> Iterator[ScoreRow]:
    """How far each speaker is from their own first words, and how alike the members of a group sound."""
    said = said.assign(persona=said["persona_id"], weight=run.people.weights[said["persona_id"]], row=range(len(said)))
    first = said.groupby(["arm", "replicate", "question_id", "persona"])["row"].transform("first").to_numpy()
    moved = np.where(first == said["row"], np.nan, 1 - (vectors * vectors[first]).sum(axis=1))
    # An arm that hears nobody still has its groups, so that the controls compare the same people.
    for arm, part in said.groupby("arm"):
        said.loc[part.index, "group"] = change.lookup_rows(change.groups(run, str(arm)), part)
    cell = said.groupby(["arm", "replicate", "round", "question_id", "group"]).ngroup().to_numpy()
    totals = np.zeros((cell.max() + 1, vectors.shape[1]))
    np.add.at(totals, cell, vectors)
    others = np.bincount(cell)[cell] - 1
    alike = np.where(others > 0, ((totals[cell] * vectors).sum(axis=1) - 1) / np.maximum(others, 1), np.nan)
    clusters = cache(lambda arm, together: change.analysis_clusters(run, arm, together=together))
    for (question, arm, round), part in said.groupby(["question_id", "arm", "round"]):
        about = {"arm": arm, "round": round, "question": question}
        hears = run.plan.arm(arm).hears == "others"
        for metric, values, grouped in (("speech_shift", moved, hears), ("speech_similarity", alike, True)):
            if not np.isnan(values[part["row"]]).all():
                yield about | _mean(metric, values[part["row"]], part, clusters(arm, grouped), grouped)


def _mean(metric: str, values: np.ndarray, who: pd.DataFrame, clusters: np.ndarray, grouped: bool) -> ScoreRow:
    own = change.lookup_rows(clusters, who)
    within = (0.0, 2.0) if metric == "speech_shift" else CHANGE
    mean = clustered_share if metric == "changed" else partial(clustered_mean, within=within)
    estimate = mean(values, who["weight"].to_numpy(), own, change.second_clusters(clusters, who))
    count = len(np.unique(own))
    basis = counted(count, "simulated group") if grouped else f"{count:,} simulated people"
    return score_row(metric, estimate, n=(~np.isnan(values)).sum(), basis=basis)


def _beside_controls(rows: list[ScoreRow], plan: Plan) -> Iterator[ScoreRow]:
    controls = {arm: _control(plan, arm) for arm in plan.arms}
    values = {(row["metric"], row["question"], row["round"], row["arm"]): row["value"] for row in rows}
    for row in rows:
        control = controls[row["arm"]]
        if (value := values.get((row["metric"], row["question"], row["round"], control))) is not None:
            yield row | {"baseline": value, "baseline_name": control}
        else:
            nothing = "unrelated talk" if row["metric"] == "speech_similarity" else "no change"
            yield row | {"baseline": 0.0, "baseline_name": nothing}


def _control(plan: Plan, name: str) -> str | None:
    """The same arm hearing only itself, or else one that hears nothing."""
    arm, others = plan.arm(name), {other: plan.arm(other) for other in plan.arms if other != name}
    alone = [other for other, its in others.items() if its.hears == "self" and its.controls(arm)]
    if alone and arm.hears != "nobody":
        return alone[0]
    return next((other for other, its in others.items() if its.hears == "nobody" and not its.all_messages), None)


def _cautions(plan: Plan, clusters: dict[str, np.ndarray]) -> Iterator[str]:
    arms = {name: plan.arm(name) for name in clusters}
    for name, arm in arms.items():
        if arm.hears != "others" or arm.flip:
            continue
        if (count := len(np.unique(clusters[name]))) < 2:
            yield change.one_group(name)
        elif count < 10:
            yield f"The {name} arm rests on {count} groups, so its intervals are wide."
        if not any(other.hears != "nobody" and other.controls(arm) for other in arms.values()):
            yield f"With no monologue arm to match, change in {name} cannot be put down to hearing others."
