"""Factorial vignettes: the versions of a text that its attributes make."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from simworld.core.errors import InputError
from simworld.core.random import seed_for
from simworld.core.text import as_text, repeated, require
from simworld.evaluate.vignettes import dummies
from simworld.experiments.message_test import MOST_TEXTS, reading_settings

_SLOT = re.compile(r"\{\s*([^{}]+?)\s*\}")
_VERSIONS = 64
_ATTEMPTS = 100  # at a sample that tells all the levels apart


def vignette_settings(
    text: str, attributes: Mapping[str, Sequence[Any]], size: int | None, seed: int, scoring: Mapping[str, Any]
) -> dict[str, Any]:
    """The keywords of the deliberation that is a vignette experiment."""
    levels = {str(name): _levels(name, each) for name, each in attributes.items()}
    slots = {slot: require(slot, levels, "attribute", "the vignette") for slot in _SLOT.findall(text)}
    if unused := [name for name in levels if name not in slots.values()]:
        raise InputError(f"the vignette has no place for the attribute {unused[0]!r}. Write {{{unused[0]}}} in it.")
    if not levels:
        raise InputError('a vignette needs attributes, as in {"age": [25, 60]} for a text that holds {age}.')
    versions = {f"version {number}": each for number, each in enumerate(_versions(levels, size, seed), 1)}

    def filled(version: Mapping[str, str]) -> str:
        return _SLOT.sub(lambda slot: version[slots[slot[1]]], text)

    texts = {name: filled(each) for name, each in versions.items()}
    return reading_settings(texts, "vignettes", {"attributes": levels, "versions": versions, **scoring})


def _levels(name: str, given: Sequence[Any]) -> list[str]:
    levels = [] if isinstance(given, str | int | float) else [as_text(each) for each in given]
    if len(levels) < 2 or repeated(levels):
        raise InputError(f"the attribute {name!r} needs a list of at least two different levels.")
    return levels


def _versions(levels: Mapping[str, list[str]], size: int | None, seed: int) -> list[dict[str, str]]:
    """Every combination, or a sample in which each attribute's levels are about equally common."""
    terms = 1 + sum(len(each) - 1 for each in levels.values())
    wanted, whole = max(_VERSIONS, 2 * terms) if size is None else size, math.prod(map(len, levels.values()))
    if not min(terms + 1, whole) <= wanted <= MOST_TEXTS:
        raise InputError(f"these attributes need from {min(terms + 1, whole):,} to {MOST_TEXTS:,} `versions`.")
    if whole <= wanted:
        return [dict(zip(levels, each, strict=True)) for each in product(*levels.values())]
    rng = np.random.default_rng(seed_for(seed, "vignettes"))
    for _ in range(_ATTEMPTS):
        columns = [rng.permutation(np.resize(each, wanted)).tolist() for each in levels.values()]
        versions = [dict(zip(levels, each, strict=True)) for each in zip(*columns, strict=True)]
        if np.linalg.matrix_rank(dummies(levels, versions)) == terms:
            return versions
    raise InputError(f"{wanted} versions are too few to tell these attributes apart. Raise `versions`.")
