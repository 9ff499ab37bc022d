"""A mind's way to its back end, by which each distinct call is made only once."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from simworld.minds.language.calls import Backend, Call
from simworld.minds.language.pacing import Window, shared_pace
from simworld.minds.language.sending import Sending
from simworld.minds.ledger import Json, Ledger
from simworld.minds.settings import MindSettings

CACHE_VERSION = 1  # raise it when an equal call would no longer get an equal reply, as after a change to sampling


class Dispatcher:
    def __init__(self, backend: Backend, ledger: Ledger, settings: MindSettings) -> None:
        self.backend, self.ledger, self.settings = backend, ledger, settings
        # Only a digest is stored, since an address from the environment may hold a password.
        self.scope = _digest(CACHE_VERSION, backend.address) if settings.cache and backend.address is not None else None
        self.window = Window()
        limits = settings.requests_per_minute, settings.tokens_per_minute
        self.pace = shared_pace((backend.address, backend.identity["model"]), *limits)
        self.refused = 0  # calls, before any was answered
        self._identity = json.dumps(backend.identity, sort_keys=True)

    def send(self, calls: Sequence[Call]) -> list[tuple[str, Json]]:
        """Each call's key and raw reply."""
        keys = {call: self.key(call) for call in dict.fromkeys(calls)}
        replies = self.ledger.replies([key for call, key in keys.items() if not call.repeat], self.scope)
        if repeats := [key for call, key in keys.items() if call.repeat]:
            replies |= self.ledger.replies(repeats, None)
        for call, key in keys.items() if not self.answered else ():
            if key in replies and "error" not in replies[key]:
                self.learn(answered=call.as_json())
                break
        if new := {call: key for call, key in keys.items() if key not in replies}:
            replies |= Sending(self, new).run()
        return [(keys[call], replies[keys[call]]) for call in calls]

    def key(self, call: Call) -> str:
        return call.key(self._identity)

    @cached_property
    def learnt(self) -> Json:
        """What the run has found out about this model, kept so that a resumed run goes on in the same way."""
        return self.ledger.learnt(_digest(self._identity))

    def learn(self, **found: Any) -> None:
        self.learnt.update(found)
        self.ledger.learn(_digest(self._identity), self.learnt)

    @property
    def answered(self) -> Json | None:
        """The prompt of some call that the model has answered."""
        return self.learnt.get("answered")


def _digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()
