"""Changing one of a study's settings by a key with dots for depth, such as mind.temperature or graph.size."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from simworld.core.errors import InputError
from simworld.core.text import lookup, normalise_label, require
from simworld.plan.arms import SHORTHAND, Deliberation


def with_changes(settings: dict[str, Any], changes: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """A copy. `known` are the keys that may be changed at the top."""
    changed = dict(settings)
    # A new kind drops the old one's settings, so it has to come before any of its own.
    for key in sorted(changes, key=lambda key: not normalise_label(key).endswith(".kind")):
        _set(changed, _path(key, known), changes[key])
    return changed


def check_effective(deliberation: Deliberation | None, keys: Iterable[str]) -> None:
    """A change that every arm overrules would give the same run under another label."""
    talking = [name for name, arm in deliberation.resolved.items() if arm.hears == "others"] if deliberation else []
    for key in keys if deliberation and talking else ():
        assert deliberation
        first, *rest = (normalise_label(part) for part in key.split(".") if normalise_label(part) != "deliberation")
        owns = [deliberation.arms[name][first] for name in talking if first in deliberation.arms[name]]
        if first != "mind" and sum(not rest or not isinstance(own, dict) or rest[0] in own for own in owns) == len(
            talking
        ):
            raise InputError(f"every arm that hears others sets {key} itself. Change arms.{talking[0]}.{key} instead.")


def _path(key: str, known: Iterable[str]) -> list[str]:
    """A deliberation's own keys need no `deliberation.` in front."""
    first, *rest = (part.strip() for part in key.split("."))
    first = require(first, [*known, *Deliberation.model_fields], "setting")
    return ["deliberation"] * (first in Deliberation.model_fields) + [first, *rest]


def _set(place: Any, path: list[str], value: Any) -> None:
    """Keys match in any letter case. A list takes a position from 0, which a list of one does not need."""
    name, *rest = path
    key: Any
    if isinstance(place, dict):
        key = lookup(name, place) or name
        if normalise_label(name) == "kind" and normalise_label(place.get(key)) != normalise_label(value):
            place.clear()
    elif isinstance(place, list) and name.isdecimal() and int(name) < len(place):
        key = int(name)
    elif isinstance(place, list) and (holders := [n for n, each in enumerate(place) if _holds(each, name, len(place))]):
        key, rest = holders[0], path
    else:
        raise InputError(f"there is no {'.'.join(path)} to set there. Set all of what holds it.")
    if not rest:
        place[key] = value
        return
    inner = place.get(key) if isinstance(place, dict) else place[key]
    if isinstance(inner, str | int | float) and normalise_label(name) in SHORTHAND:
        inner = {SHORTHAND[normalise_label(name)]: inner}
    place[key] = {} if inner is None else list(inner) if isinstance(inner, tuple) else copy.copy(inner)
    _set(place[key], rest, value)


def _holds(entry: Any, name: str, among: int) -> bool:
    """Whether a list's entry is the one meant: the only one, or the arm of this name."""
    return isinstance(entry, dict) and (among == 1 or (len(entry) == 1 and lookup(name, entry) is not None))
