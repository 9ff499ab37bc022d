"""Comparing what people typed."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from simworld.core.errors import InputError, suggest

_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")
_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})")
_WHOLE_WITH_COMMA = re.compile(r"(?<=\d),0{1,2}$")


def normalise_whitespace(text: str) -> str:
    """The text with single spaces and none at the ends, and with accents and invisible marks made uniform."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def normalise_label(value: object) -> str:
    """The form in which labels and codes are compared: `Yes` is ` yes`, and `1` is `1.0` and `1,0`."""
    text = normalise_whitespace(unicodedata.normalize("NFKC", str(value))).translate(_PUNCTUATION).casefold()
    number = _WHOLE_WITH_COMMA.sub("", text)
    if not _NUMBER.fullmatch(number):
        return text
    plain = format(Decimal(number), "f")
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def as_text(value: object) -> str:
    """A cell as text, with whole numbers written without a decimal point."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e17:
        return str(int(value))
    return str(value).strip()


def lookup(name: object, known: Iterable[str]) -> str | None:
    """The known spelling of a name, whatever its letter case or spacing."""
    names = list(known)
    if str(name) in names:
        return str(name)
    wanted = normalise_label(name)
    return next((each for each in names if normalise_label(each) == wanted), None)


def require(name: object, known: Iterable[str], what: str, place: str = "") -> str:
    """As `lookup`, but a name that is not known is an error."""
    names = list(known)
    if (found := lookup(name, names)) is None:
        raise InputError(f"{place + ': ' if place else ''}there is no {what} {name!r}. {suggest(str(name), names)}")
    return found


def repeated(names: Iterable[str]) -> list[str]:
    """The names that stand more than once."""
    seen: set[str] = set()
    again = []
    for name in names:
        if normalise_label(name) in seen:
            again.append(name)
        seen.add(normalise_label(name))
    return again
