"""What the back ends for chat models share: their limits, and the meaning of a server's replies and errors."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from simworld.core.errors import InputError, RunStopped
from simworld.minds.backends.base import Call, RetryableError
from simworld.minds.backends.call_log import Json
from simworld.minds.settings import MindSettings

TOP_LOGPROBS = 20
_HOPELESS = {
    "the quota is spent. Top up the account": r"insufficient_quota|credit balance|exceeded your current quota",
    "it does not accept the key. Check the key": r"key (is )?(not valid|invalid)|(invalid|incorrect).api.key",
    "it has no such model. Check the model's name and `base_url`": (
        r"model_not_found|(invalid|unknown) model|model \S+ (does not exist|not found)"
    ),
}
_BY_STATUS = dict(zip((402, 401, 404), _HOPELESS, strict=True))
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long|maximum (model )?length", re.IGNORECASE)


class ServerBackend:
    """One call to a request."""

    def __init__(self, settings: MindSettings, secrets: Iterable[str] = ()) -> None:
        self.concurrency = settings.concurrency
        self.reply_limits = reply_limits(settings)
        self.identity: Json = settings.model_dump(include={"model", "revision", "temperature", "max_tokens"})
        # Some models refuse any temperature but their own, so `stated`, the last resort, names none.
        self.options: dict[str, Json] = {
            "text": {"temperature": settings.temperature},
            "logprobs": {"temperature": 1.0, "logprobs": True, "top_logprobs": TOP_LOGPROBS},
            "stated": {},
        }
        keys = [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
        self._secrets = [each.strip() for each in (*keys, *secrets) if len(each.strip()) >= 8]

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        return [[call] for call in calls]

    def reply(self, text: str, logprobs: Any, **about: Any) -> Json:
        reply = {"text": self.scrub(text), "logprobs": _top_logprobs(logprobs), **about}
        return {name: value for name, value in reply.items() if value is not None}

    def refusal(self, status: int, cause: str, headers: Mapping[str, str]) -> Json:
        """The reply for a call that is refused for good. Any other error is raised."""
        cause = self.scrub(cause)[:500]
        if _TOO_LONG.search(cause) and status != 429:
            return {"error": f"the prompt is too long for the model. Lower `memory` or `recall`. ({cause})"}
        found = (why for why, words in _HOPELESS.items() if status < 500 and re.search(words, cause, re.IGNORECASE))
        if why := next(found, _BY_STATUS.get(status)):
            raise RunStopped(f"the model's server refused: {why}. ({cause})")
        if status == 403:  # which some servers also say of one prompt that their filter dislikes
            raise RetryableError(f"access is denied. Check the key's rights. ({cause})", 0, "denied")
        if status in (400, 413, 422):
            return {"error": cause}
        if status < 500 and status not in (408, 409, 425, 429):
            raise RunStopped(f"the address does not lead to a chat model's server. Check `base_url`. ({cause})")
        raise RetryableError(cause, _retry_after(headers), "busy" if status in (429, 503, 529) else "fault")

    def silence(self, error: BaseException, connected: bool) -> RetryableError:
        """For a request that got no reply at all."""
        cause = self.scrub(f"{type(error).__name__}: {error}")[:500].rstrip(": .")
        if connected:
            return RetryableError(f"no reply came ({cause}). If the server is slow, raise `timeout`.", kind="lost")
        return RetryableError(
            f"{cause}. Check that the server is running and that its address is right.", kind="unreached"
        )

    def scrub(self, text: str) -> str:
        """A server may echo a key, which must not be stored, or send half of a character, which cannot be."""
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text.encode(errors="replace").decode()


def reply_limits(settings: MindSettings) -> dict[str, int]:
    limits = {"text": settings.max_tokens or 300, "stated": settings.max_tokens or 2000}
    return limits if (settings.model or "").startswith("anthropic:") else limits | {"logprobs": 16}


def object_name(model: Any) -> str:
    called = getattr(model, "model_name", None) or getattr(model, "model", "")
    return f"{type(model).__name__} {called if isinstance(called, str) else ''}".strip()


def api_key(provider: str, own_server: bool) -> str:
    variable = f"{provider.upper()}_API_KEY"
    if not (key := os.environ.get(variable, "").strip()) and not own_server:
        raise InputError(f"set {variable} in the environment, or give `base_url` for a server of your own.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    return key or "none"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    with suppress(ValueError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0.0)
    return None


def _top_logprobs(logprobs: Any) -> list[list[Any]] | None:
    """The likeliest first tokens after any thinking. OpenAI nests them under `content`, and Ollama does not."""
    tokens = [dict(each) for each in (logprobs.get("content") if isinstance(logprobs, dict) else logprobs) or ()]
    start = max((n + 1 for n, each in enumerate(tokens) if "</think>" in each["token"]), default=0)
    first = next((each for each in tokens[start:] if each["token"].strip(' \n*"(')), {})
    top = map(dict, first.get("top_logprobs") or ())
    return [[each["token"], max(each["logprob"], -9999.0)] for each in top if each["logprob"] is not None] or None
