"""Other packages' evaluators and minds, found by entry point."""

from importlib.metadata import entry_points
from inspect import signature
from typing import Any

from simworld.core.errors import InputError
from simworld.core.text import require


def build(kind: str, name: str, settings: dict[str, Any]) -> Any:
    """Call what is registered as `name` in the group `simworld.<kind>s`, with the settings as keywords."""
    found = entry_points(group=f"simworld.{kind}s")
    make = found[require(name, sorted(found.names), kind)].load()
    try:
        signature(make).bind(**settings)
    except TypeError as error:
        raise InputError(f"the {kind} {name!r} takes {list(signature(make).parameters)}: {error}.") from None
    return make(**settings)
