"""A mind that turns each request into calls to a language model, and reads their replies."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import combinations, islice, takewhile, zip_longest
from typing import Any, Generic, TypeVar

import numpy as np

from simworld.core import embeddings
from simworld.core.errors import RunStopped
from simworld.core.metrics import normalise, total_variation
from simworld.core.random import seed_for
from simworld.minds.backends.base import Call
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.scheduler import CachingClient, NeverAnswered
from simworld.minds.base import MODERATOR, BaseMind, Batch, Context, Probabilities, Scene, Utterance
from simworld.minds.llm import parse
from simworld.minds.llm.background import Background
from simworld.minds.llm.prompts import Prompts
from simworld.minds.settings import MindSettings, Readout
from simworld.survey.population import Population, records
from simworld.survey.question import Item

logger = logging.getLogger(__name__)

_MOST_LETTERS = 20  # servers list no more tokens than this
_CAP = 5  # and some no more than this
_TRIALS = 3  # personas who may be tried, since the first one's prompt may be refused for reasons of its own
_ATTEMPTS = 3  # at a speech that is not garbled
_SENTENCES = 3  # at most, from a local model that converses, composes or is interviewed

# A persona, its profile, context and background, and an option order.
_Asking = tuple[int, dict[str, str], Context, Background, np.ndarray]
_Sent = list[list[tuple[str, Json]]]  # for each persona, its calls' keys and replies
_UNSENT: Json = {"error": "the run stopped before this call was answered"}
# Read-outs differ enough that a change from one to another would look like a change of mind.
_NO_MIXING = " It gave them before, and a run keeps to one read-out. If this lasts, use `readout: stated` in a new run."
T = TypeVar("T")


class Unanswered(RunStopped):
    """The run came to a `stop` before these `personas` had all their replies. The rest of their batch have theirs."""

    def __init__(self, stop: RunStopped, personas: set[int]) -> None:
        super().__init__(*stop.args)
        self.stop, self.personas = stop, personas


@dataclass
class _Interview(Generic[T]):
    """Each persona's calls for one batch, and how to read the replies."""

    personas: list[int]
    calls: list[list[Call]]
    read: Callable[[_Sent], T]


