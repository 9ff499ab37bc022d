"""The scores that a run gets when no evaluator is named."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import pandas as pd

from simworld.core import plugins
from simworld.core.errors import InputError, RunStopped
from simworld.evaluate.base import Evaluator, evaluate, score_frame
from simworld.evaluate.consistency import Consistency
from simworld.evaluate.distribution import DistributionMatch
from simworld.evaluate.drift import Drift
from simworld.evaluate.group_dynamics import GroupChange
from simworld.evaluate.peers import PeerEffect, StartDependence
from simworld.evaluate.questionnaire import FormEffect
from simworld.evaluate.real_change import RealChange
from simworld.evaluate.variation import Coherence
from simworld.store.reader import StoredRun
from simworld.store.writer import add_file
from simworld.survey.survey import Survey


def standard_scores(run: StoredRun) -> pd.DataFrame:
    """Kept in the store once a run is finished, since embedding and judging take a while."""
    name = f"scores {version('simworld')}"
    if kept := run.file(name):
        stored = json.loads(kept)
        return score_frame(stored["rows"], stored["notes"])
    finished, rows, notes, missing = run.status == "finished", [], [], []
    for choices in _suited(run):
        for evaluator in choices:
            try:
                frame = evaluate(run, [evaluator])
            except InputError as error:  # one that cannot be done must not cost the run its other scores
                missing.append(f"Some scores are missing: {error}")
            else:
                rows += frame.to_dict("records")
                notes += frame.attrs["notes"]
                break
    scores = score_frame(rows, notes + missing)
    if finished and not missing:
        whole = {"rows": scores.astype({"round": float}).to_dict("records"), **scores.attrs}
        with suppress(RunStopped):  # a read-only copy of the database can still be scored
            add_file(run.database, run.id, name, json.dumps(whole, default=str).encode())
    return scores


def _suited(run: StoredRun) -> Iterator[Sequence[Evaluator]]:
    """Each with its stand-in, if it needs a model that may not load."""
    plan, real = run.plan, run.comparison
    if plan.evaluate:
        yield from ([partial(_named, *pair)] for each in plan.evaluate for pair in each.items())
        return
    if real is not None:
        yield [DistributionMatch.by_shared_fields(run)]
    linked = sum(bool(about.get("answers")) for about in run.mind["questions"].values()) > 1
    if run.mind.get("settings", {}).get("coherent") and linked and isinstance(real, Survey):
        yield [Coherence()]
    if plan.forms:
        yield [FormEffect()]
    if plan.deliberation:
        yield from ([each] for each in (PeerEffect(), StartDependence()) if each.pairs(run))
        yield [Drift(), Drift(speech=False)]
        yield [GroupChange()]
        if plan.deliberation.start != "predicted" and isinstance(real, Survey) and RealChange().applies(run):
            yield [RealChange()]
    yield [Consistency(), Consistency(speech=False)]


def _named(name: str, settings: dict[str, Any], run: StoredRun) -> pd.DataFrame:
    return evaluate(run, [plugins.build("evaluator", name, settings)])
