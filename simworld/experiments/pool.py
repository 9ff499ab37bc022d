"""A pool of personas, prepared once, which answers a new question with k voices."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from simworld import panel
from simworld.core import embeddings
from simworld.core.config import Document
from simworld.core.errors import InputError, RunStopped
from simworld.core.intervals import clustered_mean
from simworld.core.io import pack, unpack
from simworld.evaluate.base import score_frame
from simworld.experiments.leanings import Leanings, Reminders, with_leanings
from simworld.minds.backends.call_log import CallLog
from simworld.minds.base import BaseMind, Batch, Context, RunRequest
from simworld.minds.llm.adapters import points
from simworld.minds.mind import Mind, MindChanges
from simworld.minds.regression.coverage import complete_choices
from simworld.minds.settings import SENDING
from simworld.panel import baselines
from simworld.panel.predictor import LEAST_PROMPTS, HeldOut, Predictor, PromptSource
from simworld.panel.result import equal_members, without_leanings
from simworld.panel.sear import checked_seats
from simworld.panel.seats import Seating, choose_people, grouping_fields, replies, seating_fields
from simworld.panel.viewpoints import MAX_PEOPLE, STANCE_JUDGE, ReplySpace, Viewpoints
from simworld.plan.plan import leaning_id
from simworld.simulation.answers import answer
from simworld.store.calls import CallCache
from simworld.store.database import DEFAULT_PATH, Database
from simworld.store.reader import latest_pool_id, pool_ids
from simworld.store.writer import add_file
from simworld.study.design import Design
from simworld.study.run import AskedPanel, Run, execute, resume
from simworld.survey.conditions import described
from simworld.survey.harmonise import matching_question
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.survey import Survey

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool

SIZE = 60  # personas in a pool, by default
FORMAT_VERSION = 1
_MOST_PROMPTS = 100
_MOST_FAILED = 0.5  # the share of a pool's replies
_MOST_QUESTIONS = 100  # survey questions that are used to predict viewpoints
_MOST_VALUES = 60  # in a field that a model may narrow the pool by
_REMINDERS = 2
_RELATED, _SAME = 0.35, 0.8  # cosine similarities
_WEAK = 0.1  # a correlation below this did not beat random slates
_VIEWPOINTS_FILE = "viewpoints"
_CORRELATIONS_FILE = f"correlations by prompt {FORMAT_VERSION}"

Where = Mapping[str, Any] | str | None


class AskOptions(TypedDict, total=False):
    """The keywords of `Pool.ask`."""

    where: Where
    check: bool
    quote: bool


class Pool:
    """Personas who have replied to some earlier prompts, from whom a panel is seated for each new question.

    `World.pool` makes one, and `load_pool` opens one that is stored.

    Args:
        run: The finished run that holds the earlier replies.
        mind: The mind that speaks for them, if it is one of your own or is to replace the stored one.
        progress: Whether to show progress. By default it is shown in a terminal or a notebook.

    Attributes:
        people: The pool's personas.
    """

    def __init__(self, run: Run, mind: BaseMind | None = None, progress: bool | None = None) -> None:
        if not run.plan.pool:
            raise InputError(f"run {run.id} is not a pool.")
        if run.status != "finished":
            raise InputError(f"the pool {run.id} is not finished. Go on with: simworld resume {run.id}")
        self._failed = _failed_share(run)
        if self._failed > _MOST_FAILED:
            raise InputError(
                f"{self._failed:.0%} of the replies in the pool {run.id} failed. See v_failures, and make it again."
            )
        self.run, self.people = run, without_leanings(run)
        self._design = Design.of(run, _without_fit(mind) if mind else None)
        self._progress = progress
        self._space = ReplySpace(run.plan.pool.embedder, run.plan.pool.judge)
        self._has_leanings = run.plan.pool.leanings
        ids = (leaning_id(each) if self._has_leanings else "" for each in run.questions)
        self._leanings = list(map(run.people.recorded.get, ids))

    def __repr__(self) -> str:
        return f"Pool({self.run.id!r}, {len(self.people):,} personas, {len(self.run.questions)} earlier prompts)"

    def ask(
        self, question: str, k: int = 5, *, where: Where = None, check: bool = False, quote: bool = False
    ) -> AskedPanel:
        """Seat k personas who stand for the pool on this question, and return their replies with a synthesis.

        It costs k generations and the synthesis, and is stored as a run.

        Args:
            question: The question, as text.
            k: The number of seats.
            where: Narrows the pool to those whom the question concerns. It is a condition, such as
                `{"party": "Democrat"}`, or "auto" to let a chat model choose one.
            check: Whether to have everyone reply, and check the slate on their real replies.
            quote: Whether only to quote the replies, and have no synthesis written.
        """
        asked = open_question("panel", question)
        rows, who = _eligible(self._design, asked.text, where, k)
        people, reminders, warnings = self._reminded(asked)
        leanings = people.recorded.get(leaning_id(asked))
        related = [people.questions[id] for id in reminders.get(asked.id, ())]
        views = {each.text: pd.Categorical.from_codes(people.recorded[each.id], each.options) for each in related}
        traits = grouping_fields(people).assign(**views).iloc[rows].reset_index(drop=True)
        found = seating_fields(self._predicted(asked, leanings).take(rows), rows, people.weights[rows], traits, k)
        tested = " ".join([self._reliability(leanings is not None), *warnings])
        about = {"pool": self.run.id, "who": who, "tested": tested, "quote": quote, "check": check}
        seating = Seating.checked(**found, **about, **vars(self._space))
        only = seating.included if check else [seat.persona for seat in seating.seats]
        plan: dict[str, Any] = {"name": "panel", "questions": [asked], "reminders": reminders, "only": only}
        plan |= {"pool": None, "panel": seating.model_dump()}
        design = replace(self._design, people=people).planned(self._design.plan.model_dump() | plan)
        return execute(design, self.run.database.path, None, self._progress).panel()

    def members(self, question: str, k: int, *, where: Where = None) -> Population:
        """Return the people whom `ask` would seat without leanings, which they could not take with them to a study.

        It costs no call to the model.

        Args:
            question: The question, as text.
            k: The number of seats.
            where: Narrows the pool, as for `ask`.
        """
        asked = open_question("panel", question)
        rows, _ = _eligible(self._design, asked.text, where, k)
        slate = choose_people(self._predicted(asked, None).take(rows).distances(), k, self.people.weights[rows])
        return equal_members(self.people, rows[slate].tolist())

    def viewpoints(self, question: str) -> Viewpoints:
        """Return where each persona's reply is predicted to lie. `distances()` on it gives how far apart they are.

        Args:
            question: The question, as text.
        """
        asked = open_question("panel", question)
        return self._predicted(asked, self._reminded(asked).people.recorded.get(leaning_id(asked)))

    def test(self, k: int = 5) -> pd.DataFrame:
        """Hold out each earlier prompt in turn, and score how well the pool would have seated a panel for it.

        Args:
            k: The number of seats.

        Returns:
            A frame of scores: the correlation of predicted with real distances, and how often the routed slate, k-means
            and a random slate passed on the real replies.
        """
        checked_seats(k, len(self.people))
        weights = self.people.weights
        usable = (each for each in self._held_out() if len(each.rows) > k)
        results = [baselines.passes(each.predicted, each.true, k, weights[each.rows], each.prompt) for each in usable]
        if not results:
            raise InputError(f"a test needs {LEAST_PROMPTS} or more earlier prompts, with over {k} usable replies.")
        basis = f"{len(results)} held-out prompts"
        correlation = {"metric": "distance_correlation", "baseline": 0.0, "baseline_name": "no prediction"}
        rates = baselines.summary(results, range(len(results)), basis).to_dict("records")
        return score_frame(
            [correlation | _mean(self._correlations.values()), *rates], evaluator="panel", n=len(results), basis=basis
        )

    def changed(self, **settings: Unpack[MindChanges]) -> "Pool":
        """Return the same pool with some of its mind's settings replaced.

        Args:
            **settings: Any of `Mind`'s but `fit`, such as the `base_url` of a server that has moved.
        """
        return Pool(self.run, self._design.changed({"mind": settings}).mind, self._progress)

    def as_runnable(self, k: int = 5, **settings: Unpack[AskOptions]) -> "Runnable[str, AskedPanel]":
        """Return a LangChain runnable that takes a question and gives its panel.

        Args:
            k: The number of seats.
            **settings: `where`, `check` and `quote`, as for `ask`.
        """
        from langchain_core.runnables import RunnableLambda

        return RunnableLambda(lambda question: self.ask(question, k, **settings), name="panel")

    def as_tool(self, k: int = 5, **settings: Unpack[AskOptions]) -> "BaseTool":
        """Return a LangChain tool, `ask_panel`, that takes a question and gives its panel as text.

        Args:
            k: The number of seats.
            **settings: `where`, `check` and `quote`, as for `ask`.
        """
        from langchain_core.tools import tool

        @tool
        def ask_panel(question: str) -> str:
            """Put a contested question to a few simulated people who stand for a population, and get their views."""
            return str(self.ask(question, k, **settings))

        return ask_panel

    def _reminded(self, asked: Question) -> Leanings:
        """The people with any leanings on a new prompt, and what they are reminded of when it is put to them."""
        reminders, mind = _reminders(self.people, [asked], self._space.embedder), self._design.mind
        if not (self._has_leanings and isinstance(mind, Mind)):
            return Leanings(self.people, reminders)
        plan, call_log = self.run.plan, CallCache(self.run.database)
        new = _unanswered(self.people, [asked], self._space.embedder)
        return with_leanings(self.people, mind, new, reminders, call_log, plan.seed, plan.context)

    def _predicted(self, asked: Question, leanings: np.ndarray | None) -> Viewpoints:
        return self._predictor.predict(embeddings.embed([asked.text], self._space.embedder)[0], leanings)

    @cached_property
    def _predictor(self) -> Predictor:
        people, known = self.people, _answered_questions(self.people)
        topics = embeddings.embed([each.text for each in (*self.run.questions, *known)], self._space.embedder)
        places = [*self._placed(), *(points(people, each, self._space.embedder) for each in known)]
        leanings = [*self._leanings, *[None] * len(known)]
        sources = [PromptSource(*each) for each in zip(topics, places, leanings, strict=True)]
        columns = [pd.get_dummies(values).to_numpy(float) for _, values in grouping_fields(people).items()]
        count = len(self.run.questions)
        return Predictor(sources[:count], sources[count:], np.hstack([np.zeros((len(people), 1)), *columns]))

    def _placed(self) -> np.ndarray:
        """Prompts by personas by coordinates. Kept with the run, since judging every reply takes a while."""
        if kept := self.run.file(_VIEWPOINTS_FILE):
            return unpack(_VIEWPOINTS_FILE, FORMAT_VERSION, kept)[1]["points"].astype(float)
        asked = enumerate(self.run.questions)
        placed = np.array([self._space.place(q.text, replies(self.run, n).tolist()) for n, q in asked], np.float32)
        self._keep(_VIEWPOINTS_FILE, pack(_VIEWPOINTS_FILE, FORMAT_VERSION, {}, {"points": placed}))
        return placed.astype(float)

    def _held_out(self) -> Iterator[HeldOut]:
        return (each for each in self._predictor.held_out() if len(each.rows) > 2)

    @cached_property
    def _correlations(self) -> dict[str, float]:
        """For each held-out prompt, by its id. Kept with the run, since every panel quotes them."""
        if kept := self.run.file(_CORRELATIONS_FILE):
            return dict(json.loads(kept))
        ids = self.run.questions.ids
        values = {ids[each.prompt]: baselines.correlation(each.predicted, each.true) for each in self._held_out()}
        self._keep(_CORRELATIONS_FILE, json.dumps(values).encode())
        return values

    def _keep(self, name: str, data: bytes) -> None:
        with suppress(RunStopped):  # the database may be read-only
            add_file(self.run.database, self.run.id, name, data)

    def _reliability(self, has_leanings: bool) -> str:
        """How far the prediction can be trusted, in words. Leanings make it far better, so like goes with like."""
        pairs = zip(self.run.questions.ids, self._leanings, strict=True)
        alike = [id for id, leanings in pairs if (leanings is not None) == has_leanings]
        found = [self._correlations[id] for id in alike if id in self._correlations]
        if (count := len(found)) < 2:
            text = "The pool has too few earlier replies to tell how good the prediction is."
        else:
            value, low, high = _mean(found).values()
            text = f"On {count} held-out prompts, predicted and real distances correlated at {value:z.2f} "
            text += f"({max(low, -1):z.2f} to {min(high, 1):z.2f})"
            text += ", so routing may be no better than chance." if low < _WEAK else "."
        if has_leanings:
            text += " Each persona's side was drawn from a forecast before it spoke, so the split is only a forecast."
        if self._failed >= 0.01:
            text += f" {self._failed:.0%} of the pool's earlier replies failed."
        if self._space.judge is None:
            text += " No judge reads this language, so opposite stances may lie together."
        return text


def load_pool(
    pool_id: str = "latest",
    db: str | Path = DEFAULT_PATH,
    *,
    mind: BaseMind | None = None,
    progress: bool | None = None,
) -> Pool:
    """Open a stored pool.

    Args:
        pool_id: Its id, its name, or "latest" for the newest one that is finished.
        db: The run database.
        mind: The mind, if the pool used one of your own, or to replace the stored one.
        progress: Whether to show progress. By default it is shown in a terminal or a notebook.
    """
    database = Database(db)
    run_id = latest_pool_id(database) if pool_id == "latest" else pool_id
    if run_id is None:
        raise InputError(f"{database.path}: there is no pool yet. Make one with --study FILE, or World.pool.")
    return Pool(Run(database, run_id), mind, progress)


def pool_run(
    people: Population,
    mind: BaseMind,
    db: str | Path,
    size: int | None = None,
    prompts: Sequence[str] | None = None,
    embedder: str | None = None,
    judge: str | None = None,
    progress: bool | None = None,
    leanings: bool | None = None,
    **settings: Any,
) -> Run:
    """The stored pool with these people, prompts and mind, finished or made if need be. `settings` are the plan's."""
    english = embeddings.is_english(settings["language"])
    if prompts is None and not english:
        raise InputError("the built-in earlier prompts are in English. Give the pool `prompts` in its own language.")
    texts = Document(Path(panel.__file__).with_name("prompts.yaml")).data["prompts"] if prompts is None else prompts
    if isinstance(texts, str) or not 1 <= len(texts) <= _MOST_PROMPTS:
        raise InputError(f"`prompts` is a list of 1 to {_MOST_PROMPTS} questions.")
    if size is not None and not (isinstance(size, int | np.integer) and 1 <= size <= MAX_PEOPLE):
        raise InputError(f"a pool's `size` is a number from 1 to {MAX_PEOPLE:,}, not {str(size)[:40]}.")
    if isinstance(mind, Mind) and mind.model is None:
        raise InputError("a panel's voices need a language model. Give the mind a `model`.")
    about: dict[str, Any] = {"drawn_from": None if people.sampled else len(people)}
    if size != len(people) and (size is not None or len(people) > SIZE):
        people = people.sample(SIZE if size is None else size, settings["seed"])
    if isinstance(mind, Mind):
        people = _with_predictions(people, mind, settings["seed"])
    mind = _without_fit(mind)
    about["embedder"] = embedder or embeddings.default_embedder(settings["language"])
    about["judge"] = judge or (STANCE_JUDGE if english else None)
    if leanings and not (english and isinstance(mind, Mind)):
        raise InputError("`leanings` needs prompts in English, and a `Mind` whose model can forecast.")
    # A pool from before leanings is still found, unless they are asked for or refused.
    rest = [about, texts, settings["seed"], settings["language"], settings["context"]]
    about["digest"] = _digest(people, mind, rest if leanings is None else [*rest, leanings])
    if about["digest"] and (database := Database.if_there(db)):
        for id in pool_ids(database, about["digest"]):
            run = resume(id, db, mind=mind, progress=progress)
            if _failed_share(run) <= _MOST_FAILED:
                return run
    questions = [open_question(f"p{number}", text) for number, text in enumerate(dict.fromkeys(texts), 1)]
    reminders = _reminders(people, questions, about["embedder"])
    if isinstance(mind, Mind) and (english and mind.chosen_forecaster() if leanings is None else leanings):
        call_log, about["leanings"] = CallCache(Database(db, create=True)), True
        new, seed, context = _unanswered(people, questions, about["embedder"]), settings["seed"], settings["context"]
        people, reminders, _ = with_leanings(people, mind, new, reminders, call_log, seed, context)
    return execute(Design.new(people, mind, questions, pool=about, reminders=reminders, **settings), db, None, progress)


