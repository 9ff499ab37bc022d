"""The scales that earlier releases knew. Published shares that those stored still go by these, and only they do."""

import re
from collections.abc import Sequence

from simworld.core.text import normalise_label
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
_ONE_WAY_SCALES = (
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
_OPEN_ENDS = {"under": -0.5, "less than": -0.5, "below": -0.5, "<": -0.5, "over": 0.5, "more than": 0.5, ">": 0.5}


def is_scale(labels: Sequence[str]) -> bool:
    """Whether these are the steps of a scale that is known here, listed from one end to the other."""
    on = [label for label in labels if not is_non_answer(label)]
    return _scale_order(on) in (on, on[::-1])


def _scale_order(labels: list[str]) -> list[str] | None:
    """The labels from low to high with any "don't know" last, or None if they are no scale that is known here."""
    on = [label for label in labels if not is_non_answer(label)]
    readings = [[_between(normalise_label(label), *poles) for label in on] for poles in _POLES]
    readings += [[_step_on(normalise_label(label), scale) for label in on] for scale in _ONE_WAY_SCALES]
    readings.append([_amount(normalise_label(label)) for label in on])
    for places in readings:
        if len(on) > 1 and None not in places and len(set(places)) == len(on):
            return [label for _, label in sorted(zip(places, on, strict=True))] + [x for x in labels if x not in on]
    return None


def _between(label: str, low: str, high: str) -> float | None:
    """A label's place on a scale between two poles, such as -4 for "strongly disagree", or None."""
    if _MIDDLE.fullmatch(label) or label == "moderate":
        return 0
    for sign, pole in ((-1, low), (1, high)):
        rest, found = re.subn(rf"\b{pole}\b", "", label)
        if found and rest.strip() in _STRENGTH:
            return sign * _STRENGTH[rest.strip()]
    return None


def _step_on(label: str, scale: tuple[str, ...]) -> float | None:
    return next((n for n, pattern in enumerate(scale) if re.fullmatch(pattern, label)), None)


def _amount(label: str) -> float | None:
    """The start of a range such as "$25,000 - $49,999" or "under 18"."""
    found = re.match(rf"({'|'.join(_OPEN_ENDS)})?[ $£€]*(\d[\d,]*)", label)
    if not found:
        return None
    return int(found[2].replace(",", "")) + _OPEN_ENDS.get(found[1], 0)
