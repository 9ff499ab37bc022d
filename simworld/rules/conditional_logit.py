"""A rule for opinion change, fitted to what real people answered before and after they deliberated."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from pydantic import model_validator
from scipy import optimize

from simworld.core.errors import InputError
from simworld.core.metrics import normalise, softmax
from simworld.graphs.generators import GraphInputs, Rooms
from simworld.rules.classical import Opinions, Rule
from simworld.survey.conditions import Condition
from simworld.survey.harmonise import answers_by_id
from simworld.survey.io.survey_file import read_survey
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.survey import Survey

FORMAT_VERSION = 1
TERMS = (
    "stay",
    "stay_at_end",
    "distance",
    "other_side",
    "own",
    "room",
    "kind",
    "everyone",
    "informed",
    "favour",
    "extremity",
    "middle",
    "common",
    "common_in_kind",
)
_PRIOR = 5  # a subgroup's shares lean towards everyone's, as if it had this many more people
_PENALTY = 0.5
_LEAD_SCALE = 5  # such gaps are small, and would otherwise be penalised away


class Fitted(Rule):
    """A conditional logit over the options, which `sw.rules.fit` makes from a real event.

    No term names a question, so the rule carries over to other questions and scales. It describes a whole event and
    not one round, so its result stands from round 1 on.

    Args:
        kind: `fitted`, for a rule whose weights have been learnt already.
        version: The version of the format of `weights`.
        by: A field, such as party. The mean and shares of those with a person's own value pull that person.
        informed: A condition that picks out people, such as graduates, whose first answers foretell where all will
            move.
        weights: The coefficient of each term, by name.
    """

    kind: str = "fitted"
    version: int = FORMAT_VERSION
    by: str | None = None
    informed: Condition | None = None
    weights: dict[str, float]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.version > FORMAT_VERSION or set(self.weights) != set(TERMS):
            raise ValueError("this rule is not one that this simworld fitted. Fit it again, or upgrade simworld.")
        return self

    def check(self, people: Population) -> None:
        if self.by:
            people.column(self.by)
        people.meets_all(self.informed or {})

    def update(self, opinions: Opinions) -> np.ndarray:
        item = opinions.item
        probabilities = np.zeros((len(opinions.start), len(item.options)))
        terms = zip(TERMS, _terms(opinions, self.by, self.informed), strict=True)
        probabilities[:, item.on_scale] = softmax(np.asarray(sum(self.weights[name] * term for name, term in terms)))
        return probabilities


def fit(
    before: Survey,
    after: Survey,
    *,
    rooms: str,
    by: str | None = None,
    informed: Mapping[str, Any] | None = None,
    questions: Iterable[Question] | None = None,
    shuffle: bool = False,
) -> Fitted:
    """Fit a rule to what real people answered before and after they deliberated.

    Args:
        before: The survey of their first answers.
        after: The survey of the same people's later answers. People are matched by id, and questions by their text
            and options or by `same_as`.
        rooms: The field of `before` that says who talked together.
        by: A field, such as party. The mean and shares of those with a person's own value pull that person.
        informed: A condition that picks out people, such as graduates, whose first answers foretell where all will
            move.
        questions: The questions to learn from, by default all of `before`'s. Those with no scale are passed over.
        shuffle: Whether to deal people into the rooms at random, which shows what the real rooms add.

    Raises:
        InputError: If nobody has an answer on a scale in both surveys.
    """
    people = before.people
    network = Rooms(by=rooms, shuffle=shuffle).build(GraphInputs(people, np.zeros(len(people)), (0, "shuffled rooms")))
    cases = []
    for question in before.questions if questions is None else questions:
        if not question.kind.has_scale:
            continue
        item = question.items()[0]
        first, second = (answers_by_id(each.people, item, people.source_ids) for each in (before, after))
        start, end = np.append(item.values, np.nan)[[first, second]]
        if (rows := np.flatnonzero(~np.isnan(start + end))).size:
            opinions = Opinions(item, people, start, now=start, network=network, key=())
            terms = np.stack(np.broadcast_arrays(*_terms(opinions, by, informed)), axis=-1)
            chosen = np.searchsorted(item.values[item.on_scale], end[rows])
            cases.append((terms[rows], chosen, people.weights[rows] / people.weights.mean()))
    if not cases:
        raise InputError(
            f"nobody has an answer on a scale in both {before.name} and {after.name}. They need the same ids, and "
            "ordered questions with the same text and options."
        )

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = _PENALTY * weights @ weights / 2, _PENALTY * weights
        for terms, chosen, case_weights in cases:
            p, rows = softmax(terms @ weights), np.arange(len(chosen))
            total -= case_weights @ np.log(p[rows, chosen] + 1e-300)
            p[rows, chosen] -= 1
            gradient = gradient + np.tensordot(p * case_weights[:, None], terms, 2)
        return total, gradient

    found = optimize.minimize(loss, np.zeros(len(TERMS)), jac=True, method="L-BFGS-B")
    by_term = dict(zip(TERMS, found.x.round(6).tolist(), strict=True))
    return Fitted(by=by, informed=informed, weights=by_term)  # type: ignore[arg-type]


class FitSpec(Rule):
    """A rule to be fitted to two surveys of a real event, when the study is read.

    Args:
        kind: `fit`, to learn the rule from what real people answered before and after they deliberated.
        before: The survey file of their first answers.
        after: The survey file of the same people's later answers, with the same ids.
        rooms: The field of `before` that says who talked together.
        by: A field, such as party. The mean and shares of those with a person's own value pull that person.
        informed: A condition that picks out people, such as graduates, whose first answers foretell where all will
            move.
    """

    kind: str = "fit"
    before: str
    after: str
    rooms: str
    by: str | None = None
    informed: Condition | None = None

    def fitted(self) -> Fitted:
        """Read the two surveys and fit the rule."""
        before, after = read_survey(self.before), read_survey(self.after)
        return fit(before, after, rooms=self.rooms, by=self.by, informed=self.informed)


def _terms(opinions: Opinions, by: str | None, informed: Mapping[str, Any] | None) -> list[np.ndarray]:
    """In the order of TERMS, each as people by options, or as a row for all. Places run from -0.5 to 0.5 here."""
    item, people, start = opinions.item, opinions.people, opinions.start
    place, own = item.values[item.on_scale] - 0.5, start[:, None] - 0.5
    holds = np.isclose(own, place)
    subgroup = people.column(by).cat.codes.to_numpy(int) + 1 if by else np.zeros(len(start), int)
    counts = np.zeros((subgroup.max() + 1, len(place)))
    np.add.at(counts, subgroup, holds * (people.weights / people.weights.mean())[:, None])
    common = normalise(counts.sum(axis=0) + 0.5)
    in_subgroup = normalise(counts + _PRIOR * common)[subgroup]
    everyone = common @ place
    known = people.weights * (people.meets_all(informed or {}) & ~np.isnan(start))
    lead = known @ np.nan_to_num(start) / known.sum() - 0.5 - everyone if informed and known.any() else 0.0
    # Someone who hears nobody is taken to be in an average room, so the peer effect is their own room's pull.
    room = np.nan_to_num(opinions.network.heard_mean(start) - 0.5 - everyone)
    return [
        holds,
        holds * np.isclose(np.abs(place), 0.5),
        np.abs(own - place),
        own * place < -1e-9,
        own * place,
        room[:, None] * place,
        (in_subgroup @ place - everyone)[:, None] * place,
        everyone * place,
        lead * place * _LEAD_SCALE,
        place,
        place**2,
        np.isclose(place, 0),
        np.log(common),
        np.log(in_subgroup / common),
    ]
