"""What the back ends for chat models share: their options, and the meaning of a server's replies and errors."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from simworld.core.errors import InputError, RunStopped
from simworld.minds.backends.base import RetryableError
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.simple import SimpleBackend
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


class ServerBackend(SimpleBackend):
    """A chat model behind HTTP."""

    def __init__(self, name: str, settings: MindSettings) -> None:
        super().__init__(name, settings)
        # Some models refuse any temperature but their own, so `stated`, the last resort, names none.
        self.options: dict[str, Json] = {
            "text": {"temperature": settings.temperature},
            "logprobs": {"temperature": 1.0, "logprobs": True, "top_logprobs": TOP_LOGPROBS},
            "stated": {},
        }

    def raw_reply(self, text: str, logprobs: Any, **about: Any) -> Json:
        reply = {"text": self.scrub(text), "logprobs": _top_logprobs(logprobs), **about}
        return {name: value for name, value in reply.items() if value is not None}

    def http_error(self, status: int, cause: str, headers: Mapping[str, str]) -> Json:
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

    def connection_error(self, error: BaseException, connected: bool) -> RetryableError:
        """For a request that got no reply at all."""
        cause = self.scrub(f"{type(error).__name__}: {error}")[:500].rstrip(": .")
        if connected:
            return RetryableError(f"no reply came ({cause}). If the server is slow, raise `timeout`.", kind="lost")
        advice = "Check that the server is running and that its address is right."
        return RetryableError(f"{cause}. {advice}", kind="unreached")


def object_name(model: Any) -> str:
    """What a model object is called in the store: its class, and its model's name if it has one."""
    called = getattr(model, "model_name", None) or getattr(model, "model", "")
    return f"{type(model).__name__} {called if isinstance(called, str) else ''}".strip()


def api_key(provider: str, own_server: bool) -> str:
    """The provider's key from the environment. A server of one's own may need none."""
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