def _failed_share(run: Run) -> float:
    return float(run.query("SELECT avg(status = 'failed') FROM v_answers WHERE run_id = :run_id").iloc[0, 0])


def _without_fit(mind: BaseMind) -> BaseMind:
    """A pool's people carry their own answers, so its runs need no fit."""
    has_fit = isinstance(mind, Mind) and (mind.fit or mind.published)
    return mind.changed(fit=None, coherent=False, segments=None) if isinstance(mind, Mind) and has_fit else mind


def open_question(id: str, text: Any) -> Question:
    """A prompt as a question with no options."""
    text = text.text if isinstance(text, Question) else text
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"a prompt is a question as text, and this one is {text!r}.")
    return Question.checked(id=id, text=text)


def _answered_questions(people: Population) -> list[Question]:
    return complete_choices(people, _MOST_QUESTIONS)


def _mean(correlations: Collection[float]) -> dict[str, float]:
    count = len(correlations)
    return clustered_mean(list(correlations), np.ones(count), range(count), within=(-1, 1))._asdict()


def _reminders(people: Population, prompts: Iterable[Question], embedder: str) -> Reminders:
    """For each prompt, the survey questions whose answers a persona is reminded of, so that it speaks its own mind."""
    known = _answered_questions(people)
    if not known:
        return {}
    topics = embeddings.embed([each.text for each in known], embedder)
    found = {}
    for prompt in prompts:
        nearness = topics @ embeddings.embed([prompt.text], embedder)[0]
        found[prompt.id] = [known[n].id for n in np.argsort(-nearness)[:_REMINDERS][::-1] if nearness[n] >= _RELATED]
    return found


