"""The one way in which settings are changed: by arms, forks, sweeps, `Mind.changed` and `--set`."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

from simworld.core.errors import InputError
from simworld.core.text import lookup, normalise_name

KeyPath = tuple[str, ...]
# The key that a bare value stands for, so that `memory: 200` is `memory: {tokens: 200}`.
SHORTHAND = {"graph": "kind", "rule": "kind", "memory": "tokens", "rewire": "share"}


def override(settings: Mapping[str, Any], changes: Mapping[KeyPath, Any]) -> dict[str, Any]:
    """A copy of the settings, with the value at each path replaced."""
    changed = dict(settings)
    # A new kind drops the old one's settings, so it has to come before any of its own.
    for path in sorted(changes, key=lambda path: normalise_name(path[-1]) != "kind"):
        _set(changed, path, changes[path])
    return changed


def dotted(key: str) -> KeyPath:
    """The path of a key with dots for depth, such as mind.temperature."""
    return tuple(part.strip() for part in key.split("."))


def partial_changes(changes: Mapping[str, Any], partial: Collection[str]) -> dict[KeyPath, Any]:
    """Changes by path. Under a key in `partial`, a value sets only the parts that it names."""
    paths: dict[KeyPath, Any] = {}
    for key, value in changes.items():
        parts = _expanded(key, value)
        # `graph: {}` is the default graph, but `budget={}` must not lift a limit.
        if normalise_name(key) in partial and isinstance(parts, Mapping) and (parts or key not in SHORTHAND):
            paths |= {(key, normalise_name(name)): each for name, each in parts.items()}
        else:
            paths[key,] = value
    return paths


def _expanded(name: str, value: Any) -> Any:
    """A bare value as the settings that it stands for."""
    key = SHORTHAND.get(normalise_name(name))
    return {key: value} if key and isinstance(value, str | int | float) else value


def _set(place: Any, path: KeyPath, value: Any) -> None:
    """Keys match in any letter case. A list takes a position from 0, which a list of one does not need."""
    name, rest = path[0], path[1:]
    key: Any
    if isinstance(place, dict):
        key = lookup(name, place) or name
    elif isinstance(place, list) and name.isdecimal() and int(name) < len(place):
        key = int(name)
    elif isinstance(place, list) and (holders := [n for n, each in enumerate(place) if _holds(each, name, len(place))]):
        key, rest = holders[0], path
    else:
        raise InputError(f"there is no {'.'.join(path)} to set there. Set all of what holds it.")
    if not rest:
        place[key] = value
        return
    inner = _expanded(name, place.get(key) if isinstance(place, dict) else place[key])
    if inner is None or _is_new_kind(inner, rest[0], value):
        inner = {}
    place[key] = list(inner) if isinstance(inner, tuple) else copy.copy(inner)
    _set(place[key], rest, value)


def _is_new_kind(settings: Any, name: str, value: Any) -> bool:
    if not isinstance(settings, dict) or normalise_name(name) != "kind":
        return False
    return normalise_name(settings.get(lookup(name, settings))) != normalise_name(value)


def _holds(entry: Any, name: str, among: int) -> bool:
    """Whether a list's entry is the one meant: the only one, or the arm of this name."""
    return isinstance(entry, dict) and (among == 1 or (len(entry) == 1 and lookup(name, entry) is not None))
