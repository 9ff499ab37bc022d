"""Other packages' evaluators, minds and protocols, found by entry point."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from inspect import signature
from typing import Any

from simworld.core.errors import InputError
from simworld.core.text import require


def build(kind: str, name: str, settings: dict[str, Any], also: Iterable[str] = ()) -> Any:
    """Call what is registered as `name` in the group `simworld.<kind>s`, with the settings as keywords.

    `also` are the built-in names, for the message when there is no such one.
    """
    found = entry_points(group=f"simworld.{kind}s")
    make = found[require(name, [*sorted(found.names), *also], kind)].load()
    try:
        signature(make).bind(**settings)
    except TypeError as error:
        raise InputError(f"the {kind} {name!r} takes {list(signature(make).parameters)}: {error}.") from None
    return make(**settings)
