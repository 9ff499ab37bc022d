"""The handle on a stored run, and the functions that make, open, resume and delete one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mesa
import pandas as pd

from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError, listing
from simworld.evaluate.arguments import argument_map, search
from simworld.evaluate.base import Evaluator, evaluate, score_frame
from simworld.evaluate.defaults import standard_scores
from simworld.evaluate.questionnaire import pretest
from simworld.evaluate.toplines import count_votes, toplines
from simworld.minds.backends.dask import Cluster, executor_for
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.panel.result import Panel, equal_members
from simworld.panel.seats import choose_people
from simworld.panel.viewpoints import of_answers
from simworld.report import summary
from simworld.report.export import export
from simworld.report.tables import share_table
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.protocols import Protocol
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.history import remove_run
from simworld.store.reader import StoredRun, run_ids
from simworld.store.writer import RunWriter
from simworld.study.design import Design, forked
from simworld.study.runner import Collectors, MindsByArm, Runner, check_batch_size
from simworld.survey.population import Population

if TYPE_CHECKING:
    from simworld.report.figures import Figures


class Run(StoredRun, NotebookDisplay):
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
        from simworld.report.html import write_report  # imports plotly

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
        return count_votes(self)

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
        return execute(forked(self, design, round, {**(changes or {}), **settings}), self.database.path, None, progress)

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
        if self.plan.past:
            raise InputError(f"run {self.id} is a fork. Rerun {self.plan.past[0].run}, and fork that again.")
        design = Design.of(self, mind, agent, protocols).changed({**(changes or {}), **settings})
        return execute(design, self.database.path, None, progress)

    def collector(self, arm: str | None = None, replicate: int = 0) -> mesa.DataCollector:
        """An arm's copy of the DataCollector that was passed to this run."""
        for (name, number), collector in self._collectors.items():
            if arm in (None, name) and number == replicate:
                return collector
        raise InputError(f"there is no collector for arm {arm!r}. Pass `collector=` to survey or deliberate.")

    def _summary(self) -> Summary:
        """With no scores, which may need a model to be loaded."""

        def charts() -> Iterator[Any]:
            yield from self.figures(scores=score_frame([])).values()

        lines = [summary.overview(self, summary.counts(self)), *self.notes]
        return Summary(
            f"{self.name}: run {self.id}, {self.status}", lines, [share_table(self, self.shares())], charts()
        )


class AskedPanel(Panel, NotebookDisplay):
    run: Run

    def report(self, path: str | Path) -> Path:
        return self.run.report(path)

    def _summary(self) -> Summary:
        table = self.voices[["seat", "speaker", "reply", "stands_for"]]
        return Summary(self.question, [*self.synthesis.splitlines(), *self.notes], [table], self.run._summary().charts)


def execute(
    design: Design,
    db: str | Path,
    batch_size: int | None = None,
    progress: bool | None = None,
    collector: mesa.DataCollector | None = None,
    workers: Cluster = None,
) -> Run:
    check_batch_size(batch_size)
    with executor_for(workers) as executor:
        runner = design.begin(db, executor)
        collectors = runner.run(batch_size, progress, collector)
    return Run(runner.writer.database, runner.writer.run_id, collectors)


def load_run(run_id: str = "latest", db: str | Path = DEFAULT_PATH) -> Run:
    """A stored run, by its id or name, or the latest."""
    return Run(Database(db), run_id)


def delete_run(run_id: str, db: str | Path = DEFAULT_PATH) -> None:
    """Remove one run for good. Its forks, and runs that used its replies, have copies of their own."""
    database = Database(db)
    ids = run_ids(database, run_id)
    if len(ids) > 1:
        raise InputError(f"{len(ids)} runs are named {run_id!r}: {listing(ids)}. Give the id of the one to delete.")
    remove_run(database, StoredRun(database, run_id).id)


def runs(db: str | Path = DEFAULT_PATH) -> pd.DataFrame:
    return query("SELECT run_id, name, status, seed, created_at FROM v_runs ORDER BY created_at", db)


def query(sql: str, db: str | Path = DEFAULT_PATH, **parameters: object) -> pd.DataFrame:
    """A read-only query over the views. Keywords fill its `:name` parameters."""
    return Database(db).query(sql, parameters)


def resume(
    run_id: str = "latest",
    db: str | Path = DEFAULT_PATH,
    *,
    mind: BaseMind | None = None,
    agent: type[PersonaAgent] | None = None,
    protocols: Sequence[Protocol] = (),
    calls: int | None = None,
    tokens: int | None = None,
    money: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    retry_failed: bool = False,
    workers: Cluster = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Pass `mind`, `agent` or `protocols` if the run used your own.

    `calls`, `tokens` and `money` are new budgets for the whole run. `retry_failed` asks failed answers again, even in a
    finished run, and plays any later rounds again from there.
    """
    check_batch_size(batch_size)
    run = Run(Database(db), run_id)
    if run.status == "finished" and not retry_failed:
        return run
    budgets = {"budget.calls": calls, "budget.tokens": tokens, "budget.money": money}
    changes: dict[str, Any] = {**budgets, "base_url": base_url, "concurrency": concurrency, "timeout": timeout}
    with closing(RunWriter()) as writer:
        writer.reopen(run.database, run.id)
        design = Design.of(run, mind, agent, protocols)
        changes = {f"mind.{key}": value for key, value in changes.items() if value is not None}
        if base_url and isinstance(design.mind, Mind):  # it is the same model, which has moved
            changes["mind.revision"] = design.mind.settings.revision
        design = design.changed(changes)
        saved = {name: data for name in run.mind["files"] if (data := run.file(name))}
        with executor_for(workers) as executor:
            minds = MindsByArm(design.mind, design.plan, run.people, writer.call_log, executor, saved)
            for key in ("backend", "arms"):
                if (then := run.mind.get(key)) != (now := minds.account().settings.get(key)):
                    raise InputError(
                        f"run {run.id} began with the model {then} and would go on with {now}. Use the same one."
                    )
            past = design.plan.past[-1].round if design.plan.past else -1
            writer.restart(past if retry_failed else None)
            Runner(design.plan, run.people, minds, design.parts, writer).run(batch_size, progress)
    return Run(run.database, run.id)
