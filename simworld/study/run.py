"""The handle on a stored run, and the functions that make, open, resume and delete one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mesa
import pandas as pd

from simworld.core.display import NotebookDisplay, Summary, showing_steps
from simworld.core.errors import InputError, listing
from simworld.evaluate.arguments import argument_map, search
from simworld.evaluate.base import Evaluator, score_frame
from simworld.evaluate.crosstab import Banners, Nets
from simworld.evaluate.defaults import chosen_scores, standard_scores
from simworld.evaluate.questionnaire import pretest
from simworld.evaluate.toplines import By, count_votes, toplines
from simworld.minds.backends.dask import Cluster, executor_for
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.panel.result import Panel, equal_members
from simworld.panel.seats import choose_people
from simworld.panel.viewpoints import viewpoints_from_answers
from simworld.report import summary
from simworld.report.crosstab import Crosstab, crosstab
from simworld.report.export import export
from simworld.report.tables import share_table
from simworld.simulation.failures import last_shared_round
from simworld.simulation.protocols import Protocol
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.history import remove_run
from simworld.store.reader import StoredRun, run_ids
from simworld.store.records import PACKAGED
from simworld.store.writer import RunWriter
from simworld.study.design import AgentClasses, Design, check_not_by_hand, forked, replaced_classes
from simworld.study.interview import Interview, begin, reopen
from simworld.study.local_models import as_chosen
from simworld.study.package import Package, write_package
from simworld.study.pins import check_same_models
from simworld.study.replay import replay
from simworld.study.runner import Collectors, MindsByArm, Runner, check_batch_size
from simworld.survey.population import Population

if TYPE_CHECKING:
    from simworld.report.figures import Figures


class Run(StoredRun, NotebookDisplay):
    """A stored run: its answers, talk, scores and report. It comes from a `World`, `run_study` or `load_run`.

    Everything is read from the database, so a run that was loaded later gives the same as a fresh one.

    Args:
        database: The open run database.
        run_id: The run's id or name, or "latest".
        collectors: The Mesa data collectors that the run filled, by arm and replicate.
        progress: Whether scoring, searching and reporting show their progress. By default they do in a terminal or a
            notebook.
    """

    def __init__(
        self, database: Database, run_id: str, collectors: Collectors | None = None, progress: bool | None = None
    ) -> None:
        super().__init__(database, run_id)
        self._collectors, self._progress = collectors or {}, progress

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the answers."""
        return summary.notes(self)

    def evaluate(self, *evaluators: Evaluator, progress: bool | None = None) -> pd.DataFrame:
        """Score the run. The frame has one row per metric and place, with its interval, baseline and basis.

        Notes for the reader are in the frame's `attrs["notes"]`.

        Args:
            *evaluators: Evaluators, or any functions from a run to a frame. With none, the run gets those that its
                study named, or else all that suit it.
            progress: Whether to show the progress of embedding and judging. The default is as for the run itself.

        Example:
            >>> past, fresh = sw.datasets.gss_spending().split(0.5, seed=1)
            >>> run = sw.World(fresh.people, sw.Mind(fit=past)).survey(fresh.questions["natarms"])
            >>> tv = run.evaluate(sw.DistributionMatch(fresh)).query("metric == 'tv'").iloc[0]
            >>> bool(tv["value"] < tv["baseline"])
            True
        """
        with showing_steps(self._progress if progress is None else progress):
            return chosen_scores(self, evaluators) if evaluators else standard_scores(self)

    def shares(self, by: By = None) -> pd.DataFrame:
        """The weighted share of each option, at the start and at each arm's end, with any interval.

        Args:
            by: A profile or extra field to break the answers down by. With a list of fields, a group is a combination
                of their values, and each field gets a column.
        """
        with showing_steps(self._progress):
            return toplines(self, by)

    def crosstab(self, by: Banners = (), *, questions: str | Sequence[str] = (), nets: Nets | None = None) -> Crosstab:
        """The answers as banner tables, with bases, nets, means and intervals.

        Args:
            by: The banners, which stand side by side after the total. Each is a field, or a list of fields to cross,
                as in `["party", ["age", "gender"]]`.
            questions: The ids of the questions to show. The default is all but the open ones.
            nets: Options to add up, by name: `{"Support": ["Agree", "Strongly agree"]}`. Each is shown for the
                questions that have all of its options. By default, a scale of four or more points gets a net of the two
                at each end.

        Example:
            >>> gss = sw.datasets.gss_spending()
            >>> run = sw.World(gss.people, sw.Mind(fit=gss)).survey(gss.questions["natarms"])
            >>> list(run.crosstab("party").frame["kind"].unique())
            ['share', 'mean']
        """
        with showing_steps(self._progress):
            return crosstab(self, by, questions, nets)

    def pretest(self) -> pd.DataFrame:
        """One row per item, with its base, don't-know rate, ceilings and sensitivity to the options' order."""
        return pretest(self)

    def search(self, text: str, most: int = 10, *, embedder: str | None = None, **where: Any) -> pd.DataFrame:
        """The remarks nearest in meaning to a text, or the open answers if nobody spoke.

        Args:
            text: What to look for.
            most: How many results to give.
            embedder: The sentence-transformers model to use. The default suits the run's language.
            **where: Narrows the search, as for `utterances`.
        """
        with showing_steps(self._progress):
            return search(self, text, most, embedder, **where)

    def report(self, path: str | Path, *, scores: pd.DataFrame | None = None, by: Banners | None = None) -> Path:
        """Write the run as one HTML file that works offline, and give its path.

        Args:
            path: The file to write.
            scores: The scores to show. The default is what `evaluate` gives with no evaluators.
            by: A profile or extra field to break the answers down by, or several banners as for `crosstab`. The charts
                show the first field.
        """
        from simworld.report.html import write_report  # imports plotly

        with showing_steps(self._progress):
            return write_report(self, self.evaluate() if scores is None else scores, Path(path), by)

    def figures(self, *, scores: pd.DataFrame | None = None, by: str | None = None) -> "Figures":
        """The report's charts by name, as plotly figures.

        Args:
            scores: The scores to show. The default is what `evaluate` gives with no evaluators.
            by: A profile or extra field to break the answers down by.
        """
        from simworld.report.figures import Charts

        return Charts(self, self.evaluate() if scores is None else scores, by).named()

    def export(self, path: str | Path, wide: bool | None = None) -> Path:
        """Write the answers, the transcript or the graph for another program, and give the file's path.

        Args:
            path: The file to write. Answers go to .csv, .tsv, .xlsx, .parquet, .sav or .dta, the transcript to
                .jsonl and the graph to .graphml.
            wide: Whether to write a row per respondent, and not a row per answer. It is the default for .sav and .dta.
        """
        return export(self, Path(path), wide)

    def votes(self) -> pd.DataFrame:
        """The closing vote in each of the groups that the talk began with, and in each arm as a whole."""
        return count_votes(self)

    def arguments(self, embedder: str | None = None) -> pd.DataFrame:
        """Each speech with the argument that it makes, found by embedding: who raised it, and when.

        A run with no speech gives its open answers instead. `Themes` gives those as shares, beside real ones.

        Args:
            embedder: The sentence-transformers model to use. The default suits the run's language.
        """
        with showing_steps(self._progress):
            return argument_map(self, embedder)

    def interview(
        self,
        persona: int | str,
        text: str,
        *,
        arm: str | None = None,
        round: int | None = None,
        replicate: int = 0,
        mind: BaseMind | None = None,
    ) -> Interview:
        """Put a question to one persona, as it stood at the end of a round. The result's `ask` adds follow-ups.

        The persona knows its answers and what it then had in mind. The interview is stored, and changes nothing in the
        run. A reply is a model's account of the persona, and no evidence of why it answered as it did.

        Args:
            persona: Its id or its name.
            text: The question.
            arm: The arm's name. The default is the first.
            round: The round. The default is the arm's last.
            replicate: The replicate's number, from 0.
            mind: The mind, if the run used one of your own or a model object, or had no language model.
        """
        interview = begin(self, persona, arm, round, replicate, mind)
        interview.ask(text)
        return interview

    def load_interview(self, interview_id: str, *, mind: BaseMind | None = None) -> Interview:
        """Open one of the run's stored interviews, to read it or to `ask` more.

        Args:
            interview_id: Its id, as in `v_interviews`.
            mind: As for `interview`.
        """
        return reopen(self, interview_id, mind)

    def panel(self) -> "AskedPanel":
        """The panel that this run asked. Only a run that `Pool.ask` made has one."""
        return AskedPanel(self)

    def representatives(self, k: int) -> Population:
        """Some of the personas, chosen from their predicted answers so that every like-minded group has its share.

        Args:
            k: How many to choose.
        """
        return equal_members(
            self.people, choose_people(viewpoints_from_answers(self).distances(), k, self.people.weights)
        )

    def fork(
        self,
        round: int,
        changes: Mapping[str, Any] | None = None,
        *,
        mind: BaseMind | None = None,
        agent: AgentClasses = None,
        protocols: Sequence[Protocol] = (),
        progress: bool | None = None,
        **settings: Any,
    ) -> "Run":
        """Make a new run that shares this one's past, and goes on from there with some settings changed.

        Args:
            round: The last round that the two share. Another `agent` or other `protocols` take over after it.
            changes: Settings by a study file's key with dots for depth, such as {"mind.influence": 0.5}.
            mind: The mind, if the run used one of your own or a model object, which the store cannot hold.
            agent: The agent class, if the run used one of your own, or a list of them if its arms differ.
            protocols: The protocol objects of your own that the run used, in the order in which it met them.
            progress: Whether to show progress. By default it is shown in a terminal or a notebook.
            **settings: More changes, for keys that need no dots.

        Example:
            >>> gss = sw.datasets.gss_spending()
            >>> world = sw.World(gss.people.sample(12), sw.Mind(fit=gss))
            >>> run = world.deliberate(gss.questions["natarms"], rule="degroot", arms=["debate"])
            >>> run.fork(1, {"rule.own_weight": 5}, rounds=4).reached
            {'debate': 4}
        """
        design = Design.of(self, mind, agent, protocols, may_add_agent=True)
        design = forked(self, design, round, {**(changes or {}), **settings})
        return execute(as_chosen(design), self.database.path, None, progress)

    def rerun(
        self,
        changes: Mapping[str, Any] | None = None,
        *,
        mind: BaseMind | None = None,
        agent: AgentClasses = None,
        protocols: Sequence[Protocol] = (),
        progress: bool | None = None,
        **settings: Any,
    ) -> "Run":
        """Make the run again from what it stored, as a new run. For a fork, rerun its parent and fork that.

        A run from a replication package is played from its stored replies, unless a setting is changed.

        Args:
            changes: Settings to change, as for `fork`.
            mind: The mind, if the run used one of your own or a model object, which the store cannot hold.
            agent: The agent class, if the run used one of your own, or a list of them if its arms differ.
            protocols: The protocol objects of your own that the run used, in the order in which it met them.
            progress: Whether to show progress. By default it is shown in a terminal or a notebook.
            **settings: More changes, for keys that need no dots.
        """
        if self.plan.past:
            raise InputError(f"run {self.id} is a fork. Rerun {self.plan.past[0].run}, and fork that again.")
        check_not_by_hand(self)
        design = Design.of(self, mind, agent, protocols, may_add_agent=True)
        if self.file(PACKAGED) and not (changes or settings):
            return Run(self.database, replay(self, design, progress), progress=progress)
        return execute(as_chosen(design.changed({**(changes or {}), **settings})), self.database.path, None, progress)

    def package(
        self,
        folder: str | Path,
        *,
        mind: BaseMind | None = None,
        agent: AgentClasses = None,
        protocols: Sequence[Protocol] = (),
        progress: bool | None = None,
    ) -> Package:
        """Write a replication package: the study, versions, prompts, replies and results, without the survey's rows.

        Another lab can rerun it with no key. It is rerun here first, and is written only if the answers are the same.

        Args:
            folder: A new folder to write it to.
            mind: The mind, if the run used one of your own or a model object, which the store cannot hold.
            agent: The agent class, if the run used one of your own, or a list of them if its arms differ.
            protocols: The protocol objects of your own that the run used, in the order in which it met them.
            progress: Whether to show progress. By default it is shown in a terminal or a notebook.

        Returns:
            The package, whose `personal_data` says what it still tells of real people.
        """
        return write_package(self, Path(folder), {"mind": mind, "agent": agent, "protocols": protocols}, progress)

    def collector(self, arm: str | None = None, replicate: int = 0) -> mesa.DataCollector:
        """An arm's copy of the DataCollector that this run was given. A loaded run has none.

        Args:
            arm: The arm's name. The default is the first.
            replicate: The replicate's number, from 0.
        """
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
    """A panel's voices and their synthesis, with the stored run behind them."""

    run: Run

    def report(self, path: str | Path) -> Path:
        """Write the panel as one HTML file that works offline, and give its path.

        Args:
            path: The file to write.
        """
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
    """Store a design as a new run, and play it to the end."""
    check_batch_size(batch_size)
    with executor_for(workers) as executor:
        with showing_steps(progress):
            runner = design.begin(db, executor)
        collectors = runner.run(batch_size, progress, collector)
    return Run(runner.writer.database, runner.writer.run_id, collectors, progress)


