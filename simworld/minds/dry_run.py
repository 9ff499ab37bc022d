"""For a dry run: a stand-in for the model, which sends nothing and gives replies of a likely size."""

import json
import re
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from simworld.core.random import seed_for
from simworld.minds.backends.base import Attempt, Backend, Call, at_once
from simworld.minds.backends.call_log import Json
from simworld.minds.backends.executor import Executor
from simworld.minds.backends.http import object_name
from simworld.minds.backends.registry import imported
from simworld.minds.llm.parse import LETTERS
from simworld.minds.settings import MindSettings

_WORDS = "people need good work and fair pay while towns grow so the public should weigh costs against gains".split()  # noqa: SIM905


class UsageProfile(NamedTuple):
    """What is assumed of a model, or known from its earlier calls."""

    seen: int = 0  # calls that the rest is measured on
    tokens_per_guess: float = 1.0  # its count for a prompt, over `Call.likely_tokens`
    speech_bytes: float = 150.0
    speech_tokens: float | None = None
    letter_tokens: float = 1.0
    stated_tokens: float | None = None
    logprobs: bool = True
    picks: bool = False  # whether it names one option when it is asked for probabilities


class DryRunExecutor(Executor):
    """Gives a stand-in for every model. `assumed` holds the profile that each was given, by the model's name."""

    def __init__(self, profile_of: Callable[[str], UsageProfile]) -> None:
        self._profile_of = profile_of
        self.assumed: dict[str, UsageProfile] = {}

    def backend(self, model: Any, settings: MindSettings) -> Backend:
        name = settings.model or object_name(model)
        self.assumed[name] = self.assumed.get(name) or self._profile_of(name)
        return DryRunBackend(name, settings, self.assumed[name])


class DryRunBackend:
    concurrency = 8
    address: str | None = None

    def __init__(self, name: str, settings: MindSettings, usage: UsageProfile) -> None:
        self.identity: Json = settings.model_dump(include={"temperature", "max_tokens", "revision"}) | {"model": name}
        provider, self._usage = settings.provider, usage
        self.reply_limits = provider.reply_limits(settings.max_tokens)
        self._tokenizer = imported(provider.tokenizer)(settings.model_name, settings) if provider.tokenizer else None

    def groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        return [list(calls)]

    def start(self, calls: Sequence[Call]) -> Attempt:
        return at_once(lambda: [self._reply(call) | {"input_tokens": self._input_tokens(call)} for call in calls])

    def _input_tokens(self, call: Call) -> int:
        if self._tokenizer is None:
            return round(call.likely_tokens * self._usage.tokens_per_guess)
        texts = "\n".join([*(text for _, text in call.messages), call.opening])
        if call.kind == "states":
            texts += "".join(call.continuations)
        return len(self._tokenizer.encode(texts)) + 5 * len(call.messages) + 3

    def _reply(self, call: Call) -> Json:
        usage, rng = self._usage, np.random.default_rng(seed_for(call.messages, call.seed))
        if call.kind == "words":
            return {"scores": np.log(rng.dirichlet(np.ones(len(call.continuations)) * 4)).tolist()}
        if call.kind == "text":  # each is different, as real ones are, or prompts would be shared that will not be
            limit = self.reply_limits["text"]
            size = round(min(usage.speech_bytes, limit * 4.5))
            text = " ".join(islice(cycle(rng.permutation(_WORDS)), size))[: max(size - 1, 1)] + "."
            return {"text": text, "output_tokens": round(min(usage.speech_tokens or size / 4.5, limit))}
        if call.kind == "states":
            return {"states": "", "output_tokens": 0}
        count = max(len(re.findall(r"^[A-Z]{1,2}\W ", call.messages[-1][1], re.MULTILINE)), 2)
        chances = dict(zip(LETTERS, rng.dirichlet(np.ones(count) * 4).tolist(), strict=False))
        if call.schema:
            forecast = dict.fromkeys(json.loads(call.schema)["required"], chances)
            return {"text": json.dumps(forecast), "output_tokens": len(forecast) * (8 + 6 * count)}
        if call.kind == "stated" and usage.picks:
            return {"text": str(rng.choice(list(chances))), "output_tokens": round(usage.stated_tokens or 1)}
        if call.kind == "stated":
            return {"text": json.dumps(chances), "output_tokens": round(usage.stated_tokens or 8 * count)}
        reply: Json = {"text": "A", "output_tokens": round(usage.letter_tokens)}
        if usage.logprobs:  # padded, so that the list is not taken for a server's cap of five
            reply["logprobs"] = [[letter, np.log(chance)] for letter, chance in chances.items()] + [["", -99]] * 6
        return reply
