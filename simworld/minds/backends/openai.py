"""The back end for OpenAI and for servers that speak its protocol."""

import asyncio
import atexit
import json
import logging
import os
import re
import threading
from collections.abc import Sequence
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from simworld.minds.backends.base import Attempt, Call, RetryableError
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.http import TOP_LOGPROBS, ServerBackend, api_key
from simworld.minds.settings import MindSettings

logger = logging.getLogger(__name__)

_OPENAI = "https://api.openai.com/v1"
_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"  # Ollama and others know only the older name


class OpenAIBackend(ServerBackend):
    """Posts every call from one event loop, which takes far less than a thread for each."""

    def __init__(self, name: str, settings: MindSettings) -> None:
        super().__init__(name, settings)
        base = settings.base_url or MindSettings.checked(base_url=os.environ.get("OPENAI_BASE_URL") or _OPENAI).base_url
        self.address = str(base).rstrip("/")
        url = urlsplit(self.address)
        self._request: Json = {
            "url": f"{self.address}/chat/completions",
            "headers": {"Authorization": f"Bearer {api_key('openai', self.address != _OPENAI)}"},
            "timeout": aiohttp.ClientTimeout(settings.timeout),
            "proxy": None if proxy_bypass(url.netloc) else getproxies().get(url.scheme),
            "allow_redirects": False,
        }
        self._limit = _NEW_LIMIT if self.address == _OPENAI else _OLD_LIMIT
        self._seeded = True

    def start(self, calls: Sequence[Call]) -> Attempt:
        (call,) = calls
        body: Json = {"model": self.name, "messages": call.as_json()["messages"]}
        body |= {self._limit: self.reply_limits[call.kind], **self.options[call.kind]}
        if call.seed is not None and self._seeded:
            body |= {"seed": call.seed % 2**31}
        loop, session = _client(os.getpid())
        return asyncio.run_coroutine_threadsafe(self._post(session, body), loop)

    async def _post(self, session: aiohttp.ClientSession, body: Json) -> list[Json]:
        try:
            async with session.post(json=body, **self._request) as response:
                text = (await response.read()).decode(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.connection_error(error, not isinstance(error, aiohttp.ClientConnectorError)) from None
        if response.status in (400, 422) and self._drop_unsupported_parameter(body, text):
            raise RetryableError(self.scrub(text)[:500], 0, "adjusted")
        if response.status != 200:
            return [self.http_error(response.status, f"HTTP {response.status}: {text}", response.headers)]
        try:
            return [self._read(json.loads(text))]
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"the reply is not a chat completion: {self.scrub(text)[:200]!r}"
            raise RetryableError(cause, kind="lost") from None

    def _read(self, whole: Json) -> Json:
        choice, usage = whole["choices"][0], whole.get("usage") or {}
        counts = {"input_tokens": usage.get("prompt_tokens"), "output_tokens": usage.get("completion_tokens")}
        message, ending = choice["message"], choice.get("finish_reason")
        about = {"model": whole.get("model"), "fingerprint": whole.get("system_fingerprint"), **counts}
        if message.get("refusal") or ending == "content_filter":
            about["error"] = self.scrub(f"the model refused: {message.get('refusal') or 'its content filter'}")[:500]
        text = message.get("content") or ""
        if isinstance(text, list):  # some servers send thinking and text as parts
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        return self.raw_reply(text, choice.get("logprobs"), cut=ending == "length" or None, **about)

    def _drop_unsupported_parameter(self, body: Json, complaint: str) -> bool:
        """Whether the server named something that later requests can do without."""
        unknown = re.search(r"unsupported|not supported|unknown|unrecognized|not permitted", complaint, re.IGNORECASE)
        if "top_logprobs" in complaint.lower() and body.get("top_logprobs") == TOP_LOGPROBS:
            self.options["logprobs"]["top_logprobs"] = 5
            logger.info("%s: asking for only 5 top_logprobs from now on.", self.settings.model)
        elif unknown and _OLD_LIMIT in body and _NEW_LIMIT in complaint:
            self._limit = _NEW_LIMIT
            logger.info("%s: sending %s in place of %s.", self.settings.model, _NEW_LIMIT, _OLD_LIMIT)
        elif unknown and "seed" in complaint and "seed" in body:
            self._seeded = False
            logger.info("%s: dropping the seed, which the server does not take.", self.settings.model)
        else:
            return False
        return True


@cache
def _client(process: int) -> tuple[asyncio.AbstractEventLoop, aiohttp.ClientSession]:
    """An event loop in a thread of its own, so that it also works where one is already running, as in a notebook."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    async def session() -> aiohttp.ClientSession:
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())

    opened = asyncio.run_coroutine_threadsafe(session(), loop).result()
    atexit.register(lambda: os.getpid() == process and asyncio.run_coroutine_threadsafe(opened.close(), loop).result(2))
    return loop, opened