def _unanswered(people: Population, prompts: Sequence[Question], embedder: str) -> list[Question]:
    """The prompts that the survey did not ask in like words. On the others, a draw would overrule real answers."""
    if not (known := _answered_questions(people)):
        return list(prompts)
    new, old = (embeddings.embed([each.text for each in own], embedder) for own in (prompts, known))
    return [each for each, nearness in zip(prompts, new @ old.T, strict=True) if nearness.max() < _SAME]


def _with_predictions(people: Population, mind: Mind, seed: int) -> Population:
    """People with no answers of their own to the fit's questions get a coherent set from the fit."""
    known = _answered_questions(mind.fit.people) if mind.fit else []
    own = people.questions
    lacking = [each for each in known if each.id not in own and not matching_question(each, own)]
    if not lacking:
        return people
    request = RunRequest(people, Questions(lacking), CallLog(), self_test=False)
    fitted = Mind(mind.fit, coherent=True).prepare(request)
    everyone, contexts = np.arange(len(people)), [Context()] * len(people)
    drawn = {
        each.id: answer(fitted, Batch(each.items()[0], people, everyone, contexts, (seed, 0, each.id)))[0][1].choices
        for each in lacking
    }
    note = f"The personas' answers to {len(lacking)} survey questions were predicted by the fit."
    questions = Questions([*own, *lacking])
    return replace(people, questions=questions, recorded=people.recorded | drawn, notes=(*people.notes, note))


