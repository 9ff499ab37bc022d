"""The back ends that go through langchain-core: a user's own model object, Ollama and Anthropic."""

import importlib
import os
from typing import Any

from simworld.core.errors import missing_extra
from simworld.minds.backends.base import Call
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.http import TOP_LOGPROBS, ServerBackend, api_key, object_name
from simworld.minds.settings import MindSettings

_OLLAMA_WINDOW = 8192
_OBJECT_TOKENS = 2000  # assumed for the replies of a model object that sets no limit


class ChatBackend(ServerBackend):
    """Invokes a langchain-core chat model."""

    _models: dict[str, Any]  # the model as set up for each kind of call

    def reply(self, call: Call) -> Json:
        model = self._models[call.kind]
        if call.seed is not None and "seed" in _fields(model):
            model = model.model_copy(update={"seed": call.seed % 2**31})
        try:
            message = model.invoke(list(call.messages))
        except Exception as error:  # providers share no error classes, so go by the HTTP status
            if not isinstance(status := getattr(error, "status_code", None), int):
                unreached = "connect" in f"{type(error).__name__} {type(error.__cause__).__name__}".lower()
                cut = any(word in type(error.__cause__).__name__ for word in ("Protocol", "Read", "Write"))
                raise self.connection_error(error, cut or not unreached) from None
            headers = getattr(getattr(error, "response", None), "headers", {})
            return self.http_error(status if status > 0 else 500, f"{type(error).__name__}: {error}", headers)
        about, usage = message.response_metadata, message.usage_metadata or {}
        ending = about.get("finish_reason") or about.get("stop_reason") or about.get("done_reason")
        refused = message.additional_kwargs.get("refusal") or ending in ("refusal", "content_filter")
        return self.raw_reply(
            str(message.text),
            about.get("logprobs"),
            model=about.get("model_name") or about.get("model"),
            fingerprint=about.get("system_fingerprint"),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cut=ending in ("length", "max_tokens") or None,
            error="the model refused" if refused else None,
        )

    def _set_up(self, chat_class: Any, limit_name: str, **shared: Any) -> None:
        shared["model"] = self.name
        if self.settings.base_url:
            shared["base_url"] = self.settings.base_url
        self._models = {}
        for kind, most in self.reply_limits.items():
            self._models[kind] = chat_class(**shared, **{limit_name: most}, **self.options[kind])


class ObjectBackend(ChatBackend):
    """A user's model object. Nothing tells whether another run's is the same, so it has no address."""

    def __init__(self, model: Any, settings: MindSettings) -> None:
        super().__init__(object_name(model), settings)
        attributes = vars(getattr(model, "bound", model)).values()
        self.hide(each.get_secret_value() for each in attributes if hasattr(each, "get_secret_value"))
        self.identity, self.address = {"model": self.name}, None
        self._models = dict.fromkeys(self.reply_limits, model)
        if {"logprobs", "top_logprobs"} <= _fields(model):  # a model with no such setting may still send them
            wanted = {"logprobs": True, "top_logprobs": model.top_logprobs or TOP_LOGPROBS}
            self._models["logprobs"] = model.model_copy(update=wanted)
        limit = getattr(model, "max_tokens", None)
        self.reply_limits = dict.fromkeys(self._models, limit if isinstance(limit, int) else _OBJECT_TOKENS)


class OllamaBackend(ChatBackend):
    def __init__(self, name: str, settings: MindSettings) -> None:
        super().__init__(name, settings)
        self.address = settings.base_url or os.environ.get("OLLAMA_HOST", "")
        chat_class, client = _integration("ollama").ChatOllama, {"timeout": settings.timeout}
        self._set_up(chat_class, "num_predict", client_kwargs=client, reasoning=False, num_ctx=_OLLAMA_WINDOW)

    def reply(self, call: Call) -> Json:
        # Ollama would drop the start of the prompt, and say nothing.
        if call.size // 3 + self.reply_limits[call.kind] > _OLLAMA_WINDOW:
            return self.http_error(400, f"it may not fit Ollama's context window of {_OLLAMA_WINDOW:,} tokens", {})
        return super().reply(call)


class AnthropicBackend(ChatBackend):
    def __init__(self, name: str, settings: MindSettings) -> None:
        super().__init__(name, settings)
        self.address = settings.base_url or os.environ.get("ANTHROPIC_BASE_URL", "")
        chat_class, key = _integration("anthropic").ChatAnthropic, api_key("anthropic", bool(self.address))
        # Its own retries are off, since the scheduler counts them.
        self._set_up(chat_class, "max_tokens", timeout=settings.timeout, max_retries=0, api_key=key)


def _integration(extra: str) -> Any:
    try:
        return importlib.import_module(f"langchain_{extra}")
    except ImportError:
        raise missing_extra(f"`{extra}:` models need", extra, f"langchain-{extra}") from None


def _fields(model: Any) -> set[str]:
    return set(getattr(type(model), "model_fields", ()))
