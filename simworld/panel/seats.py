"""Seating a panel's people, who are both the voters and the candidates, and what its run stores of that."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.config import Spec
from simworld.core.errors import InputError
from simworld.minds.base import BaseMind
from simworld.panel import synthesis
from simworld.panel.mpjr import Verdict, verify
from simworld.panel.sear import Seat, checked_seats, seats, whole_weights
from simworld.panel.viewpoints import ReplySpace, Viewpoints
from simworld.store.reader import StoredRun
from simworld.store.records import Step
from simworld.store.writer import add_file
from simworld.survey.binning import banded
from simworld.survey.population import Population
from simworld.survey.subgroups import band_starts

FORMAT_VERSION = 1
_FILE = "panel"
_MOST_MINORITIES = 6
_MOST_VALUES = 20


class StoredSeat(Spec):
    """One seat of a stored panel.

    Args:
        persona: Who speaks.
        members: The part of the seat that each persona holds.
    """

    persona: int
    members: dict[int, float]


class Seating(Spec):
    """Who sits on a panel and how it is to be concluded, as its run's plan stores that.

    Args:
        version: The version of this format.
        pool: The id of the pool's run.
        included: The personas whom the question concerns.
        who: Those personas, in words.
        seats: The seats, in the order chosen.
        minorities: By label, the share of each group that is too small for a seat and has no speaker.
        map: A predicted point for each persona who is included.
        tested: How well the viewpoints were predicted on held-out prompts, in words.
        embedder: The model that embeds replies.
        judge: The entailment model that tells their stances, if any.
        quote: Whether the synthesis only quotes the voices.
        check: Whether everyone replies, so that the seats can be checked.
    """

    version: int = FORMAT_VERSION
    pool: str
    included: tuple[int, ...]
    who: str
    seats: tuple[StoredSeat, ...]
    minorities: dict[str, float]
    map: tuple[tuple[float, float], ...]
    tested: str
    embedder: str
    judge: str | None = None
    quote: bool = False
    check: bool = False

    @classmethod
    def of(cls, run: StoredRun) -> "Seating":
        if not run.plan.panel:
            raise InputError(f"run {run.id} is not a panel.")
        return cls.model_validate(run.plan.panel)


def choose_people(distances: np.ndarray, k: int, weights: np.ndarray | None) -> list[int]:
    """As `select`, but someone who alone weighs several seats' worth may hold several."""
    return [seat.candidate for seat in _seat_people(distances, k, weights)]


def verify_people(distances: np.ndarray, slate: list[int], weights: np.ndarray | None) -> Verdict:
    """As `verify`, for a slate on which someone may hold several seats."""
    matrix, owners = _with_copies(distances, len(slate), weights, slate)
    copies = [np.flatnonzero(owners == each)[slate[:n].count(each)] for n, each in enumerate(slate)]
    verdict = verify(matrix, copies, weights)
    witness = verdict.witness and verdict.witness._replace(candidate=int(owners[verdict.witness.candidate]))
    return Verdict(witness, verdict.factor)


def _seat_people(distances: np.ndarray, k: int, weights: np.ndarray | None) -> list[Seat]:
    matrix, owners = _with_copies(distances, checked_seats(k, len(distances)), weights)
    return [seat._replace(candidate=int(owners[seat.candidate])) for seat in seats(matrix, k, weights)]


def _with_copies(
    distances: np.ndarray, k: int, weights: np.ndarray | None, slate: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """A further candidacy for each seat that a person is owed alone. They come last, so a tie goes to someone new."""
    size = len(distances)
    whole = whole_weights(weights, size, k)
    more = np.maximum(k * whole // whole.sum(), np.bincount(np.array(slate, int), minlength=size) - 1).astype(int)
    owners = np.r_[np.arange(size), np.repeat(np.arange(size), more)]
    return (distances[owners] if more.any() else distances), owners


def grouping_fields(people: Population) -> pd.DataFrame:
    """The profile fields that name groups of people: numbers are put in bands, and near-unique fields left out."""
    columns = {}
    for name, values in people.profiles.items():
        values = banded(values, starts) if (starts := band_starts(people, str(name))) else values
        if values.nunique() <= _MOST_VALUES:
            columns[name] = values
    return pd.DataFrame(columns, index=people.profiles.index)


def seating_fields(
    views: Viewpoints, rows: np.ndarray, weights: np.ndarray, traits: pd.DataFrame, k: int
) -> dict[str, Any]:
    """The seats, the minorities and the map, for the personas in `rows`. The other arguments hold only those."""
    distances, slate, stored = views.distances(), [], []
    for candidate, payers, shares in _seat_people(distances, k, weights):
        members = dict(zip(rows[payers].tolist(), shares, strict=True))
        stored.append(StoredSeat(persona=rows[candidate], members=members))
        slate.append(candidate)
    return {
        "included": rows.tolist(),
        "seats": stored,
        "minorities": _minorities(traits, weights, slate, distances[slate].min(axis=0)),
        "map": views.flattened(),
    }


def _minorities(traits: pd.DataFrame, weights: np.ndarray, slate: list[int], gaps: np.ndarray) -> dict[str, float]:
    """Groups below a seat's share with no speaker among them, those with most weight far from any seat first."""
    found = []
    for name, column in traits.items():
        for value, members in column.groupby(column, observed=True).indices.items():
            share = weights[members].sum() / weights.sum()
            if 0 < share < 1 / len(slate) - 1e-9 and not np.isin(members, slate).any():
                found.append((weights[members] @ gaps[members], f"{name}: {value}", float(share)))
    return {label: share for _, label, share in sorted(found, reverse=True)[:_MOST_MINORITIES]}


def replies(run: StoredRun, question: int = 0) -> np.ndarray:
    """Each persona's open answer, or None."""
    answers, texts = run.columns(run.questions[question].items()[0], Step()), np.full(len(run.people), None, object)
    texts[answers.personas] = answers.texts
    return texts


def conclude(run: StoredRun, mind: BaseMind) -> None:
    """Once the voices have spoken: write the synthesis, and check the slate if everyone was asked."""
    seating, texts, prompt = Seating.of(run), replies(run), run.questions[0].text
    space = ReplySpace(seating.embedder, seating.judge)
    voices = {n: texts[seat.persona] for n, seat in enumerate(seating.seats, 1) if texts[seat.persona]}
    found: dict[str, Any] = {"version": FORMAT_VERSION, "synthesis": synthesis.quoted(voices), "written": False}
    values = {"question": prompt, "voices": voices}
    if voices and not seating.quote and (written := mind.compose("synthesise", [values])):
        found["fault"] = written[0].error or synthesis.fault(written[0].text, prompt, voices, space)
        if not found["fault"]:
            found |= {"synthesis": written[0].text, "written": True}
    if seating.check and len(voices) == len(seating.seats):
        rows = np.array([persona for persona in seating.included if texts[persona]])
        true = Viewpoints(space.place(prompt, texts[rows].tolist()))
        slate = np.searchsorted(rows, [seat.persona for seat in seating.seats])
        verdict = verify_people(true.distances(), slate.tolist(), run.people.weights[rows])
        if witness := verdict.witness:
            witness = witness._replace(candidate=int(rows[witness.candidate]), voters=rows[witness.voters].tolist())
        found |= {"factor": verdict.factor, "witness": witness, "rows": rows.tolist(), "map": true.flattened()}
    add_file(run.database, run.id, _FILE, json.dumps(found).encode())


def conclusion(run: StoredRun) -> dict[str, Any]:
    """What `conclude` stored. It is empty until the run has finished."""
    return json.loads(run.file(_FILE) or "{}")
