"""How opinions and talk move over the rounds, in each arm beside its control."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import encoders
from simworld.core.errors import InputError
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.core.metrics import normalise
from simworld.evaluate.base import expected, pooled, tidy, units
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.question import Item

_CONTROLS = {"debate": ("monologue", "silent"), "monologue": ("silent",)}


class Drift:
    """Change since round 0. Intervals treat people who could hear each other as one unit.

    With `speech`, what people say is embedded too, by the sentence-transformers model `embedder`.
    """

    def __init__(self, speech: bool = True, embedder: str | None = None) -> None:
        self.speech, self.embedder = speech, embedder

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        if not run.study["deliberation"]:
            raise InputError(f"run {run.id} is a plain survey, and drift needs a deliberation.")
        rounds: dict[str, list[int]] = {}
        for step in run.steps:
            if step.replicate == 0 and step.round:
                rounds.setdefault(step.arm, []).append(step.round)
        items = [
            question.items()[0] for question in run.questions if question.type == "single"
        ]  # the rest are not discussed
        rows = [row for item in items for arm in rounds for row in _opinions(run, item, arm, rounds[arm])]
        notes = []
        if self.speech and len(said := run.utterances()):
            model = self.embedder or encoders.default_embedder(run.study["language"])
            rows += _talk(run, said, encoders.embed(said["text"].tolist(), model))
        if "debate" in rounds:
            count = len(set(units(run, "debate"))) * run.study["replicates"]
            if count < 2:
                notes.append("Everyone is in one connected group, so debate has no interval. Add groups or replicates.")
            elif count < 10:
                notes.append(f"The debate arm rests on {count} groups, so its intervals are wide.")
            if "monologue" not in rounds:
                notes.append("With no monologue arm, change in debate cannot be put down to hearing others.")
        return tidy(_beside_controls(rows), notes, evaluator="drift")


def _opinions(run: StoredRun, item: Item, arm: str, rounds: list[int]) -> Iterator[dict[str, Any]]:
    def usable(round: int) -> pd.DataFrame:
        answers = pooled(run, item, arm, round)
        return answers[answers["status"] == OK].set_index(["replicate", "persona"], drop=False)

    start, unit = usable(0), units(run, arm)
    for round in rounds:
        before, after = start.align(usable(round), join="inner", axis=0)
        about = {"arm": arm, "round": round, "question": item.question.id, "item": item.name}
        changed = (after["choice"] != before["choice"]).to_numpy(float)
        yield about | _estimate("changed", changed, after, unit, arm)
        if (on := ~np.isnan(item.values)).any():
            means = [normalise(expected(item, each)[:, on]) @ item.values[on] for each in (before, after)]
            yield about | _estimate("stance_shift", (after["value"] - before["value"]).to_numpy(), after, unit, arm)
            yield about | _estimate("expected_shift", means[1] - means[0], after, unit, arm)


def _talk(run: StoredRun, said: pd.DataFrame, vectors: np.ndarray) -> Iterator[dict[str, Any]]:
    """How far each speaker is from their own first words, and how alike the members of a group sound."""
    said = said.assign(persona=said["persona_id"], weight=run.people.weights[said["persona_id"]], row=range(len(said)))
    first = said.groupby(["arm", "replicate", "question_id", "persona"])["row"].transform("first").to_numpy()
    moved = np.where(first == said["row"], np.nan, 1 - (vectors * vectors[first]).sum(axis=1))
    # Groups are those of the debate in every arm, so that the controls compare the same people.
    group = said.assign(group=units(run, "debate")[said["persona"]])
    cell = group.groupby(["arm", "replicate", "round", "question_id", "group"]).ngroup().to_numpy()
    totals = np.zeros((cell.max() + 1, vectors.shape[1]))
    np.add.at(totals, cell, vectors)
    others = np.bincount(cell)[cell] - 1
    alike = np.where(others > 0, ((totals[cell] * vectors).sum(axis=1) - 1) / np.maximum(others, 1), np.nan)
    for (question, arm, round), part in said.groupby(["question_id", "arm", "round"]):
        about = {"arm": arm, "round": round, "question": question, "item": ""}
        for metric, values, talking in (("speech_shift", moved, arm), ("speech_similarity", alike, "debate")):
            if not np.isnan(values[part["row"]]).all():
                yield about | _estimate(metric, values[part["row"]], part, units(run, talking), talking)


def _estimate(metric: str, values: np.ndarray, who: pd.DataFrame, unit: np.ndarray, arm: str) -> dict[str, Any]:
    clusters = who["replicate"].to_numpy() * len(unit) + unit[who["persona"].to_numpy()]
    mean = clustered_share if metric == "changed" else clustered_mean
    estimate = mean(values, who["weight"].to_numpy(), clusters)
    basis = f"{len(set(clusters)):,} simulated {'groups' if arm == 'debate' else 'people'}"
    return {"metric": metric, **estimate._asdict(), "n": int((~np.isnan(values)).sum()), "basis": basis}


def _beside_controls(rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    def key(row: dict[str, Any], arm: str) -> tuple[Any, ...]:
        return row["metric"], row["question"], row["item"], row["round"], arm

    values = {key(row, row["arm"]): row["value"] for row in rows}
    for row in rows:
        control = next((arm for arm in _CONTROLS.get(row["arm"], ()) if key(row, arm) in values), None)
        if control:
            yield row | {"baseline": values[key(row, control)], "baseline_name": control}
        else:
            yield row | {
                "baseline": 0.0,
                "baseline_name": "unrelated talk" if "similarity" in row["metric"] else "no change",
            }
