"""Standing in for a run's models, when every reply that the run needs is already stored."""

from collections.abc import Iterable, Sequence
from typing import Any

from simworld.core.errors import RunStopped
from simworld.minds.backends.base import Attempt, Backend, Call
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.executor import Executor
from simworld.minds.settings import MindSettings


class NoStoredReply(RunStopped):
    """A run that was to be replayed came to a prompt that it had not had."""


class ReplayExecutor(Executor):
    """Needs no key and loads no model. `identities` are the stored back ends', in the order that they were made."""

    def __init__(self, identities: Iterable[Json | None]) -> None:
        self._identities = filter(None, identities)

    def backend(self, model: Any, settings: MindSettings) -> Backend:
        return _StoredBackend(next(self._identities), settings)


class _StoredBackend:
    concurrency = 1
    address: str | None = None

    def __init__(self, identity: Json, settings: MindSettings) -> None:
        self.identity, self.reply_limits = identity, settings.provider.reply_limits(settings.max_tokens)
        self.adaptations: dict[str, str] = {}

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        raise NoStoredReply(
            f"no reply of {self.identity['model']} is stored for one of this run's prompts, so it cannot be replayed. "
            "Check that the versions of the packages are those that it began with, and that local models are allowed."
        )

    def start(self, calls: Sequence[Call]) -> Attempt:
        raise NotImplementedError("nothing is ever grouped")
