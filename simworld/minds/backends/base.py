"""Model calls, and what a back end must do with them."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from simworld.minds.backends.call_log import Json

T = TypeVar("T")
Fault = Literal["fault", "busy", "lost", "unreached", "denied", "adjusted"]
Messages = tuple[tuple[str, str], ...]
Attempt = Future[list[Json]]
SPEECH_TOKENS = 60  # a local model stops here, if its sentence has not ended
_FRAME = 32  # at most this many tokens go around a message, a chat template's own system message included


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

    @classmethod
    def from_json(cls, prompt: Json) -> "Call":
        messages = tuple((each["role"], each["content"]) for each in prompt["messages"])
        tuples: Json = {"messages": messages, "continuations": tuple(prompt.get("continuations", ()))}
        return cls(**prompt | tuples)

    def key(self, identity: str) -> str:
        """Equal for equal calls to one model with one set of settings."""
        return hashlib.blake2b((identity + json.dumps(self.as_json())).encode(), digest_size=12).hexdigest()

    @property
    def size(self) -> int:
        """The prompt's length in bytes."""
        return sum(len(text.encode(errors="replace")) for text in (self.opening, *(each for _, each in self.messages)))

    @property
    def likely_tokens(self) -> int:
        """A guess that needs no tokenizer. SmolLM2's takes 4.3 bytes of an English prompt to a token."""
        return round(self.size / 4.3) + 4 * len(self.messages)

    @property
    def most_tokens(self) -> int:
        """No token is shorter than a byte."""
        return self.size + _FRAME * len(self.messages)


class RetryableError(Exception):
    """An attempt failed in a way that may pass.

    It is `busy` if the server asks everyone to slow down, `lost` if it may have been carried out and charged for
    without a reply arriving, and `unreached` if nothing answers at the address. It is `denied` if trying again cannot
    help, though other calls may pass, and `adjusted` if the back end will put the next attempt differently.
    """

    def __init__(self, cause: str, wait: float | None = None, kind: Fault = "fault") -> None:
        super().__init__(cause)
        self.wait, self.kind = wait, kind


class Backend(Protocol):
    """Makes calls and nothing else. Cache, budget, pace and retries are the dispatcher's."""

    identity: Json  # the model, its revision and every setting that affects a reply
    address: str | None  # where the model is. None if nothing tells whether another run's is the same one.
    reply_limits: dict[str, int]  # the most tokens in a reply, for each kind of call that it takes

    @property
    def concurrency(self) -> int:
        """How many attempts it takes at once."""

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        """The calls, in the groups that are attempted together."""

    def start(self, calls: Sequence[Call]) -> Attempt:
        """Gives one raw reply per call, or {"error": ...} for a call that is refused for good.

        It raises `Transient` if trying again may help, and `RunStopped` if no call can succeed.
        """


def at_once(work: Callable[[], list[Json]]) -> Attempt:
    attempt: Attempt = Future()
    _carry_out(work, attempt)
    return attempt


def in_thread(work: Callable[[], T]) -> Future[T]:
    """The thread is a daemon, so that Ctrl-C does not wait for a slow server."""
    attempt: Future[T] = Future()
    attempt.set_running_or_notify_cancel()
    threading.Thread(target=_carry_out, args=(work, attempt), daemon=True).start()
    return attempt


def _carry_out(work: Callable[[], T], attempt: Future[T]) -> None:
    try:
        attempt.set_result(work())
    except Exception as error:
        attempt.set_exception(error)
