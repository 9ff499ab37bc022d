"""The back ends by prefix, and what each can do. Nothing else in simworld tests for a prefix.

A back end is named here by its import path, so that looking one up loads neither torch nor langchain.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from simworld.core.errors import InputError
from simworld.minds.backends.base import Backend

GROUP = "simworld.backends"
_STATED_TOKENS = 2000  # a model may think before it states its probabilities
_LETTER_TOKENS = 16


@dataclass(frozen=True)
class Provider:
    """A family of models that share a prefix, such as `openai:`: what they can do, and how to call them.

    To add one, name a `Provider` in the entry point group `simworld.backends`. The entry's name is the prefix.
    The defaults describe a chat model that only writes text, which is then asked to state its probabilities.

    Args:
        backend: Builds the `Backend`, given the model's name without the prefix and the `MindSettings`. It is usually
            a subclass of `SimpleBackend`. Give its path, as in "package.module:Class", to put off a slow import until
            a run makes calls.
        local: Whether the model runs in this process. Its calls then go one group at a time, with like prompts
            together, and each Dask worker keeps one copy of it.
        logprobs: Whether it takes `logprobs` calls. The first call then finds out whether a model's are of any use.
        scores_words: Whether it goes on from a reply's opening and takes `words` calls, in place of `logprobs` and
            `stated` calls.
        one_sentence: Whether its texts end with their first sentence, unless a call asks for more `sentences`. It is
            not asked to judge or to write a synthesis.
        text_tokens: The most tokens in a speech or an open answer, unless the mind sets `max_tokens`.
        folders: Whether a model's name may be a folder on disk, which may hold trained adapters and their card.
        trainable: Whether its models are Hugging Face models, which `train_adapter` can train.
        tokenizer: The path of a function with the arguments of `backend` that returns an object with `encode(text)`.
            A dry run counts tokens with that, and guesses them without it.
        prefix: The prefix, without its colon. The registry fills it in.
    """

    backend: Callable[..., Backend] | str
    _: KW_ONLY
    local: bool = False
    logprobs: bool = False
    scores_words: bool = False
    one_sentence: bool = False
    text_tokens: int = 300
    folders: bool = False
    trainable: bool = False
    tokenizer: str | None = None
    prefix: str = ""

    @property
    def readouts(self) -> tuple[str, ...]:
        """The values that a mind's `readout` may have. The first is the default."""
        if self.scores_words:
            return ("words", "letters", "similarity")
        return (*(["logprobs"] if self.logprobs else []), "stated", "similarity", "forecast")

    def reply_limits(self, max_tokens: int | None) -> dict[str, int]:
        """Return the most tokens in a reply, for each kind of call that its back end takes.

        Args:
            max_tokens: The mind's setting of that name.
        """
        limits = {"text": max_tokens or self.text_tokens}
        if self.scores_words:
            return limits | {"words": 0, "states": 0}
        limits["stated"] = max_tokens or _STATED_TOKENS
        return limits | {"logprobs": _LETTER_TOKENS} if self.logprobs else limits


BUILT_IN = {
    "hf": Provider(
        "simworld.minds.backends.hf.backend:LocalBackend",
        local=True,
        scores_words=True,
        one_sentence=True,
        text_tokens=60,
        folders=True,
        trainable=True,
        tokenizer="simworld.minds.backends.hf.files:tokenizer_alone",
    ),
    "openai": Provider("simworld.minds.backends.openai:OpenAIBackend", logprobs=True),
    "ollama": Provider("simworld.minds.backends.ollama:OllamaBackend", logprobs=True),
    "anthropic": Provider("simworld.minds.backends.anthropic:AnthropicBackend"),
}
# A langchain-core model object has no prefix, and stands in for its own name.
MODEL_OBJECT = Provider("simworld.minds.backends.langchain:ObjectBackend", logprobs=True)


def split_model(model: str) -> tuple[Provider, str]:
    """The provider of a model such as "openai:NAME", and the name after its prefix. Any other is an `InputError`."""
    provider, name = provider_of(model), model.partition(":")[2].strip()
    if provider is None or not name:
        *others, last = (f"{each}:" for each in prefixes())
        raise InputError(f"{model!r} must be a name after {', '.join(others)} or {last}.")
    return provider, name


def provider_of(model: str) -> Provider | None:
    """The provider that a name's prefix stands for, or None if it has no known prefix."""
    return _provider(model.partition(":")[0].lower())


def prefixes() -> list[str]:
    """The built-in prefixes, and then those of other packages."""
    return [*BUILT_IN, *sorted({name.lower() for name in entry_points(group=GROUP).names} - BUILT_IN.keys())]


def imported(named: Callable[..., Any] | str) -> Callable[..., Any]:
    """What a provider names by its path, or gives as it is."""
    return resolve_name(named) if isinstance(named, str) else named


@cache
def _provider(prefix: str) -> Provider | None:
    if prefix in BUILT_IN:
        return replace(BUILT_IN[prefix], prefix=prefix)
    entry = next((each for each in entry_points(group=GROUP) if each.name.lower() == prefix), None)
    if entry is None:
        return None
    try:
        provider = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"the back end `{prefix}:` cannot be loaded from {entry.value} ({error}).") from error
    if not isinstance(provider, Provider):
        raise InputError(f"the back end `{prefix}:` must name a simworld.Provider, and {entry.value} is not one.")
    return replace(provider, prefix=prefix)
