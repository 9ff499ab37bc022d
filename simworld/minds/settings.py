"""How a mind is set up. A study file's `mind:` has the same keys."""

import datetime
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, TypedDict
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from simworld.core.config import Keyword, OneOrMore, SettingsError, Spec
from simworld.minds.backends.call_log import Usage
from simworld.minds.backends.registry import MODEL_OBJECT, Provider, split_model
from simworld.minds.calibration import Calibration

# These decide how calls are sent and paid for, and never what a reply is.
SENDING = {"base_url", "device", "concurrency", "timeout", "retries", "requests_per_minute", "tokens_per_minute"}
SENDING |= {"budget", "prices", "cache", "headers", "context_window"}
# A header is stored as the name of the environment variable that holds its value, and never as the value.
HEADER_VALUE = re.compile(r"(?P<scheme>[A-Za-z-]{1,12} )?\$(\{)?(?P<variable>[A-Z_][A-Z0-9_]*)(?(2)\})")
_JSON_SCALAR = re.compile(r'-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,2})?|true|false|".*"')

METHOD_VERSION = 4  # of the prompts and methods that a new run uses

Readout = Literal["words", "letters", "logprobs", "stated", "similarity", "forecast"]
Dtype = Literal["float32", "bfloat16", "float16", "int8", "mixed"]
PromptSet = Literal["conversation", "brief"]
NewQuestions = Literal["estimate", "model"]


class Budget(Spec):
    """The most that one run may spend, with all its arms and retries. A run that reaches it stops, and can be resumed.

    Args:
        calls: The most calls to the model. Replies from the cache do not count.
        tokens: The most tokens, in and out together. A call is sent only if there is room for the most that it could
            take, so a run stops a little short of this.
        money: The most money, in the currency of `prices`, which must be given too.
    """

    calls: NonNegativeInt | None = None
    tokens: NonNegativeInt | None = None
    money: NonNegativeFloat | None = None

    def refusal(self, total: Usage, last: Usage) -> str | None:
        """Why the call that could take `last`, and so bring the run to `total`, may not be sent."""
        if self.calls is not None and total.calls > self.calls:
            return f"the budget of {self.calls:,} calls is spent. Add a higher --calls when you resume."
        for name, limit in (("tokens", self.tokens), ("money", self.money)):
            if limit is not None and getattr(total, name) > limit:
                used, more = (f"{getattr(each, name):,.12g}" for each in (total - last, last))
                return (
                    f"the budget of {limit:,.12g} in {name} has no room for another call: {used} is spent, and the "
                    f"next could take {more}. Add a higher --{name} when you resume."
                )
        return None


class Prices(Spec):
    """What the model costs, in any currency.

    Args:
        input: The price of a million tokens of prompt.
        output: The price of a million tokens of reply.
    """

    input: NonNegativeFloat
    output: NonNegativeFloat


