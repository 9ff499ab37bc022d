"""The model's own error in a predicted effect, which no number of personas reduces."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simworld.minds.calibration import HUMAN_EFFECT, MESSAGE_SPREAD, WORDING_SPREAD, ErrorKind, ModelError
from simworld.store.reader import StoredRun

Z = 1.959964
_WHAT = {"message_error": "messages", "wording_error": "wordings"}


class KnownError(NamedTuple):
    """What is known of a run's error in effects of one kind. `measured` is None if nothing is."""

    kind: ErrorKind
    measured: ModelError | None
    source: str = ""

    @classmethod
    def of(cls, run: StoredRun, kind: ErrorKind, arms: list[str], sources: pd.Series) -> "KnownError":
        """A measured error holds only for answers that the calibrated model moved, as their `sources` show."""
        first, *others = (calibration_of(run, arm).get(kind) for arm in arms)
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
            f"This mind's error for {_WHAT[self.kind]} has not been measured against real experiments. The intervals "
            "take its predictions to know nothing, and reach as far as real effects do. `simworld backtest` on a table "
            "of real experiments measures it."
        )

    def of_wording(self, effects: np.ndarray) -> np.ndarray:
        """The variance of each predicted effect of changing some words."""
        if self.measured:
            return np.full(np.shape(effects), self.measured.shared**2 + self.measured.own**2)
        return WORDING_SPREAD**2 + effects**2

    def of_messages(self, effects: np.ndarray, stretch: float) -> np.ndarray:
        """The covariance of the errors in some messages' effects. `stretch` suits it to the outcome's spread."""
        error = self.measured or MESSAGE_SPREAD
        # If people are harder to move than the model thinks, messages for either side fall short.
        side = np.sign(effects.mean()) or 1.0
        sides = np.where(side * effects < -stretch * error.own, -side, side)
        shared, own = (stretch * error.shared) ** 2, np.full(len(effects), (stretch * error.own) ** 2)
        if not self.measured:
            sizes = sides * effects
            shared, own = shared + (sizes.mean() - stretch * HUMAN_EFFECT) ** 2, own + (sizes - sizes.mean()) ** 2
        return shared * np.outer(sides, sides) + np.diag(own)

    def of_group(self, gaps: np.ndarray, stretch: float) -> np.ndarray:
        """The further variance in a group, whose effects differ from everyone's by `gaps`. No test has measured it."""
        if self.measured:
            return np.full(len(gaps), (stretch * self.measured.own) ** 2)
        return (stretch * MESSAGE_SPREAD.own) ** 2 + gaps**2


def calibration_of(run: StoredRun, arm: str) -> dict[str, Any]:
    """What the run stored of the calibration of an arm's mind. It is empty if there was none."""
    own = run.plan.arm(arm)
    if own.mind or own.context is not None:
        return run.mind.get("arm_calibrations", {}).get(arm, {})
    return run.mind.get("calibration", {})
