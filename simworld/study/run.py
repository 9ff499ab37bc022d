"""The handle on a stored run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mesa
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.evaluate.arguments import argument_map
from simworld.evaluate.base import Evaluator, evaluate, tidy
from simworld.evaluate.pretest import pretest
from simworld.evaluate.search import search
from simworld.evaluate.toplines import toplines
from simworld.evaluate.votes import tally
from simworld.minds.base import BaseMind
from simworld.panel.people import choose_people
from simworld.panel.result import Panel, equal_members
from simworld.panel.viewpoints import of_answers
from simworld.report import summary
from simworld.report.export import export
from simworld.report.notebook import Glance, Shown
from simworld.report.tables import share_table
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.reader import StoredRun
from simworld.store.removing import remove_run
from simworld.study.cluster import Cluster, venue_for
from simworld.study.design import Design
from simworld.study.forking import forked
from simworld.study.runner import Collectors, check_batch_size
from simworld.study.scoring import standard_scores
from simworld.survey.population import Population
from simworld.world.agent import PersonaAgent
from simworld.world.protocols import Protocol

if TYPE_CHECKING:
    from simworld.report.figures import Figures


class Run(StoredRun, Shown):
    def __init__(self, database: Database, run_id: str, collectors: Collectors | None = None) -> None:
        super().__init__(database, run_id)
        self._collectors = collectors or {}

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the answers."""
        return summary.notes(self)

    def evaluate(self, *evaluators: Evaluator) -> pd.DataFrame:
        """One tidy frame of scores. With no evaluators: the study's own, or else all that suit the run."""
        return evaluate(self, evaluators) if evaluators else standard_scores(self)

    def shares(self, by: str | None = None) -> pd.DataFrame:
        return toplines(self, by)

    def pretest(self) -> pd.DataFrame:
        return pretest(self)

    def search(self, text: str, most: int = 10, *, embedder: str | None = None, **where: Any) -> pd.DataFrame:
        """The remarks nearest in meaning to the text, narrowed as `utterances` is."""
        return search(self, text, most, embedder, **where)

    def report(self, path: str | Path, *, scores: pd.DataFrame | None = None, by: str | None = None) -> Path:
        """Write one HTML file that works offline. `by` is the field to break the answers down by."""
        from simworld.report.page import write_report  # imports plotly

        return write_report(self, self.evaluate() if scores is None else scores, Path(path), by)

    def figures(self, *, scores: pd.DataFrame | None = None, by: str | None = None) -> "Figures":
        """The report's charts by name, as plotly figures."""
        from simworld.report.figures import Charts

        return Charts(self, self.evaluate() if scores is None else scores, by).named()

    def export(self, path: str | Path, wide: bool | None = None) -> Path:
        """Write the answers, the transcript (.jsonl) or the graph (.graphml), going by the path's ending."""
        return export(self, Path(path), wide)

    def votes(self) -> pd.DataFrame:
        """The closing vote in each group, and in each arm as a whole."""
        return tally(self)

    def arguments(self, embedder: str | None = None) -> pd.DataFrame:
        """Each speech with the argument that it makes, found by embedding: who raised it, and when."""
        return argument_map(self, embedder)

    def panel(self) -> "AskedPanel":
        return AskedPanel(self)

    def representatives(self, k: int) -> Population:
        """k of the personas, chosen from their predicted answers so that every like-minded group has its share."""
        return equal_members(self.people, choose_people(of_answers(self).distances(), k, self.people.weights))

    def fork(
        self,
        round: int,
        changes: Mapping[str, Any] | None = None,
        *,
        mind: BaseMind | None = None,
        agent: type[PersonaAgent] | None = None,
        protocols: Sequence[Protocol] = (),
        progress: bool | None = None,
        **settings: Any,
    ) -> "Run":
        """A new run that shares this one's past up to the end of `round`, and goes on with these settings changed.

        Keys with dots, such as "mind.influence", go in `changes`. `mind`, `agent` and `protocols` are as for `resume`.
        """
        design = Design.of(self, mind, agent, protocols)
        return carry_out(
            forked(self, design, round, {**(changes or {}), **settings}), self.database.path, None, progress
        )

    def rerun(
        self,
        changes: Mapping[str, Any] | None = None,
        *,
        mind: BaseMind | None = None,
        agent: type[PersonaAgent] | None = None,
        protocols: Sequence[Protocol] = (),
        progress: bool | None = None,
        **settings: Any,
    ) -> "Run":
        """A new run from what this one stored, with any settings changed as for `fork`."""
        if self.study["past"]:
            raise InputError(f"run {self.id} is a fork. Rerun {self.study['past'][0]['run']}, and fork that again.")
        design = Design.of(self, mind, agent, protocols).changed({**(changes or {}), **settings})
        return carry_out(design, self.database.path, None, progress)

    def collector(self, arm: str | None = None, replicate: int = 0) -> mesa.DataCollector:
        """An arm's copy of the DataCollector that was passed to this run."""
        for (name, number), collector in self._collectors.items():
            if arm in (None, name) and number == replicate:
                return collector
        raise InputError(f"there is no collector for arm {arm!r}. Pass `collector=` to survey or deliberate.")

    def _glance(self) -> Glance:
        """With no scores, which may need a model to be loaded."""

        def charts() -> Iterator[Any]:
            yield from self.figures(scores=tidy([])).values()

        lines = [summary.overview(self, summary.counts(self)), *self.notes]
        return Glance(f"{self.name}: run {self.id}, {self.status}", lines, [share_table(self, self.shares())], charts())


class AskedPanel(Panel, Shown):
    run: Run

    def report(self, path: str | Path) -> Path:
        return self.run.report(path)

    def _glance(self) -> Glance:
        table = self.voices[["seat", "speaker", "reply", "stands_for"]]
        return Glance(self.question, [*self.synthesis.splitlines(), *self.notes], [table], self.run._glance().charts)


def carry_out(
    design: Design,
    db: str | Path,
    batch_size: int | None = None,
    progress: bool | None = None,
    collector: mesa.DataCollector | None = None,
    workers: Cluster = None,
) -> Run:
    check_batch_size(batch_size)
    with venue_for(workers) as venue:
        runner = design.begin(db, venue)
        collectors = runner.run(batch_size, progress, collector)
    return Run(runner.writer.database, runner.writer.run_id, collectors)


def load_run(run_id: str = "latest", db: str | Path = DEFAULT_PATH) -> Run:
    """A stored run, by its id or name, or the latest."""
    return Run(Database(db), run_id)


def delete_run(run_id: str, db: str | Path = DEFAULT_PATH) -> None:
    """Remove one run for good. Its forks, and runs that used its replies, have copies of their own."""
    database = Database(db)
    ids = [id for (id,) in database.rows("SELECT id FROM runs WHERE ? IN (id, name)", run_id)]
    if len(ids) > 1:
        raise InputError(f"{len(ids)} runs are named {run_id!r}: {listing(ids)}. Give the id of the one to delete.")
    remove_run(database, StoredRun(database, run_id).id)


def runs(db: str | Path = DEFAULT_PATH) -> pd.DataFrame:
    return query("SELECT run_id, name, status, seed, created_at FROM v_runs ORDER BY created_at", db)


def query(sql: str, db: str | Path = DEFAULT_PATH, **parameters: object) -> pd.DataFrame:
    """A read-only query over the views. Keywords fill its `:name` parameters."""
    return Database(db).query(sql, parameters)
