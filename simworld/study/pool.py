"""The handle on a prepared pool, which answers a new question with k voices."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simworld.core import encoders
from simworld.core.errors import InputError, RunStopped
from simworld.core.intervals import clustered_mean
from simworld.core.packing import pack, unpack
from simworld.evaluate.base import tidy
from simworld.minds.base import BaseMind
from simworld.minds.trained.router import points
from simworld.panel import trials
from simworld.panel.electorate import checked_seats
from simworld.panel.people import choose_people
from simworld.panel.predictor import LEAST_PROMPTS, HeldOut, Predictor, Source
from simworld.panel.result import equal_members
from simworld.panel.seating import Seating, kinds, replies, seated
from simworld.panel.viewpoints import Space, Viewpoints
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.writer import add_file
from simworld.study.design import Design
from simworld.study.narrowing import Where, included
from simworld.study.pooling import MOST_FAILED, answered, failed_share, open_question, related, speaking
from simworld.study.run import AskedPanel, Run, carry_out
from simworld.survey.population import Population, labelled

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool

FORMAT_VERSION = 1
_FILE, _TESTED = "viewpoints", f"correlations {FORMAT_VERSION}"
_WEAK = 0.1  # a correlation below this did not beat random slates


class Pool:
    def __init__(self, run: Run, mind: BaseMind | None = None, progress: bool | None = None) -> None:
        if not run.study["pool"]:
            raise InputError(f"run {run.id} is not a pool.")
        if run.status != "finished":
            raise InputError(f"the pool {run.id} is not finished. Go on with: simworld resume {run.id}")
        if (failed := failed_share(run)) > MOST_FAILED:
            raise InputError(
                f"{failed:.0%} of the replies in the pool {run.id} failed. See v_failures, and make it again."
            )
        self.run, self.people, self._design, self._progress = (
            run,
            run.people,
            Design.of(run, mind and speaking(mind)),
            progress,
        )
        self._failed = failed
        self._space = Space(run.study["pool"]["embedder"], run.study["pool"]["judge"])

    def __repr__(self) -> str:
        return f"Pool({self.run.id!r}, {len(self.people):,} personas, {len(self.run.questions)} earlier prompts)"

    def ask(
        self, question: str, k: int = 5, *, where: Where = None, check: bool = False, quote: bool = False
    ) -> AskedPanel:
        """Costs k generations and a synthesis. With `check`, everyone replies and the slate is judged on that.

        `where` narrows the pool: a condition, or "auto" to let a chat model choose. `quote` never writes a synthesis.
        """
        asked, people = open_question("panel", question), self.people
        rows, who = included(self._design, asked.text, where, k)
        reminders = related(people, [asked], self._space.embedder)
        views = {
            each.text: labelled(each.items()[0], people.recorded[each.id])
            for each in map(people.questions.__getitem__, reminders.get(asked.id, ()))
        }
        traits = kinds(people).assign(**views).iloc[rows].reset_index(drop=True)
        found = seated(self.viewpoints(asked.text).take(rows), rows, people.weights[rows], traits, k)
        about = {"pool": self.run.id, "who": who, "tested": self._tested, "quote": quote, "check": check}
        seating = Seating.checked(**found, **about, **vars(self._space))
        plan: dict[str, Any] = {
            "name": "panel",
            "questions": [asked],
            "reminders": reminders,
            "pool": None,
            "panel": seating.model_dump(),
        }
        plan["only"] = seating.included if check else [seat.persona for seat in seating.seats]
        design = self._design.planned(self._design.plan.model_dump() | plan)
        return carry_out(design, self.run.database.path, None, self._progress).panel()

    def members(self, question: str, k: int, *, where: Where = None) -> Population:
        """The people whom `ask` would seat, with no generation."""
        text = open_question("panel", question).text
        rows, _ = included(self._design, text, where, k)
        slate = choose_people(self.viewpoints(text).take(rows).distances(), k, self.people.weights[rows])
        return equal_members(self.people, rows[slate].tolist())

    def viewpoints(self, question: str) -> Viewpoints:
        """Where each persona's reply is predicted to lie."""
        return self._predictor.predict(encoders.embed([question], self._space.embedder)[0])

    def test(self, k: int = 5) -> pd.DataFrame:
        """Each earlier prompt is held out in turn: how well were its distances predicted, and did the slates pass?"""
        checked_seats(k, len(self.people))
        cases = (each for each in self._held_out() if len(each.rows) > k)
        results = [
            trials.passes(each.predicted, each.true, k, self.people.weights[each.rows], each.prompt) for each in cases
        ]
        if not results:
            raise InputError(f"a test needs {LEAST_PROMPTS} or more earlier prompts, with over {k} usable replies.")
        basis = f"{len(results)} held-out prompts"
        error = {
            "metric": "distance_correlation",
            **self._correlation,
            "baseline": 0.0,
            "baseline_name": "no prediction",
        }
        rates = trials.summary(results, range(len(results)), basis).to_dict("records")
        return tidy([error, *rates], evaluator="panel", n=len(results), basis=basis)

    def changed(self, **settings: Any) -> "Pool":
        """The same pool with some of its mind's settings replaced, such as a `base_url` that has moved."""
        return Pool(self.run, self._design.changed({"mind": settings}).mind, self._progress)

    def as_runnable(self, k: int = 5, **settings: Any) -> "Runnable[str, AskedPanel]":
        """From a question to its panel. The settings are those of `ask`."""
        from langchain_core.runnables import RunnableLambda

        return RunnableLambda(lambda question: self.ask(question, k, **settings), name="panel")

    def as_tool(self, k: int = 5, **settings: Any) -> "BaseTool":
        from langchain_core.tools import tool

        @tool
        def ask_panel(question: str) -> str:
            """Put a contested question to a few simulated people who stand for a population, and get their views."""
            return str(self.ask(question, k, **settings))

        return ask_panel

    @cached_property
    def _predictor(self) -> Predictor:
        people, known = self.people, answered(self.people)
        topics = encoders.embed([each.text for each in (*self.run.questions, *known)], self._space.embedder)
        places = [*self._placed(), *(points(people, each, self._space.embedder) for each in known)]
        sources = [Source(*pair) for pair in zip(topics, places, strict=True)]
        columns = [pd.get_dummies(values).to_numpy(float) for _, values in kinds(people).items()]
        count = len(self.run.questions)
        return Predictor(sources[:count], sources[count:], np.hstack([np.zeros((len(people), 1)), *columns]))

    def _placed(self) -> np.ndarray:
        """Prompts by personas by coordinates. Kept with the run, since judging every reply takes a while."""
        if kept := self.run.file(_FILE):
            return unpack(_FILE, FORMAT_VERSION, kept)[1]["points"].astype(float)
        asked = enumerate(self.run.questions)
        placed = np.array(
            [self._space.place(each.text, replies(self.run, n).tolist()) for n, each in asked], np.float32
        )
        with suppress(RunStopped):  # the database may be read-only
            add_file(self.run.database, self.run.id, _FILE, pack(_FILE, FORMAT_VERSION, {}, {"points": placed}))
        return placed.astype(float)

    def _held_out(self) -> Iterator[HeldOut]:
        return (each for each in self._predictor.held_out() if len(each.rows) > 2)

    @cached_property
    def _correlations(self) -> list[float]:
        """One for each held-out prompt. Kept with the run, since every panel quotes them."""
        if kept := self.run.file(_TESTED):
            return list(json.loads(kept))
        values = [trials.correlation(each.predicted, each.true) for each in self._held_out()]
        with suppress(RunStopped):
            add_file(self.run.database, self.run.id, _TESTED, json.dumps(values).encode())
        return values

    @property
    def _correlation(self) -> dict[str, float]:
        count = len(self._correlations)
        return clustered_mean(self._correlations, np.ones(count), range(count))._asdict()

    @property
    def _tested(self) -> str:
        failed = self._failed
        more = f" {failed:.0%} of the pool's earlier replies failed." * (failed >= 0.01)
        more += " No judge reads this language, so opposite stances may lie together." * (self._space.judge is None)
        if len(self._correlations) < 2:
            return f"The pool has too few earlier replies to tell how good the prediction is.{more}"
        value, low, high = self._correlation.values()
        doubt = ", so routing may be no better than chance" * (low < _WEAK)
        return (
            f"On {len(self._correlations)} held-out prompts, predicted and real distances correlated at {value:z.2f} "
            f"({max(low, -1):z.2f} to {min(high, 1):z.2f}){doubt}.{more}"
        )


def load_pool(
    pool_id: str = "latest",
    db: str | Path = DEFAULT_PATH,
    *,
    mind: BaseMind | None = None,
    progress: bool | None = None,
) -> Pool:
    """A stored pool, by its id or name, or the latest. Pass `mind` if it was one of your own, or to replace it."""
    database = Database(db)
    if pool_id == "latest":
        found = database.rows(
            "SELECT id FROM runs WHERE json_type(study, '$.pool') = 'object' "
            "ORDER BY status = 'finished' DESC, key DESC"
        )
        if not found:
            raise InputError(f"{database.path}: there is no pool yet. Make one with --study FILE, or World.pool.")
        pool_id = found[0][0]
    return Pool(Run(database, pool_id), mind, progress)
