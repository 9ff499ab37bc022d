"""The simulated answers and votes added up, with intervals that follow the real data behind them."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from simworld.core.display import step
from simworld.core.errors import InputError, listing
from simworld.core.intervals import wilson
from simworld.core.metrics import effective_size, normalise
from simworld.core.text import repeated
from simworld.evaluate.answers import answers_across_replicates, choice_items, expected
from simworld.evaluate.base import ALL, endpoints
from simworld.evaluate.change import groups
from simworld.evaluate.support import FitSupport
from simworld.minds.regression.precision import Worth, expected_tv
from simworld.simulation.answers import FITTED_RULE, RULE
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.population import Population
from simworld.survey.question import Item

By = str | Sequence[str] | None

_ABSTAIN = "(abstain)"
_COLUMNS = ["arm", "round", "question", "item", "group", "option", "share", "low", "high", "drawn"]
_COLUMNS += ["n", "worth", "error", "basis", "date", "respondents"]
_SLOW = 100  # items. Adding up fewer shows no progress.


class GroupEstimate(NamedTuple):
    """One item's answers in one group."""

    arm: str
    round: int
    item: Item
    group: tuple[str, ...]  # its value of each field
    weights: np.ndarray  # of its answers, adding up to 1
    chances: np.ndarray  # its answers by options
    drawn: np.ndarray
    worth: Worth  # of this group alone
    personas: float  # their effective number, where that adds to the error, and otherwise infinity
    error: float
    basis: str | None
    date: str | None
    respondents: float
    real: np.ndarray  # their rows among the fit's people

    @property
    def label(self) -> str:
        return ", ".join(self.group) or ALL

    @property
    def shares(self) -> np.ndarray:
        return normalise(self.weights @ self.chances)

    def sizes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the mean of each column of `values`: the respondents that it is worth, and the size for its interval."""
        shares = self.shares
        worth, means = self.worth.of(0, shares, values), shares @ values
        spread = self.weights @ (self.chances @ values - means) ** 2 / np.maximum(shares @ values**2 - means**2, 1e-12)
        spread += (1 - spread) / self.personas  # a handful of personas understate their own spread
        return worth, 1 / (1 / worth + spread / self.personas)


def toplines(run: StoredRun, by: By = None) -> pd.DataFrame:
    """Each option's weighted share, at the start and in each arm's last round.

    `share` is the mean probability and `drawn` the share whose drawn answer it is. `worth` is how many real
    respondents the estimate is as good as, `respondents` how many of them are in the group, and `error` the TV by which
    such an estimate misses.
    """
    fields, rows, values = fields_of(run.people, by), [], []
    for each in estimates(run, fields, choice_items(run)):
        shares, options = each.shares, each.item.options
        worth, sizes = each.sizes(np.eye(len(options)))
        where = (each.arm, each.round, each.item.question.id, each.item.name, each.label)
        parts = zip(options, shares, *wilson(shares, sizes), each.drawn, worth.round(6), strict=True)
        rest = (each.error, each.basis, each.date, each.respondents)
        rows += [(*where, *part, len(each.weights), own, *rest) for *part, own in parts]
        values += [each.group] * len(options)
    frame = pd.DataFrame(rows, columns=_COLUMNS)
    for n, name in enumerate(() if isinstance(by, str) else fields):
        frame[f"{name}_field" if name in frame else name] = [each[n] for each in values]
    return frame


def fields_of(people: Population, by: By) -> list[str]:
    """The fields as the people spell them."""
    fields = [str(people.column(name).name) for name in ([by] if isinstance(by, str) and by else by or ())]
    if again := repeated(fields):
        raise InputError(f"`by` names {listing(again)} twice. Keep one.")
    return fields


def estimates(run: StoredRun, fields: list[str], items: list[Item]) -> list[GroupEstimate]:
    """For each item in each combination of the fields' values, at the start and in each arm's last round."""
    columns = [run.people.in_order(name) for name in fields]
    codes = np.array([each.cat.codes for each in columns], int).reshape(len(fields), len(run.people)).T
    known, cells = (codes >= 0).all(axis=1), np.full(len(run.people), -1)
    distinct = np.zeros((1, 0), int)
    distinct, cells[known] = np.unique(codes[known], axis=0, return_inverse=True) if fields else (distinct, 0)
    labels = [tuple(each.cat.categories[n] for each, n in zip(columns, row, strict=True)) for row in distinct]
    support, ends, found = FitSupport(run, fields), endpoints(run), list[GroupEstimate]()
    total = len(ends) * len(items)
    with threadpool_limits(1, "blas"), step("Adding up the answers", total if total >= _SLOW else 0) as advance:
        for (arm, round), item in product(ends, items):
            found += _in_groups(run, support, arm, round, item, cells, labels)
            advance(1)
    return found


def _in_groups(
    run: StoredRun,
    support: FitSupport,
    arm: str,
    round: int,
    item: Item,
    cells: np.ndarray,
    labels: list[tuple[str, ...]],
) -> Iterator[GroupEstimate]:
    answers = answers_across_replicates(run, item, arm, round)
    by_draws = item.question.kind.rests_on_draws or (answers["status"] != OK).any()
    answers = answers[(answers["status"] == OK) & (answers["weight"] > 0) & (cells[answers["persona"]] >= 0)]
    if answers.empty:
        return
    personas, weights = answers["persona"].to_numpy(), answers["weight"].to_numpy()
    present, group = np.unique(cells[personas], return_inverse=True)
    members = sparse.csr_array((weights, (personas, group)), (len(cells), len(present)))
    chances, drawn = expected(item, answers), expected(item, answers, drawn=True)
    about, respondents = run.mind["questions"].get(item.question.id, {}), support.respondents(item, members)
    rests_on = run.basis.get(item.question.id)
    # Nothing real stands behind what talk, forms or recall do to an answer, so those have no interval.
    moved = round or run.plan.forms or run.plan.recall
    worth = Worth.alike(np.full(len(present), np.nan), len(item.options)) if moved else support.worth(item, members)
    for n, rows in enumerate(np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])):
        own, size = normalise(weights[rows]), np.inf
        if run.people.sampled or by_draws:
            size = effective_size(np.bincount(np.unique(personas[rows], return_inverse=True)[1], own))
        error, basis = np.nan if moved else support.tested_error(about), rests_on
        if support.is_exact(item):
            shares = normalise(own @ chances[rows])
            error = expected_tv(shares, worth.of(n, shares, np.eye(len(shares))))
        real = np.zeros(0, int) if respondents is None else respondents[:, [n]].nonzero()[0]
        count = np.nan if respondents is None else len(real)
        if basis == about.get("basis"):  # otherwise it says already that forms moved the answers
            if movers := _movers(answers["source"].iloc[rows]) if moved else "":
                basis = f"what {movers} made of the start"
            elif support.narrows and respondents is not None:
                basis = f"{basis}; {count:,} in this group"
            elif support.is_blind and about.get("answers"):
                basis = f"{basis}, fitted without this field"
        parts = own, chances[rows], normalise(own @ drawn[rows]), Worth(worth.basis, worth.sizes[[n]]), size, error
        yield GroupEstimate(arm, round, item, labels[present[n]], *parts, basis, about.get("date"), count, real)


def _movers(sources: pd.Series) -> str:
    """What took these answers away from where real ones put them, if anything did."""
    found = {
        "the model" if "+" in each else "the rule" if each in (RULE, FITTED_RULE) else "" for each in sources.unique()
    }
    return " and ".join(sorted(found - {""}))


def count_votes(run: StoredRun) -> pd.DataFrame:
    """One person, one vote, whatever the survey weights. An option wins with more votes than any other."""
    votes = run.query("SELECT * FROM v_votes WHERE run_id = :run_id").rename(columns={"question_id": "question"})
    if votes.empty:
        raise InputError(
            f"run {run.id} has no closing vote. That takes `vote: true`, a finished run and someone left to vote."
        )
    rooms = pd.concat(
        part.assign(group=groups(run, str(arm))[part["replicate"], part["persona_id"]] + 1)
        for arm, part in votes.groupby("arm", sort=False)
    )
    keys = ["question", "arm", "replicate", "group"]
    both = pd.concat([rooms.assign(group=ALL), rooms.sort_values("group").astype({"group": str})])
    table = both.fillna({"vote": _ABSTAIN}).groupby([*keys, "vote"], sort=False).size().reset_index(name="votes")
    table["cast"] = table["votes"].where(table["vote"] != _ABSTAIN)
    cast = table.groupby(keys, sort=False)["cast"]
    table["share"], table["wins"] = table["cast"] / cast.transform("sum"), cast.rank(ascending=False) == 1
    table["cell"] = cast.ngroup()
    table = table.sort_values(["cell", "cast"], ascending=[True, False], ignore_index=True)
    return table.drop(columns=["cast", "cell"])
