"""Settings typed as KEY=VALUE."""

from typing import Any

import yaml

from simworld.core.errors import InputError


def pairs(typed: list[str], flag: str) -> dict[str, str]:
    if strays := [each for each in typed if "=" not in each]:
        raise InputError(f"{flag} takes KEY=VALUE, and got {strays[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in typed)}


def value_of(key: str, text: str) -> Any:
    """As it would be read in a study file."""
    try:
        return None if text in ("", "null") else yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(f"the value of {key} is not valid YAML. Put text that holds `: ` in quotes.") from None


def changes(typed: list[str], flag: str = "--set") -> dict[str, Any]:
    return {key: value_of(key, text) for key, text in pairs(typed, flag).items()}
