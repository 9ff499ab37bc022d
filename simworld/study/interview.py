"""Questioning one persona afterwards, as it stood in one round of a stored run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from simworld.core.errors import InputError, RunStopped
from simworld.core.text import as_text, lookup, require
from simworld.minds.backends.call_log import CallLog, CallRecord
from simworld.minds.base import BaseMind, Batch, Context, RunRequest, Scene, Utterance
from simworld.minds.grounded import GroundedMind
from simworld.minds.llm.respondent import Unanswered
from simworld.minds.mind import Mind
from simworld.simulation.answers import generate_texts
from simworld.simulation.contexts import recalled
from simworld.simulation.memory import Memory
from simworld.simulation.questionnaire import FORM, ResponseMatrix
from simworld.simulation.replay import heard_in
from simworld.simulation.talk import reminder
from simworld.store.reader import StoredRun
from simworld.store.records import Step, as_json
from simworld.store.rounds import StoredRound
from simworld.store.writer import add_exchange
from simworld.study.design import arm_pins, mind_of
from simworld.study.pins import with_pins
from simworld.survey.question import Question

_EXCHANGES = "SELECT * FROM v_interviews WHERE run_id = :run_id AND interview_id = :id ORDER BY number"
_REMOVED = """SELECT round - (moment != 'after') AS last FROM v_events
WHERE run_id = :run_id AND arm = :arm AND replicate = :replicate AND persona_id = :persona AND kind = 'removed'"""
_MOST_ANSWERS = 60  # of its own that a persona is reminded of, the last first


@dataclass
class Interview:
    """Questions that were put to one persona after a run, and its replies. Printing it shows the last reply.

    `Run.interview` begins one. It is stored in `v_interviews`, and changes nothing in the run.

    Attributes:
        id: Its `interview_id` in that view.
        persona: The persona's id.
        name: The persona's name.
        arm: The arm in which the persona is taken.
        replicate: The replicate, from 0.
        round: The round at whose end it stands.
        exchanges: Each question so far, with its reply.
        _subject: What gives the replies. It is private.
    """

    id: str
    persona: int
    name: str
    arm: str
    replicate: int
    round: int
    exchanges: list[tuple[str, str]]
    _subject: "_Subject" = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.reply

    @property
    def reply(self) -> str:
        """The last reply."""
        return self.exchanges[-1][1]

    def ask(self, text: str) -> str:
        """Ask a follow-up, and return the reply. The persona remembers the interview so far.

        Args:
            text: The question.
        """
        said, about = self._subject.reply(text, self.exchanges)
        row = {"number": len(self.exchanges) + 1, "persona": self.persona, "question": text, "reply": said}
        run = self._subject.run
        self.id = add_exchange(run.database, run.id, self.id, row | about | self._subject.step._asdict())
        self.exchanges.append((text, said))
        return said


def begin(
    run: StoredRun, persona: int | str, arm: str | None, round: int | None, replicate: int, mind: BaseMind | None
) -> Interview:
    """An interview with nothing asked yet."""
    arm = require(arm, run.plan.arms, "arm") if arm else run.plan.arms[0]
    rounds = [step.round for step in run.steps if step[:2] == (arm, replicate) and StoredRound(run, step).has_answers]
    if not rounds:
        raise InputError(f"run {run.id} has no answers in replicate {replicate} of arm {arm!r}. Choose another.")
    if round is not None and round not in rounds:
        raise InputError(f"arm {arm!r} of run {run.id} has the rounds 0 to {rounds[-1]}, and no round {round}.")
    step, id = Step(arm, replicate, rounds[-1] if round is None else int(round)), _persona_id(run, persona)
    return Interview("", id, run.people.name(id), *step, [], _Subject(run, id, step, mind))


def reopen(run: StoredRun, interview_id: str, mind: BaseMind | None) -> Interview:
    """A stored interview, ready for a follow-up."""
    if (rows := run.query(_EXCHANGES, id=interview_id)).empty:
        raise InputError(f"run {run.id} has no interview {interview_id!r}. See v_interviews.")
    first = rows.iloc[0]
    found = begin(run, int(first["persona_id"]), first["arm"], int(first["round"]), int(first["replicate"]), mind)
    return replace(found, id=interview_id, exchanges=list(zip(rows["question"], rows["reply"], strict=True)))


def _persona_id(run: StoredRun, persona: int | str) -> int:
    size, typed = len(run.people), as_text(persona)
    if isinstance(persona, str) and (name := lookup(typed, names := list(map(run.people.name, range(size))))):
        return names.index(name)
    if not (typed.isdecimal() and int(typed) < size):
        raise InputError(f"run {run.id} has no persona {persona!r}. Give an id from 0 to {size - 1}, or a name.")
    return int(typed)


class _Prompts(CallLog):
    """Keeps the last prompt, and stores nothing."""

    prompt: Any = None

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        super().record(entries, scope)
        self.prompt = next((each.prompt for each in entries if each.prompt), self.prompt)


@dataclass
class _Subject:
    """The persona, rebuilt from the store alone, so that no agent or protocol of the user's is needed."""

    run: StoredRun
    persona: int
    step: Step
    given: BaseMind | None
    _log: _Prompts = field(default_factory=_Prompts)

    def reply(self, text: str, exchanges: list[tuple[str, str]]) -> tuple[str, dict[str, Any]]:
        """The reply, and what is stored of the call behind it."""
        if not isinstance(text, str) or not text.strip():
            raise InputError("an interview needs a question, as a text.")
        run, question = self.run, Question.checked(id="interview question", text=text)
        scene = Scene("interview", round=self.step.round, exchanges=tuple(exchanges))
        key = run.seed, self.step.replicate, "interview", len(exchanges)
        context, before = self._context._replace(scene=scene), self._log.spent
        batch = Batch(question.items()[0], run.people, np.array([self.persona]), [context], key)
        try:
            (said,) = generate_texts(self._mind, batch)
        except Unanswered as unanswered:
            raise unanswered.stop from None
        if not said.text:
            del self._mind  # its log would give the same reply again
            self._log = _Prompts()
            raise RunStopped(f"the persona gave no reply: {said.error}. Nothing was stored, so ask again.")
        language = self._mind.language if isinstance(self._mind, GroundedMind) else None
        spent, prompt = self._log.spent - before, self._log.prompt
        about = {"model": language and language.client.model, "prompt": prompt and as_json(prompt)}
        return said.text, about | {"tokens": spent.tokens, "money": spent.money}

    @cached_property
    def _mind(self) -> BaseMind:
        run, plan, arm = self.run, self.run.plan, self.run.plan.arm(self.step.arm, self.step.round)
        mind = mind_of(run, self.given)
        if isinstance(mind, Mind):
            mind = with_pins(mind.changed(**arm.mind), arm_pins(run).get(self.step.arm, {})) if arm.mind else mind
            if isinstance(mind, Mind) and mind.model is None:
                raise InputError(f"run {run.id} used no language model. From Python, give one with mind=sw.Mind(...).")
        saved = {} if self.given else {name: data for name in run.mind["files"] if (data := run.file(name))}
        setting: dict[str, Any] = {"language": plan.language, "context": arm.context or plan.context, "saved": saved}
        return mind.prepare(RunRequest(run.people, run.questions, self._log, talks=True, self_test=False, **setting))

    @cached_property
    def _context(self) -> Context:
        run, plan, persona = self.run, self.run.plan, self.persona
        rounds = [StoredRound(run, self.step._replace(round=each)) for each in range(self.step.round + 1)]
        heard = [said for each in rounds for id, said in heard_in(each, plan, len(run.people)) if id == persona]
        events = [event for each in rounds for moment in sorted(each.events) for event in each.events[moment]]
        edits = [event.details for event in events if event[:2] == ("profile", persona)]
        actions = [action for each in rounds for action in each.actions.values() if action.persona == persona]
        most = plan.arm(self.step.arm, self.step.round).memory.answers
        earlier = [*filter(None, map(reminder, actions))][-most:] if most else []
        records = self._records()
        return Context(
            self._in_mind(heard, records),
            (*earlier, *self._answers()[-_MOST_ANSWERS:]),
            name=run.people.name(persona),
            notes="\n".join(dict.fromkeys(each["notes"] for each in records if "notes" in each)),
            edits=tuple(json.loads(edits[-1]).items()) if edits else (),
        )

    def _records(self) -> list[dict[str, Any]]:
        """What the persona's last ballots held. Once its group has stopped, those are of an earlier round."""
        who, items = np.array([self.persona]), [question.items()[0] for question in self.run.questions]
        for round in range(self.step.round, -1, -1):
            found = [self.run.columns(item, self.step._replace(round=round), who).details.get(0, {}) for item in items]
            if any(each.keys() - {"error"} for each in found):
                return found
        return []

    def _in_mind(self, heard: list[Utterance], records: list[dict[str, Any]]) -> tuple[Utterance, ...]:
        plan = self.run.plan
        remarks = {each.id: each for each in heard}
        held = {each.id: each for record in records for each in recalled(record, remarks)}
        # A committed persona has no ballots, and the first version kept no record, so their memory is worked out again.
        arm = plan.arm(self.step.arm, self.step.round)
        committed = plan.committed_answers(arm, self.run.people, self.step.replicate).values()
        if heard and ((plan.version == 1 and not held) or any(each[self.persona] >= 0 for each in committed)):
            memory = Memory(arm.memory, plan.language, plan.version)
            for question in self.run.questions:
                own = [each for each in heard if each.question_id == question.id]
                held |= {each.id: each for each in memory.recall(self.persona, own, self.step.round, question.text)}
        return tuple(held[id] for id in remarks if id in held)

    def _answers(self) -> list[tuple[str, str]]:
        """Its answers in this round, each with the one of round 0 if that differs."""
        run, who = self.run, np.array([self.persona])
        first, now = (ResponseMatrix(run.people, run.questions) for _ in range(2))
        # A persona who was removed has no answers after that.
        gone = run.query(_REMOVED, persona=self.persona, arm=self.step.arm, replicate=self.step.replicate)
        last = min([self.step.round, *gone["last"]])
        for matrix, round in ((first, 0), (now, last)):
            for item in (item for question in run.questions for item in question.items()):
                matrix.enter(item, run.columns(item, self.step._replace(round=round), who))
        wording = run.plan.wording(run.plan.arm(self.step.arm, self.step.round))
        if run.plan.forms:
            form = run.plan.forms[run.people.extra[FORM].iloc[self.persona]]
            wording = {run.plan.question(id).id: text for id, text in form.text.items()} | wording
        said = {question.id: now.quoted(question.id, self.persona) for question in run.questions}
        found = []
        for question in (each for each in run.questions if said[each.id]):
            began = first.quoted(question.id, self.persona)
            answer = said[question.id] if began in ("", said[question.id]) else f"{began} → {said[question.id]}"
            found.append((question.worded(wording.get(question.id), said), answer))
        return found
