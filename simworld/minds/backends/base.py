"""Model calls, and what a back end must do with them. registry.py says how a back end is found."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from simworld.core.errors import RunStopped
from simworld.minds.backends.call_log import Json

T = TypeVar("T")
Fault = Literal["fault", "busy", "lost", "unreached", "denied", "adjusted", "crowded"]
Messages = tuple[tuple[str, str], ...]
Attempt = Future[list[Json]]
_FRAME = 32  # at most this many tokens go around a message, a chat template's own system message included


@dataclass(frozen=True)
class Call:
    """One request to a language model. Equal calls are sent only once.

    Args:
        kind: What is wanted. `text` is a speech or an open answer, `stated` is probabilities written as JSON,
            `logprobs` is an option's letter with the likeliest first tokens, and `words` is a score for each of
            `continuations`. The prompt already asks for it. `states` is for a forecaster, and goes only to `hf:`.
        messages: The prompt, as pairs of a role ("system" or "user") and a text.
        opening: The words with which the reply starts. Only a provider with `scores_words` is given any.
        continuations: For `words`, the texts to score after the opening.
        seed: The seed to sample with, for `text` and for a model that picks one option. It may take 64 bits.
        repeat: A number that sets a further asking apart from the first, so that the cache does not answer it.
        adapter: The adapter to use, for a local model that has several.
        schema: For a `stated` call that asks for a forecast, the JSON Schema of the reply, as text. The prompt shows
            the same form, so a back end whose server has no structured output can ignore it.
        layers: For `states`, the layers whose hidden states are wanted.
        sentences: For `text`, how many sentences a provider with `one_sentence` is to write, if more than one.
    """

    # These names are hashed into every cache key.
    kind: Literal["words", "logprobs", "stated", "text", "states"]
    messages: Messages
    opening: str = ""
    continuations: tuple[str, ...] = ()
    seed: int | None = None
    repeat: int | None = None
    adapter: str = ""
    schema: str = ""
    layers: tuple[int, ...] = ()
    sentences: int | None = None

    def as_json(self) -> Json:
        """Return the call as it is stored, with each message as a dict of `role` and `content`."""
        prompt = vars(self) | {"messages": [{"role": role, "content": text} for role, text in self.messages]}
        return {name: value for name, value in prompt.items() if value or value == 0}

    @classmethod
    def from_json(cls, prompt: Json) -> "Call":
        """Rebuild a stored call.

        Args:
            prompt: What `as_json` gave.
        """
        messages = tuple((each["role"], each["content"]) for each in prompt["messages"])
        tuples: Json = {name: tuple(prompt.get(name, ())) for name in ("continuations", "layers")}
        tuples["messages"] = messages
        return cls(**prompt | tuples)

    def key(self, identity: str) -> str:
        """Return the cache key, which is equal for equal calls to one model with one set of settings.

        Args:
            identity: The back end's `identity`, as JSON.
        """
        return hashlib.blake2b((identity + json.dumps(self.as_json())).encode(), digest_size=12).hexdigest()

    @property
    def size(self) -> int:
        """The prompt's length in bytes."""
        return sum(len(text.encode(errors="replace")) for text in (self.opening, *(each for _, each in self.messages)))

    @property
    def likely_tokens(self) -> int:
        """A guess at the prompt's tokens. SmolLM2's tokenizer takes 4.3 bytes of an English prompt to a token."""
        return round(self.size / 4.3) + 4 * len(self.messages)

    @property
    def most_tokens(self) -> int:
        """The most tokens that the prompt can have, since no token is shorter than a byte."""
        return self.size + _FRAME * len(self.messages)


class RetryableError(Exception):
    """A back end raises this when an attempt failed in a way that may pass. The call is then tried again.

    Args:
        cause: What went wrong. It is stored if the call never succeeds, so it must hold no key.
        wait: The seconds to wait, if the server named them. By default each wait is longer than the last.
        kind: `fault` for an ordinary failure. `busy` if the server asks everyone to slow down. `lost` if the call may
            have been carried out and charged for without a reply arriving. `unreached` if nothing answers at the
            address. `denied` if trying again cannot help, though other calls may pass. `adjusted` if the back end
            will put the next attempt differently, which does not count as a failure. `crowded` if the calls that were
            under way did not fit together in the server's memory, so that fewer must go at once.
    """

    def __init__(self, cause: str, wait: float | None = None, kind: Fault = "fault") -> None:
        super().__init__(cause)
        self.wait, self.kind = wait, kind


