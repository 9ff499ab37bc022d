"""Putting the dates of fieldwork in order, as people write them."""

import re

from simworld.core.text import normalise_name

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_PARTS_OF_YEAR = {"winter": 0, "spring": 4, "summer": 7, "autumn": 10, "fall": 10, "q1": 2, "q2": 5, "q3": 8, "q4": 11}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})[-/.]?(0[1-9]|1[0-2]|(?<=[-/.])\d)(?:[-/.]?(\d\d?))?(?!\d)")
_YEAR_LAST = re.compile(r"(?:(\d\d?)([-/.]))?(\d\d?)[-/.](\d{4})")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*\b|\b({'|'.join(_PARTS_OF_YEAR)})\b")
# As in Oct-20, Oct '20, Q4 19 and 9/30/20.
_SHORT_YEAR = re.compile(
    rf"^((?:{'|'.join(_MONTHS)})[a-z]*(?:-| ?')|q[1-4][ '-]+|\d\d?[/.]\d\d?[/.]|\d\d?-[a-z]{{3}}-)(\d\d)$"
)

Day = tuple[int, int, int]  # the year, month and day, with 0 for a part that is not given


def readings(text: str) -> list[Day]:
    """What a date can mean: nothing if it has no year, and two days if it is like 03/04/2020. A span is its end."""
    text = _SHORT_YEAR.sub(
        lambda found: f"{found[1]}{19 if int(found[2]) > 50 else 20}{found[2]}", normalise_name(text)
    )
    if found := _YEAR_LAST.findall(text):
        first, mark, second, year = found[-1]
        pairs = [(second, first or 0)] if mark == "." or not first else [(second, first), (first, second)]
        return list(dict.fromkeys((int(year), int(month), int(day)) for month, day in pairs if int(month) <= 12))
    if found := _YEAR_FIRST.findall(text):
        return [(int(found[-1][0]), int(found[-1][1]), int(found[-1][2] or 0))]
    if not (years := _YEAR.findall(text)):
        return []
    if not (found := _MONTH.findall(text)):
        return [(int(years[-1]), 0, 0)]
    month, part = found[-1]
    if part == "winter":
        return [(int(years[-1]), 1, 0), (int(years[-1]), 12, 0)]
    days = re.findall(r"(?<![\w:])(\d\d?)(?:st|nd|rd|th)?\b(?!:)", text) if month else []
    return [(int(years[-1]), _MONTHS.index(month) + 1 if month else _PARTS_OF_YEAR[part], int(days[-1]) if days else 0)]


def is_later(text: str, other: str) -> bool | None:
    """Whether a date is after another, or None if that cannot be told. October 2020 is not after 2020."""
    verdicts = set()
    for ours in readings(text):
        for theirs in readings(other):
            shared = min(3 - ours.count(0), 3 - theirs.count(0))
            verdicts.add(ours[:shared] > theirs[:shared])
    return verdicts.pop() if len(verdicts) == 1 else None


def in_years(day: Day) -> float:
    """A day as a number of years, for measuring the time between two."""
    year, month, date = day
    return year + ((month or 6.5) - 1 + ((date or 16) - 1) / 31) / 12
