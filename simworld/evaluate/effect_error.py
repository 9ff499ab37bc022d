"""The model's own error in a predicted effect, which no number of personas reduces."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simworld.minds.calibration import HUMAN_EFFECT, INFLUENCE_OF, MESSAGE_SPREAD, WORDING_SPREAD, ErrorKind, ModelError
from simworld.store.reader import StoredRun

Z = 1.959964
_SAME_SIZE = 1.25  # the most by which a run's influence may differ from the one that an error was measured at
_WHAT = {"message_error": "messages", "wording_error": "wordings"}


class KnownError(NamedTuple):
    """What is known of a run's error in effects of one kind. `measured` is None if nothing is."""

    kind: ErrorKind
    measured: ModelError | None
    source: str = ""

    @classmethod
    def of(cls, run: StoredRun, kind: ErrorKind, arms: list[str], sources: pd.Series) -> "KnownError":
        """A measured error holds only for answers that the calibrated model moved, as their `sources` show."""
        first, *others = (_error_at_its_size(calibration_of(run, arm), kind) for arm in arms)
        if not first or any(each != first for each in others) or not any("+" in str(x) for x in sources.unique()):
            return cls(kind, None)
        return cls(kind, ModelError(shared=first["shared"], own=first["own"]), first["source"])

    @property
    def basis(self) -> str:
        known = "with its measured error" if self.measured else "whose error has not been measured"
        return f"the model, {known}"

    @property
    def note(self) -> str:
        if self.measured:
            total = 100 * np.hypot(self.measured.shared, self.measured.own)
            return f"The intervals hold the model's error, which was {total:.1f} points in 100 on {self.source}."
        return (
            f"This mind's error for {_WHAT[self.kind]} has not been measured against real experiments at this "
            "influence. The sizes of its effects are therefore taken to be as uncertain as a guess at a typical real "
            "one. `simworld backtest` on a table of real experiments measures it."
        )

    def of_wording(self, effects: np.ndarray) -> np.ndarray:
        """The variance of each predicted effect of changing some words."""
        if self.measured:
            return np.full(np.shape(effects), self.measured.shared**2 + self.measured.own**2)
        return WORDING_SPREAD**2 + effects**2

    def of_messages(self, effects: np.ndarray, stretch: float) -> np.ndarray:
        """The covariance of the errors in some messages' effects. `stretch` suits it to the outcome's spread."""
        error = self.measured or MESSAGE_SPREAD
        shared, own = (stretch * error.shared) ** 2, np.full(len(effects), (stretch * error.own) ** 2)
        sizes = np.abs(effects)
        if not self.measured:
            shared, own = shared + (sizes.mean() - stretch * HUMAN_EFFECT) ** 2, own + (sizes - sizes.mean()) ** 2
        # If people are harder to move than the model thinks, messages for either side fall short. One that is
        # predicted to do little is on neither side, and that part of its error is its own.
        sides = np.clip(effects / max(sizes.mean() / 2, 1e-9), -1, 1)
        return shared * np.outer(sides, sides) + np.diag(own + shared * (1 - sides**2))

    def of_group(self, gaps: np.ndarray, stretch: float) -> np.ndarray:
        """The further variance in a group, whose effects differ from everyone's by `gaps`. No test has measured it."""
        if self.measured:
            return np.full(len(gaps), (stretch * self.measured.own) ** 2)
        return (stretch * MESSAGE_SPREAD.own) ** 2 + gaps**2


def _error_at_its_size(calibration: dict[str, Any], kind: ErrorKind) -> dict[str, Any] | None:
    error: dict[str, Any] | None = calibration.get(kind)
    then, now = (error or {}).get("influence"), calibration.get(INFLUENCE_OF[kind], 0.0)
    return error if then is None or then / _SAME_SIZE <= now <= then * _SAME_SIZE else None


def calibration_of(run: StoredRun, arm: str) -> dict[str, Any]:
    """What the run stored of the calibration of an arm's mind. It is empty if there was none."""
    own = run.plan.arm(arm)
    if own.mind or own.context is not None:
        return run.mind.get("arm_calibrations", {}).get(arm, {})
    return run.mind.get("calibration", {})
