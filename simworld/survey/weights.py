"""Meeting target shares: raking and quotas."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.metrics import normalise
from simworld.core.text import as_text, normalise_label, repeated, require

# For each field, each value's share: fractions, percentages or counts of people.
Margins = Mapping[str, Mapping[str, float | str]]
_Margin = tuple[np.ndarray, np.ndarray]  # a column of codes, and each code's target share


def rake(
    weights: np.ndarray, columns: Mapping[str, pd.Series], targets: Mapping[str, pd.Series], trim: float | None
) -> np.ndarray:
    """Weights with a mean of 1 that meet each field's targets, or an error that names the one furthest missed."""
    if trim is not None and trim <= 1:
        raise InputError(f"trim is the largest weight as a multiple of the mean, so it must be above 1, not {trim:g}.")
    codes = {name: _target_codes(name, columns[name], targets[name], weights) for name in targets}
    margins = [(codes[name], shares.to_numpy()) for name, shares in targets.items()]
    raked = _fit(margins, weights / weights.mean(), sweeps=2000, tolerance=1e-11, trim=trim)
    reached = {name: _shares(code, raked, len(targets[name])) for name, code in codes.items()}
    gaps = {name: (reached[name] - targets[name]).abs() for name in codes}
    worst = max(gaps, key=lambda name: gaps[name].max())
    if gaps[worst].max() > 1e-6:
        at = int(gaps[worst].argmax())
        fix = f"Raise trim above {trim:g}, or merge" if trim else "The fields overlap too much: drop one, or merge"
        raise InputError(
            f"the targets cannot be met: {worst} {targets[worst].index[at]!r} reaches {reached[worst][at]:.1%} "
            f"against a target of {targets[worst].iloc[at]:.1%}. {fix} small categories."
        )
    return raked / raked.mean()


def ipf(rows: np.ndarray, base: np.ndarray, targets: Sequence[np.ndarray], sweeps: int = 500) -> np.ndarray:
    """Weights that sum to 1, raked from `base` so that the option numbers in each column of `rows` meet its targets.

    If the targets cannot all be met, the last column's still are, as far as its options occur.
    """
    margins = list(zip(np.ascontiguousarray(rows.T), targets, strict=True))
    return normalise(_fit(margins, base, sweeps, tolerance=1e-8, trim=None))


def fill_quotas(
    weights: np.ndarray, columns: Mapping[str, pd.Series], targets: Mapping[str, pd.Series], size: int
) -> list[tuple[np.ndarray, int]]:
    """For each combination of values, its rows and how many to draw from them so that every quota is met."""
    from scipy import optimize, sparse

    codes = np.column_stack([_target_codes(name, columns[name], targets[name], weights) for name in targets])
    weights = np.where((codes < [len(shares) for shares in targets.values()]).all(axis=1), weights, 0)
    raked = rake(weights, columns, targets, None)
    rows = np.flatnonzero(raked > 0)
    cells, cell = np.unique(codes[rows], axis=0, return_inverse=True)
    ideal = np.bincount(cell, raked[rows]) * size / raked.sum()
    membership = sparse.csr_array(
        np.vstack([np.arange(len(shares))[:, None] == cells[:, n] for n, shares in enumerate(targets.values())])
    )
    quotas = np.concatenate([apportion(shares.to_numpy(), size) for shares in targets.values()])
    # Round each cell up or down. Where no such rounding meets the quotas, let cells move further.
    for slack in (0, 1, size):
        bounds = optimize.Bounds(np.maximum(np.floor(ideal) - slack, 0), np.ceil(ideal) + slack)
        constraints = optimize.LinearConstraint(membership.astype(float), quotas, quotas)
        result = optimize.milp(0.5 - ideal % 1, constraints=constraints, integrality=1, bounds=bounds)
        if result.success:
            pools = np.split(rows[np.argsort(cell, kind="stable")], np.cumsum(np.bincount(cell))[:-1])
            return list(zip(pools, np.round(result.x).astype(int).tolist(), strict=True))
    raise InputError(f"no {size} of these people can fill all the quotas at once. Raise the size or drop a quota.")


def as_shares(margins: Margins) -> dict[str, pd.Series]:
    """Targets as shares that sum to one."""
    if not margins:
        raise InputError("there are no targets. Give shares by field, such as {gender: {Female: 0.52, Male: 0.48}}.")
    targets = {}
    for name, typed in margins.items():
        text = pd.Series({as_text(label): str(share).rstrip("% ") for label, share in typed.items()}, dtype=object)
        shares = pd.to_numeric(text, errors="coerce").astype(float)
        if (bad := text[~((shares >= 0) & np.isfinite(shares))]).size:
            raise InputError(f"{name}: the target for {bad.index[0]!r} is {bad.iloc[0]!r}. Give a number, 0 or more.")
        if again := repeated(text.index, key=normalise_label):
            raise InputError(f"{name}: {listing(again)} has two targets. Keep one.")
        total = shares.sum()
        counts = total > 150 and (shares % 1 == 0).all()
        if not (counts or abs(total - 1) <= 0.021 or abs(total - 100) <= 2.1):
            raise InputError(f"{name}: the targets add up to {total:g}. They must add up to 1 or to 100.")
        targets[name] = shares / total
    return targets


def apportion(shares: np.ndarray, size: int) -> np.ndarray:
    """Whole numbers that sum to `size`, by largest remainder."""
    counts = np.floor(shares * size + 1e-9).astype(int)
    counts[np.argsort(counts - shares * size, kind="stable")[: size - counts.sum()]] += 1
    return counts


def _fit(margins: list[_Margin], weights: np.ndarray, sweeps: int, tolerance: float, trim: float | None) -> np.ndarray:
    """Iterative proportional fitting, which keeps the odds ratios between columns. The weights' scale is arbitrary.

    The code after a column's last target means no value. Those rows keep their share of the weight, and the column's
    targets hold among the rest.
    """
    for _ in range(sweeps):
        for codes, target in margins:
            current = _shares(codes, weights, len(target))
            factors = np.divide(target, current, out=np.zeros_like(current), where=current > 0)
            weights = weights * np.append(factors, 1)[codes]
        if trim is not None:
            weights = np.minimum(weights, trim * weights.mean())
        # An option that no row has loses weight in each sweep. Scaling by a power of two restores it with no rounding.
        weights = np.ldexp(weights, -np.frexp(weights.max())[1])
        gaps = (np.abs(_shares(codes, weights, len(target)) - target).max() for codes, target in margins)
        if all(gap < tolerance for gap in gaps) or not weights.any():
            break
    return weights


def _shares(codes: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    mass = np.bincount(codes, weights, minlength=count)[:count]
    return mass / (mass.sum() or 1)


def _target_codes(name: str, values: pd.Series, shares: pd.Series, weights: np.ndarray) -> np.ndarray:
    """Each person's position among the targets, or the one after the last if they have no value."""
    present = list(values[weights > 0].dropna().unique())
    for label in shares.index[shares > 0]:
        require(label, present, "person with the value", f"the targets cannot be met: {name}", key=normalise_label)
    position = {normalise_label(label): n for n, label in enumerate(shares.index)}
    if unknown := [label for label in present if normalise_label(label) not in position]:
        counts = ", ".join(f"{label!r} ({(values == label).sum():,} people)" for label in unknown[:8])
        raise InputError(f"{name}: there is no target for {counts}. Add one, which may be 0, or filter them out.")
    by_category = [position.get(normalise_label(label), len(shares)) for label in values.cat.categories]
    return np.array([*by_category, len(shares)])[values.cat.codes]
