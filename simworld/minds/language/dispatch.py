"""A mind's way to its back end, by which each distinct call is made only once."""

import json
from collections.abc import Sequence

from simworld.minds.language.calls import Backend, Call
from simworld.minds.language.pacing import Window, shared_pace
from simworld.minds.language.sending import Sending
from simworld.minds.ledger import Json, Ledger
from simworld.minds.settings import MindSettings


class Dispatcher:
    def __init__(self, backend: Backend, ledger: Ledger, settings: MindSettings) -> None:
        self.backend, self.ledger, self.settings = backend, ledger, settings
        self.scope = backend.address if settings.cache else None
        self.window = Window()
        limits = settings.requests_per_minute, settings.tokens_per_minute
        self.pace = shared_pace((backend.address, backend.identity["model"]), *limits)
        self.answered: tuple[Call, str] | None = None  # a call that the server has answered, and its key
        self._identity = json.dumps(backend.identity, sort_keys=True)

    def send(self, calls: Sequence[Call]) -> list[tuple[str, Json]]:
        """Each call's key and raw reply."""
        keys = {call: call.key(self._identity) for call in dict.fromkeys(calls)}
        replies = self.ledger.replies([key for call, key in keys.items() if not call.repeat], self.scope)
        if repeats := [key for call, key in keys.items() if call.repeat]:
            replies |= self.ledger.replies(repeats, None)
        if not self.answered:  # a resumed run has its first replies from the ledger
            self.answered = next((each for each in keys.items() if "input_tokens" in replies.get(each[1], ())), None)
        if new := {call: key for call, key in keys.items() if key not in replies}:
            replies |= Sending(self, new).run()
        return [(keys[call], replies[keys[call]]) for call in calls]
