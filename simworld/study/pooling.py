"""Preparing a pool: drawing its people, and asking them the earlier prompts that routing learns from."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simworld import panel
from simworld.core import encoders
from simworld.core.documents import Document
from simworld.core.errors import InputError
from simworld.minds.base import Assignment, BaseMind, Batch, Context
from simworld.minds.fitted.knowledge import complete_choices
from simworld.minds.ledger import MemoryLedger
from simworld.minds.mind import Mind
from simworld.minds.settings import SENDING
from simworld.panel.viewpoints import MAX_PEOPLE, STANCE_JUDGE
from simworld.store.database import Database
from simworld.study.design import Design
from simworld.study.resuming import resume
from simworld.study.run import Run, carry_out
from simworld.survey.matching import counterpart
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions
from simworld.survey.survey import Survey
from simworld.world.answering import answer

SIZE = 60
MAX_PROMPTS = 100
MOST_FAILED = 0.5
_MOST_QUESTIONS = 100
_REMINDERS = 2
_RELATED = 0.35  # cosine similarity


def pool_run(
    people: Population,
    mind: BaseMind,
    db: str | Path,
    size: int | None = None,
    prompts: Sequence[str] | None = None,
    embedder: str | None = None,
    judge: str | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Run:
    """The stored pool with these people, prompts and mind, finished or made if need be. `settings` are the plan's."""
    english = encoders.is_english(settings["language"])
    if prompts is None and not english:
        raise InputError("the built-in earlier prompts are in English. Give the pool `prompts` in its own language.")
    texts = Document(Path(panel.__file__).with_name("prompts.yaml")).data["prompts"] if prompts is None else prompts
    if isinstance(texts, str) or not 1 <= len(texts) <= MAX_PROMPTS:
        raise InputError(f"`prompts` is a list of 1 to {MAX_PROMPTS} questions.")
    if size is not None and not (isinstance(size, int | np.integer) and 1 <= size <= MAX_PEOPLE):
        raise InputError(f"a pool's `size` is a number from 1 to {MAX_PEOPLE:,}, not {str(size)[:40]}.")
    if isinstance(mind, Mind) and mind.model is None:
        raise InputError("a panel's voices need a language model. Give the mind a `model`.")
    about: dict[str, Any] = {"drawn_from": None if people.sampled else len(people)}
    if size != len(people) and (size is not None or len(people) > SIZE):
        people = people.sample(SIZE if size is None else size, settings["seed"])
    if isinstance(mind, Mind):
        people = _with_predictions(people, mind, settings["seed"])
    mind = speaking(mind)
    about |= {"embedder": embedder or encoders.default_embedder(settings["language"])}
    about |= {"judge": judge or (STANCE_JUDGE if english else None)}
    about["digest"] = _digest(people, mind, [about, texts, settings["seed"], settings["language"], settings["context"]])
    if about["digest"] and (database := Database.if_there(db)):
        sql = "SELECT id FROM runs WHERE json_extract(study, '$.pool.digest') = ? ORDER BY key DESC"
        for (id,) in database.rows(sql, about["digest"]):
            if failed_share(run := resume(id, db, mind=mind, progress=progress)) <= MOST_FAILED:
                return run
    questions = [open_question(f"p{number}", text) for number, text in enumerate(dict.fromkeys(texts), 1)]
    reminders = related(people, questions, str(about["embedder"]))
    return carry_out(
        Design.new(people, mind, questions, pool=about, reminders=reminders, **settings), db, None, progress
    )


def failed_share(run: Run) -> float:
    return float(run.query("SELECT avg(status = 'failed') FROM v_answers WHERE run_id = :run_id").iloc[0, 0])


def speaking(mind: BaseMind) -> BaseMind:
    """A pool's people carry their own answers, so its runs need no fit."""
    return mind.changed(fit=None, coherent=False, segments=None) if isinstance(mind, Mind) and mind.fit else mind


def open_question(id: str, text: Any) -> Question:
    text = text.text if isinstance(text, Question) else text
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"a prompt is a question as text, and this one is {text!r}.")
    return Question.checked(id=id, text=text)


def answered(people: Population) -> list[Question]:
    return complete_choices(people, _MOST_QUESTIONS)


def related(people: Population, prompts: Iterable[Question], embedder: str) -> dict[str, list[str]]:
    """For each prompt, the survey questions whose answers a persona is reminded of, so that it speaks its own mind."""
    known, found = answered(people), {}
    topics = encoders.embed([each.text for each in known], embedder) if known else None
    for prompt in prompts if topics is not None else ():
        nearness = topics @ encoders.embed([prompt.text], embedder)[0]
        found[prompt.id] = [known[n].id for n in np.argsort(-nearness)[:_REMINDERS][::-1] if nearness[n] >= _RELATED]
    return found


def _with_predictions(people: Population, mind: Mind, seed: int) -> Population:
    """People with no answers of their own to the fit's questions get a coherent set from the fit."""
    known = answered(mind.fit.people) if mind.fit else []
    lacking = [each for each in known if each.id not in people.questions and not counterpart(each, people.questions)]
    if not lacking:
        return people
    fitted = Mind(mind.fit, coherent=True).prepare(
        Assignment(people, Questions(lacking), MemoryLedger(), self_test=False)
    )
    everyone, contexts = np.arange(len(people)), [Context()] * len(people)
    drawn = {
        each.id: answer(fitted, Batch(each.items()[0], people, everyone, contexts, (seed, 0, each.id)))[0][1].choices
        for each in lacking
    }
    note = f"The personas' answers to {len(lacking)} survey questions were predicted by the fit."
    questions = Questions([*people.questions, *lacking])
    return replace(people, questions=questions, recorded=people.recorded | drawn, notes=(*people.notes, note))


def _digest(people: Population, mind: BaseMind, rest: Any) -> str | None:
    """None for a mind or model of the user's own, since nothing tells whether it is the same one."""
    if not isinstance(mind, Mind) or mind.settings.model is None:
        return None
    settings = mind.settings.model_dump(exclude=SENDING)
    described = json.dumps([settings, mind.templates, rest], default=str).encode()
    return hashlib.blake2b(described + Survey("", people).to_bytes(), digest_size=12).hexdigest()
