"""Comparing what people typed.

Use `normalise_name` for what names a thing: ids, columns, fields, keys and a question's text. Use `normalise_label`
for what a cell holds: codes, options and other values.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache

from simworld.core.errors import InputError, suggest

Key = Callable[[object], str]

_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")
_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})")
_ZERO_FRACTION = re.compile(r"\.0*$")
_WHOLE_WITH_COMMA = re.compile(r"(?<=\d),0{1,2}$")


def normalise_whitespace(text: str) -> str:
    """The text with single spaces and none at the ends, and with accents and invisible marks made uniform."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def normalise_name(value: object) -> str:
    """The form in which ids and names are compared: `Q1` is ` q1` and `1` is `1.0`, but `1.10` is not `1.1`."""
    return _normalised(str(value))


@lru_cache(1 << 15)  # the same ids, texts and options are compared over and over
def _normalised(value: str) -> str:
    text = normalise_whitespace(unicodedata.normalize("NFKC", value)).translate(_PUNCTUATION).casefold()
    number = _WHOLE_WITH_COMMA.sub("", text)
    return _ZERO_FRACTION.sub("", format(Decimal(number), "f")) if _NUMBER.fullmatch(number) else text


def normalise_label(value: object) -> str:
    """The form in which labels and codes are compared. As values, `1.10` and `1.1` are the same."""
    name = normalise_name(value)
    return name.rstrip("0") if "." in name and _NUMBER.fullmatch(name) else name


def as_text(value: object) -> str:
    """A cell as text, with whole numbers written without a decimal point."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e17:
        return str(int(value))
    return str(value).strip()


def lookup(name: object, known: Iterable[str], key: Key = normalise_name) -> str | None:
    """The known spelling of a name, whatever its letter case or spacing."""
    names = list(known)
    if str(name) in names:
        return str(name)
    wanted = key(name)
    return next((each for each in names if key(each) == wanted), None)


def require(name: object, known: Iterable[str], what: str, place: str = "", key: Key = normalise_name) -> str:
    """As `lookup`, but a name that is not known is an error."""
    names = list(known)
    if (found := lookup(name, names, key)) is None:
        message = f"there is no {what} {name!r}. {suggest(str(name), names)}"
        raise InputError(f"{place}: {message}" if place else message)
    return found


def first_spellings(texts: Iterable[str], key: Key = normalise_label) -> dict[str, str]:
    """By the form in which it is compared, each distinct text as it is first spelt."""
    first: dict[str, str] = {}
    for text in texts:
        first.setdefault(key(text), text)
    return first


def repeated(names: Iterable[str], key: Key = normalise_name) -> list[str]:
    """The names that stand more than once."""
    seen: set[str] = set()
    again = []
    for name in names:
        if key(name) in seen:
            again.append(name)
        seen.add(key(name))
    return again


def counted(count: int, noun: str) -> str:
    """A number with its noun, as in "1 call" and "2,000 calls"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
