"""Putting a floor's requests to the mind: speeches, a protocol's own questions, and drafts.

Whatever is already stored is read back and not asked again.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from simworld.core.errors import InputError
from simworld.core.random import seed_for
from simworld.core.text import as_text
from simworld.minds.backends.tasks import side_by_side
from simworld.minds.base import MODERATOR, Batch, Utterance
from simworld.minds.llm.respondent import Unanswered
from simworld.simulation import answers
from simworld.simulation.interviewer import start_batch
from simworld.store.records import OK, Action, Answers, as_json, strict_json
from simworld.survey.question import Item, Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

_PASS = re.compile(r"\W*(I |I['’]ll |I will )?pass(es)?\W*", re.IGNORECASE)


class Talk:
    """Serves one floor: one round on one agenda item, its `topic`."""

    def __init__(self, model: "SimulationModel", topic: Question) -> None:
        self._model, self._topic, self._asking = model, topic, model.interviewer
        self.spoken = self._asking.tally(f"speeches on {topic.id!r}")
        self.asked = self._asking.tally(f"answers to the protocol on {topic.id!r}")

    def speeches(self, turn: int, speakers: Mapping[int, int], told: Mapping[int, str]) -> list[Utterance]:
        """One turn's speeches. `speakers` gives how often each has spoken in this round, which seeds what it says."""
        model, question, now = self._model, self._topic, self._model.now
        stored, ids = model.replay.stored.utterances, {id: now.utterance_id(turn, id, question.id) for id in speakers}
        spoken = [stored[id] for id in ids.values() if id in stored]
        model.replay.check_new(len(speakers) - len(spoken))
        self._asking.advance(len(spoken))
        self.spoken.add_speeches(spoken)
        done = {each.speaker for each in spoken}

        def speak(batch: Batch) -> None:
            assert batch.stances is not None
            texts, new = answers.generate_texts(model.mind, batch), []
            for said, persona, stance in zip(texts, batch.personas.tolist(), batch.stances, strict=True):
                said = said._replace(id=ids[persona], question_id=question.id, round=now.round, turn=turn)
                said = said._replace(speaker=persona, name=model.people.name(persona))
                if model.plan.version > 1 and _PASS.fullmatch(said.text):
                    new.append(said._replace(text="", kind="pass"))
                else:
                    new.append(said._replace(stance=question.options[stance] if stance >= 0 else None))
            model.writer.utterances(now, new, [model.contexts.record(each) for each in batch.contexts])
            spoken.extend(new)
            self._asking.advance(len(batch))
            self.spoken.add_speeches(new)
            self.spoken.check()

        with side_by_side(self._asking.tasks) as batches:
            for route, times in product(self._asking.routes, sorted(set(speakers.values()))):
                rows = np.array(sorted(each for each in speakers if speakers[each] == times), int)
                key = (model.plan.seed, now.replicate, question.id, now.round, times)
                for personas in self._asking.batches(rows[np.isin(rows, route.personas)], done):
                    stances = np.array([self._argues(persona) for persona in personas.tolist()])
                    contexts = model.contexts.for_speech(question, route, personas, stances, told)
                    batch = replace(self._asking.batch(question, personas, contexts, key), stances=stances)
                    start_batch(batches, speak, batch, done)
        model.replay.said(spoken)
        return spoken

    def actions(self, turn: int, asked: Mapping[int, tuple[Question, int]]) -> dict[int, Any]:
        """One turn's answers. `asked` has each persona's question, and how often it has had that in this round."""
        model, topic = self._model, self._topic.id
        parts: dict[tuple[Question, int], list[int]] = {}
        for persona in sorted(asked):
            parts.setdefault(asked[persona], []).append(persona)
        texts = {question: as_json(question.model_dump(exclude={"bins"})) for question, _ in parts}
        stored = model.replay.stored.actions
        for persona, (question, _) in asked.items():
            model.replay.did([(topic, turn, persona, texts[question])], clashes=(topic, turn, persona) in stored)
        made = {persona: stored[topic, turn, persona] for persona in asked if (topic, turn, persona) in stored}
        self.asked.add_actions(made.values())
        done = set(made)

        def keep(batch: Batch, results: list[tuple[Item, Answers]]) -> None:
            new = []
            for row, persona in enumerate(batch.personas.tolist()):
                context = batch.contexts[row]
                seen = batch.question.worded(context.wording, dict(context.piped))
                reworded = {} if seen == batch.question.text else {"text": seen}
                outcome = _outcome(results, row, model.contexts.record(context) | reworded)
                new.append(Action(topic, turn, persona, texts[batch.question], *outcome))
            model.writer.actions(model.now, new)
            made.update((each.persona, each) for each in new)
            self.asked.add_actions(new)
            self.asked.check()

        def answer(batch: Batch) -> None:
            if batch.question not in model.plan.questions:
                keep(batch, answers.answer(model.mind, batch))
                return
            # One of the run's own questions is answered as its ballot would be now.
            bound = model.committed.get(batch.question.id, np.full(len(model.people), -1))[batch.personas]
            if len(free := batch.take(np.flatnonzero(bound < 0))):
                keep(free, answers.answer(model.mind, free, model.draws.of, model.carry.apply))
            if len(fixed := batch.take(np.flatnonzero(bound >= 0))):
                given = answers.one_hot_answers(batch.item, fixed.personas, bound[bound >= 0], answers.COMMITTED)
                keep(fixed, [(batch.item, given)])

        with side_by_side(self._asking.tasks) as batches:
            for (question, times), personas in parts.items():
                for batch in self._to_answer(question, times, np.array(personas), done):
                    start_batch(batches, answer, batch, done)
        for each in made.values():
            remember(model, each)
        return {persona: answer_of(made[persona]) for persona in asked}

    def drafts(self, turn: int, prompts: Sequence[str], first: int) -> list[str]:
        """A text for each prompt. `first` is how many this round has had, which seeds them."""
        model, now, topic = self._model, self._model.now, self._topic.id
        ids = [now.utterance_id(turn, f"draft{number}", topic) for number in range(len(prompts))]
        made = {id: model.replay.stored.utterances[id] for id in ids if id in model.replay.stored.utterances}
        if waiting := [number for number, id in enumerate(ids) if id not in made]:
            model.replay.check_new(len(waiting))
            key = model.plan.seed, now.replicate, topic, now.round, "draft"
            cases = [{"prompt": prompts[n], "seed": seed_for(*key, first + n)} for n in waiting]
            try:
                written = model.mind.compose("compose", cases)
            except Unanswered as unanswered:
                raise unanswered.stop from None
            name = type(model.mind).__name__
            if written is None:
                raise InputError(f"{name} has no `compose` method, so it cannot write for `floor.compose`.")
            new = [
                each._replace(id=ids[n], speaker=MODERATOR, round=now.round, question_id=topic, turn=turn, kind="draft")
                for n, each in zip(waiting, answers.checked_texts(written, len(cases), f"{name}.compose"), strict=True)
            ]
            model.writer.utterances(now, new)
            made |= {each.id: each for each in new}
        model.replay.said(made.values())
        tally = self._asking.tally(f"drafts on {topic!r}")
        tally.add_speeches(made.values())
        tally.check(least=1)
        return [made[id].text for id in ids]

    def _to_answer(self, question: Question, times: int, personas: np.ndarray, done: set[int]) -> Iterator[Batch]:
        model, asking = self._model, self._asking
        key = model.plan.seed, model.replicate, question.id
        if question in model.plan.questions:
            for route in asking.routes:
                for part in asking.batches(personas[np.isin(personas, route.personas)], done):
                    yield asking.batch(question, part, model.contexts.for_ballot(question, route, part), key)
            return
        for part in asking.batches(personas, done):
            contexts = model.contexts.for_action(question, self._topic, part)
            own_key = *key, "action", self._topic.id, model.round, times
            yield Batch(question.items()[0], model.people, part, contexts, own_key)

    def _argues(self, persona: int) -> int:
        model, question = self._model, self._topic
        if question.id in model.committed and model.committed[question.id][persona] >= 0:
            return int(model.committed[question.id][persona])
        label = model.personas[persona].public_answer(question) if question.kind.one_choice else None
        return -1 if label is None else question.position(label)


