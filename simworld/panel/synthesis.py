"""One answer from the voices. A written one is used only if it passes a screen, and otherwise they are quoted."""

import re
from collections.abc import Mapping

from simworld.core import encoders
from simworld.core.text import fold
from simworld.panel.viewpoints import Space

_CITATION = re.compile(r"\s*\[(\d+(?:\s*,\s*\d+)*)\]")
_SENTENCE = re.compile(r".+?(?:[.!?][\"”']?(?=\s|\[|$)|[。！？]|$)(?:\s*\[[\d,\s]+\])*\.?", re.DOTALL)
_RELATED = 0.25  # cosine similarity
_CONTRADICTS = -0.5


def quoted(voices: Mapping[int, str]) -> str:
    """Each reply in full, once, with the seats that gave it."""
    seats: dict[str, str] = {}
    for seat, text in voices.items():
        seats[text] = f"{seats.get(text, '')}[{seat}]"
    return "\n".join(f"“{text}” {marks}" for text, marks in seats.items())


def fault(text: str, voices: Mapping[int, str], space: Space) -> str | None:
    """Why a written synthesis cannot be used, if anything. This catches gross invention, and not a subtle slant."""
    claims = []
    for sentence in filter(str.strip, _SENTENCE.findall(text)):
        cited = [int(number) for mark in _CITATION.findall(sentence) for number in mark.split(",")]
        if not cited or not set(cited) <= voices.keys():
            return f"{sentence.strip()[:60]!r} cites {'a voice that is not there' if cited else 'no voice'}"
        claims.append((_CITATION.sub("", sentence).strip(), cited))
    if missing := voices.keys() - {seat for _, cited in claims for seat in cited}:
        return f"it leaves out voice {min(missing)}"
    for claim, cited in claims:
        said = [voices[seat] for seat in cited]
        figures = set(re.findall(r"\d+", claim)) - set(re.findall(r"\d+", " ".join(said))) - set(map(str, cited))
        quotes = [each.strip(" .,!?") for each in re.findall(r'["“]([^"“”]+)["”]', claim)]
        if strays := [*sorted(figures), *(each for each in quotes if fold(each) not in fold(" ".join(said)))]:
            return f"{strays[0][:60]!r} is in none of the voices that it cites"
        vectors = encoders.embed([claim, *said], space.embedder)
        backs = vectors[1:] @ vectors[0] >= _RELATED
        if space.judge:
            # Without the frame, "I support it" is judged to contradict "Two people support it".
            backs &= encoders.agreement([(f"Some of the people said: {each}", claim) for each in said], space.judge) > _CONTRADICTS
        if not backs.any():
            return f"{claim[:60]!r} is not what the voices that it cites said"
    return None
