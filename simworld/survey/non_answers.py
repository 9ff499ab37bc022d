"""Recognising the labels and codes that stand for no answer, for drafts and warnings."""

import re
from collections.abc import Collection
from itertools import pairwise

from simworld.core.text import normalise_label
from simworld.survey.question import is_non_answer

_ASIDE = re.compile(
    r"^-?\d+ ?[.:)=] ?|^(if )?volunteered\W+|[(\[{,] ?(vol\b|do not read|spont|dnr|phone|if vol).*|\bvol\.?$"
)
# What a program or an archive writes, and no respondent chose.
_BLANK = re.compile(
    r"#?n/?a|nan|null|<na>|#null!|[-.?_*]+|\.[a-z]|consent_revoked|data_expired|(system )?missing( data| value)?|blank"
    r"|skip(ped)?( on web)?|(legitimate|valid) skip|not (asked|answered|ascertained|stated|in universe)( in .*)?"
    r"|inap\b.*|inapplicable\b.*|iap|no (data|response)|no \S+ interview.*|interview break-?off.*"
)
# Only whole phrases, since "Refused the vaccine" and "Declined a lot" are answers.
_DECLINED = re.compile(
    r"(i |r )?(do ?n'?t|do not|does ?n'?t) (know|recall|remember|recogni[sz]e|have an opinion)( enough.*| the name)?"
    r"|d\.?k\.?|refus(al|ed)( to (answer|say|state))?|(i )?(would |'d )?(prefer|rather) not( to)? (say|answer|disclose)"
    r"|not applicable\b.*|(does ?n'?t|does not) apply( to me)?|(ha(ve|s) ?n'?t|have not) (thought|heard)\b.*"
    r"|can ?n?'?o?t (choose|say|decide|judge|rate)|no (answer|opinion|idea)|declined? to (answer|say|state)"
)
_CODE = re.compile(r"[7-9]|([6-9])\1+|9+[5-8]")  # such as 8, 77, 999 and 9998
_MOST_POINTS = 15


def is_blank(value: str) -> bool:
    """Whether a value says only that there is none, as "NA", "-" and "Not asked" do."""
    return bool(_BLANK.fullmatch(_bare(value) or normalise_label(value)))


def is_declined(label: str) -> bool:
    """Whether a label is any English way to give no answer. It knows more of them than a question does by default."""
    text = _bare(label)
    parts = (each.strip() for each in (text, *re.split(r"[/,;]", text)[:1]))
    return is_blank(label) or is_non_answer(text) or any(map(_DECLINED.fullmatch, parts))


def missing_codes(numbers: Collection[float]) -> list[float]:
    """Those of a column's distinct numbers that look like codes for no answer, and stand apart from the rest."""
    values = sorted(numbers)
    below = [each for each in values if each < 0]
    run = 0  # of points from -1 down, which a scale may have
    while -run - 1 in values:
        run += 1
    positive = [each for each in values if each >= 0]
    top = max((each for each in positive if each not in _high_codes(positive)), default=0)
    if len(below) > 8 or any(each % 1 for each in below):
        found = [-each for each in _high_codes(sorted({abs(each) for each in values})) if -each in values]
    elif 0 in values and run and top <= run + (run > 1):
        found = [each for each in below if each < -run]
    else:
        found = below if positive else []
    return [*sorted(found), *_high_codes([each for each in values if each not in found])]


def outliers(numbers: Collection[float]) -> list[float]:
    """Those of a scale's points that lie further from the rest than those lie from each other, such as 55 after 5."""
    values = sorted(numbers)
    for n, (low, high) in enumerate(pairwise(values), 1):
        if n >= max(3, len(values) - 2) and low - values[0] == n - 1 and high - low > max(n / 2, 2):
            return values[n:]
    return []


def _high_codes(values: list[float]) -> list[float]:
    """The most codes at the top that a gap sets apart."""
    start = len(values)
    while start > 1 and not values[start - 1] % 1 and _CODE.fullmatch(f"{values[start - 1]:.0f}"):
        start -= 1
    for n in range(start, len(values)):
        rest, code = values[:n], values[n]
        gap, reach = code - rest[-1], rest[-1] - rest[0]
        is_run = reach <= len(rest) and not any(each % 1 for each in rest)
        if code < 10:  # A count from 0, or the top of a scale to 10, may well skip a number.
            is_apart = (
                is_run and rest[0] <= 1 and gap >= 2 + (code == 7) + (rest[0] != 1) and (len(rest) > 1 or gap > 5)
            )
        elif len(rest) > _MOST_POINTS:
            is_apart = code > 2 * rest[-1] or (code >= 97 and gap > max(reach / 10, 3))
        else:
            is_apart = code > (2 if reach <= 2 * len(rest) + 5 else 5) * rest[-1]
        if is_apart:
            return values[n:]
    return []


def _bare(label: str) -> str:
    """Without its code, and without a note to the interviewer."""
    return _ASIDE.sub("", normalise_label(label)).strip(" .()[]")
