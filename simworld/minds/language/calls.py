"""Model calls, and what a back end must do with them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from simworld.minds.language.prompts import Messages
from simworld.minds.ledger import Json


@dataclass(frozen=True)
class Call:
    kind: Literal["words", "logprobs", "stated", "text"]
    messages: Messages
    opening: str = ""  # the reply starts with this
    continuations: tuple[str, ...] = ()  # for "words": the texts to score after the opening
    seed: int | None = None  # for "text"
    repeat: int | None = None  # sets a further asking apart from the first
    adapter: str = ""  # of a local model that has several

    def as_json(self) -> Json:
        prompt = vars(self) | {"messages": [{"role": role, "content": text} for role, text in self.messages]}
        return {name: value for name, value in prompt.items() if value or value == 0}

    def key(self, identity: Json) -> str:
        """Equal for equal calls to one model with one set of settings."""
        return hashlib.blake2b(json.dumps([identity, self.as_json()]).encode(), digest_size=12).hexdigest()


class Transient(Exception):
    """An attempt failed in a way that may pass."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class Backend(Protocol):
    """Makes calls and nothing else. Cache, budget and retries are the dispatcher's."""

    identity: Json  # the model, its revision and every setting that affects a reply
    concurrency: int
    continues: bool  # whether it can score and continue the start of its own reply

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        """The calls, in the groups that are attempted together."""

    def attempt(self, calls: Sequence[Call]) -> list[Json]:
        """One raw reply per call, or {"error": ...} for a call that is refused for good.

        Raises `Transient` if trying again may help, and `RunStopped` if no call can succeed.
        """
