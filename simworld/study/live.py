"""A model that its user steps by hand."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mesa

from simworld.core.errors import InputError
from simworld.minds.backends.executor import Executor
from simworld.simulation.model import SimulationModel
from simworld.store.records import Event, Step, as_json, encode_state
from simworld.study.design import Design
from simworld.study.run import Run

_PAUSED = "it is stepped by hand"


class LiveModel(SimulationModel):
    """A Mesa model of one arm, which has played round 0 and plays one more round with each `step()`.

    `World.start` makes one. Between rounds you may change `graph` or an agent's `profile` or `state`, remove an agent,
    or set `running` to False. Each change holds from the next round on, and is stored with it. Between steps nothing
    is left open, so a model needs no closing.

    Args:
        design: What `World.start` was given.
        db: The run database.
        open_ended: Whether the rounds go on for as long as the model is stepped.
        batch_size: As for `World`.
        progress: As for `World`.
        collector: A Mesa `DataCollector`, of which the model fills a copy.

    Attributes:
        round: The last round that has been played.
        datacollector: It collects after every round. By default it has the `run_id` and `round`, and each agent's
            `persona_id`, `answer` and `stance` on the first question.
    """

    def __init__(
        self,
        design: Design,
        db: str | Path,
        open_ended: bool,
        batch_size: int | None,
        progress: bool | None,
        collector: mesa.DataCollector | None,
    ) -> None:
        self._runner = runner = design.begin(db, Executor())
        self._open_ended, self._progress = open_ended, progress
        self._is_playing, self._error = True, ""
        self._states: list[dict[str, Any]] = []
        with runner.writing():
            if open_ended:  # so that a run which is killed here resumes to no more than one round
                runner.writer.set_plan(runner.plan.with_rounds(1))
            runner.calibrate(progress)
            arm = runner.plan.arms[0]
            parts = runner.plan, runner.people, runner.minds[arm], runner.own, runner.writer
            super().__init__(*parts, Step(arm), batch_size)
            self.has_agents = True
            self.personas  # noqa: B018 (they are made on first use)
            self.datacollector = copy.deepcopy(collector) or _default_collector()
            self.begin()
            self._pause()
        # From Mesa 3.5, its own `step` silently does nothing once it has raised, so the checks come before it.
        self._mesa_step, self.step = self.step, self._step_by_hand  # type: ignore[method-assign]

    @property
    def run(self) -> Run:
        """The stored run, as far as it has been played."""
        return Run(self.writer.database, self.writer.run_id, {(self.arm, 0): self.datacollector}, self._progress)

    @property
    def running(self) -> bool:
        """Whether another round can be played. Set it to False to end the run."""
        return super().running

    @running.setter
    def running(self, running: bool) -> None:
        if self._is_playing or running or not self.running:
            SimulationModel.running.fset(self, running)  # type: ignore[attr-defined]
            return
        with self._writing():
            self._is_over = self._open_ended = True
            self._pause()

    def _step_by_hand(self) -> None:
        if not self.running:
            raise InputError(f"the run ended with round {self.round}. Check `model.running`, or fork `model.run`.")
        self.events.look()  # a change that is refused here can be put right, and the model stepped again
        with self._writing():
            for agent, before in zip(self.personas, self._states, strict=True):
                if (state := encode_state(agent.state)) != before:
                    self.events.add(Event("state", agent.persona_id, as_json(state)))
            if self._open_ended:
                self.writer.set_plan(self.plan.with_rounds(self.round + 1))
            self._mesa_step()
            self._pause()
            self.datacollector.collect(self)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._error:
            raise InputError(f"a round broke off ({self._error}), so this model cannot go on. Resume or fork its run.")
        self.writer.reopen(self.writer.database, self.writer.run_id)
        self._is_playing = True
        try:
            with self._runner.writing():
                self.writer.restart()
                yield
        except BaseException as error:
            self._error = str(error) or type(error).__name__
            raise

    def _pause(self) -> None:
        """Leave the run whole in the store. One with no set number of rounds is finished after each of them."""
        self.writer.set_metadata(self._runner.minds.account())
        if self._open_ended and self.round:
            self.writer.set_plan(self.plan.with_rounds(self.round))
            self._vote()
        finished = bool(self.round) if self._open_ended else not self.running
        self.writer.set_status(*(("finished", None) if finished else ("stopped", _PAUSED)))
        self._states, self._is_playing = [encode_state(agent.state) for agent in self.personas], False
        if not self.running:
            self.close()

    def begin(self) -> None:
        """Play round 0. The model has done that by the time that you get it."""
        if self.has_answered:
            raise InputError("round 0 has been played. Call `step()` for the next round.")
        super().begin()
        self.datacollector.collect(self)


def start(design: Design, *settings: Any) -> LiveModel:
    """A model whose class takes no arguments, since the Reset button of SolaraViz calls that for a fresh one."""

    class Started(LiveModel):
        def __init__(self) -> None:
            super().__init__(design, *settings)

    Started.__name__ = Started.__qualname__ = LiveModel.__name__
    return Started()


def _default_collector() -> mesa.DataCollector:
    of_agents = {"persona_id": "persona_id", "answer": lambda each: each.answer(), "stance": lambda each: each.stance()}
    return mesa.DataCollector({"run_id": lambda model: model.writer.run_id, "round": "round"}, of_agents)