class LanguageMind(BaseMind):
    """With no `readout`, the first call finds out whether the model gives log-probs, and how many."""

    def __init__(
        self, client: CachingClient, prompts: Prompts, readout: Readout | None, settings: MindSettings, embedder: str
    ) -> None:
        self.client = client
        self.prompts = prompts
        self._readout = readout
        self.settings, self._embedder = settings, embedder
        self.tasks = None if settings.is_local else client.tasks
        self.notes: list[str] = []  # what turns up while it answers
        self.by_first_words = False  # for an adapter that was trained to tell options apart by those
        self.scale = 1.0  # on the scores, for an adapter that was trained with them shrunk
        self.adapters: Callable[[Batch], list[str]] = lambda batch: [""] * len(batch)  # for a model that has several
        self.backgrounds: Callable[[Batch], list[Background]] = lambda batch: [Background()] * len(batch)

    def probabilities(self, batch: Batch) -> Probabilities:
        return self.probabilities_of([batch])[0]

    def probabilities_of(self, batches: Sequence[Batch]) -> list[Probabilities]:
        """For batches of the same personas, such as a question's items. All of a persona's calls go out together."""
        if self.client.learnt.get("picks"):
            return self._ask([self._choices(batch, seeded=True) for batch in batches])
        results = self._ask([self._choices(batch) for batch in batches])
        # A reply that names one option is a sample, which like personas may not share as they do probabilities.
        picked = [[row for row, each in own.details.items() if each.get("source") == "picked"] for own in results]
        if self.settings.method < 3:  # a new sample would look like a change of mind
            return results
        # Only the first replies decide, since a persona must be asked in the same way in every round.
        if "picks" not in self.client.learnt and any(np.isfinite(own.probabilities).any() for own in results):
            self.client.learn(picks=2 * sum(map(len, picked)) > sum(map(len, batches)))
        if any(picked):
            again = [batch.take(np.array(rows, int)) for batch, rows in zip(batches, picked, strict=True)]
            sampled = self._ask([self._choices(batch, seeded=True) for batch in again])
            for result, rows, own in zip(results, picked, sampled, strict=True):
                result.probabilities[rows] = own.probabilities
                result.details |= {row: own.details[n] for n, row in enumerate(rows)}
        return results

    def text(self, batch: Batch) -> list[Utterance]:
        personas, calls = batch.personas.tolist(), self.text_calls(batch)
        if batch.stances is None or self.prompts.kind != "conversation":
            return self._ask([self._texts(personas, calls)])[0]
        written: dict[int, Utterance] = {}
        for attempt in range(_ATTEMPTS):  # the last one stands, whatever it is
            rows = [row for row, call in enumerate(calls) if not attempt or _is_garbled(written[row], batch, row, call)]
            again = [replace(calls[n], seed=seed_for(calls[n].seed, attempt)) if attempt else calls[n] for n in rows]
            if not rows:
                break
            for row, said in zip(rows, self._ask([self._texts([personas[n] for n in rows], again)])[0], strict=True):
                written[row] = said._replace(text=parse.spoken(said.text, batch.people.name(personas[row])))
        return list(written.values())

    def _choices(self, batch: Batch, seeded: bool = False) -> _Interview[Probabilities]:
        item, personas = batch.item, batch.personas.tolist()
        if self._readout == "similarity" and item.question.kind.one_choice:
            texts = self._texts(personas, self.text_calls(batch))
            return _Interview(personas, texts.calls, lambda sent: self._rated(batch, texts.read(sent)))
        profiles = batch.profiles
        asked = list(zip(personas, profiles, batch.contexts, self.backgrounds(batch), strict=True))
        forms = {context.reverse for context in batch.contexts}
        by_form = {reverse: _orders(item, self.settings, reverse) for reverse in forms}
        orders = [by_form[context.reverse] for context in batch.contexts]
        kind = self._kind(item, [(*who, own[0]) for who, own in zip(asked[:_TRIALS], orders, strict=False)])
        calls = []
        for who, own, adapter in zip(asked, orders, self.adapters(batch), strict=True):
            plain = [self._call(kind, item, *who, order) for order in own]
            if seeded:
                plain = [replace(call, seed=seed_for(*batch.key, who[0], item.name, n)) for n, call in enumerate(plain)]
            calls.append([replace(call, adapter=adapter) if adapter else call for call in plain])
        return _Interview(personas, calls, partial(self._read_choices, kind, item, profiles, orders))

    def _read_choices(
        self, kind: Readout, item: Item, profiles: list[dict[str, str]], orders: list[list[np.ndarray]], sent: _Sent
    ) -> Probabilities:
        result = Probabilities(np.full((len(profiles), len(item.options)), np.nan), kind)
        for row, (profile, own, replies) in enumerate(zip(profiles, orders, sent, strict=True)):
            details: dict[str, Any] = {"calls": [key for key, _ in replies]}
            labels, parsed = self.prompts.options(item, profile), []
            for (key, reply), order in zip(replies, own, strict=True):
                try:
                    parsed.append(parse.read(kind, reply, [labels[n] for n in order.tolist()], self.scale))
                except parse.Unusable as problem:
                    lost = kind == "logprobs" and "error" in reply and "logprobs" in self.client.adaptations
                    details.setdefault("error", f"{problem}{_NO_MIXING if lost else ''}")
                    details.setdefault("unusable", []).append(key)
            if len(parsed) == len(own):  # without one of its orders, an answer would be biased
                result.probabilities[row] = _average(parsed, own, details)
            result.details[row] = details
        self._withdraw([key for details in result.details.values() for key in details.get("unusable", ())])
        return result

    def _texts(self, personas: list[int], calls: list[Call]) -> _Interview[list[Utterance]]:
        def read(sent: _Sent) -> list[Utterance]:
            one_sentence = self.settings.provider.one_sentence
            written = [_utterance(call, *own[0], one_sentence) for call, own in zip(calls, sent, strict=True)]
            self._withdraw([each.call for each in written if each.error and each.call])
            return written

        return _Interview(personas, [[call] for call in calls], read)

    def _ask(self, interviews: Sequence[_Interview[T]]) -> list[T]:
        """The calls go out persona by persona, so that a stop leaves few answers half paid for."""
        rows = list(zip_longest(*(each.calls for each in interviews), fillvalue=()))
        calls = [call for row in rows for own in row for call in own]
        stop = None
        try:
            sent = iter(self.client.send(calls))
        except RunStopped as error:  # what did come is still read, so that any unusable reply is withdrawn
            stop, sent = error, ((key, reply or _UNSENT) for key, reply in self.client.stored(calls))
        replies = [[list(islice(sent, len(own))) for own in row] for row in rows]
        by_interview = [[row[n] for row in replies[: len(each.calls)]] for n, each in enumerate(interviews)]
        results = [each.read(own) for each, own in zip(interviews, by_interview, strict=True)]
        if stop:
            waiting = {
                persona
                for each, own in zip(interviews, by_interview, strict=True)
                for persona, pairs in zip(each.personas, own, strict=True)
                if any(reply is _UNSENT for _, reply in pairs)
            }
            raise Unanswered(stop, waiting) from None
        return results

    def choice_call(
        self, item: Item, persona: int, profile: dict[str, str], context: Context, order: np.ndarray
    ) -> Call:
        """The call that puts an item to one persona, with its options in this order."""
        asking = persona, profile, context, Background(), order
        return self._call(self._kind(item, [asking]), item, *asking)

    def text_calls(self, batch: Batch) -> list[Call]:
        """The calls for a batch's speeches, open answers or replies in an interview."""
        calls, prompts = [], self.prompts
        people = zip(
            batch.personas.tolist(), batch.profiles, self.backgrounds(batch), self.adapters(batch), strict=True
        )
        for row, (persona, profile, background, adapter) in enumerate(people):
            context = batch.contexts[row]
            question, opening, at_length = prompts.question(batch.item, profile, context), "", False
            if batch.stances is not None:
                values = self._speech_values(batch, row) | {"question": question}
                own_template = values["instruction"] and not prompts.speak_takes_instruction
                task = prompts.render("instruct" if own_template else "speak", profile, **values)
                if self.settings.provider.scores_words and not values["instruction"]:
                    opening = prompts.render("opening", profile, **values)
                at_length = prompts.kind == "conversation"
            elif context.scene and context.scene.kind == "interview":
                task = prompts.render("interview", profile, question=question, exchanges=context.scene.exchanges)
                at_length = True
            elif context.scene and context.scene.kind == "reason":
                side = context.scene.first_answer
                task = prompts.render("write", profile, question=f'{question} Your answer is "{side}".')
                opening = f"{side}," if self.settings.provider.scores_words else ""  # or a small model drifts to yes
            else:
                task = prompts.before_question(profile, context) + prompts.render("write", profile, question=question)
            messages = prompts.messages(task, persona, profile, context, background=background)
            seed, sentences = seed_for(*batch.key, persona), self._sentences if at_length else None
            calls.append(Call("text", messages, opening, seed=seed, adapter=adapter, sentences=sentences))
        return calls

    def _speech_values(self, batch: Batch, row: int) -> Json:
        """What the templates for speech may use."""
        assert batch.stances is not None
        question, persona, stance = batch.question, int(batch.personas[row]), batch.stances[row]
        context = batch.contexts[row]
        scene, speakers = context.scene or Scene("speech"), self.prompts.speakers(persona, context)
        others = [each for each in reversed(context.heard) if 0 <= each.speaker != persona]
        return {
            "answer": question.options[stance] if stance >= 0 else "",
            "statement": question.statements[stance].rstrip(".") if stance >= 0 and question.statements else "",
            "others": tuple(dict.fromkeys(speakers[each.speaker][1] for each in others)),
            "said": tuple(each.text for each in context.heard if each.speaker == persona),
        } | {name: getattr(scene, name) for name in ("round", "first_answer", "firmness", "instruction")}

    @property
    def _sentences(self) -> int | None:
        return _SENTENCES if self.settings.provider.one_sentence else None

    def compose(self, task: str, cases: Sequence[Mapping[str, Any]]) -> list[Utterance] | None:
        if self.settings.provider.one_sentence and task != "compose":
            return None
        calls = []
        for each in cases:
            prompt = self.prompts.render(task, {}, **each)
            calls.append(Call("text", (("user", prompt),), seed=each.get("seed", 0), sentences=self._sentences))
        return self._ask([self._texts([MODERATOR] * len(calls), calls)])[0]

    def _withdraw(self, keys: list[str]) -> None:
        if keys:
            self.client.call_log.withdraw(keys)

    def own_words(self, texts: Sequence[str], people: Population) -> np.ndarray:
        """Texts by people: how likely each text is as that person's own words. NaN if the model cannot tell."""
        if not self.settings.provider.scores_words:
            return np.full((len(texts), len(people)), np.nan)
        starts = []
        for profile in records(people.profiles):
            messages = self.prompts.messages(self.prompts.render("believe", profile), 0, profile, Context())
            starts.append((messages, self.prompts.render("belief", profile)))
        calls = [Call("words", messages, opening, (f" {text}",)) for text in texts for messages, opening in starts]
        scores = [reply.get("scores", [np.nan])[0] for _, reply in self.client.send(calls)]
        return np.array(scores, float).reshape(len(texts), len(people))

    def _rated(self, batch: Batch, written: list[Utterance]) -> Probabilities:
        """The persona answers in its own words and never sees the options, so there is no position to favour."""
        result = Probabilities(np.full((len(batch), len(batch.options)), np.nan), "similarity")
        if usable := [row for row, each in enumerate(written) if each.text]:
            anchors = batch.question.statements or batch.options
            result.probabilities[usable] = rate([written[row].text for row in usable], anchors, self._embedder)
        for row, each in enumerate(written):
            result.details[row] = {"calls": [each.call]} | ({"error": each.error} if each.error else {})
        return result

    def _kind(self, item: Item, trials: Sequence[_Asking]) -> Readout:
        """The read-out for this item. If it is not yet known whether log-probs will do, `trials` find out."""
        if self._readout == "similarity":  # ticks, ranks and numbers have no sentences to be near
            return "words" if self.settings.provider.scores_words else "stated"
        if self._readout == "letters" and len(item.options) > 26:  # "A" would begin "AA"
            return "words"
        if self._readout not in ("words", "letters") and len(item.options) > _MOST_LETTERS:
            return "stated"
        if self._readout:
            return self._readout
        count = len(item.options)
        if not self._tried(count):
            with self.client.tasks.leading(unless=lambda: self._tried(count)):
                self._try(item, trials)
        listed, _ = self.client.learnt.get("trial", (None, 0))
        return "stated" if listed == 0 or listed == _CAP < count else "logprobs"

    def _tried(self, count: int) -> bool:
        """Whether a trial has shown if log-probs will do for this many options."""
        # How many likely tokens the server gave at its trial, and for how many options.
        listed, tried = self.client.learnt.get("trial", (None, 0))
        # A list of five is taken for the server's cap only once there were more options to list.
        return listed is not None and not (0 < listed <= _CAP < count and tried <= _CAP)

    def _try(self, item: Item, trials: Sequence[_Asking]) -> None:
        count = len(item.options)
        for trial in trials:
            if self._tried(count):
                break
            try:
                ((_, reply),) = self.client.send([self._call("logprobs", item, *trial)], trial=True)
            except NeverAnswered:
                if trial is trials[0] and trial[1:3] != trials[-1][1:3]:
                    continue
                raise
            if (listed := parse.tokens_listed(reply, item.options)) is not None:
                self.client.learn(trial=(listed, count))
                logger.info("%s lists %d usable log-probs for %d options.", self.client.model, listed, count)

    def _call(
        self,
        kind: Readout,
        item: Item,
        persona: int,
        profile: dict[str, str],
        context: Context,
        background: Background,
        order: np.ndarray,
    ) -> Call:
        # Speeches open with the statements, and a small model cannot tell that "spend more" means "too little".
        by_statement = kind == "words" and item.question.kind.one_choice and item.question.statements
        labels = by_statement or self.prompts.options(item, profile)
        options = tuple(labels[n] for n in order.tolist())
        template = "letters" if kind == "logprobs" else kind
        question = self.prompts.question(item, profile, context)
        lettered = tuple(zip(parse.LETTERS, options, strict=False))
        task = self.prompts.render(template, profile, question=question, options=options, lettered=lettered)
        task = self.prompts.before_question(profile, context) + task
        messages = self.prompts.messages(task, persona, profile, context, bool(self.settings.persona_last), background)
        repeat = context.repeat or None
        if kind == "letters":
            return Call("words", messages, "", parse.LETTERS[: len(options)], repeat=repeat)
        if kind == "logprobs" or kind == "stated":
            return Call(kind, messages, repeat=repeat)
        # Where one label begins another, as "1" begins "10", only the closing quote tells them apart.
        nested = any(a != b and b.startswith(a) for a in options for b in options)
        endings = tuple(f'{option}"' for option in options) if nested else options
        shared, endings = first_words(endings) if self.by_first_words else ("", endings)
        return Call("words", messages, self.prompts.render("lead", profile) + shared, endings, repeat=repeat)


