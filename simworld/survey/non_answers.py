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
    r"|skip(ped)?( on web)?|(legitimate|valid) skip|not (asked|answered|ascertained|stated|in universe|available)\b.*"
    r"|inap\b.*|inapplicable\b.*|iap|no (data|response|\S+ interview).*"
    r"|interview break-?off.*|invalid|.*technical error.*"
)
_DECLINED = re.compile(
    r"(i |r )?(do ?n'?t|do not|does ?n'?t) (know|recall|remember|recogni[sz]e|have an opinion)( .*)?|d\.?k\.?([ ,/].*)?"
    r"|refus(al|ed)\b.*|(i )?(would |'d )?(prefer|rather) not\b.*|not applicable\b.*|(does ?n'?t|does not) apply\b.*"
    r"|(ha(ve|s) ?n'?t|have not) (thought|heard)\b.*|never heard\b.*|can ?n?'?o?t (choose|say|decide|judge|rate)\b.*"
    r"|no (answer|opinion|idea)\b.*|declined?\b.*|not relevant\b.*"
)
_CODE = re.compile(r"[7-9]|([6-9])\1+|9+[5-8]")  # such as 8, 77, 999 and 9998
_MOST_POINTS = 15


def is_blank(value: str) -> bool:
    """Whether a value says only that there is none, as "NA", "-" and "Not asked" do."""
    return bool(_BLANK.fullmatch(_bare(value) or normalise_label(value)))


def is_declined(label: str) -> bool:
    """Whether a label is any English way to give no answer. It knows more of them than a question does by default."""
    text = _bare(label)
    return is_blank(label) or is_non_answer(text) or bool(_DECLINED.fullmatch(text))


def missing_codes(numbers: Collection[float]) -> list[float]:
    """Those of a column's distinct numbers that look like codes for no answer, and stand apart from the rest."""
    values = sorted(numbers)
    below = [each for each in values if each < 0]
    is_balanced = 0 in values and any(-each in values for each in below) and max(values) <= 2 * len(below) + 1
    is_balanced = is_balanced and -1 in values and any(each == -max(x for x in values if x < 7) for each in below)
    if is_balanced or len(below) > 8 or any(each % 1 for each in below):
        found = [-each for each in _high_codes(sorted({abs(each) for each in values})) if -each in values]
    else:
        found = below if len(below) < len(values) else []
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
        if code < 10:  # only after a run of points
            is_apart = gap >= 2 and reach <= len(rest) and (len(rest) > 1 or gap > 5) and not any(x % 1 for x in rest)
        else:
            is_apart = code > 2 * rest[-1] or (len(rest) > _MOST_POINTS and code >= 97 and gap > max(reach / 10, 3))
        if is_apart:
            return values[n:]
    return []


def _bare(label: str) -> str:
    """Without its code, and without a note to the interviewer."""
    return _ASIDE.sub("", normalise_label(label)).strip(" .()[]")