def load_run(run_id: str = "latest", db: str | Path = DEFAULT_PATH) -> Run:
    """Open a stored run.

    Args:
        run_id: Its id, its name, or "latest". A name gives the newest run that has it.
        db: The run database.
    """
    return Run(Database(db), run_id)


def delete_run(run_id: str, db: str | Path = DEFAULT_PATH) -> None:
    """Remove one run for good. Its forks, and runs that used its replies, have copies of their own.

    Args:
        run_id: Its id, or a name that only it has.
        db: The run database.
    """
    database = Database(db)
    ids = run_ids(database, run_id)
    if len(ids) > 1:
        raise InputError(f"{len(ids)} runs are named {run_id!r}: {listing(ids)}. Give the id of the one to delete.")
    remove_run(database, StoredRun(database, run_id).id)


def runs(db: str | Path = DEFAULT_PATH) -> pd.DataFrame:
    """List the stored runs, oldest first, with their ids, names, statuses, seeds and times.

    Args:
        db: The run database.
    """
    return query("SELECT run_id, name, status, seed, created_at FROM v_runs ORDER BY created_at", db)


def query(sql: str, db: str | Path = DEFAULT_PATH, **parameters: object) -> pd.DataFrame:
    """Run a read-only SQL query over the views, and give its rows as a frame.

    Args:
        sql: One SELECT statement.
        db: The run database.
        **parameters: Values for its `:name` parameters.

    Example:
        >>> gss = sw.datasets.gss_spending()
        >>> run = sw.World(gss.people.sample(10), sw.Mind(fit=gss)).survey(gss.questions["natarms"])
        >>> sw.query("SELECT count(*) AS n FROM v_answers WHERE run_id = :id", id=run.id)["n"].tolist()
        [10]
    """
    return Database(db).query(sql, parameters)


