"""How much real data speaks for a group of a run's personas. Their own number does not come into it."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from simworld.core.text import lookup, normalise_label
from simworld.minds.regression.coverage import choices, question_coverage
from simworld.minds.regression.features import LEVELS
from simworld.minds.regression.parameters import Parameters
from simworld.minds.regression.precision import Precision, Worth
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import aligned, normalised_labels
from simworld.survey.population import Population
from simworld.survey.question import Item
from simworld.survey.rankings import with_whole_rankings
from simworld.survey.subgroups import Subgroups, cross_tabulate

_MOST_UNSEEN = 0.05  # the share of personas who may have a value that the fit has not learned
_PRECISIONS: WeakKeyDictionary[StoredRun, Precision | None] = WeakKeyDictionary()


class FitSupport:
    """For the groups of some fields. Each method's `members` is personas by groups, and holds their weights."""

    def __init__(self, run: StoredRun, by: list[str]) -> None:
        if run not in _PRECISIONS:
            _PRECISIONS[run] = _precision_of(run)
        self._run, self._by, self._precision = run, by, _PRECISIONS[run]
        self._factors = self._precision.factors(by) if self._precision else None

    @property
    def narrows(self) -> bool:
        """Whether a group is only some of the kinds of people that the fit has."""
        return bool(self._factors)

    def is_exact(self, item: Item) -> bool:
        """Whether the item's error follows from the fit itself, and not from a test on other questions."""
        return bool(self._precision and self._precision.knows(item))

    def tested_error(self, about: dict[str, Any]) -> float:
        """The TV that the mind's test of itself found in such groups, or NaN."""
        return np.nan if len(self._by) > 1 else _measured(about, *self._by).get("tv", np.nan)

    @property
    def is_blind(self) -> bool:
        """Whether the groups are of a field that the fit knows nothing of."""
        return bool(self._precision) and self._factors is None and not all(lookup(x, self._fields) for x in self._by)

    def respondents(self, item: Item, members: sparse.csr_array) -> sparse.csc_array | None:
        """The fit's people by groups: who answered, and is of the group. None if that is unknown."""
        kind = self._run.mind["questions"].get(item.question.id, {}).get("kind")
        if self._precision is None or self._factors is None or kind not in ("known", "reworded", "piloted"):
            return None
        return sparse.csc_array(self._precision.respondents(item, members, self._factors))

    def worth(self, item: Item, members: sparse.csr_array) -> Worth:
        """How many real respondents each group's shares are as good as, or NaN if that is unknown."""
        about, unknown = self._run.mind["questions"].get(item.question.id, {}), np.full(members.shape[1], np.nan)
        if not self.is_exact(item):
            if len(self._by) > 1:  # these were tested in one field's groups at a time
                return Worth.alike(unknown, len(item.options))
            weights = (each.toarray().ravel() for each in sparse.csr_matrix(members.T))
            return Worth.alike(np.array([self._tested_worth(item, about, each) for each in weights]), len(item.options))
        assert self._precision
        if self._factors is None or not (about.get("updated", True) and about.get("only", True)):
            return Worth.alike(unknown, len(item.options))
        worth, people = self._precision.worth(item, members, self._factors), self._run.people
        doubtful = self._unseen_in_few_levels.copy()
        for name, labels in about.get("unmatched", {}).items():
            if lookup(name, self._factors):
                doubtful |= np.isin(normalised_labels(people.column(name)), list(map(normalise_label, labels)))
        if only := about.get("only"):
            if not lookup(only["field"], people.profiles):
                return Worth.alike(unknown, len(item.options))
            labels = normalised_labels(aligned(people, only["field"], self._fit))
            doubtful |= ~np.isin(labels, list(map(normalise_label, only["values"])))
        worth.sizes[members.T @ doubtful > _MOST_UNSEEN * members.sum(axis=0)] = np.nan
        return worth

    @cached_property
    def _unseen_in_few_levels(self) -> np.ndarray:
        """An area that the fit lacks is no reason for doubt, since the interval allows for it."""
        assert self._precision
        return self._unseen(but=self._precision.areas)

    @cached_property
    def _fit(self) -> Population:
        assert self._run.fit
        return self._run.fit.people

    @cached_property
    def _fields(self) -> list[str]:
        return [name for name in self._fit.profiles if lookup(name, self._run.people.profiles)]

    @cached_property
    def _groups(self) -> tuple[Subgroups, np.ndarray, np.ndarray]:
        """One field's groups at a time, with their members among the fit's people and among the personas."""
        groups = Subgroups.of(self._fit, self._fields, least=1, most=LEVELS)
        return groups, groups.members(self._fit), groups.members(self._run.people)

    @cached_property
    def _unseen_in_any(self) -> np.ndarray:
        return self._unseen(but=[])

    def _unseen(self, but: list[str]) -> np.ndarray:
        """The personas with a value that the fit has not learned."""
        (groups, _, personas), people = self._groups, self._run.people
        unseen = np.zeros(len(people), bool)
        for name in (name for name in self._fields if name not in but):
            own = groups.within(name)
            if len(own) >= LEVELS and not lookup(name, self._by):
                continue
            known = personas[own].any(axis=0)
            if not len(own):  # a field with one value has no groups
                ours = normalised_labels(aligned(people, name, self._fit))
                known = np.isin(ours, normalised_labels(self._fit.profiles[name]))
            unseen |= ~known & people.column(name).notna().to_numpy()
        return unseen

    def _tested_worth(self, item: Item, about: dict[str, Any], weights: np.ndarray) -> float:
        """For a new or published question, and for any in a run of the first releases. `weights` are one group's."""
        run = self._run
        if "blind" in about and (about["kind"] == "published" or not run.fit or "forecaster" in about):
            return self._without_respondents(about, weights)
        if run.fit is None or not (about.get("answers") or about.get("worth")):
            return np.nan
        if not all(lookup(name, self._fields) for name in (*run.people.chosen_by, *self._by)):
            return np.nan  # the fit cannot tell these people from the rest, so its error in them is unknown
        if weights @ self._unseen_in_any > _MOST_UNSEEN * weights.sum():
            return np.nan
        fit, (groups, members, personas) = self._fit, self._groups
        wanted, real = personas @ weights / weights.sum(), members @ fit.weights / fit.weights.sum()
        if about["kind"] == "new":
            like_everyone = np.abs(wanted - real).max() < 0.1
            if self._by and "fields" in about:
                return _measured(about, *self._by).get("worth", np.nan)
            return float(about["worth"] if like_everyone else min(about["worth"], about.get("group_worth", np.inf)))
        if not (source := question_coverage(fit, item.question).source):
            return np.nan
        given = choices(fit, item, source) >= 0
        if about["kind"] != "piloted":  # only those whom the skip logic let through are being estimated
            real = members @ (fit.weights * given) / (fit.weights @ given)
        sizes = cross_tabulate(members, fit.weights, given[:, None]).sizes
        answered = sizes * min(1, given.sum() / about["design_effect"] / sizes[0])
        # The further the personas are from the fit's make-up, the fewer respondents speak for them: for one group
        # alone, only its own. `strength` is what the other groups and answers were found to add to those.
        excess = (wanted - real) ** 2 / (answered + about.get("strength", 1))
        worst = max((excess[groups.within(field)].sum() for field in groups.fields), default=0)
        return float(1 / (1 / (answered[0] * about.get("gain", 1)) + worst))

    @cached_property
    def _shared_by_all(self) -> list[str]:
        return [name for name, values in self._run.people.profiles.items() if values.nunique() == 1]

    def _without_respondents(self, about: dict[str, Any], weights: np.ndarray) -> float:
        """For shares that are published or forecast. People who are all in one group have that group's error."""
        people, sizes = self._run.people, []
        for name in (*self._shared_by_all, *self._by):
            blind = about["blind"].get(lookup(name, about["blind"]))
            if blind is not None and (not blind or weights @ people.column(name).isin(blind) > 0):
                return np.nan
            sizes.append(_measured(about, name).get("worth", np.nan))
        if not all(lookup(name, people.profiles) for name in people.chosen_by):
            return np.nan  # they were picked by something that no share tells apart
        return float(np.min(sizes) if sizes else about.get("worth", np.nan))


def _precision_of(run: StoredRun) -> Precision | None:
    if not (run.fit and (data := run.file("parameters"))):
        return None
    parameters = Parameters.from_bytes(data)
    fit = with_whole_rankings(run.fit) if parameters.features[0].multilevel else run.fit
    return Precision(fit.people, run.people, parameters)


def _measured(about: dict[str, Any], by: str | None = None) -> dict[str, float]:
    """A question's `tv` and `worth` among everyone or in one field's groups, as far as they are known."""
    if by and "fields" in about:
        return dict(about["fields"].get(lookup(by, about["fields"]), {}))
    return {name: about[key] for name in ("tv", "worth") if (key := f"group_{name}" if by else name) in about}
