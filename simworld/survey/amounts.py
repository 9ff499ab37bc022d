"""Labels that state amounts, such as "$40-75k", "15 minutes" and "Twice a week"."""

import re
from collections.abc import Sequence

from simworld.core.text import normalise_label

Place = tuple[float, int]  # where a band starts, and whether it lies below that, starts at it or has no upper end

_NUMBER = re.compile(
    r"((?<![\w.] )(?<![\w.])-)?(\d+(?:[,. ']\d{3}(?!\d))*)(?:[.,](\d+))?(?: ?(k|m|thousand|million)\b)?"
)
_MULTIPLES = {"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_BELOW = re.compile(r"<|≤|\b(under|less|fewer|below|up to|younger|lower|before|within|nearly|almost)\b")
_ABOVE = re.compile(r"[>≥+]|\b(over|more|above|older|higher|plus|longer|after)\b")
_DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "fortnight": 14, "month": 30.4}
_DAYS |= {"quarter": 91, "year": 365}
_UNIT = re.compile(rf"\b({'|'.join(_DAYS)})s?\b")
_RATE = re.compile(rf"(\btimes?\b.*?|(?:s|\d) ?(?:an?|per|each|/) )\b({'|'.join(_DAYS)})\b")
_COUNTS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
_SPELT = {
    r"\b(annually|yearly)\b": "1 time a year",
    r"\b(hour|week|fortnight|month|quarter)ly\b": r"1 time a \1",
    r"\b(daily|every ?day)\b": "1 time a day",
    r"\bsome days\b": "2 times a week",
    r"\bmost days\b": "5 times a week",
    r"\bonce or twice\b": "1.5 times",
    r"\bonce\b": "1 time",
    r"\btwice\b": "2 times",
    r"\b(a couple( of)?)\b": "2",
    r"\b(a )?few\b": "2.8",
    r"\bseveral\b": "3.5",
    r"\bmany\b": "8",
    r"^((?:nearly |almost )?)(every|each) (?=[a-z])": r"\g<1>1 time a ",
    r"\bhalf an hour\b": "30 minutes",
    r"(^|than |about |over |under )an? (?=minute|hour|day|week|month|year)": r"\g<1>1 ",
    r"\bmins?\b": "minutes",
    r"\b(hrs?)\b": "hours",
    r"\byrs?\b": "years",
    **{rf"\b{word}\b": str(n) for n, word in enumerate(_COUNTS)},
}
_FILLER = re.compile(
    r"\b(than|to|and|or|but|between|from|at|least|aged?|old|about|around|times?|an?|per|each|in|the|past|last|ago|so"
    r"|often|only|just|yes)\b|s\b|[\W\d]"
)
_NONE = re.compile(r"(no, )?(never|none|nothing|not at all|no \w+)\b.*")
_OFTEN = re.compile(r"(more )?(often|frequently)")
_RARELY = re.compile(r"less (often|frequently)( than that)?|(hardly|almost) (ever|never)|rarely|seldom|once in a while")


def places(labels: Sequence[str]) -> dict[str, Place]:
    """Where the labels lie that state an amount, with "Never" and the like below them.

    It is empty unless they all measure one thing. "NY 1" and "CA 2" do not, and nor do "2 cups" and "3 litres".
    """
    found, bare, measures, units = {}, {}, set(), set()
    for label in labels:
        text = normalise_label(label)
        for pattern, plain in _SPELT.items():
            text = re.sub(pattern, plain, text)
        if _NUMBER.search(text) and not _RARELY.fullmatch(normalise_label(label)):
            found[label], measure = _place(text)
            bare[label] = _place(_UNIT.sub("", text))[0]
            measures.add(measure)
            units.update(_UNIT.findall(text))
    kinds, words = ({each[n] for each in measures} - {""} for n in (0, 1))
    if len(found) < 2 or len(kinds) > 1 or len(words) > 1:
        return {}
    if kinds and len(units) == 1:  # "Under 18" goes with "18-24 years"
        found = {label: bare[label] for label in found}
    elif kinds and any(not kind for kind, _ in measures):
        return {}
    lowest = min(found.values())[0]
    for label in (label for label in labels if label not in found):
        for rank, little in enumerate((_NONE, _RARELY)):
            if little.fullmatch(normalise_label(label)):
                found[label] = lowest, rank - 3
        if not units and _OFTEN.fullmatch(normalise_label(label)):
            found[label] = max(found.values())[0], 2
    return found


def _place(text: str) -> tuple[Place, tuple[str, str]]:
    """Also what is measured: a rate or a time if it is either, and any other words."""
    found = list(_NUMBER.finditer(text))
    first, last = (_value(each) for each in (found[0], found[-1]))
    multiple = found[0][4] or (found[-1][4] if first < last else "")  # as in 40-75k
    amount, kind = first * _MULTIPLES[multiple or ""], ""
    if rate := _RATE.search(text):
        span = re.search(rf"(?:every|in the \w+) (\d+) {rate[2]}", text)
        amount, kind = amount / _DAYS[rate[2]] / (int(span[1]) if span else 1), "rate"
    elif unit := _UNIT.search(text):
        amount, kind = amount * _DAYS[unit[1]], "time"
    words = text if len(found) == 1 else text[: found[0].start()]
    side = -1 if _BELOW.search(words) else 1 if _ABOVE.search(words) else 0
    rest = _FILLER.sub("", _ABOVE.sub("", _BELOW.sub("", _UNIT.sub("", _NUMBER.sub(" ", text)))))
    return (amount, side), (kind, rest)


def _value(found: re.Match[str]) -> float:
    """A mark before exactly three digits parts thousands, whichever it is, unless the number starts with 0."""
    sign, whole, fraction, _ = found.groups("")
    if re.fullmatch(r"0[.,]\d{3}", whole):
        whole, fraction = "0", whole[2:]
    digits = re.sub(r"\D", "", whole)[:30]
    return float(f"{sign}{digits}.{fraction or 0}")
