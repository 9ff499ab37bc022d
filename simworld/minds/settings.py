"""How a mind is set up. A study file's `mind:` has the same keys."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from simworld.core.documents import Keyword, OneOrMore, Spec

PREFIXES = ("hf", "openai", "ollama", "anthropic")


class Budget(Spec):
    calls: Annotated[int, Field(ge=0)] | None = None


class MindSettings(Spec):
    model: str | None = None
    base_url: str | None = None
    revision: str | None = None
    device: str | None = None
    readout: Annotated[Literal["words", "letters", "logprobs", "stated", "similarity"], Keyword] | None = None
    orders: Annotated[int, Field(ge=1)] | None = None
    reverse: bool = False
    persona_last: bool = False
    coherent: bool = False
    new_questions: Annotated[Literal["estimate", "model"], Keyword] | None = None
    segments: OneOrMore[str] | None = None
    embedder: str | None = None
    influence: Annotated[float, Field(ge=0)] = 1.0
    temperature: Annotated[float, Field(ge=0)] = 0.6
    max_tokens: Annotated[int, Field(ge=1, le=100_000)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 8
    timeout: Annotated[float, Field(gt=0)] = 120.0
    retries: Annotated[int, Field(ge=0, le=100)] = 5
    budget: Budget = Budget()

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        provider, _, name = model.partition(":")
        if provider.lower() not in PREFIXES or not name.strip():
            raise ValueError(f"{model!r} must be a name after hf:, openai:, ollama: or anthropic:.")
        return f"{provider.lower()}:{name.strip()}"

    @field_validator("base_url")
    @classmethod
    def _holds_no_key(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("this must be an address such as http://127.0.0.1:8000/v1.")
        if parts.username or parts.password or parts.query:
            raise ValueError("the address is stored with the run, so it cannot hold a key. Set OPENAI_API_KEY.")
        return url
