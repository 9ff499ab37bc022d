"""The record of model calls. Minds declare it and the store keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Usage:
    """What counts against a budget."""

    calls: int = 0
    tokens: int = 0
    money: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.calls + other.calls, self.tokens + other.tokens, self.money + other.money)

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.calls - other.calls, self.tokens - other.tokens, self.money - other.money)


class CallRecord(NamedTuple):
    """An attempt that is about to be sent, with its prompt, or the outcome of one, with any reply."""

    key: str
    usage: Usage  # added to the call's: first the most that the attempt can take, and then the correction
    prompt: Json | None = None
    reply: Json | None = None


class CallLog(Protocol):
    """Replies are shared between runs only within a `scope`, which stands for the server. None shares nothing."""

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        """The replies already kept for these calls."""

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        """Keep attempts before they are sent, and raw replies before they are parsed."""

    def withdraw(self, keys: Sequence[str]) -> None:
        """These replies could not be used, so no other run is to be given them."""

    def spent(self) -> Usage:
        """By this run so far."""

    def learnt(self, model: str) -> Json:
        """What was last given to `learn` for this model, or nothing."""

    def learn(self, model: str, found: Json) -> None:
        """Keep what this run has found out about a model, such as whether it gives log-probs."""


class MemoryCallLog:
    """For calls made outside a stored run."""

    def __init__(self) -> None:
        self._replies: dict[str, Json] = {}
        self._learnt: dict[str, Json] = {}
        self._spent = Usage()

    def replies(self, keys: Sequence[str], scope: str | None) -> dict[str, Json]:
        return {key: self._replies[key] for key in keys if key in self._replies}

    def record(self, entries: Sequence[CallRecord], scope: str | None) -> None:
        self._replies |= {each.key: each.reply for each in entries if each.reply is not None}
        self._spent = sum((each.usage for each in entries), self._spent)

    def withdraw(self, keys: Sequence[str]) -> None:
        """It shares none."""

    def spent(self) -> Usage:
        return self._spent

    def learnt(self, model: str) -> Json:
        return self._learnt.get(model, {})

    def learn(self, model: str, found: Json) -> None:
        self._learnt[model] = found
