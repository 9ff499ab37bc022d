"""Guessing the order of a scale from its English labels."""

import re

from simworld.core.text import fold
from simworld.survey.question import is_non_answer

_MIDDLE = re.compile(r"neither.*|neutral|unsure|not sure|undecided|in the middle|about right|about the same")
_POLES = (
    ("disagree", "agree"),
    ("disapprove", "approve"),
    ("oppose", "(favou?r|support)"),
    ("(dis|un)satisfied", "satisfied"),
    ("unlikely", "likely"),
    ("unfavou?rable", "favou?rable"),
    ("difficult", "easy"),
    ("bad", "good"),
    ("worse", "better"),
    ("liberal", "conservative"),
)
_STRENGTH = {"extremely": 5, "strongly": 4, "completely": 4, "very": 4, "much": 4, "": 3, "somewhat": 2, "slightly": 1}
_LADDERS = (
    ("never", "rarely", "seldom", "occasionally", "sometimes", "often", "usually", "very often", "always"),
    ("very poor", "poor", "fair", "average", "good", "very good", "excellent"),
    ("none", "not at all", "not much", "a little", "some", "a fair amount", "a lot", "a great deal"),
    (
        "not at all .+",
        "not (so|very|too) .+",
        "slightly .+",
        "(somewhat|moderately|fairly) .+",
        "very .+",
        "extremely .+",
    ),
    ("no", "maybe|unsure|not sure", "yes"),
    ("very low", "low", "medium", "high", "very high"),
)


def scale_order(labels: list[str]) -> list[str] | None:
    """The labels from low to high with any "don't know" last, or None if they are no scale that is known here."""
    on = [label for label in labels if not is_non_answer(label)]
    readings = [[_between(fold(label), *poles) for label in on] for poles in _POLES]
    readings += [[_rung(fold(label), ladder) for label in on] for ladder in _LADDERS]
    readings.append([_amount(fold(label)) for label in on])
    for places in readings:
        if len(on) > 1 and None not in places and len(set(places)) == len(on):
            return [label for _, label in sorted(zip(places, on, strict=True))] + [x for x in labels if x not in on]
    return None


def _between(label: str, low: str, high: str) -> float | None:
    if _MIDDLE.fullmatch(label) or label == "moderate":
        return 0
    for sign, pole in ((-1, low), (1, high)):
        rest, found = re.subn(rf"\b{pole}\b", "", label)
        if found and rest.strip() in _STRENGTH:
            return sign * _STRENGTH[rest.strip()]
    return None


def _rung(label: str, ladder: tuple[str, ...]) -> float | None:
    return next((n for n, pattern in enumerate(ladder) if re.fullmatch(pattern, label)), None)


def _amount(label: str) -> float | None:
    """The start of a range such as "$25,000 - $49,999" or "under 18"."""
    found = re.match(r"(under|less than|below|<|over|more than|>)?[ $£€]*(\d[\d,]*)", label)
    if not found:
        return None
    return int(found[2].replace(",", "")) + (
        0 if not found[1] else 0.5 if found[1] in ("over", "more than", ">") else -0.5
    )
