"""Bringing a fit up to date with published shares that are fresher than its respondents."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from simworld.core.metrics import normalise, softmax
from simworld.core.text import lookup, normalise_label
from simworld.minds.regression.design import Codes
from simworld.minds.regression.features import Features
from simworld.minds.regression.logit import START, Contrasts
from simworld.minds.regression.waves import DRIFT, Waves
from simworld.survey.population import Population
from simworld.survey.toplines import EVERYONE, Topline

_LEVEL = 100.0  # the prior variance of the change in level, which is as good as free
_GAPS = 2 * DRIFT  # and of the change in a group's gap, as a multiple of `START`
_ASSUMED = 1000.0  # the size by which shares with no `n` are weighed. They give no interval.


@dataclass
class Update:
    """The groups whose shares were published, everyone first."""

    groups: list[tuple[str, int]]  # a field and the number of its level
    sizes: list[float]  # how many people each group's shares rest on
    drift: float = _GAPS
    on_personas: bool = False  # whether they stand for those whom the poll asked, and not the fit's own people

    @classmethod
    def of(cls, topline: Topline, features: Features) -> tuple["Update", np.ndarray, list[str]]:
        """Also the groups' shares, and the names of any published groups that the fit does not have."""
        total = topline.rows[EVERYONE].n or _ASSUMED
        groups, sizes, shares, unknown = [("", 0)], [total], [topline.rows[EVERYONE].shares], []
        for (name, value), row in list(topline.rows.items())[1:]:
            field = features.fields.get(found := lookup(name, features.fields) or "", {"levels": []})
            if (level := lookup(value, field["levels"], normalise_label)) is None:
                unknown.append(f"{name} {value}")
                continue
            groups.append((found, field["levels"].index(level)))
            sizes.append(row.n or total * field["shares"][groups[-1][1]])
            shares.append(row.shares)
        return cls(groups, sizes), np.array(shares), unknown

    def weights(self, people: Population, answered: np.ndarray, waves: Waves | None, is_pilot: bool) -> np.ndarray:
        """Those of the people who stand for the poll's. Of the fit's, they are the last who were asked."""
        if self.on_personas or is_pilot:
            return people.weights
        return people.weights * (answered & (waves.of_people == waves.target) if waves else answered)

    def members(self, codes: Codes, weights: np.ndarray) -> np.ndarray:
        """Groups by people: each person's part of the group."""
        inside = [codes[name] == level if name else np.ones(len(weights), bool) for name, level in self.groups]
        return np.nan_to_num(normalise(np.array(inside) * weights))

    def prior(self, width: int, contrasts: Contrasts) -> np.ndarray:
        """The variance of the change in each of the first `width` coefficients, by contrasts."""
        return np.vstack(
            [np.full(len(contrasts.kinds), _LEVEL), np.tile(self.drift * START[contrasts.kinds], (width - 1, 1))]
        )

    def shift(
        self, profiles: np.ndarray, logits: np.ndarray, members: np.ndarray, shares: np.ndarray, contrasts: Contrasts
    ) -> np.ndarray:
        """The change in the coefficients of `profiles` that brings the groups to their shares. It sets `drift` too."""
        basis, width = contrasts.basis, profiles.shape[1]
        counts = shares * np.array(self.sizes)[:, None] * members.any(axis=1, keepdims=True)
        counts[0] += 0.5  # or an option at 0% would be ruled out for good

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            change, prior = flat.reshape(width, -1), self.prior(width, contrasts)
            p = softmax(logits + profiles @ change @ basis.T)
            predicted = np.maximum(members @ p, 1e-300)
            pull = p * (members.T @ (counts / predicted))
            slope = change / prior - profiles.T @ (pull - p * pull.sum(axis=1, keepdims=True)) @ basis
            return (change**2 / prior).sum() / 2 - (counts * np.log(predicted)).sum(), slope.ravel()

        change = np.zeros(width * basis.shape[1])
        for _ in range(4 if len(self.groups) > 1 else 1):
            change = optimize.minimize(loss, change, jac=True, method="L-BFGS-B", options={"ftol": 1e-12}).x
            # Where the published groups have moved apart, gaps are taken to move that much.
            moved = (change.reshape(width, -1)[1:] ** 2 / START[contrasts.kinds]).sum(axis=0).max()
            self.drift = max(_GAPS, float(moved) / max(len(self.groups) - 2, 1))
        return change.reshape(width, -1) @ basis.T
