"""The cells of banner tables: each option's share, the nets and the mean, in the total and under each banner."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.intervals import wilson
from simworld.core.metrics import normalise
from simworld.core.text import as_text, normalise_label
from simworld.evaluate.answers import choice_items
from simworld.evaluate.toplines import GroupEstimate, estimates, fields_of
from simworld.minds.regression.coverage import question_coverage
from simworld.store.reader import StoredRun
from simworld.survey.binning import bin_of, limits
from simworld.survey.codebook import Coding
from simworld.survey.harmonise import coding_of
from simworld.survey.question import Item

Banners = str | Sequence[str | Sequence[str]]
Nets = Mapping[str, Sequence[str]]

TOTAL = "Total"
_LEAST = 5  # respondents, to tell where in its bins a group lies
_COLUMNS = ["arm", "round", "question", "item", "banner", "group", "kind", "row", "value", "low", "high", "worth"]
_COLUMNS += ["respondents", "personas", "basis"]


def banners_of(run: StoredRun, by: Banners) -> list[list[str]]:
    """Each banner's fields, as the run's people spell them."""
    found = (tuple(fields_of(run.people, each)) for each in ([by] if isinstance(by, str) else by))
    return [list(each) for each in dict.fromkeys(found) if each]


def cells(run: StoredRun, by: Banners, questions: str | Sequence[str], nets: Nets | None) -> pd.DataFrame:
    """A row for each cell of the tables."""
    ids = {run.questions[id].id for id in ([questions] if isinstance(questions, str) else questions)}
    items = [item for item in choice_items(run) if not ids or item.question.id in ids]
    if written := ids - {item.question.id for item in items}:
        raise InputError(f"{listing(sorted(written))} is an open question, which has no shares to put in a table.")
    sums = {item.key: _nets(item, nets) for item in items}
    if unused := [name for name in nets or () if not any(name in each for each in sums.values())]:
        raise InputError(f"the net {listing(unused)} must list options of one single-choice question. Check them.")
    sources = [run.people, *([run.fit.people] if run.fit else [])]
    scores, rows = {item.key: _scores(item, coding_of(item.question, sources)) for item in items}, []
    for fields in ([], *banners_of(run, by)):
        for each in estimates(run, fields, items):
            item = each.item
            where = (
                each.arm,
                each.round,
                item.question.id,
                item.name,
                " × ".join(fields),
                each.label if fields else TOTAL,
            )
            about = (each.respondents, round(len(each.weights) / run.plan.replicates), each.basis)
            rows += [
                (*where, *row, *about) for row in (*_shares(each, sums[item.key]), *_mean(run, each, *scores[item.key]))
            ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _nets(item: Item, nets: Nets | None) -> dict[str, np.ndarray]:
    """By name, which options each adds up."""
    if not item.question.kind.one_choice:
        return {}
    if nets is None:
        scale = list(compress(item.options, item.on_scale))
        ends = (scale[:2], scale[-2:]) if item.ordered and len(scale) >= 4 else ()
        nets = {f"Net: {' + '.join(end)}": end for end in ends}
    own = list(map(normalise_label, item.options))
    wanted = {name: set(map(normalise_label, [each] if isinstance(each, str) else each)) for name, each in nets.items()}
    return {name: np.isin(own, list(labels)) for name, labels in wanted.items() if labels and labels <= set(own)}


def _scores(item: Item, coding: Coding) -> tuple[str, np.ndarray]:
    """The name of an item's mean and each option's number in it. On a scale those are the source's codes, or 1 up."""
    kind = item.question.kind
    if not kind.has_shares:
        return "Mean" if kind.is_number else "Mean rank", item.values
    values = np.full(len(item.options), np.nan)
    if not item.ordered:
        return "", values
    scale = list(compress(item.options, item.on_scale))
    amounts = Coding.of({label: label for label in scale}).numbers(scale)
    codes = amounts or coding.numbers(scale)
    steady = amounts or (codes and len(set(np.diff(codes))) == 1)
    values[item.on_scale] = numbers = codes if codes and steady else [n + 1.0 for n in range(len(scale))]
    return f"Mean ({as_text(numbers[0])} = {scale[0]}, {as_text(numbers[-1])} = {scale[-1]})", values


def _shares(each: GroupEstimate, nets: dict[str, np.ndarray]) -> Iterator[tuple[object, ...]]:
    item, kind = each.item, each.item.question.kind
    if not kind.has_shares:
        return
    rows = [("share", label) for label in item.options] + [("net", name) for name in nets]
    values = np.column_stack([np.eye(len(item.options)), *nets.values()])
    if item.name:  # of a multi-select's option, only the share who tick it
        rows, values = [("share", item.name)], values[:, 1:]
    shares, (worth, sizes) = each.shares @ values, each.sizes(values)
    for row, *numbers in zip(rows, shares, *wilson(shares, sizes), worth, strict=True):
        yield *row, *numbers


def _mean(run: StoredRun, each: GroupEstimate, name: str, values: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Among those who gave an answer on the scale."""
    on, shares = ~np.isnan(values), each.shares
    if not (name and shares[on].sum() > 0):
        return
    mean = shares[on] @ values[on] / shares[on].sum()
    deviations = np.where(on, values - mean, 0) / shares[on].sum()
    (worth,), (size,) = each.sizes(deviations[:, None])
    # As in Wilson's interval, a few who all agree leave room for others who do not.
    variance = (shares * size + 2 / len(shares)) @ deviations**2 / (size + 2) / size
    ends = values[on].min(), values[on].max()
    if each.item.question.kind.is_number:
        shift, more = _within_bins(run, each, size)
        mean, variance, ends = mean + shift, variance + more, limits(each.item.question)
    low, high = np.clip(mean + 1.96 * np.sqrt(variance) * np.array([-1, 1]), *ends)
    yield "mean", f"{each.item.name}: {name.lower()}" if each.item.name else name, mean, low, high, worth


def _within_bins(run: StoredRun, each: GroupEstimate, size: float) -> tuple[float, float]:
    """How far a group's numbers lie above the means of their bins, and the variance of that.

    The bins are everyone's, so the top one hides how far above the rest a rich group's incomes are. The group's own
    respondents tell that, as far as it is beyond their sampling error.
    """
    question = each.item.question
    variance = each.shares @ [np.var(inside) for inside in question.bins] / size
    if not run.fit or len(each.real) < _LEAST or not (source := question_coverage(run.fit.people, question).source):
        return 0, variance
    numbers = np.clip(run.fit.people.recorded[source.id][each.real], *limits(question))
    gaps, weights = numbers - each.item.values[bin_of(question, numbers)], normalise(run.fit.people.weights[each.real])
    gap = weights @ gaps
    noise = weights**2 @ (gaps - gap) ** 2
    return gap * gap**2 / (gap**2 + noise or 1), max(variance, noise)
