"""Seating a panel's people, who are both the voters and the candidates, and what its run stores of that."""

import json
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.config import Spec
from simworld.core.errors import InputError
from simworld.minds.base import BaseMind
from simworld.panel import synthesis
from simworld.panel.mpjr import Verdict, verify
from simworld.panel.sear import Seat, checked_seats, seats, whole_weights
from simworld.panel.viewpoints import Space, Viewpoints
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


def seat_people(distances: np.ndarray, k: int, weights: np.ndarray | None) -> list[Seat]:
    matrix, owners = _with_copies(distances, checked_seats(k, len(distances)), weights)
    return [seat._replace(candidate=int(owners[seat.candidate])) for seat in seats(matrix, k, weights)]


def choose_people(distances: np.ndarray, k: int, weights: np.ndarray | None) -> list[int]:
    return [seat.candidate for seat in seat_people(distances, k, weights)]


def verify_people(distances: np.ndarray, slate: list[int], weights: np.ndarray | None) -> Verdict:
    matrix, owners = _with_copies(distances, len(slate), weights, slate)
    verdict = verify(
        matrix, [np.flatnonzero(owners == each)[slate[:n].count(each)] for n, each in enumerate(slate)], weights
    )
    witness = verdict.witness and verdict.witness._replace(candidate=int(owners[verdict.witness.candidate]))
    return Verdict(witness, verdict.factor)


def _with_copies(
    distances: np.ndarray, k: int, weights: np.ndarray | None, slate: list[int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A further candidacy for each seat that a person is owed alone. They come last, so a tie goes to someone new."""
    size = len(distances)
    whole = whole_weights(weights, size, k)
    more = np.maximum(k * whole // whole.sum(), np.bincount(np.array(slate or [], int), minlength=size) - 1).astype(int)
    owners = np.r_[np.arange(size), np.repeat(np.arange(size), more)]
    return (distances[owners] if more.any() else distances), owners


class StoredSeat(Spec):
    persona: int
    members: dict[int, float]  # the part of the seat that each persona holds


class Seating(Spec):
    version: int = FORMAT_VERSION
    pool: str
    included: tuple[int, ...]
    who: str  # in words
    seats: tuple[StoredSeat, ...]
    minorities: dict[str, float]
    map: tuple[tuple[float, float], ...]  # a point for each who is included
    tested: str  # how well the viewpoints were predicted on held-out prompts
    embedder: str
    judge: str | None = None
    quote: bool = False
    check: bool = False

    @classmethod
    def of(cls, run: StoredRun) -> "Seating":
        if not run.plan.panel:
            raise InputError(f"run {run.id} is not a panel.")
        return cls.model_validate(run.plan.panel)


def kinds(people: Population) -> pd.DataFrame:
    """The profile fields that name groups of people: numbers are put in bands, and near-unique fields left out."""
    columns = {}
    for name, values in people.profiles.items():
        values = banded(values, starts) if (starts := band_starts(people, str(name))) else values
        if values.nunique() <= _MOST_VALUES:
            columns[name] = values
    return pd.DataFrame(columns, index=people.profiles.index)


def seated(views: Viewpoints, rows: np.ndarray, weights: np.ndarray, traits: pd.DataFrame, k: int) -> dict[str, Any]:
    """The seats, the minorities and the map, for the personas in `rows`. The other arguments hold only those."""
    distances = views.distances()
    found = seat_people(distances, k, weights)
    slate = [seat.candidate for seat in found]
    return {
        "included": rows.tolist(),
        "seats": [
            StoredSeat(
                persona=rows[seat.candidate], members=dict(zip(rows[seat.payers].tolist(), seat.shares, strict=True))
            )
            for seat in found
        ],
        "minorities": _minorities(traits, weights, slate, distances[slate].min(axis=0)),
        "map": views.flattened().round(4).tolist(),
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
    space = Space(seating.embedder, seating.judge)
    voices = {n: texts[seat.persona] for n, seat in enumerate(seating.seats, 1) if texts[seat.persona]}
    found: dict[str, Any] = {"version": FORMAT_VERSION, "synthesis": synthesis.quoted(voices), "written": False}
    case = {"question": prompt, "voices": voices}
    for written in () if seating.quote or not voices else mind.compose("synthesise", [case]) or ():
        found["fault"] = written.error or synthesis.fault(written.text, prompt, voices, space)
        found |= {} if found["fault"] else {"synthesis": written.text, "written": True}
    if seating.check and len(voices) == len(seating.seats):
        rows = np.array([persona for persona in seating.included if texts[persona]])
        true = Viewpoints(space.place(prompt, texts[rows].tolist()))
        slate = np.searchsorted(rows, [seat.persona for seat in seating.seats])
        verdict = verify_people(true.distances(), slate.tolist(), run.people.weights[rows])
        witness = verdict.witness and verdict.witness._replace(
            candidate=int(rows[verdict.witness.candidate]), voters=rows[verdict.witness.voters].tolist()
        )
        found |= {"factor": verdict.factor, "witness": witness, "rows": rows.tolist()}
        found["map"] = true.flattened().round(4).tolist()
    add_file(run.database, run.id, _FILE, json.dumps(found).encode())


def conclusion(run: StoredRun) -> dict[str, Any]:
    """Empty until the run has finished."""
    return dict(json.loads(run.file(_FILE) or "{}"))