def _digest(people: Population, mind: BaseMind, rest: Any) -> str | None:
    """None for a mind or model of the user's own, since nothing tells whether it is the same one."""
    if not isinstance(mind, Mind) or mind.settings.model is None:
        return None
    # These count only if they are set, so that pools from before them are still found.
    later: dict[str, Any] = {"extra_body": mind.settings.request_fields, "today": mind.settings.today}
    later["biography_tokens"] = mind.settings.biography_tokens
    later["as_of"] = mind.settings.as_of
    settings = mind.settings.model_dump(exclude={*SENDING, *later, "method_version", "prompts", "views", "calibration"})
    settings["influence"] = 1.0 if mind.settings.influence is None else mind.settings.influence
    settings |= {name: value for name, value in later.items() if value}
    encoded = json.dumps([settings, mind.templates, rest], default=str).encode()
    return hashlib.blake2b(
        encoded + Survey("", replace(people, codebook={}, warnings={})).to_bytes(), digest_size=12
    ).hexdigest()


def _eligible(pool: Design, question: str, where: Where, k: int) -> tuple[np.ndarray, str]:
    """The rows of the personas who may be seated, and who they are in words."""
    if not isinstance(where, Mapping | None) and str(where).lower() != "auto":
        raise InputError(f'`where` is a condition such as {{"party": "Democrat"}}, or "auto", not {where!r}.')
    condition = _concerned(pool, question) if isinstance(where, str) else dict(where or {})
    rows = np.flatnonzero(pool.people.meets_all(condition) & (pool.people.weights > 0))
    who = f"the pool of {len(pool.people):,}"
    if pool.plan.pool and pool.plan.pool.drawn_from not in (None, len(pool.people)):
        who += f", drawn from {pool.plan.pool.drawn_from:,} people"
    if condition:
        chosen = ", as the model chose," if isinstance(where, str) else ""
        who = f"the {len(rows):,} whose {described(condition)}{chosen} in {who}"
    elif where == "auto":
        who += ", all of whom the model found it to concern"
    try:
        checked_seats(k, len(rows))
    except InputError as error:
        raise InputError(f"{error} Included: {who}.") from None
    return rows, who


def _concerned(pool: Design, question: str) -> dict[str, Any]:
    """The condition that a chat model chooses, for whom the question concerns."""
    plan, asked = pool.plan, Questions(open_question("panel", question))
    request = RunRequest(pool.people, asked, CallLog(), language=plan.language, context=plan.context)
    fields = {name: values.dropna().unique().tolist() for name, values in pool.people.profiles.items()}
    fields = {name: values for name, values in fields.items() if len(values) <= _MOST_VALUES}
    written = pool.mind.prepare(request).compose("concerned", [{"question": question, "fields": fields}])
    if not written:
        raise InputError('`where: auto` needs a chat model. Give a condition, such as {"party": "Democrat"}.')
    (reply,) = written
    try:
        chosen = json.loads(re.findall(r"\{.*\}", reply.text, re.DOTALL)[0])
        chosen = {name: values for name, values in chosen.items() if values}
        pool.people.meets_all(chosen)
    except (IndexError, ValueError) as error:
        why = reply.error or (error if isinstance(error, InputError) else f"it replied {reply.text[:80]!r}")
        raise InputError(f"the model's choice of people cannot be used ({why}). Give `where` yourself.") from None
    return dict(chosen)
