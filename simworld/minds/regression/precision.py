"""How many respondents an estimate is worth, and a pilot's error as found on questions with known answers."""

from typing import Any

import numpy as np

from simworld.core.intervals import wilson
from simworld.core.metrics import total_variation
from simworld.core.random import shuffled
from simworld.minds.regression.coverage import blocks
from simworld.minds.regression.learner import Learner
from simworld.survey.population import Population
from simworld.survey.question import Question
from simworld.survey.subgroups import Subgroups, composition, cross_tabulate, indicators

_STAND_INS, _DRAWS = 8, 4
_STRENGTHS = (1, 10, 20, 40, 80, 120, 160, 240, 320)


def sample_size(
    groups: Subgroups, real: np.ndarray, answered: np.ndarray, wanted: np.ndarray, gain: float, strength: float
) -> np.ndarray:
    """The size of a simple random sample that would be as precise, for each row of `wanted`.

    `real` and a row of `wanted` hold each group's share among the fit's people and among the personas, and `answered`
    its effective number of respondents. The further the personas are from the fit's composition, the fewer respondents
    speak for them: for one group alone, only its own. `strength` is what the other groups and answers add to those.
    """
    excess = (wanted - real) ** 2 / (answered + strength)
    by_field = [excess[..., groups.within(field)].sum(axis=-1) for field in groups.fields]
    worst = np.max(by_field or [0 * excess[..., 0]], axis=0)
    return 1 / (1 / (answered[0] * gain) + worst)


def pilot_error(
    fit: Population, fields: list[str], inputs: list[Question], known: list[Question], size: int
) -> dict[str, Any]:
    """Pretend that only `size` people answered some known questions, and compare with what everyone said."""
    known = [each for each in known if (fit.recorded[each.id] >= 0).sum() >= 3 * size]
    if len(known) < 3:
        return {}
    groups = Subgroups.of(fit, fields)
    members = groups.members(fit)
    wanted = composition(members, fit.weights)
    distances, covered = [], []
    for number in np.linspace(0, len(known) - 1, min(_STAND_INS, len(known))).round().astype(int):
        question, item = known[number], known[number].items()[0]
        block = {each.id for each, same in zip(known, blocks(known) == blocks(known)[number], strict=True) if same}
        learner = Learner(fit, fields, [each for each in inputs if each.id not in block])
        choices = np.where(fit.weights > 0, fit.recorded[question.id], -1)
        truth = cross_tabulate(members, fit.weights, indicators(choices, len(item.options))).shares
        for draw in range(_DRAWS):
            pilot = drawn_pilot(choices, size, "pilot", question.id, draw)
            estimate = cross_tabulate(members, fit.weights, learner.predict(item, pilot)).shares
            answered = cross_tabulate(members, fit.weights, indicators(pilot, len(item.options))).sizes
            distances.append(total_variation(estimate, truth))
            sizes = (sample_size(groups, wanted[0], answered, wanted, 1, each)[:, None] for each in _STRENGTHS)
            intervals = (wilson(estimate, n) for n in sizes)
            covered.append([((low <= truth) & (truth <= high))[1:].mean(axis=1) for low, high in intervals])
    found: dict[str, Any] = {"tested_on": len(distances) // _DRAWS, "tv": float(np.mean(distances, axis=0)[0])}
    if groups.fields:
        enough = np.flatnonzero(np.mean(covered, axis=(0, 2)) >= 0.95)
        found["strength"] = _STRENGTHS[enough[-1] if enough.size else 0]
        found["group_tv"] = float(np.nanmean(np.array(distances)[:, 1:]))
    return found


def drawn_pilot(choices: np.ndarray, size: int, *key: object) -> np.ndarray:
    """The choices of a seeded random `size` of those who answered, and -1 for everyone else."""
    rows = np.flatnonzero(choices >= 0)
    kept = shuffled(rows, *key)[:size]
    pilot = np.full_like(choices, -1)
    pilot[kept] = choices[kept]
    return pilot
