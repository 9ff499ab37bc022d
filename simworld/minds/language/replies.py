"""Reading probabilities and text out of raw replies. An unusable reply raises, and is never given a default."""

import json
import re
from collections.abc import Sequence
from itertools import product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from simworld.core.metrics import softmax
from simworld.core.text import fold, tidy
from simworld.minds.ledger import Json
from simworld.survey.question import MAX_TEXT

LETTERS = (*ascii_uppercase, *map("".join, product(ascii_uppercase, repeat=2)))
_LEAST_MASS = 0.5


class Unusable(Exception):
    pass


class Shown(NamedTuple):
    """Probabilities in the order in which the options were shown."""

    probabilities: np.ndarray
    source: str
    mass: float | None = None  # how much of the model's probability fell on any option


def read(kind: str, reply: Json, options: Sequence[str]) -> Shown:
    if "error" in reply:
        raise Unusable(reply["error"])
    if kind in ("words", "letters"):
        scores = np.array(reply["scores"], float)
        if not np.isfinite(scores).all():
            raise Unusable("the model's scores are not finite")
        return Shown(softmax(scores), kind, float(np.exp(scores).sum()))
    return _from_logprobs(reply, len(options)) if kind == "logprobs" else _from_statement(reply, options)


def read_text(reply: Json) -> str:
    if "error" in reply:
        raise Unusable(reply["error"])
    text = tidy(_after_thinking(reply["text"]))[:MAX_TEXT]
    if not re.search(r"\w", text):
        raise Unusable("the reply is empty")
    return text


def _from_logprobs(reply: Json, count: int) -> Shown:
    if "logprobs" not in reply:
        raise Unusable(f"the reply has no log-probs: {reply['text'][:80]!r}")
    # "I can't" and "A good question" start with a letter that is no answer.
    if re.match(r"\s*(I\b[ '’]|A )\s*[a-z]", reply["text"]):
        raise Unusable(f"the reply is not a letter: {reply['text'][:80]!r}")
    shown = np.exp([min(logprob, 0) for _, logprob in reply["logprobs"]])
    letters = np.array([token.strip(" \n\t*\"'().:▁Ġ").upper() for token, _ in reply["logprobs"]])
    found = letters[:, None] == np.array(LETTERS[:count])
    mass = shown @ found
    if (total := float(mass.sum())) < _LEAST_MASS:
        raise Unusable(f"only {total:.0%} of the probability is on an option's letter. Try `readout: stated`")
    # A letter that is not listed is less likely than the last one that is, and they share what is left.
    if (absent := ~found.any(axis=0)).any():
        mass[absent] = min(shown.min(), max(1 - shown.sum(), 0) / absent.sum())
    return Shown(mass / mass.sum(), "logprobs", total)


def _from_statement(reply: Json, options: Sequence[str]) -> Shown:
    text = _after_thinking(reply["text"])
    position = {fold(label): n for n, label in enumerate(options)}
    for n, (letter, label) in enumerate(zip(LETTERS, options, strict=False)):
        position |= {
            fold(name): n for name in (letter, f"{letter}. {label}", f"{letter}) {label}", f"{letter}: {label}")
        }
    objects = re.findall(r"\{[^{}]*\}", text)
    if not objects and (picked := position.get(fold(text.strip(" \n*\"'().")))) is not None:
        return Shown(np.eye(len(options))[picked], "picked")
    stated = np.zeros(len(options))
    try:
        for name, value in json.loads(objects[-1]).items():
            stated[position[fold(name)]] = float(str(value).rstrip("% "))
    except (IndexError, KeyError, ValueError):
        raise Unusable(f"the reply does not give probabilities for the options: {text[:80]!r}") from None
    if not (np.isfinite(stated).all() and stated.min() >= 0 and stated.sum() > 0):
        raise Unusable(f"the stated probabilities are negative or all zero: {text[:80]!r}")
    return Shown(stated / stated.sum(), "stated")


def _after_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0]
