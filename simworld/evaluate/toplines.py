"""The simulated answers and votes added up, with intervals that follow the real data behind them."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import wilson
from simworld.core.metrics import effective_size, normalise
from simworld.core.text import lookup
from simworld.evaluate.answers import answers_across_replicates, choice_items, expected
from simworld.evaluate.base import ALL, endpoints
from simworld.evaluate.change import groups
from simworld.minds.regression.coverage import choices, question_coverage
from simworld.minds.regression.features import LEVELS
from simworld.minds.regression.precision import sample_size
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.harmonise import aligned, normalised_labels
from simworld.survey.question import Item
from simworld.survey.subgroups import Subgroups, cross_tabulate

_MOST_UNSEEN = 0.05  # the share of personas who may have a value that the fit has not learned
_ABSTAIN = "(abstain)"
_COLUMNS = ["arm", "round", "question", "item", "group", "option", "share", "low", "high", "drawn"]
_COLUMNS += ["n", "worth", "error", "basis", "date"]


def toplines(run: StoredRun, by: str | None = None) -> pd.DataFrame:
    """Each option's weighted share, at the start and in each arm's last round.

    `share` is the mean probability and `drawn` the share whose drawn answer it is. `worth` is how many real
    respondents the estimate is as good as, and `error` the TV that the mind's test of itself found.
    """
    labels = run.people.column(by) if by else pd.Series([ALL] * len(run.people), dtype="category")
    support, rows = _FitSupport(run, by), []
    for (arm, round), item in product(endpoints(run), choice_items(run)):
        answers = answers_across_replicates(run, item, arm, round)
        by_draws = item.question.kind.rests_on_draws or (answers["status"] != OK).any()
        answers = answers[(answers["status"] == OK) & (answers["weight"] > 0)]
        codes = labels.cat.codes.to_numpy()[answers["persona"]]
        about = run.mind["questions"].get(item.question.id, {})
        # Nothing real stands behind what talk, forms or recall do to an answer, so those have no interval.
        moved = round or run.plan.forms or run.plan.recall
        error = np.nan if moved else _measured(about, by).get("tv", np.nan)
        for code in np.unique(codes[codes >= 0]):
            part = answers[codes == code]
            weights, chances = part["weight"].to_numpy(), expected(item, part)
            share, drawn = normalise(weights @ chances), normalise(weights @ expected(item, part, drawn=True))
            worth = np.nan if moved else support.worth(item, part)
            spread = normalise(weights) @ (chances - share) ** 2 / np.maximum(share * (1 - share), 1e-12)
            personas = np.inf
            if run.people.sampled or by_draws:
                personas = effective_size(np.bincount(part["persona"], weights))
                spread += (1 - spread) / personas  # a handful of personas understate their own spread
            low, high = wilson(share, 1 / (1 / worth + spread / personas))
            where = (arm, round, item.question.id, item.name, labels.cat.categories[code])
            rest = (len(part), worth, error, about.get("basis"), about.get("date"))
            rows += [(*where, *row, *rest) for row in zip(item.options, share, low, high, drawn, strict=True)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _measured(about: dict[str, Any], by: str | None) -> dict[str, float]:
    """A question's `tv` and `worth` among everyone or in one field's groups, as far as they are known."""
    if by and "fields" in about:
        return dict(about["fields"].get(lookup(by, about["fields"]), {}))
    return {name: about[key] for name in ("tv", "worth") if (key := f"group_{name}" if by else name) in about}


class _FitSupport:
    """How much real data speaks for some personas. Their number does not come into it."""

    def __init__(self, run: StoredRun, by: str | None) -> None:
        self._run, self._by, self._fit = run, by, run.fit.people if run.fit else None
        self._answered: dict[str, np.ndarray] = {}
        if self._fit is None:
            return
        fields = [name for name in self._fit.profiles if lookup(name, run.people.profiles)]
        if not all(lookup(name, fields) for name in (*run.people.chosen_by, by) if name):
            self._fit = None  # the fit cannot tell these people from the rest, so its error in them is unknown
            return
        self._groups = Subgroups.of(self._fit, fields, least=1, most=LEVELS)
        self._members, self._personas = self._groups.members(self._fit), self._groups.members(run.people)
        self._unseen = np.zeros(len(run.people), bool)  # those with a value that the fit has not learned
        for name in fields:
            own = self._groups.within(name)
            if len(own) >= LEVELS and not lookup(name, [by or ""]):
                continue
            known = self._personas[own].any(axis=0)
            if not len(own):  # a field with one value has no groups
                ours = normalised_labels(aligned(run.people, name, self._fit))
                known = np.isin(ours, normalised_labels(self._fit.profiles[name]))
            self._unseen |= ~known & run.people.column(name).notna().to_numpy()

    def worth(self, item: Item, answers: pd.DataFrame) -> float:
        """How many real respondents the share among these personas is as good as, or NaN if that is unknown."""
        about = self._run.mind["questions"].get(item.question.id, {})
        if "blind" in about and (about["kind"] == "published" or not self._run.fit or "forecaster" in about):
            return self._without_respondents(about, answers)
        if self._fit is None or not (about.get("answers") or about.get("worth")):
            return np.nan
        fit, weights = self._fit, answers["weight"].to_numpy()
        if weights @ self._unseen[answers["persona"]] > _MOST_UNSEEN * weights.sum():
            return np.nan
        wanted = self._personas[:, answers["persona"]] @ weights / weights.sum()
        real = self._members @ fit.weights / fit.weights.sum()
        if about["kind"] == "new":
            like_everyone = np.abs(wanted - real).max() < 0.1
            if self._by and "fields" in about:
                return _measured(about, self._by).get("worth", np.nan)
            return float(about["worth"] if like_everyone else min(about["worth"], about.get("group_worth", np.inf)))
        source = question_coverage(fit, item.question).source
        assert source
        given = choices(fit, item, source) >= 0
        if about["kind"] != "piloted":  # only those whom the skip logic let through are being estimated
            real = self._members @ (fit.weights * given) / (fit.weights @ given)
        if item.key not in self._answered:
            sizes = cross_tabulate(self._members, fit.weights, given[:, None]).sizes
            self._answered[item.key] = sizes * min(1, given.sum() / about["design_effect"] / sizes[0])
        gain, answered = about.get("gain", 1), self._answered[item.key]
        return float(sample_size(self._groups, real, answered, wanted, gain, about.get("strength", 1)))

    def _without_respondents(self, about: dict[str, Any], answers: pd.DataFrame) -> float:
        """For shares that are published or forecast. People who are all in one group have that group's error."""
        people, weights = self._run.people.take(answers["persona"].to_numpy()), answers["weight"].to_numpy()
        everyone = self._run.people
        fields = [name for name in everyone.profiles if everyone.column(name).nunique() == 1]
        sizes = []
        for name in (*fields, *([self._by] if self._by else [])):
            blind = about["blind"].get(lookup(name, about["blind"]))
            if blind is not None and (not blind or weights @ people.column(name).isin(blind) > 0):
                return np.nan
            sizes.append(_measured(about, name).get("worth", np.nan))
        if not all(lookup(name, everyone.profiles) for name in everyone.chosen_by):
            return np.nan  # they were picked by something that no share tells apart
        return float(np.min(sizes) if sizes else about.get("worth", np.nan))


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
