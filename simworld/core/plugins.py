"""Other packages' evaluators, minds and protocols, found by entry point."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from inspect import signature
from typing import Any

from pydantic import TypeAdapter

from simworld.core.errors import InputError
from simworld.core.text import require

_SCALAR: TypeAdapter[Any] = TypeAdapter(bool | int | float)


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


def typed(value: Any) -> Any:
    """A plug-in's settings. No spec gives these their types, so numbers, true and false are read here."""
    if isinstance(value, list):
        return [typed(each) for each in value]
    if isinstance(value, dict):
        return {key: typed(each) for key, each in value.items()}
    try:
        return _SCALAR.validate_json(str(value).lower(), strict=True)
    except ValueError:
        return value
