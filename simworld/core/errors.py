"""The errors that simworld raises on purpose, and the common parts of their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from simworld.core.printable import printable


class SimworldError(Exception):
    """Base of every error that simworld raises on purpose.

    Args:
        *args: The message. It may quote users and servers, so control characters and passwords are taken out.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(printable(each) if isinstance(each, str) else each for each in args))


class InputError(SimworldError, ValueError):
    """A file, argument or setting is wrong. The message names the place and the fix."""


class RunStopped(SimworldError):
    """A run ended early. What it had done is stored, and `resume` continues it.

    Attributes:
        run_id: The id of the stopped run, or None if nothing was stored.
    """

    run_id: str | None = None


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put this place before the message of any `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def missing_extra(who_needs: str, extra: str, package: str) -> InputError:
    """The error for an optional package that is not installed. `who_needs` starts it: "training needs"."""
    return InputError(
        f'{who_needs} the {extra} extra. Run `pip install {package}`, or `pip install ".[{extra}]"` in a clone.'
    )


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(printable(str(value))[:60]) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggest(name: str, known: Iterable[str]) -> str:
    """The closing sentence of a message about a name that was not found."""
    names = list(known)
    if close := get_close_matches(str(name), names, n=1, cutoff=0.7):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {listing(names, 15)}." if names else "There are none."