def resume(
    run_id: str = "latest",
    db: str | Path = DEFAULT_PATH,
    *,
    mind: BaseMind | None = None,
    agent: AgentClasses = None,
    protocols: Sequence[Protocol] = (),
    calls: int | None = None,
    tokens: int | None = None,
    money: float | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    retry_failed: bool = False,
    accept_failures: bool = False,
    workers: Cluster = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Finish a run that was stopped or killed. Nothing that is stored is asked or paid for again.

    Args:
        run_id: Its id, its name, or "latest".
        db: The run database.
        mind: The mind, if the run used one of your own or a model object, which the store cannot hold.
        agent: The agent class, if the run used one of your own, or a list of them if its arms differ.
        protocols: The protocol objects of your own that the run used, in the order in which it met them.
        calls: A new budget in calls, for the whole run.
        tokens: A new budget in tokens, for the whole run.
        money: A new budget in money, for the whole run.
        base_url: The server's new address, if it has moved.
        concurrency: A new number of calls at a time.
        timeout: A new time limit for a call, in seconds.
        retry_failed: Whether to ask failed answers again, even in a finished run, and replay the rounds after them.
        accept_failures: Whether to go on to the end even if most answers or speeches fail. Otherwise failures that
            stopped the run are asked again.
        workers: As for `World`.
        batch_size: As for `World`.
        progress: Whether to show progress. By default it is shown in a terminal or a notebook.
    """
    check_batch_size(batch_size)
    run = Run(Database(db), run_id, progress=progress)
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
            minds = MindsByArm(
                design.mind,
                design.plan,
                run.people,
                design.own,
                writer.call_log,
                executor,
                saved,
                design.pins,
                run.mind,
            )
            check_same_models(run, minds.account().settings)
            for change in replaced_classes(run.plan, design.plan):
                writer.note(f"This run was resumed with {change}, so its later rounds may follow another design.")
            if accept_failures:
                writer.set_failures(accepted=True)
            retry = retry_failed or writer.stopped_on_failures
            writer.restart(last_shared_round(design.plan) if retry else None)
            Runner(design.plan, run.people, minds, design.own, writer).run(batch_size, progress)
    return Run(run.database, run.id, progress=progress)
