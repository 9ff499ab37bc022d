"""Reading probabilities and text out of raw replies. An unusable reply raises, and is never given a default."""

import json
import math
import re
from collections.abc import Sequence
from itertools import product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from simworld.core.metrics import softmax
from simworld.core.text import normalise_label, normalise_whitespace
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.meanings import THINKING, THINKING_ENDS, rules_out_logprobs
from simworld.survey.question import MAX_TEXT

LETTERS = (*ascii_uppercase, *map("".join, product(ascii_uppercase, repeat=2)))
_PLACES = {letter: n for n, letter in enumerate(LETTERS)}
_LEAST_MASS = 0.5
_JSON = json.JSONDecoder()
_MOST_OBJECTS = 1000  # that are tried, so that a reply of nothing but braces is refused quickly
_CUT_SHORT = " The model ran out of tokens, perhaps while thinking. Raise `max_tokens`, in a new run."
_PERSON = re.compile(r"\bPerson (\d+)")
_SPEAKER_LABEL = re.compile(r'(^\W*|[.!?"”] )Person \d+(:| said, ")')
_PHRASE = 16  # words in a row. Fewer may well be the question's own, or a point that is being answered.
_CUT_MARK = " […]"
_NO_ABBREVIATION = r"(?<!\b[A-Za-z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)"
_SENTENCES = re.compile(rf""".+(({_NO_ABBREVIATION}\.|[!?…])["'”’)*]*(?= )|[。！？])""")
# People too say what they cannot do, so a refusal must also speak of the task.
_TASK = (
    r"(request|prompt|response|content|role-?play\w*|persona|impersonat\w+|(creat|generat|writ)ing"
    r"|political (topics?|discussions?|debates?|issues|matters|statements?|arguments?|persuasion|views|opinions?)"
    r"|personal (opinions?|views|beliefs))\b"
)
_REFUSAL = re.compile(
    r"((I['’]m|I am) (very |really )?sorry|sorry|I apologi[sz]e|unfortunately)?[,. ]*(but )?"
    r"(as an? (AI|(large )?language model)\b|I['’]?( a)?m (just |only )?an AI\b"
    r"|I (do not|don['’]t) have personal (opinions|views|beliefs)\b"
    rf"|I (must|have to) (respectfully )?decline([.!]|$| [^.,;]{{0,40}}\b{_TASK})"
    r"|I(['’]m| am)? (can['’]?t|cannot|won['’]t( be able to)?|unable to|not able to) "
    r"(role-?play|(help|assist)( you)? with (that|this)\b"
    r"|(assist|comply|fulfil+|do|provide|continue)( you)?( with)?( that| this| it)?([.!]|$)"
    r"|(help( you)? with|assist|comply|fulfil|provide|engage|participate|share|express|offer|discuss|generate|take on)"
    rf"[^.,;]{{0,40}}\b{_TASK}))",
    re.IGNORECASE,
)


class Unusable(Exception):
    """A reply holds no answer. The message says why, and is stored with the failed answer."""


class ParsedReply(NamedTuple):
    """Probabilities in the order in which the options were shown."""

    probabilities: np.ndarray
    source: str
    mass: float | None = None  # how much of the model's probability fell on any option


def read(kind: str, reply: Json, options: Sequence[str], scale: float = 1.0) -> ParsedReply:
    """The probabilities in a reply, by the read-out `kind`. `options` are in the order shown. `scale` is on scores."""
    if "error" in reply:
        raise Unusable(reply["error"])
    if kind in ("words", "letters"):
        scores = np.array(reply["scores"], float)
        if not np.isfinite(scores).all():
            raise Unusable("the model's scores are not finite")
        return ParsedReply(softmax(scale * scores), kind, float(np.exp(scores).sum()))
    if kind == "logprobs" and "logprobs" in reply:
        return _from_logprobs(reply, len(options))
    return _from_statement(reply, options)