class MostlyFailed(RunStopped):
    """So many answers or speeches have failed that going on would give results that mean nothing."""

    @classmethod
    def of(cls, what: str, cause: str) -> "MostlyFailed":
        return cls(
            f"{what}: {str(cause).rstrip('. ')}. Once that is mended, resume, and they are asked again. "
            "To go on without them, resume with --accept-failures."
        )


class Backend(Protocol):
    """What makes a model's calls, and nothing else: simworld has the cache, budget, rate limits and retries.

    Subclass `SimpleBackend` unless calls have to be batched. A raw reply is a dict that can be stored as JSON:

    - To a `text` call it is `{"text": "..."}`, without the call's opening.
    - To a `stated` call it is the model's text too. The prompt lists lettered options, and asks for a JSON object of
      their probabilities, so a usable text holds one such as `{"A": 0.3, "B": 0.7}`. If the call has a `schema`, it
      asks for one such object for each of several groups.
    - To a `logprobs` call it is `{"text": "B", "logprobs": [["B", -0.4], ["A", -1.2]]}`, with up to 20 of the likeliest
      first tokens. Without `logprobs`, the model is asked to state its probabilities from then on.
    - To a `words` call it is `{"scores": [-2.3, -0.7]}`, the log-probability of each continuation.
    - To a call that is refused for good it is `{"error": "why"}`, which makes one failed answer.

    Any reply may add `input_tokens` and `output_tokens`, which are estimated if they are missing or zero, and
    `"cut": True` if it did not end by itself. A reply with a NaN, a null token or a count that is no number is a
    failed call.

    A back end that changes its requests when a server turns one down may have `adaptations`, a dict that holds a
    sentence for the user under a short name for each change. It adds an entry, and raises a `RetryableError` of the
    kind `adjusted`. The sentences become notes of the run, and the entries are put back when the run is resumed.

    Attributes:
        identity: The mind's `model`, under that key, with its revision and every setting that affects a reply. It is
            stored with the run and is part of each cache key.
        address: Where the model is. Runs share replies only if this is the same, and never if it is None.
    """

    identity: Json
    address: str | None

    @property
    def reply_limits(self) -> dict[str, int]:
        """The most tokens in a reply, for each kind of call that it takes. It is read afresh for every attempt."""

    @property
    def concurrency(self) -> int:
        """How many attempts it takes at once."""

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        """Divide calls into the groups that are attempted together.

        Args:
            calls: The calls that are still to be made.
        """

    def start(self, calls: Sequence[Call]) -> Attempt:
        """Begin an attempt.

        Args:
            calls: One of the groups, or the first part of one if the budget has no room for more.

        Returns:
            A `concurrent.futures.Future` of one raw reply per call. Its exception is a `RetryableError` if trying
            again may help, and a `RunStopped` if no call can succeed.
        """


def adaptations_of(backend: Backend) -> dict[str, str]:
    """The back end's own dict, or an empty one if it never adapts."""
    return getattr(backend, "adaptations", {})


def by_beginning(calls: Sequence[Call]) -> list[Call]:
    """Sorted so that neighbours share the longest beginnings, which a local model reads only once."""
    return sorted(calls, key=lambda call: (call.kind, call.adapter, call.messages))


def at_once(work: Callable[[], T]) -> Future[T]:
    """Do the work now, and give its outcome as a finished future."""
    future: Future[T] = Future()
    _resolve(future, work)
    return future


def in_thread(work: Callable[[], T]) -> Future[T]:
    """The thread is a daemon, so that Ctrl-C does not wait for a slow server."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=_resolve, args=(future, work), daemon=True).start()
    return future


def _resolve(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
