"""The pairs of prompts whose difference is what a context does to a language model."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from simworld.minds.base import BRIEFING, Batch, Context, Utterance
from simworld.minds.llm.prompts import Prompts

Channel = Literal["wording", "reading", "talk"]

_BLANK = Context()  # most contexts are this, and comparing is quicker than blanking


class Contrast(NamedTuple):
    """Some rows of a batch, each without and with one part of its context."""

    channel: Channel
    rows: np.ndarray
    before: Sequence[Context]
    after: Sequence[Context]


def whole_contrast(batch: Batch) -> list[Contrast]:
    """Before method version 4: all of a context at once, against nothing."""
    return _contrast("reading", [(row, each.blank(), each) for row, each in _with_context(batch)])


def contrasts(batch: Batch, prompts: Prompts) -> list[Contrast]:
    """Other wording and the like against none, then reading against a neutral text, then talk against small talk.

    Any text in a prompt pulls a model some way. The neutral ones have that pull and no argument, so it cancels.
    """
    other, reading, talk = [], [], []
    neutral_text, neutral_talk = (neutral(prompts, each, len(batch.people)) for each in ("reading", "talk"))
    for row, context in _with_context(batch):
        read = without_talk(context)
        if (unheard := context._replace(heard=(), name="")) != context.blank():
            other.append((row, context.blank(), unheard))
        if read.heard:
            reading.append((row, read._replace(heard=neutral_text), read))
        if read.heard != context.heard:
            talk.append((row, context._replace(heard=read.heard + neutral_talk), context))
    return _contrast("wording", other) + _contrast("reading", reading) + _contrast("talk", talk)


def neutral(prompts: Prompts, channel: Channel, first_speaker: int) -> tuple[Utterance, ...]:
    """What stands in for a message or for talk, with no argument in it."""
    if channel == "reading":
        return heard([prompts.render("neutral_text", {})], channel, first_speaker)
    return heard(prompts.render("neutral_talk", {}).splitlines(), channel, first_speaker)


def heard(sentences: Sequence[str], channel: Channel, first_speaker: int) -> tuple[Utterance, ...]:
    """As one message, or as a remark each by speakers who are none of the personas."""
    if channel == "reading":
        return (Utterance("message", BRIEFING, 1, " ".join(sentences), kind="briefing"),)
    return tuple(Utterance(f"remark {n}", n, 1, text) for n, text in enumerate(sentences, first_speaker))


def without_talk(context: Context) -> Context:
    """With only the briefings and messages of all that was heard."""
    read = tuple(each for each in context.heard if each.speaker == BRIEFING)
    return context._replace(heard=read, name=context.name if read else "")


def _with_context(batch: Batch) -> list[tuple[int, Context]]:
    """The rows of those who have heard or remember something, or see another wording."""
    return [(row, each) for row, each in enumerate(batch.contexts) if each != _BLANK and each != each.blank()]


def _contrast(channel: Channel, found: list[tuple[int, Context, Context]]) -> list[Contrast]:
    if not found:
        return []
    rows, before, after = zip(*found, strict=True)
    return [Contrast(channel, np.array(rows), before, after)]
