"""The scores that a run gets when no evaluator is named, and the keeping of them in its database."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import simworld
from simworld.core import plugins
from simworld.core.errors import InputError, RunStopped
from simworld.core.text import lookup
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

logger = logging.getLogger(__name__)


def _source_digest() -> str:
    paths = sorted(Path(simworld.__file__).parent.rglob("*"))
    sources = (path.read_bytes() for path in paths if path.suffix in (".py", ".sql") and path.is_file())
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


# Taken on import, so that it stands for the code that is running even if the files are edited later.
_SOURCE = _source_digest()


class _Scored(NamedTuple):
    rows: list[dict[str, Any]]
    notes: list[str]
    failures: list[str]


def standard_scores(run: StoredRun) -> pd.DataFrame:
    """Score a run with the evaluators that its study names, or else with all that suit it.

    Embedding and judging take a while, so simworld's own scores for a finished run are kept until its source changes.
    Another package's evaluator can depend on anything, so it is called every time.
    """
    parts = list(_score_named(run)) if run.plan.evaluate else [_score_once(run, "scores", _suited(run))]
    notes = [note for part in parts for note in part.notes]
    notes += [f"Some scores are missing: {failure}" for part in parts for failure in part.failures]
    return score_frame([row for part in parts for row in part.rows], notes)


def _suited(run: StoredRun) -> Iterator[Sequence[Evaluator]]:
    """Each evaluator that suits the run, followed by its fallback if it needs a model that may not load."""
    plan, real = run.plan, run.comparison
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


def _score_named(run: StoredRun) -> Iterator[_Scored]:
    installed = entry_points(group="simworld.evaluators")
    # Another package may take a name that simworld also uses.
    built_in = installed.names - {each.name for each in installed if not each.dist or each.dist.name != "simworld"}
    for number, (name, settings) in enumerate(pair for each in run.plan.evaluate for pair in each.items()):
        evaluators = [[partial(_build_and_call, name, settings)]]
        if lookup(name, installed.names) in built_in:
            yield _score_once(run, f"scores {number}", evaluators)
        else:
            yield _score(run, evaluators)


def _build_and_call(name: str, settings: dict[str, Any], run: StoredRun) -> pd.DataFrame:
    return evaluate(run, [plugins.build("evaluator", name, settings)])


def _score_once(run: StoredRun, file: str, evaluators: Iterable[Sequence[Evaluator]]) -> _Scored:
    """The digest is in the file and not in its name, so that new scores take the place of stale ones."""
    kept = json.loads(run.file(file) or "{}")
    if kept.get("source") == _SOURCE:
        return _Scored(kept["rows"], kept["notes"], [])
    logger.debug("Scoring run %s, which has no scores from this source.", run.id)
    finished = run.status == "finished"  # asked first, since another process may finish it meanwhile
    scored = _score(run, evaluators)
    if finished and not scored.failures:
        kept = {"source": _SOURCE, "rows": scored.rows, "notes": scored.notes}
        with suppress(RunStopped):  # a read-only copy of the database can still be scored
            add_file(run.database, run.id, file, json.dumps(kept, default=str).encode())
    return scored


def _score(run: StoredRun, evaluators: Iterable[Sequence[Evaluator]]) -> _Scored:
    scored = _Scored([], [], [])
    for alternatives in evaluators:
        for evaluator in alternatives:
            try:
                frame = evaluate(run, [evaluator])
            except InputError as error:  # one that cannot be done must not cost the run its other scores
                scored.failures.append(str(error))
            else:
                scored.rows.extend(frame.astype({"round": float}).to_dict("records"))
                scored.notes.extend(frame.attrs["notes"])
                break
    return scored
