"""The back end for langchain-core chat models."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

from simworld.core.errors import missing_extra
from simworld.minds.backends.base import Attempt, Call, in_thread
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.http import TOP_LOGPROBS, ServerBackend, api_key, object_name
from simworld.minds.settings import MindSettings

# Each provider's class, and the variable from which its client takes an address.
_PROVIDERS = {"ollama": ("ChatOllama", "OLLAMA_HOST"), "anthropic": ("ChatAnthropic", "ANTHROPIC_BASE_URL")}
_OLLAMA_WINDOW = 8192


class ChatBackend(ServerBackend):
    def __init__(self, model: Any, settings: MindSettings) -> None:
        own = vars(getattr(model, "bound", model)).values() if settings.model is None else ()
        super().__init__(settings, (each.get_secret_value() for each in own if hasattr(each, "get_secret_value")))
        self.address: str | None = None
        self._provider, _, name = (settings.model or "").partition(":")
        if settings.model:
            self.address = settings.base_url or os.environ.get(_PROVIDERS[self._provider][1], "")
            self._models = self._named(name, settings)
        else:
            self._models = dict.fromkeys(("stated", "text"), model) | {"logprobs": _with_logprobs(model)}
            self.identity = {"model": object_name(model)}
            limit = getattr(model, "max_tokens", None)
            self.reply_limits = dict.fromkeys(self._models, limit if isinstance(limit, int) else 2000)

    def start(self, calls: Sequence[Call]) -> Attempt:
        (call,) = calls
        return in_thread(lambda: [self._ask(call)])

    def _ask(self, call: Call) -> Json:
        model = self._models[call.kind]
        # Ollama would drop the start of the prompt, and say nothing.
        if self._provider == "ollama" and call.size // 3 + self.reply_limits[call.kind] > _OLLAMA_WINDOW:
            return self.refusal(400, f"it may not fit Ollama's context window of {_OLLAMA_WINDOW:,} tokens", {})
        if call.seed is not None and "seed" in getattr(type(model), "model_fields", {}):
            model = model.model_copy(update={"seed": call.seed % 2**31})
        try:
            message = model.invoke(list(call.messages))
        except Exception as error:  # providers share no error classes, so go by the HTTP status
            if not isinstance(status := getattr(error, "status_code", None), int):
                unreached = "connect" in f"{type(error).__name__} {type(error.__cause__).__name__}".lower()
                cut = any(word in type(error.__cause__).__name__ for word in ("Protocol", "Read", "Write"))
                raise self.silence(error, cut or not unreached) from None
            headers = getattr(getattr(error, "response", None), "headers", {})
            return self.refusal(status if status > 0 else 500, f"{type(error).__name__}: {error}", headers)
        about, usage = message.response_metadata, message.usage_metadata or {}
        ending = about.get("finish_reason") or about.get("stop_reason") or about.get("done_reason")
        refused = message.additional_kwargs.get("refusal") or ending in ("refusal", "content_filter")
        return self.reply(
            str(message.text),
            about.get("logprobs"),
            model=about.get("model_name") or about.get("model"),
            fingerprint=about.get("system_fingerprint"),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cut=ending in ("length", "max_tokens") or None,
            error="the model refused" if refused else None,
        )

    def _named(self, name: str, settings: MindSettings) -> dict[str, Any]:
        """A provider's model, set up for each kind of call. Retries are off, since the dispatcher counts them."""
        provider = self._provider
        try:
            build = getattr(importlib.import_module(f"langchain_{provider}"), _PROVIDERS[provider][0])
        except ImportError:
            raise missing_extra(f"`{provider}:` models need", provider, f"langchain-{provider}") from None
        shared: Json = {"model": name} | ({"base_url": settings.base_url} if settings.base_url else {})
        if provider == "ollama":
            shared |= {"client_kwargs": {"timeout": settings.timeout}, "reasoning": False, "num_ctx": _OLLAMA_WINDOW}
        else:
            shared |= {"timeout": settings.timeout, "max_retries": 0, "api_key": api_key(provider, bool(self.address))}
        limit = "num_predict" if provider == "ollama" else "max_tokens"
        return {
            kind: build(**shared, **{limit: most}, **self.options[kind]) for kind, most in self.reply_limits.items()
        }


def _with_logprobs(model: Any) -> Any:
    """A user's model asked for log-probs if it has such a setting. One with no setting may still send them."""
    if {"logprobs", "top_logprobs"} <= getattr(type(model), "model_fields", {}).keys():
        return model.model_copy(update={"logprobs": True, "top_logprobs": model.top_logprobs or TOP_LOGPROBS})
    return model
