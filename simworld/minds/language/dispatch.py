"""Sending calls to a back end: each distinct call once, within the budget, with retries, and all of it recorded."""

import queue
import threading
import time
from collections import deque
from collections.abc import Sequence

from simworld.core.errors import RunStopped
from simworld.minds.language.calls import Backend, Call, Transient
from simworld.minds.ledger import Json, Ledger

_LONGEST_WAIT = 120.0

_Job = tuple[list[Call], int]  # a group of calls, and how often it has failed


class Dispatcher:
    def __init__(self, backend: Backend, ledger: Ledger, retries: int, most_calls: int | None) -> None:
        self.backend = backend
        self._ledger = ledger
        self._retries = retries
        self._most_calls = most_calls

    def send(self, calls: Sequence[Call]) -> list[tuple[str, Json]]:
        """Each call's key and raw reply."""
        keys = {call: call.key(self.backend.identity) for call in dict.fromkeys(calls)}
        replies = self._ledger.replies(list(keys.values()))
        if new := [call for call, key in keys.items() if key not in replies]:
            replies |= self._fetch(new, keys)
        return [(keys[call], replies[keys[call]]) for call in calls]

    def _fetch(self, calls: list[Call], keys: dict[Call, str]) -> dict[str, Json]:
        waiting: deque[_Job] = deque((group, 0) for group in self.backend.groups(calls))
        done: queue.SimpleQueue[tuple[_Job, list[Json] | Exception]] = queue.SimpleQueue()
        left = float("inf") if self._most_calls is None else self._most_calls - self._ledger.attempts()
        replies: dict[str, Json] = {}
        in_flight, not_before = 0, 0.0
        stop: Exception | None = None  # once set, nothing more is sent, but what is in flight is still kept
        while in_flight or (waiting and not stop):
            pause = not_before - time.monotonic()
            if waiting and not stop and in_flight < self.backend.concurrency and pause <= 0:
                group, failures = waiting.popleft()
                if left <= 0:
                    stop = RunStopped(f"the budget of {self._most_calls:,} calls is spent. Raise it with --calls.")
                    continue
                if len(group) > left:
                    waiting.appendleft((group[int(left) :], failures))
                    group = group[: int(left)]
                self._ledger.reserve({keys[call]: call.as_json() for call in group})
                left -= len(group)
                in_flight += 1
                self._start((group, failures), done)
                continue
            try:
                (group, failures), outcome = done.get(timeout=pause if pause > 0 else None)
            except queue.Empty:
                continue
            in_flight -= 1
            if isinstance(outcome, list):
                kept = {keys[call]: reply for call, reply in zip(group, outcome, strict=True)}
                self._ledger.keep(kept)
                replies |= kept
            elif not isinstance(outcome, Transient):
                stop = stop or outcome
            elif failures >= self._retries or (outcome.wait or 0) > _LONGEST_WAIT:
                stop = stop or RunStopped(f"a call failed {failures + 1} times: {outcome}")
            else:
                # Everything pauses, since a server that limits one request is limiting them all.
                wait = 0.25 * 2**failures if outcome.wait is None else outcome.wait
                not_before = max(not_before, time.monotonic() + min(wait, _LONGEST_WAIT))
                waiting.appendleft((group, failures + 1))
        if stop:
            raise stop
        return replies

    def _start(self, job: _Job, done: "queue.SimpleQueue[tuple[_Job, list[Json] | Exception]]") -> None:
        def attempt() -> None:
            try:
                done.put((job, self.backend.attempt(job[0])))
            except Exception as error:
                done.put((job, error))

        if self.backend.concurrency == 1:
            attempt()
        else:
            # A daemon, so that Ctrl-C does not wait for a slow server.
            threading.Thread(target=attempt, daemon=True).start()
