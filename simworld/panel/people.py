"""Seating people, who are both the voters and the candidates. Someone who weighs several seats' worth may hold them."""

import numpy as np

from simworld.panel.electorate import checked_seats, whole_weights
from simworld.panel.proportionality import Verdict, verify
from simworld.panel.sear import Seat, seats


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
