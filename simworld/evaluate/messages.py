"""The effects of messages against a control, their ranking, and their correction by a real experiment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from simworld.core.errors import InputError, listing
from simworld.core.intervals import Estimate
from simworld.core.random import seed_for
from simworld.core.text import lookup, require
from simworld.evaluate.base import ScoreRow, score_frame, score_row
from simworld.evaluate.effect_error import KnownError, Z
from simworld.evaluate.readers import Means, Readers, asked
from simworld.evaluate.toplines import By
from simworld.store.reader import StoredRun
from simworld.survey.effects import RealEffects, Source, read_results
from simworld.survey.outcome import Goal, Outcome

CONTROL = "control"
_DRAWS = 20_000
_SURPRISE = 0.05  # the chance below which real results count as disagreeing with the model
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
        readers = Readers(run, outcome, arms)
        error = KnownError.of(run, "message_error", arms, readers.sources)
        found = readers.means(readers.levels[:, 1:] - readers.levels[:, :1], self.by)
        effects, notes = found[0].values, [error.note]
        if (failed := np.isnan(effects)).any():
            notes.append(f"No persona has a usable answer after {listing(np.array(arms[1:])[failed])} and the control.")
        covariance = found[0].covariance + _model_error(run, readers, arms, error)
        change, basis = np.zeros(len(effects)), error.basis
        if self.real is not None:
            real = self._real(outcome, arms)
            change, covariance, disagrees = _corrected(effects, covariance, real, arms[1:])
            basis = f"the model, corrected by {real.about}"
            notes.append(f"The effects are corrected by {real.about}. The column `simulated` has them as they were.")
            if disagrees:
                notes.append("The real results are further off than the model's error allows, so it counts for less.")
        rows: list[ScoreRow] = []
        for each, control in zip(found, readers.means(readers.levels[:, :1], self.by), strict=True):
            own = covariance
            if each.by:
                own = own + each.covariance + np.diag(error.of_group(each.values - effects, readers.stretch))
            rows += _rows(each, change, own, float(control.values[0]), arms, run.seed)
        about: dict[str, Any] = {"question": outcome.question.id, "control": arms[0], "outcome": outcome.words}
        about |= {"round": run.reached[arms[0]], "baseline": 0.0, "baseline_name": "no effect", "basis": basis}
        return score_frame(rows, notes + [_GROUPS] * (len(found) > 1), evaluator="messages", **about)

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
        readers = Readers(run, outcome, self.arms(run))
        moves = readers.means(readers.moves[:, 1:])[0].values
        first = question.options[int(np.nanargmin(outcome.values))]
        return Outcome.of(question, first) if np.nansum(moves) < 0 else outcome

    def _real(self, outcome: Outcome, arms: list[str]) -> RealEffects:
        assert self.real is not None
        real = read_results(self.real, outcome, arms, self.scale)
        if not self.goal and not real.by_respondent:
            raise InputError(
                "a real effect has a direction, so give `goal`: the answer that a positive one is towards."
            )
        return real


def _model_error(run: StoredRun, readers: Readers, arms: list[str], error: KnownError) -> np.ndarray:
    """The covariance of the effects' errors. If the control has a text too, what all texts share cancels."""
    reads = np.array([bool(run.plan.arm(arm).all_messages) for arm in arms])
    moves = np.nan_to_num(readers.means(readers.moves)[0].values)
    contrasts = np.hstack([-np.ones((len(arms) - 1, 1)), np.eye(len(arms) - 1)])[:, reads]
    return contrasts @ error.of_messages(moves[reads], readers.stretch) @ contrasts.T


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
    found: Means, change: np.ndarray, covariance: np.ndarray, control: float, arms: list[str], seed: int
) -> Iterator[ScoreRow]:
    """The best first. No effect or end of an interval takes the outcome past 0 or 1."""
    effects, usable = found.values + change, np.flatnonzero(~np.isnan(found.values))
    if not usable.size:
        return
    rng = np.random.default_rng(seed_for(seed, "best message"))
    draws = rng.multivariate_normal(effects[usable], covariance[np.ix_(usable, usable)], _DRAWS, check_valid="ignore")
    wins = draws == draws.max(axis=1, keepdims=True)
    chances = dict(zip(usable, (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0), strict=True))
    for n in sorted(usable, key=lambda n: -effects[n]):
        half = Z * np.sqrt(max(covariance[n, n], 0))
        estimate = Estimate(*np.clip(effects[n] + np.array([0, -half, half]), -control, 1 - control).tolist())
        row = score_row("message_effect", estimate, arm=arms[n + 1], by=found.by, group=found.group)
        row |= {"rank": 1 + int((effects > effects[n] + 1e-9).sum()), "chance_best": chances[n]}
        yield row | {"level": control + estimate.value, "simulated": found.values[n], "n": found.counts[n]}
