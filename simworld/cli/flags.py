"""Reading the values of the commands' flags."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml

import simworld as sw
from simworld.core.config import Document
from simworld.core.errors import InputError
from simworld.core.overrides import dotted, override
from simworld.core.text import lookup, repeated
from simworld.datasets import DATASETS


def mind_settings(options: Namespace) -> dict[str, Any]:
    """What --model, --base-url, --fit and --set say of the mind."""
    found = settings(options) | {
        name: getattr(options, name) for name in ("model", "base_url") if getattr(options, name)
    }
    if options.fit:
        found["fit"] = [DATASETS[each]() if each in DATASETS else each for each in options.fit]
    return found


def people(options: Namespace) -> Any:
    """The population or the margins in the file that --people names, or None."""
    if not options.people:
        return None
    written = Document(Path(options.people)).data
    return sw.read_survey(options.people).people if lookup("data", written) else written


def fields(options: Namespace) -> list[str]:
    """Those that --by names."""
    return [name.strip() for each in options.by for name in each.split(",")]


def goal(options: Namespace) -> str | list[str] | None:
    """One answer alone may stand for a move along the scale, and several stand for their share."""
    return options.goal[0] if len(options.goal) == 1 and not options.share else options.goal or None


def labels(typed: str) -> list[str]:
    """They are parted by semicolons or bars if there are any, and otherwise by commas."""
    separator = next((each for each in ";|" if each in typed), ",")
    return [each.strip() for each in typed.split(separator) if each.strip()]


def settings(options: Namespace) -> dict[str, Any]:
    """What --set gives, with dots made into depth."""
    return override({}, {dotted(key): value for key, value in changes(options.set).items()})


def distinct_pairs(typed: list[str], flag: str) -> dict[str, str]:
    if again := repeated(each.partition("=")[0] for each in typed):
        raise InputError(f"{flag} names {again[0]!r} twice. Give each its own name.")
    return pairs(typed, flag)


def pairs(typed: list[str], flag: str) -> dict[str, str]:
    if invalid := [each for each in typed if "=" not in each]:
        shown = "" if re.search(r"://|header", invalid[0], re.IGNORECASE) else f", and got {invalid[0]!r}"  # a secret?
        raise InputError(f"{flag} takes KEY=VALUE{shown}.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in typed)}


def changes(typed: list[str], flag: str = "--set") -> dict[str, Any]:
    return {key: value_of(key, text) for key, text in pairs(typed, flag).items()}


def value_of(key: str, text: str) -> Any:
    """As it would be read in a study file."""
    try:
        return None if text in ("", "null") else yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise InputError(f"the value of {key} is not valid YAML. Put text that holds `: ` in quotes.") from None