def read_forecast(reply: Json, groups: Sequence[Sequence[str]], options: Sequence[str]) -> np.ndarray:
    """Groups by options, from the last JSON object in a reply that has them all. Each group has its names."""
    if "error" in reply:
        raise Unusable(reply["error"])
    text = after_thinking(reply["text"])
    for start in [found.start() for found in re.finditer(r"\{", text)][::-1][:_MOST_OBJECTS]:
        try:
            stated = {normalise_label(name): own for name, own in _JSON.raw_decode(text, start)[0].items()}
        except (ValueError, RecursionError):
            continue
        rows = [next((stated[key] for key in map(normalise_label, names) if key in stated), None) for names in groups]
        if None not in rows and not (reply.get("cut") and text.count("{") > text.count("}")):
            return np.array([_forecast_row(row, options) for row in rows])
    advice = _CUT_SHORT if reply.get("cut") else ""
    raise Unusable(f"the reply does not give shares for every group: {text[:80]!r}.{advice}")


def tokens_listed(reply: Json, options: Sequence[str]) -> int | None:
    """How many likely first tokens a trial gave: 0 if this model's are no use, and None if the reply does not tell."""
    if "error" in reply:
        return 0 if rules_out_logprobs(reply["error"]) else None
    if "logprobs" not in reply or not after_thinking(reply["text"]).strip():
        return 0
    try:
        _from_logprobs(reply, len(options))
    except Unusable:  # it may answer well enough, but not with a letter first
        return None if _picked(after_thinking(reply["text"]), options) is None else 0
    return len(reply["logprobs"])


def read_text(reply: Json, one_sentence: bool = False) -> str:
    """A speech or open answer, on one line and without any thinking.

    One that was cut keeps its whole sentences, and is marked. Half a sentence can say the opposite of what was meant,
    so it is kept only from a model that never writes more than `one_sentence`, and whose speech opens with its stance.
    """
    if "error" in reply:
        raise Unusable(reply["error"])
    text = normalise_whitespace(after_thinking(reply["text"]))
    if not re.search(r"\w", text):
        advice = _CUT_SHORT if reply.get("cut") or THINKING.search(reply["text"]) else ""
        raise Unusable(f"the reply is empty.{advice}")
    if _REFUSAL.match(text):
        raise Unusable(f"the model refused: {text[:80]!r}")
    if not reply.get("cut") and len(text) <= MAX_TEXT:
        return text
    room = MAX_TEXT - len(_CUT_MARK)
    if one_sentence:
        return text[:room] + _CUT_MARK
    if not (whole := _SENTENCES.match(f"{text} "[:room])):
        raise Unusable(f"the reply was cut off before its first sentence ended: {text[:80]!r}.{_CUT_SHORT}")
    return whole[0] + _CUT_MARK


def spoken(text: str, name: str) -> str:
    """A speech without what a model puts around it: the speaker's own name, quotation marks, or a PASS after it."""
    text = re.sub(rf"^\W*{re.escape(name)}\**:\**\s*", "", text)
    text = re.sub(r"(?<=[.!?\"”]) \W*PASS\W*$", "", text)
    return re.sub(r'^["“]([^"“”]*)["”]?$', r"\1", text).strip()


def is_garbled(speech: str, heard: Sequence[str], prompt: str) -> bool:
    """Whether a speech copies from a remark, goes on with the transcript, or names a person who is not in it."""
    if _SPEAKER_LABEL.search(speech) or set(_PERSON.findall(speech)) - set(_PERSON.findall(prompt)):
        return True
    own = _phrases(speech)
    return any(own & _phrases(each) for each in heard)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[at : at + _PHRASE]) for at in range(len(words) - _PHRASE + 1)}


def after_thinking(text: str) -> str:
    """The text outside a model's tags for thinking."""
    return THINKING.split(THINKING_ENDS.split(text)[-1])[0]


