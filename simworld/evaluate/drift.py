"""How opinions and talk move over the rounds, in each arm beside its control."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import embeddings
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.evaluate.base import score_frame, speeches
from simworld.evaluate.change import (
    analysis_clusters,
    change_scores,
    groups,
    last_rounds,
    lookup_rows,
    second_clusters,
    single_items,
)
from simworld.plan.plan import Plan
from simworld.store.reader import StoredRun
from simworld.survey.question import Item


class Drift:
    """Change since round 0. Intervals treat people who could hear each other as one unit.

    With `speech`, what people say is embedded too, by the sentence-transformers model `embedder`.
    """

    def __init__(self, speech: bool = True, embedder: str | None = None) -> None:
        self.speech, self.embedder = speech, embedder

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rounds, plan = last_rounds(run, "drift"), run.plan
        unit = {arm: analysis_clusters(run, arm) for arm in rounds}
        rows = [
            row
            for item in single_items(run)
            for arm, last in rounds.items()
            for round in range(1, last + 1)
            for row in _opinions(run, item, arm, round, unit[arm])
        ]
        if self.speech and len(said := speeches(run)):
            model = self.embedder or embeddings.default_embedder(run.plan.language)
            rows += _talk(run, said, embeddings.embed(said["text"].tolist(), model))
        controls, notes = {arm: _control(plan, arm) for arm in plan.arms}, []
        for arm in (arm for arm in rounds if plan.arm(arm).hears == "others" and not plan.arm(arm).flip):
            if (count := len(np.unique(unit[arm]))) < 2:
                notes.append(f"Everyone is in one connected group, so {arm} has no interval. Add groups or replicates.")
            elif count < 10:
                notes.append(f"The {arm} arm rests on {count} groups, so its intervals are wide.")
            if not any(plan.arm(name).hears != "nobody" and plan.arm(name).controls(plan.arm(arm)) for name in rounds):
                notes.append(f"With no monologue arm to match, change in {arm} cannot be put down to hearing others.")
        return score_frame(_beside_controls(rows, controls), notes, evaluator="drift")


def _control(plan: Plan, name: str) -> str | None:
    """The same arm hearing only itself, or else one that hears nothing."""
    arm, others = plan.arm(name), {other: plan.arm(other) for other in plan.arms if other != name}
    alone = [other for other, its in others.items() if its.hears == "self" and its.controls(arm)]
    silent = [other for other, its in others.items() if its.hears == "nobody" and not its.all_messages]
    return next(iter(alone * (arm.hears != "nobody") + silent), None)


def _opinions(run: StoredRun, item: Item, arm: str, round: int, unit: np.ndarray) -> Iterator[dict[str, Any]]:
    table, grouped = change_scores(run, item, arm, round), run.plan.arm(arm).hears == "others"
    changes = {"changed": table["changed"]}
    if not np.isnan(item.values).all():
        changes |= {"stance_shift": table["after"] - table["before"], "expected_shift": table["end"] - table["start"]}
    about = {"arm": arm, "round": round, "question": item.question.id, "item": item.name}
    for metric, values in changes.items():
        yield about | _estimate(metric, values.to_numpy(), table, unit, grouped)


def _talk(run: StoredRun, said: pd.DataFrame, vectors: np.ndarray) -> Iterator[dict[str, Any]]:
    """How far each speaker is from their own first words, and how alike the members of a group sound."""
    said = said.assign(persona=said["persona_id"], weight=run.people.weights[said["persona_id"]], row=range(len(said)))
    first = said.groupby(["arm", "replicate", "question_id", "persona"])["row"].transform("first").to_numpy()
    moved = np.where(first == said["row"], np.nan, 1 - (vectors * vectors[first]).sum(axis=1))
    # An arm that hears nobody still has its groups, so that the controls compare the same people.
    group = pd.concat(
        pd.Series(lookup_rows(groups(run, str(arm)), part), part.index) for arm, part in said.groupby("arm")
    )
    cell = said.assign(group=group).groupby(["arm", "replicate", "round", "question_id", "group"]).ngroup().to_numpy()
    totals = np.zeros((cell.max() + 1, vectors.shape[1]))
    np.add.at(totals, cell, vectors)
    others = np.bincount(cell)[cell] - 1
    alike = np.where(others > 0, ((totals[cell] * vectors).sum(axis=1) - 1) / np.maximum(others, 1), np.nan)
    unit = cache(lambda arm, together: analysis_clusters(run, arm, together=together))
    for (question, arm, round), part in said.groupby(["question_id", "arm", "round"]):
        about = {"arm": arm, "round": round, "question": question, "item": ""}
        hears = run.plan.arm(arm).hears == "others"
        for metric, values, grouped in (("speech_shift", moved, hears), ("speech_similarity", alike, True)):
            if not np.isnan(values[part["row"]]).all():
                yield about | _estimate(metric, values[part["row"]], part, unit(arm, grouped), grouped)


def _estimate(metric: str, values: np.ndarray, who: pd.DataFrame, unit: np.ndarray, grouped: bool) -> dict[str, Any]:
    clusters = lookup_rows(unit, who)
    mean = clustered_share if metric == "changed" else clustered_mean
    estimate = mean(values, who["weight"].to_numpy(), clusters, second_clusters(unit, who))
    basis = f"{len(np.unique(clusters)):,} simulated {'groups' if grouped else 'people'}"
    return {"metric": metric, **estimate._asdict(), "n": int((~np.isnan(values)).sum()), "basis": basis}


def _beside_controls(rows: list[dict[str, Any]], controls: dict[str, str | None]) -> Iterator[dict[str, Any]]:
    def key(row: dict[str, Any], arm: str | None) -> tuple[Any, ...]:
        return row["metric"], row["question"], row["item"], row["round"], arm

    values = {key(row, row["arm"]): row["value"] for row in rows}
    for row in rows:
        if key(row, control := controls[row["arm"]]) in values:
            yield row | {"baseline": values[key(row, control)], "baseline_name": control}
        else:
            nothing = "unrelated talk" if "similarity" in row["metric"] else "no change"
            yield row | {"baseline": 0.0, "baseline_name": nothing}