@lru_cache(1024)
def first_words(options: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """The words with which all of the options begin, and the rest of each up to the word that sets it apart."""
    cut = []
    for number, option in enumerate(options):
        others = options[:number] + options[number + 1 :]
        starts = (option[: word.end()] for word in re.finditer(r"\S+", option))
        cut.append(next((each for each in starts if not any(other.startswith(each) for other in others)), option))
    columns = zip(*(each.split(" ")[:-1] for each in cut), strict=False)
    shared = " ".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))
    return shared, tuple(each[len(shared) :] for each in cut)


def _orders(item: Item, settings: MindSettings, reverse: bool | None) -> list[np.ndarray]:
    """Forward and reversed for a scale, otherwise every rotation. "Don't know" stays last on a scale.

    A form's `reverse` fixes one order. The setting of that name only starts from the other end.
    """
    declared, flipped = np.arange(len(item.options)), item.mirror
    if reverse is not None and not item.name:
        return [flipped if reverse else declared]
    if settings.reverse:
        declared, flipped = flipped, declared
    if item.ordered:
        return [declared, flipped][: settings.orders]
    count = min(settings.orders or len(declared), len(declared))
    return [np.roll(declared, -(n * len(declared) // count)) for n in range(count)]


def disagreement(by_order: np.ndarray) -> float:
    """The mean total variation between the orders' distributions."""
    return float(np.mean([total_variation(a, b) for a, b in combinations(by_order, 2)]))


def uninformative(by_option: np.ndarray, by_position: np.ndarray) -> bool:
    """Whether the orders disagree widely, or agree much better on a position than on an option.

    Averaging such answers gives even shares, or on a scale a false split between its ends.
    """
    gap = disagreement(by_option)
    return gap >= 0.5 or (gap >= 0.1 and disagreement(by_position) < gap / 3)


def rate(texts: Sequence[str], anchors: Sequence[str], embedder: str) -> np.ndarray:
    """Texts by anchors: probabilities in proportion to similarity above that of the least similar anchor."""
    vectors = embeddings.embed([*anchors, *texts], embedder)
    similarity = vectors[len(anchors) :] @ vectors[: len(anchors)].T
    # The small constant keeps the least similar option possible, and makes equal similarities even.
    return normalise(similarity - similarity.min(axis=1, keepdims=True) + 1e-3)


def _average(parsed: list[parse.ParsedReply], orders: list[np.ndarray], details: dict[str, Any]) -> np.ndarray:
    """The mean over option orders."""
    by_position = np.array([each.probabilities for each in parsed])
    by_option = np.empty_like(by_position)
    for row, order in enumerate(orders):
        by_option[row, order] = by_position[row]
    if any(each.source == "picked" for each in parsed):
        details["source"] = "picked"
    if masses := [each.mass for each in parsed if each.mass is not None]:
        details["mass"] = min(masses)
    if len(orders) > 1:
        details["by_order"] = by_option.round(6).tolist()
        details["order_gap"] = disagreement(by_option)
        details["uninformative"] = uninformative(by_option, by_position)
    return by_option.mean(axis=0)


def _is_garbled(said: Utterance, batch: Batch, row: int, call: Call) -> bool:
    """A protocol may well tell a speaker to repeat something, and a persona may read out what it was told."""
    context = batch.contexts[row]
    instructed = context.scene and context.scene.instruction
    heard = [each.text for each in context.heard if each.speaker >= 0 and not instructed]
    return parse.is_garbled(said.text, heard, call.messages[-1][1])


def _utterance(call: Call, key: str, reply: Json, one_sentence: bool) -> Utterance:
    try:
        text = parse.read_text(reply, one_sentence and not call.sentences)
    except parse.Unusable as problem:
        return Utterance(error=str(problem), call=key)
    space = " " if call.opening and reply["text"][0].isspace() else ""
    return Utterance(text=call.opening + space + text, opening=call.opening, call=key)
