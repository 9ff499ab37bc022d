"""How much each signal counts, learned on known questions from signals that never saw their block."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from simworld.core.metrics import softmax
from simworld.minds.new.signals import GAPS, OVERALL, Signals

# Where the weights stay when there are few known questions, and how far they may stray.
_START = {"overall": np.array([0.7, 0.2, 0.1, 0.1]), "gaps": np.array([0.7, 0.3, 0.2, 0.2])}
_SPREAD = 0.3
# Predictions of a question's shares miss by about as much as a sample of 10 would, and of its gaps, one of 40.
_WORTH = {"overall": 10.0, "gaps": 40.0}

Case = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # by row: signals, offsets, real shares, weights


@dataclass
class Mix:
    overall: np.ndarray
    gaps: np.ndarray

    @classmethod
    def learn(cls, signals: list[Signals], real: list[np.ndarray], counts: np.ndarray, sizes: np.ndarray) -> "Mix":
        """`counts` is how much each question counts, and `sizes` each group's weight."""
        overall, gaps = [], []
        for each, shares, count in zip(signals, real, counts, strict=True):
            overall.append((each.overall[None], np.zeros_like(shares[:1]), shares[:1], np.array([count])))
            gaps.append((each.gaps[1:], np.log(shares[:1]), shares[1:], count * sizes[1:]))
        return cls(_weights("overall", overall), _weights("gaps", gaps))

    def log_odds(self, signals: Signals) -> np.ndarray:
        """Groups by options."""
        return self.overall @ signals.overall + self.gaps @ signals.gaps

    def described(self) -> dict[str, float]:
        return dict(zip((*OVERALL, *GAPS), np.r_[self.overall, self.gaps].round(3).tolist(), strict=True))


def _weights(part: str, cases: list[Case]) -> np.ndarray:
    """No weight may be negative: a signal that seems to work backwards is noise."""
    start = _START[part]
    widest = max(case[0].shape[2] for case in cases)

    def padded(values: np.ndarray, fill: float) -> np.ndarray:
        return np.pad(values, [*[(0, 0)] * (values.ndim - 1), (0, widest - values.shape[-1])], constant_values=fill)

    signals = np.concatenate([padded(case[0], 0) for case in cases])
    offsets = np.concatenate([padded(np.broadcast_to(case[1], case[2].shape), -50) for case in cases])
    real = np.concatenate([padded(case[2], 0) for case in cases])
    counts = _WORTH[part] * np.concatenate([case[3] for case in cases])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        predicted = softmax(offsets + weights @ signals)
        strain = (weights - start) / _SPREAD**2
        value = -counts @ (real * np.log(predicted + 1e-300)).sum(axis=1) + strain @ (weights - start) / 2
        return value, np.einsum("r,rsk,rk->s", counts, signals, predicted - real) + strain

    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, 3)] * len(start)).x
