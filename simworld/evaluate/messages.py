"""The effects of messages against a control, their ranking, and their correction by a real experiment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from simworld.core.errors import InputError
from simworld.core.intervals import CHANGE, Estimate
from simworld.core.random import seed_for
from simworld.core.text import lookup, require
from simworld.evaluate.base import ScoreRow, score_frame, score_row
from simworld.evaluate.effect_error import KnownError, Z
from simworld.evaluate.readers import Moves, Readers, asked
from simworld.evaluate.toplines import By
from simworld.store.reader import StoredRun
from simworld.survey.effects import RealEffects, Source, read_results
from simworld.survey.outcome import Goal, Outcome

CONTROL = "control"
_DRAWS = 20_000
_SURPRISE = 0.05  # the chance below which real results count as disagreeing with the model
_OTHER_START = 0.1
_GROUPS = "The model's differences between groups have not been tested, so their intervals are wider than everyone's."


class MessageEffect:
    """Measures what each message does against a control, in arms where personas read and do not talk.

    The column `arm` names the message. `level` is the outcome among its readers, `rank` its place from 1 for the
    best, and `chance_best` the chance that it really is the best, given the intervals.

    Metrics:
        message_effect: The outcome after a message less that in the control, on a scale of 0 to 1.

    Args:
        goal: The answer that the messages aim for. One end of a scale stands for the mean move towards it. Any other
            option, or a list of options, stands for the share who give it. The default is the end of the scale that
            the messages move people towards on average.
        by: Fields such as party, for the effect in each of their groups.
        real: A real experiment on some of the same messages, which corrects the effects: a table or its path. It has
            the column `message`, and `answer` with a row per respondent, or `effect` and `se` with a row per message.
        scale: For real effects, the distance from one end of the outcome to the other. The default is 100.
        control: The control's arm. The default is the one named control, or else the first with nothing to read.
        question: The question's id. The default is the first single choice.
    """

    def __init__(
        self,
        goal: Goal = None,
        by: By = None,
        real: Source | None = None,
        scale: float | None = None,
        control: str | None = None,
        question: str | None = None,
    ) -> None:
        self.goal, self.by, self.real, self.scale = goal, by, real, scale
        self.control, self.question = control, question

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        outcome, arms = self.outcome(run), self.arms(run)
        readers = Readers(run, outcome, arms, self.by)
        error, everyone = KnownError.of(run, "message_error", arms, readers.sources), readers.groups[0]
        contrasts = np.hstack([-np.ones((len(arms) - 1, 1)), np.eye(len(arms) - 1)])
        effects, errors = everyone.values[1:] - everyone.values[0], everyone.covariance.copy()
        # If the control has a text too, the error that all texts share cancels.
        reads = np.flatnonzero([bool(run.plan.arm(arm).all_messages) for arm in arms] & ~np.isnan(everyone.values))
        if reads.size:
            errors[np.ix_(reads, reads)] += error.of_messages(everyone.values[reads], readers.stretch)
        covariance, change = contrasts @ errors @ contrasts.T, np.zeros(len(effects))
        basis, notes = error.basis, [error.note, *readers.notes]
        if self.real is not None:
            real = self._real(outcome, arms)
            change, covariance, disagrees = _corrected(effects, covariance, real, arms[1:])
            basis = f"the model, corrected by {real.about}"
            notes[:1] = _correction_notes(real, disagrees, everyone.start + everyone.values[0], error)
        rows: list[ScoreRow] = []
        for each in readers.groups:
            own, more = each.values[1:] - each.values[0], contrasts @ each.covariance @ contrasts.T
            more = more + np.diag(error.of_group(own - effects, readers.stretch)) if each.by else 0 * more
            rows += _rows(each, np.where(np.isnan(effects), np.nan, own), change, covariance + more, arms, run.seed)
        about: dict[str, Any] = {"question": outcome.question.id, "control": arms[0], "outcome": outcome.words}
        about |= {"round": run.reached[arms[0]], "baseline": 0.0, "baseline_name": "no effect", "basis": basis}
        return score_frame(rows, notes + [_GROUPS] * (len(readers.groups) > 1), evaluator="messages", **about)

    def arms(self, run: StoredRun) -> list[str]:
        """List the control's arm, and then the messages'.

        Args:
            run: A run with arms in which personas read and do not talk.
        """
        asked(run, self.question)
        plan = run.plan
        quiet = [name for name in plan.arms if plan.arm(name).hears == "nobody" and not plan.arm(name).rule]
        unread = (name for name in quiet if not plan.arm(name).reads)
        control = require(self.control, quiet, "arm with no talk") if self.control else lookup(CONTROL, quiet)
        control = control or next(unread, None)
        messages = [name for name in quiet if plan.arm(name).all_messages and name != control]
        if not (control and messages):
            raise InputError(
                f"run {run.id} needs a silent arm, and others that are `like: silent` with a `briefing`. "
                "`World.message_test` makes those."
            )
        return [control, *messages]

    def outcome(self, run: StoredRun) -> Outcome:
        """Return what the effects are measured on. Its `words` say so.

        Args:
            run: A run with arms in which personas read and do not talk.
        """
        question = asked(run, self.question)
        outcome = Outcome.of(question, self.goal)
        if self.goal:
            return outcome
        moves = Readers(run, outcome, self.arms(run)).groups[0].values[1:]
        first = question.options[int(np.nanargmin(outcome.values))]
        return Outcome.of(question, first) if np.nansum(moves) < 0 else outcome

    def _real(self, outcome: Outcome, arms: list[str]) -> RealEffects:
        assert self.real is not None
        real = read_results(self.real, outcome, arms, self.scale)
        if not self.goal and real.control is None:
            raise InputError(
                "a real effect has a direction, so give `goal`: the answer that a positive one is towards."
            )
        return real


def _correction_notes(real: RealEffects, disagrees: bool, control: float, error: KnownError) -> Iterator[str]:
    known = f"as measured on {error.source}" if error.measured else "which has not been measured, and is taken as large"
    before = "In Python and with --json, the column `simulated` has them as they were."
    yield f"The effects weigh {real.about} against the model's error, {known}. {before}"
    if disagrees:
        yield "The real results are further off than the model's error allows, so it counts for less."
    if real.control is not None and abs(real.control - control) > _OTHER_START:
        yield (
            f"The real control group stands at {100 * real.control:.0f} in 100, and the simulated one at "
            f"{100 * control:.0f}. `level` goes by the simulated one. To start from the real one, add it to the `fit`."
        )


def _corrected(
    effects: np.ndarray, covariance: np.ndarray, real: RealEffects, names: list[str]
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The Bayesian update of normal errors: each effect's change, their covariance, and whether the two disagree."""
    seen = [names.index(each) for each in real.messages]
    if np.isnan(gaps := real.effects - effects[seen]).any():
        raise InputError("a message in the real experiment has no simulated effect. Retry the run's failed answers.")
    surprise = gaps @ np.linalg.solve(covariance[np.ix_(seen, seen)] + real.covariance, gaps)
    if disagrees := bool(special.chdtrc(len(seen), surprise) < _SURPRISE):
        covariance = covariance * surprise / len(seen)
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)] + real.covariance, covariance[seen]).T
    return gain @ gaps, covariance - gain @ covariance[seen], disagrees


