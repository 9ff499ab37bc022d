"""The back end for langchain-core chat models."""

import importlib
import os
import re
from collections.abc import Sequence
from typing import Any

from simworld.core.errors import InputError, RunStopped
from simworld.minds.language.calls import Call, Transient
from simworld.minds.ledger import Json
from simworld.minds.settings import MindSettings

PROVIDERS = {"openai": "ChatOpenAI", "ollama": "ChatOllama", "anthropic": "ChatAnthropic"}
_TOP_LOGPROBS = 20


class ChatBackend:
    continues = False

    def __init__(self, model: Any, settings: MindSettings) -> None:
        self.concurrency = settings.concurrency
        if isinstance(model, str):
            provider, _, name = model.partition(":")
            self._models = _named(provider, name, settings)
            self.identity: Json = {
                "model": model,
                "temperature": settings.temperature,
                "max_tokens": settings.max_tokens,
            }
        else:
            self._models = dict.fromkeys(("stated", "text"), model) | {"logprobs": _with_logprobs(model)}
            name = getattr(model, "model_name", None) or getattr(model, "model", "")
            self.identity = {"model": f"{type(model).__name__} {name if isinstance(name, str) else ''}".strip()}
        self._secrets = _secrets(self._models["text"])

    @property
    def may_have_logprobs(self) -> bool:
        return self._models["logprobs"] is not None

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        return [[call] for call in calls]

    def attempt(self, calls: Sequence[Call]) -> list[Json]:
        (call,) = calls
        model = self._models[call.kind]
        if call.seed is not None and "seed" in getattr(type(model), "model_fields", {}):
            model = model.model_copy(update={"seed": call.seed % 2**31})
        try:
            message = model.invoke(list(call.messages))
        except Exception as error:  # providers share no error classes, so go by the HTTP status
            return [self._refusal(error)]
        about = message.response_metadata
        usage = message.usage_metadata or {}
        reply = {
            "text": self._scrub(str(message.text)),
            "logprobs": _top_logprobs(about.get("logprobs")),
            "model": about.get("model_name") or about.get("model"),
            "fingerprint": about.get("system_fingerprint"),
            "input_tokens": usage.get("input_tokens"),
            "output_tokens": usage.get("output_tokens"),
        }
        return [{name: value for name, value in reply.items() if value is not None}]

    def _refusal(self, error: Exception) -> Json:
        cause = self._scrub(f"{type(error).__name__}: {error}")[:500]
        status = getattr(error, "status_code", None)
        if status in (401, 402, 403, 404) or "insufficient_quota" in cause or "credit balance" in cause:
            raise RunStopped(f"the model's server refused. Check the key, the model's name and the quota. ({cause})")
        if status in (400, 413, 422):
            return {"error": cause}
        if status is None:
            cause += " Check that the server is running and that its address is right."
        wait = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
        raise Transient(cause, float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None)

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text


def _named(provider: str, name: str, settings: MindSettings) -> dict[str, Any]:
    """A provider's model, set up for each kind of call. Retries are off, since the dispatcher counts them."""
    try:
        build = getattr(importlib.import_module(f"langchain_{provider}"), PROVIDERS[provider])
    except ImportError:
        raise InputError(
            f"`{provider}:` models need the {provider} extra. Run `pip install langchain-{provider}`, "
            f'or `pip install ".[{provider}]"` in a clone.'
        ) from None
    shared: Json = {"model": name} | ({"base_url": settings.base_url} if settings.base_url else {})
    if provider == "ollama":
        shared |= {"client_kwargs": {"timeout": settings.timeout}, "reasoning": False}
    else:
        shared |= {"timeout": settings.timeout, "max_retries": 0}
        variable = f"{provider.upper()}_API_KEY"
        if not os.environ.get(variable):
            if not settings.base_url:
                raise InputError(f"set {variable} in the environment, or give `base_url` for a server of your own.")
            shared["api_key"] = "none"
    limit = "num_predict" if provider == "ollama" else "max_tokens"
    letter = {limit: 16, "logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    return {
        "text": build(**shared, **{limit: settings.max_tokens or 300}, temperature=settings.temperature),
        # Some models refuse any temperature but their own, so this call, the last resort, names none.
        "stated": build(**shared, **{limit: settings.max_tokens or 2000}),
        "logprobs": None if provider == "anthropic" else build(**shared, **letter, temperature=1.0),
    }


def _with_logprobs(model: Any) -> Any:
    """A user's model asked for log-probs if it has such a setting. One with no setting may still send them."""
    if {"logprobs", "top_logprobs"} <= getattr(type(model), "model_fields", {}).keys():
        return model.model_copy(update={"logprobs": True, "top_logprobs": model.top_logprobs or _TOP_LOGPROBS})
    return model


def _top_logprobs(logprobs: Any) -> list[list[Any]] | None:
    """The likeliest first tokens. OpenAI nests them under `content`, and Ollama sends a bare list of objects."""
    tokens = logprobs.get("content") if isinstance(logprobs, dict) else logprobs
    first = next((dict(each) for each in tokens or () if dict(each)["token"].strip(' \n*"(')), None)
    top = [dict(each) for each in (first or {}).get("top_logprobs") or ()]
    return [[each["token"], max(each["logprob"], -9999.0)] for each in top if each["logprob"] is not None] or None


def _secrets(model: Any) -> list[str]:
    """Anything that a server might echo in an error and that must not be stored."""
    found = [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
    found += [
        each.get_secret_value()
        for each in vars(getattr(model, "bound", model)).values()
        if hasattr(each, "get_secret_value")
    ]
    return [secret for secret in found if len(secret) >= 8]
