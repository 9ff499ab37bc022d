"""The handle on a stored run."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import mesa
import pandas as pd

from simworld.core import plugins
from simworld.core.errors import InputError, RunStopped
from simworld.evaluate.base import Evaluator, evaluate, tidy
from simworld.evaluate.coherence import Coherence
from simworld.evaluate.consistency import Consistency
from simworld.evaluate.drift import Drift
from simworld.evaluate.forms import FormEffect
from simworld.evaluate.match import DistributionMatch
from simworld.evaluate.pretest import pretest
from simworld.evaluate.toplines import toplines
from simworld.report.export import export
from simworld.report.summary import notes
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.reader import StoredRun
from simworld.store.writer import add_file
from simworld.study.runner import Collectors
from simworld.survey.survey import Survey


class Run(StoredRun):
    def __init__(self, database: Database, run_id: str, collectors: Collectors | None = None) -> None:
        super().__init__(database, run_id)
        self._collectors = collectors or {}

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the answers."""
        return notes(self)

    def evaluate(self, *evaluators: Evaluator) -> pd.DataFrame:
        """One tidy frame of scores. With no evaluators: the study's own, or else all that suit the run."""
        return evaluate(self, evaluators) if evaluators else self._standard_scores()

    def shares(self, by: str | None = None) -> pd.DataFrame:
        return toplines(self, by)

    def pretest(self) -> pd.DataFrame:
        return pretest(self)

    def report(self, path: str | Path, scores: pd.DataFrame | None = None) -> Path:
        """Write one HTML file that works offline."""
        from simworld.report.page import write_report  # imports plotly

        return write_report(self, self.evaluate() if scores is None else scores, Path(path))

    def export(self, path: str | Path, wide: bool | None = None) -> Path:
        """Write the answers, the transcript (.jsonl) or the graph (.graphml), going by the path's ending."""
        return export(self, Path(path), wide)

    def collector(self, arm: str | None = None, replicate: int = 0) -> mesa.DataCollector:
        """An arm's copy of the DataCollector that was passed to this run."""
        for (name, number), collector in self._collectors.items():
            if arm in (None, name) and number == replicate:
                return collector
        raise InputError(f"there is no collector for arm {arm!r}. Pass `collector=` to survey or deliberate.")

    def _standard_scores(self) -> pd.DataFrame:
        """Kept in the store once a run is finished, since embedding and judging take a while."""
        name = f"scores {version('simworld')}"
        if kept := self.file(name):
            stored = json.loads(kept)
            return tidy(stored["rows"], stored["notes"])
        finished = self.status == "finished"
        missing: list[str] = []

        def forgiving(*choices: Evaluator) -> Evaluator:
            """The first of these that can be done. One that cannot must not cost the run its other scores."""

            def attempt(run: StoredRun) -> pd.DataFrame:
                for evaluator in choices:
                    try:
                        return evaluate(run, [evaluator])
                    except InputError as error:
                        missing.append(f"Some scores are missing: {error}")
                return tidy([])

            return attempt

        scores = evaluate(self, [forgiving(*choices) for choices in self._standard_evaluators()])
        scores.attrs["notes"] += dict.fromkeys(missing)
        if finished and not missing:
            kept = json.dumps(
                {"rows": scores.astype({"round": float}).to_dict("records"), **scores.attrs}, default=str
            ).encode()
            with suppress(RunStopped):  # a read-only copy of the database can still be scored
                add_file(self.database, self.id, name, kept)
        return scores

    def _standard_evaluators(self) -> list[tuple[Evaluator, ...]]:
        """Each with its stand-in, if it needs a model that may not load."""
        if named := [pair for each in self.study["evaluate"] for pair in each.items()]:
            return [(lambda run, pair=pair: evaluate(run, [plugins.build("evaluator", *pair)]),) for pair in named]  # type: ignore[misc]
        evaluators: list[tuple[Evaluator, ...]] = []
        if self.comparison is not None:
            evaluators.append((DistributionMatch.by_shared_fields(self),))
        linked = sum(bool(about.get("answers")) for about in self.mind["questions"].values()) > 1
        if self.mind.get("settings", {}).get("coherent") and linked and isinstance(self.comparison, Survey):
            evaluators.append((Coherence(),))
        if self.study["forms"]:
            evaluators.append((FormEffect(),))
        if self.study["deliberation"]:
            evaluators.append((Drift(), Drift(speech=False)))
        return [*evaluators, (Consistency(), Consistency(speech=False))]


def load_run(run_id: str = "latest", db: str | Path = DEFAULT_PATH) -> Run:
    """A stored run, by its id or name, or the latest."""
    return Run(Database(db), run_id)


def runs(db: str | Path = DEFAULT_PATH) -> pd.DataFrame:
    return query("SELECT run_id, name, status, seed, created_at FROM v_runs ORDER BY created_at", db)


def query(sql: str, db: str | Path = DEFAULT_PATH, **parameters: object) -> pd.DataFrame:
    """A read-only query over the views. Keywords fill its `:name` parameters."""
    return Database(db).query(sql, parameters)