def answer_of(action: Action) -> Any:
    """The answer as a protocol is given it: a label, a number, a text, a list of labels, or None if it failed."""
    if action.answer is None:
        return None
    question = json.loads(action.question)
    if not question["options"]:
        return action.answer if action.value is None else action.value
    return json.loads(action.answer) if json.loads(action.details).get("listed") else action.answer


def remember(model: "SimulationModel", action: Action) -> None:
    """Add an answer to those of which its persona is reminded."""
    if pair := reminder(action):
        model.contexts.actions[action.persona].append(pair)


def reminder(action: Action) -> tuple[str, str] | None:
    """The question and the answer as a prompt shows them, unless it failed."""
    if (answer := answer_of(action)) is None:
        return None
    text = json.loads(action.details).get("text") or json.loads(action.question)["text"]
    return text, (", ".join(answer) or "-") if isinstance(answer, list) else as_text(answer)


def _outcome(results: list[tuple[Item, Answers]], row: int, record: dict[str, Any]) -> tuple[Any, ...]:
    """The fields of an `Action` from its status on."""
    (item, first), details = results[0], [given.details.get(row, {}) for _, given in results]
    kind, about = item.question.kind, record | {"calls": [key for each in details for key in each.get("calls", ())]}
    if first.status[row] != OK:
        failed = [each for each in details if "error" in each and each.get("unusable") != []] or details
        about["error"] = failed[0].get("error")
        about["unusable"] = [key for each in failed for key in each.get("unusable", each.get("calls", ()))]
        return int(first.status[row]), None, None, first.sources[row], None, strict_json(about)
    answer = kind.answer([given.coded(kind)[row] for _, given in results])
    chances = {each.name: dict(zip(each.options, own.probabilities[row], strict=True)) for each, own in results}
    if item.name:
        return OK, as_json(answer), None, first.sources[row], as_json(chances), strict_json(about | {"listed": True})
    value = None if np.isnan(first.values[row]) else float(first.values[row])
    text = as_text(answer) if kind.is_number else answer
    return OK, text, value, first.sources[row], as_json(chances[""]) if item.options else None, strict_json(about)
