"""One answer from the voices. A written one is used only if it passes a screen, and otherwise they are quoted."""

import re
from collections.abc import Mapping

from simworld.core import embeddings
from simworld.core.text import normalise_label
from simworld.panel.viewpoints import ReplySpace

_CITATION = re.compile(r"\s*\[(\d+(?:\s*,\s*\d+)*)\]")
# A full stop after a lone letter, as in "U.S.", ends nothing.
_SENTENCE = re.compile(r".+?(?:(?<!\b[A-Za-z])[.!?][\"”']?(?=\s|\[|$)|[。！？]|$)(?:\s*\[[\d,\s]+\])*\.?", re.DOTALL)
_NAME = re.compile(r"(?<=[a-z,] )(?!Voices?\b)[A-Z][a-z]{2,}")
_RELATED = 0.25  # cosine similarity
_CONTRADICTS = -0.5


def quoted(voices: Mapping[int, str]) -> str:
    """Each reply in full, once, with the seats that gave it."""
    seats: dict[str, str] = {}
    for seat, text in voices.items():
        seats[text] = f"{seats.get(text, '')}[{seat}]"
    return "\n".join(f"“{text}” {marks}" for text, marks in seats.items())


def fault(text: str, question: str, voices: Mapping[int, str], space: ReplySpace) -> str | None:
    """Why a written synthesis cannot be used, if anything. This catches gross invention, and not a subtle slant."""
    claims = []
    for sentence in filter(str.strip, _SENTENCE.findall(text)):
        cited = [int(number) for mark in _CITATION.findall(sentence) for number in mark.split(",")]
        if not cited or not set(cited) <= voices.keys():
            return f"{sentence.strip()[:60]!r} cites {'a voice that is not there' if cited else 'no voice'}"
        claims.append((_CITATION.sub("", sentence).strip(), cited))
    if missing := voices.keys() - {seat for _, cited in claims for seat in cited}:
        return f"it leaves out voice {min(missing)}"
    heard = set()
    for claim, cited in claims:
        said = [f"{question} {voices[seat]}" for seat in cited]
        source = normalise_label(" ".join(said))
        figures = {each for each in re.findall(r"\d+", claim) if len(each) > 3 or int(each) > max(voices)}
        quotes = [each.strip(" .,!?") for each in re.findall(r'["“]([^"“”]+)["”]', claim)]
        names = _NAME.findall(claim) if space.judge else []  # with no judge, the language may capitalise every noun
        if invented := [each for each in (*sorted(figures), *quotes, *names) if normalise_label(each) not in source]:
            return f"{invented[0][:60]!r} is in none of the voices that it cites"
        vectors = embeddings.embed([claim, *said], space.embedder)
        backs = vectors[1:] @ vectors[0] >= _RELATED
        if space.judge:
            # Without the frame, "I support it" is judged to contradict "Two people support it".
            framed = [(f"{question} Some of the people said: {voices[seat]}", claim) for seat in cited]
            backs &= embeddings.agreement(framed, space.judge) > _CONTRADICTS
        if not backs.any():
            return f"{claim[:60]!r} is not what the voices that it cites said"
        heard |= {seat for seat, agrees in zip(cited, backs, strict=True) if agrees}
    if unheard := voices.keys() - heard:
        return f"it cites voice {min(unheard)} only for what that voice did not say"
    return None
