"""Conditions on profiles and answers, for filters and skip logic."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator

from simworld.core.errors import InputError
from simworld.core.text import as_text, normalise_label, require


def _as_wanted(value: Any) -> Any:
    if isinstance(value, Mapping):
        bounds = {str(key).lower(): bound for key, bound in value.items()}
        if not bounds or not bounds.keys() <= {"min", "max"}:
            raise ValueError("a range takes `min`, `max` or both.")
        return {key: float(bound) for key, bound in bounds.items()}
    many = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(as_text, value)) if many else (as_text(value),)


def _not_empty(condition: dict[str, Any]) -> dict[str, Any]:
    if not condition:
        raise ValueError("a condition needs a name and its values, such as {party: Democrat}.")
    return condition


# A name's wanted labels, any of which will do, or a numeric range.
Wanted = Annotated[tuple[str, ...] | dict[str, float], BeforeValidator(_as_wanted)]
# Every name in a condition must hold.
Condition = Annotated[dict[str, Wanted], AfterValidator(_not_empty)]


def holds(name: str, values: pd.Series, wanted: Any) -> np.ndarray:
    """Which values are wanted. An unknown label is an error, since it is usually a typo."""
    wanted = _as_wanted(wanted)
    if isinstance(wanted, dict):
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        if (labelled := values[numbers.isna() & values.notna()]).size:
            raise InputError(f"{name} holds labels such as {labelled.iloc[0]!r}, so list the wanted ones, not a range.")
        return numbers.between(wanted.get("min", -np.inf), wanted.get("max", np.inf)).to_numpy(bool)
    if pd.api.types.is_float_dtype(values):
        numbers = pd.to_numeric(pd.Series(wanted), errors="coerce")
        if numbers.isna().any():
            raise InputError(f"{name} is a number, so give numbers or a range such as {{min: 1}}.")
        return values.isin(numbers).to_numpy(bool)
    labels = [require(label, values.cat.categories, "value", name, key=normalise_label) for label in wanted]
    return values.isin(labels).to_numpy(bool)


def described(condition: Mapping[str, Any]) -> str:
    """A condition in words that can follow "those whose"."""

    def values(wanted: Any) -> str:
        if isinstance(wanted, dict):
            return " and ".join(f"at {'least' if key == 'min' else 'most'} {bound:g}" for key, bound in wanted.items())
        return " or ".join(wanted)

    return " and whose ".join(f"{name} is {values(_as_wanted(wanted))}" for name, wanted in condition.items())