class MindSettings(Spec):
    """A mind's checked settings, as `mind.settings` holds them and a back end is given them. `Mind` describes each."""

    # The order of these is part of a pool's digest.
    model: str | None = None
    base_url: str | None = None
    revision: str | None = None
    device: str | None = None
    dtype: Annotated[Dtype, Keyword] | None = None
    readout: Annotated[Readout, Keyword] | None = None
    orders: Annotated[int, Field(ge=1)] | None = None
    reverse: bool = False
    persona_last: bool | None = None
    coherent: bool = False
    new_questions: Annotated[NewQuestions, Keyword] | None = None
    segments: OneOrMore[str] | None = None
    embedder: str | None = None
    influence: NonNegativeFloat | None = None
    temperature: NonNegativeFloat = 0.6
    max_tokens: Annotated[int, Field(ge=1, le=100_000)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 8
    timeout: PositiveFloat = 120.0
    retries: Annotated[int, Field(ge=0, le=100)] = 8
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    budget: Budget = Budget()
    prices: Prices | None = None
    cache: bool = True
    extra_body: dict[str, Any] = {}
    headers: dict[str, str] = {}
    context_window: PositiveInt | None = None
    today: str | None = None
    method_version: Annotated[int, Field(ge=1, le=METHOD_VERSION)] | None = None
    prompts: Annotated[PromptSet, Keyword] | None = None
    views: Annotated[int, Field(ge=0, le=1000)] | None = None
    biography_tokens: Annotated[int, Field(ge=50, le=1_000_000)] | None = None
    as_of: str | None = None
    calibration: Calibration | None = None

    @property
    def method(self) -> int:
        """The version of the prompts and methods that is in force: `method_version`, or else the latest."""
        return self.method_version or METHOD_VERSION

    @property
    def provider(self) -> Provider:
        """What the model can do. If no model is named, it is the provider of langchain-core model objects."""
        return split_model(self.model)[0] if self.model else MODEL_OBJECT

    @property
    def model_name(self) -> str:
        """The model's name without its prefix. It is empty if no model is named."""
        return split_model(self.model)[1] if self.model else ""

    @property
    def is_local(self) -> bool:
        """Whether the model runs in this process."""
        return self.provider.local

    @property
    def request_fields(self) -> dict[str, Any]:
        """`extra_body` as it is sent. Files give every value as text, so "40" and "true" are read as JSON."""
        return dict(_typed(self.extra_body))

    def priced(self, read: int, written: int) -> Usage:
        """Return the tokens and money that a call counts against the budget.

        Args:
            read: The tokens in its prompt.
            written: The tokens in its reply.
        """
        money = (read * self.prices.input + written * self.prices.output) / 1e6 if self.prices else 0.0
        return Usage(0, read + written, money)

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        provider, name = split_model(model)
        return f"{provider.prefix}:{name}"

    @field_validator("today", mode="before")
    @classmethod
    def _is_date(cls, today: Any) -> str:
        try:
            return datetime.date.fromisoformat(str(today).strip()[:10]).isoformat()
        except ValueError:
            raise ValueError("write the date as year, month and day, such as 2024-11-05.") from None

    @field_validator("as_of", mode="before")
    @classmethod
    def _is_text(cls, date: Any) -> str:
        return str(date).strip()

    @field_validator("base_url")
    @classmethod
    def _holds_no_key(cls, url: str) -> str:
        # A password may hold "/" or "#", after which it no longer parses as one.
        if "@" in url or not re.fullmatch(r"(api-version=[\w.-]+)?", url.partition("?")[2]):
            raise ValueError(
                "the address is stored with the run, so it cannot hold a key, a password or any query but "
                "`?api-version=`. Set OPENAI_API_KEY, or use `headers`."
            )
        with suppress(ValueError):  # whose message may quote the address
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        raise ValueError("this must be an address such as http://127.0.0.1:8000/v1.")

    @field_validator("extra_body")
    @classmethod
    def _is_json(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if taken := fields.keys() & {"model", "messages", "stream"}:
            raise ValueError(f"simworld sets {min(taken)!r} itself. Remove it.")
        if "api_key" in fields:
            raise ValueError("these fields are stored with the run, so they cannot hold a key. Use `headers`.")
        try:
            return dict(json.loads(json.dumps(fields, allow_nan=False)))
        except (TypeError, ValueError):
            raise ValueError("a request is sent as JSON, so use only text, finite numbers, lists and dicts.") from None

    @field_validator("headers")
    @classmethod
    def _names_variables(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise ValueError("a header's name has only letters, digits and hyphens, as in {X-Team: $TEAM}.")
            if not HEADER_VALUE.fullmatch(value):
                raise ValueError(
                    f"settings are stored with the run, so the value of {name} must name an environment variable in "
                    'capitals, as in "$MY_VALUE" or "Bearer $MY_KEY".'
                )
        return headers

    @model_validator(mode="wrap")
    @classmethod
    def _errors_quote_no_secret(cls, data: Any, check: Callable[[Any], Self]) -> Self:
        try:
            return check(data)
        except ValidationError as error:
            title, faults = error.title, error.errors()
        for fault in faults:
            if fault["loc"][:1] in (("base_url",), ("headers",), ("extra_body",)) or isinstance(fault["input"], dict):
                fault["input"] = "[hidden]"
            if fault["loc"][:1] == ("headers",):  # a whole header may have been typed as a name
                fault["loc"] = ("headers",)
        raise SettingsError.of(title, faults)


class MindOptions(TypedDict, total=False):
    """The keyword options of `Mind`, for editors and type checkers. `Mind` describes each. None is the default."""

    base_url: str | None
    revision: str | None
    device: str | None
    dtype: Dtype | None
    readout: Readout | None
    orders: int | None
    reverse: bool | None
    persona_last: bool | None
    coherent: bool | None
    new_questions: NewQuestions | None
    segments: str | Sequence[str] | None
    embedder: str | None
    influence: float | None
    temperature: float | None
    max_tokens: int | None
    concurrency: int | None
    timeout: float | None
    retries: int | None
    requests_per_minute: float | None
    tokens_per_minute: float | None
    budget: Mapping[str, float | None] | Budget | None
    prices: Mapping[str, float] | Prices | None
    cache: bool | None
    extra_body: Mapping[str, Any] | None
    headers: Mapping[str, str] | None
    context_window: int | None
    today: str | datetime.date | None
    method_version: int | None
    prompts: PromptSet | None
    views: int | None
    biography_tokens: int | None
    as_of: str | int | datetime.date | None
    calibration: Mapping[str, Any] | Calibration | None


def merged(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The fields with these changes. Where both have a dict under one name, those are merged too."""
    both = (name for name in changes if isinstance(changes[name], Mapping) and isinstance(fields.get(name), Mapping))
    return {**fields, **changes} | {name: merged(fields[name], changes[name]) for name in both}


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _typed(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if isinstance(value, str) and _JSON_SCALAR.fullmatch(value):
        with suppress(ValueError):
            return json.loads(value)
    return value
