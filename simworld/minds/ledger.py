"""The record of model calls. Minds declare it and the store keeps it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

Json = dict[str, Any]


class Ledger(Protocol):
    def replies(self, keys: Sequence[str]) -> dict[str, Json]:
        """The replies already kept for these calls."""

    def reserve(self, prompts: Mapping[str, Json]) -> None:
        """Note one attempt at each call, before it is sent."""

    def keep(self, replies: Mapping[str, Json]) -> None:
        """Keep raw replies, before they are parsed."""

    def attempts(self) -> int:
        """How many attempts this run has reserved."""


class MemoryLedger:
    """For calls made outside a stored run."""

    def __init__(self) -> None:
        self._replies: dict[str, Json] = {}
        self._attempts = 0

    def replies(self, keys: Sequence[str]) -> dict[str, Json]:
        return {key: self._replies[key] for key in keys if key in self._replies}

    def reserve(self, prompts: Mapping[str, Json]) -> None:
        self._attempts += len(prompts)

    def keep(self, replies: Mapping[str, Json]) -> None:
        self._replies.update(replies)

    def attempts(self) -> int:
        return self._attempts