def _rows(
    found: Moves, simulated: np.ndarray, change: np.ndarray, covariance: np.ndarray, arms: list[str], seed: int
) -> Iterator[ScoreRow]:
    """The best first."""
    effects, usable = simulated + change, np.flatnonzero(~np.isnan(simulated))
    if not usable.size:
        return
    rng = np.random.default_rng(seed_for(seed, "best message"))
    draws = rng.multivariate_normal(effects[usable], covariance[np.ix_(usable, usable)], _DRAWS, check_valid="ignore")
    wins = draws == draws.max(axis=1, keepdims=True)
    chances = dict(zip(usable, (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0), strict=True))
    for n in sorted(usable, key=lambda n: -effects[n]):
        half = Z * np.sqrt(max(covariance[n, n], 0))
        estimate = Estimate(*np.clip(effects[n] + np.array([0, -half, half]), *CHANGE).tolist())
        row = score_row("message_effect", estimate, arm=arms[n + 1], by=found.by, group=found.group)
        row |= {"rank": 1 + int((effects > effects[n] + 1e-9).sum()), "chance_best": chances[n]}
        level = np.clip(found.start + found.values[0] + estimate.value, 0, 1)
        yield row | {"level": level, "simulated": simulated[n], "n": found.counts[n + 1]}