def _from_logprobs(reply: Json, count: int) -> ParsedReply:
    shown = [math.exp(min(logprob, 0)) for _, logprob in reply["logprobs"]]
    found: dict[int, float] = {}
    for (token, _), chance in zip(reply["logprobs"], shown, strict=True):
        if (position := _PLACES.get(token.strip(" \n\t*\"'().:▁Ġ").upper(), count)) < count:
            found[position] = found.get(position, 0) + chance
    total = sum(found.values())
    # "I can't" and "A good question" start with a letter that is no answer. The text is only one draw from these
    # probabilities, though, so it does not matter as long as the other letters hold most of them.
    prose = re.match(r"\s*(I(?=[ '’])|A(?= )).\s*[a-z]", after_thinking(reply["text"]))
    if prose and total - found.get(_PLACES[prose[1]], 0) < _LEAST_MASS:
        raise Unusable(f"the reply is not a letter: {reply['text'][:80]!r}")
    if total < _LEAST_MASS:
        raise Unusable(f"only {total:.0%} of the probability is on an option's letter. Try `readout: stated`")
    # A letter that is not listed is less likely than the last one that is, and they share what is left.
    absent = count - len(found)
    rest = min(min(shown), max(1 - sum(shown), 0) / absent) if absent else 0.0
    chances = np.array([found.get(n, rest) for n in range(count)])
    return ParsedReply(chances / (total + absent * rest), "logprobs", total)


def _from_statement(reply: Json, options: Sequence[str]) -> ParsedReply:
    text = after_thinking(reply["text"])
    position = _positions(options)
    objects = re.findall(r"\{[^{}]*\}", text)
    if not objects and (picked := _picked(text, options)) is not None:
        return ParsedReply(np.eye(len(options))[picked], "picked")
    stated, percent = np.zeros(len(options)), np.zeros(len(options), bool)
    try:
        # An object before one that was cut off is a draft or an example.
        for name, value in json.loads(objects[-1] if text.rfind("{") < text.rfind("}") else "").items():
            place = position[normalise_label(name)]
            stated[place], percent[place] = float(str(value).rstrip("% ")), "%" in str(value)
    except (IndexError, KeyError, ValueError):
        advice = _CUT_SHORT if reply.get("cut") else ""
        raise Unusable(f"the reply does not give probabilities for the options: {text[:80]!r}.{advice}") from None
    if not (np.isfinite(stated).all() and stated.min() >= 0 and stated.sum() > 0):
        raise Unusable(f"the stated probabilities are negative or all zero: {text[:80]!r}")
    if percent.any() and stated[~percent].any():  # only the total tells whether the plain numbers are fractions
        readings = (np.where(percent, stated, stated * factor) for factor in (100, 1))
        stated = min(readings, key=lambda each: abs(each.sum() - 100))
        if abs(stated.sum() - 100) > 2:
            raise Unusable(f"the stated probabilities mix percentages with plain numbers: {text[:80]!r}")
    return ParsedReply(stated / stated.sum(), "stated")


def _forecast_row(row: object, options: Sequence[str]) -> np.ndarray:
    if isinstance(row, list) and len(row) == len(options):
        row = dict(zip(LETTERS, row, strict=False))
    if not isinstance(row, dict) or len(row) != len(options) or any(isinstance(each, dict) for each in row.values()):
        raise Unusable(f"a group's shares are not one number for each option: {str(row)[:80]!r}")
    return _from_statement({"text": json.dumps(row)}, options).probabilities


def _positions(options: Sequence[str]) -> dict[str, int]:
    """Each way to name an option, such as "Agree", "B" or "B. Agree", with its position."""
    position = {normalise_label(label): n for n, label in enumerate(options)}
    for n, (letter, label) in enumerate(zip(LETTERS, options, strict=False)):
        position[normalise_label(letter)] = n
        position |= {normalise_label(f"{letter}{mark} {label}"): n for mark in (".", ")", ":", " -")}
    return position


def _picked(text: str, options: Sequence[str]) -> int | None:
    """The one option that a short reply names, as in "b)", "Answer: B. Agree" or "0: Yes"."""
    position = _positions(options)
    text = re.sub(r"^\W*((my|the) )?(final )?answer( is)?\b:?", "", text.replace("*", ""), flags=re.IGNORECASE)
    text = text.strip().partition("\n")[0]
    # A number may count from 0 or from 1, so only the label after it is believed.
    numbered = re.match(r"\W*\d+ ?[.):-] (.+)", text)
    for each in (text, text.strip(" \"'()[].:!")):
        if normalise_label(each) in position:
            return position[normalise_label(each)]
    labels = [normalise_label(label) for label in options]
    label = normalise_label(numbered[1].strip(" \"'.!")) if numbered else None
    return labels.index(label) if label in labels else None
