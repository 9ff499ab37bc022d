"""New calls on their way: paced, kept within the budget, tried again, and recorded at every step."""

import queue
import random
import time
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from simworld.core.errors import RunStopped
from simworld.minds.language.calls import Attempt, Call, Transient
from simworld.minds.ledger import Entry, Json, Usage

if TYPE_CHECKING:
    from simworld.minds.language.dispatch import Dispatcher

_LONGEST_WAIT = 120.0
_REFUSALS = 20
_CHECKS = 3  # attempts before a server counts as down, when nothing suggests that it is up


class NeverAnswered(RunStopped):
    """A call kept failing before any had succeeded, so the fault may be the server's or its own."""


@dataclass
class _Job:
    calls: list[Call]
    failures: int = 0
    due: float = 0.0
    sent: float = 0.0
    held: list[Usage] = field(default_factory=list)  # for each call, the most that this attempt can take
    checks: bool = False  # it has been answered before, and is sent only to see whether the server is up


class Sending:
    """A job that waits to be tried again keeps its place among those under way."""

    def __init__(self, dispatcher: "Dispatcher", keys: dict[Call, str]) -> None:
        self._by, self._backend, self._settings = dispatcher, dispatcher.backend, dispatcher.settings
        self._keys, self._spent = dict(keys), dispatcher.ledger.spent()
        self._waiting = deque(_Job(group) for group in self._backend.groups(list(keys)))
        self._resting: list[_Job] = []
        self._flying: dict[Attempt, _Job] = {}
        self._given_up: list[tuple[_Job, str]] = []
        self._done: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
        self._entries: list[Entry] = []
        self._replies: dict[str, Json] = {}
        self._stop: BaseException | None = None  # once set, nothing more is sent, but what is in flight is still kept

    def run(self) -> dict[str, Json]:
        try:
            while self._flying or ((self._waiting or self._resting) and not self._stop):
                jobs, wait = self._next_jobs()
                self._record()
                for job in jobs:
                    attempt = self._backend.start(job.calls)
                    self._flying[attempt] = job
                    attempt.add_done_callback(self._done.put)
                self._collect(min(wait, 0.5) if self._flying or not self._stop else 0)
        except KeyboardInterrupt:
            self._collect(0)
            raise
        finally:
            for attempt in list(self._flying):
                attempt.cancel()
            self._record()
        if self._stop:
            raise self._stop
        return self._replies

    def _record(self) -> None:
        entries, self._entries = self._entries, []
        if entries:
            self._by.ledger.record(entries, self._by.scope)

    def _enter(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._spent += entry.usage
        if entry.reply is not None:
            self._replies[entry.key] = entry.reply

    def _next_jobs(self) -> tuple[list[_Job], float]:
        """Those that may go now, each with its attempt entered, and how long until there may be another."""
        jobs: list[_Job] = []
        room = self._by.window.size(self._backend.concurrency) - len(self._flying)
        self._resting.sort(key=lambda job: job.due)
        while len(jobs) < room and not self._stop:
            now = time.monotonic()
            if (pause := self._by.window.paused_until - now) > 0:
                return jobs, pause
            retry = bool(self._resting) and self._resting[0].due <= now
            if not retry and (not self._waiting or self._given_up or len(jobs) + len(self._resting) >= room):
                return jobs, self._resting[0].due - now if self._resting else 1.0
            job = (self._resting if retry else self._waiting)[0]
            held = self._affordable(job.calls, alone=not (jobs or self._flying))
            if not held:
                break
            size = sum(call.likely_tokens + self._backend.reply_limits[call.kind] for call in job.calls[: len(held)])
            if pause := self._by.pace.take(len(held), size):
                return jobs, pause
            self._resting.pop(0) if retry else self._waiting.popleft()
            if len(held) < len(job.calls):
                self._waiting.appendleft(_Job(job.calls[len(held) :], job.failures))
            job.calls, job.held, job.sent = job.calls[: len(held)], held, now
            for call, usage in zip(job.calls, held, strict=True):
                self._enter(Entry(self._keys[call], usage, call.as_json()))
            jobs.append(job)
        return jobs, 1.0

    def _affordable(self, calls: list[Call], alone: bool) -> list[Usage]:
        """The most that each can take, for as many as the budget allows. Those in flight may yet leave more."""
        held: list[Usage] = []
        total = self._spent
        for call in calls:
            most = Usage(1) + self._settings.priced(call.most_tokens, self._backend.reply_limits[call.kind])
            total += most
            if refusal := self._settings.budget.refusal(total, most):
                self._stop = RunStopped(refusal) if alone and not held else None
                break
            held.append(most)
        return held

    def _collect(self, wait: float) -> None:
        try:
            attempt = self._done.get(timeout=wait)
            while True:
                self._settle(self._flying.pop(attempt), attempt)
                attempt = self._done.get_nowait()
        except queue.Empty:
            pass

    def _settle(self, job: _Job, attempt: Attempt) -> None:
        if (error := attempt.exception()) is None:
            return self._answered(job, attempt.result())
        if not (isinstance(error, Transient) and error.kind == "lost"):
            for call, held in zip(job.calls, job.held, strict=True):
                self._enter(Entry(self._keys[call], Usage(1) - held))
        if isinstance(error, Transient):
            self._failed(job, error)
        else:
            self._stop = self._stop or error

    def _answered(self, job: _Job, replies: list[Json]) -> None:
        self._by.window.grow()
        for call, held, reply in zip(job.calls, job.held, replies, strict=True):
            if "error" not in reply:
                reply = _with_counts(call, reply)
                if not self._by.answered:
                    self._by.learn(answered=call.as_json())
            elif not self._by.answered:
                self._count_refusal(reply["error"])
            used = Usage(1) + self._settings.priced(reply.get("input_tokens", 0), reply.get("output_tokens", 0))
            self._enter(Entry(self._keys[call], used - held, reply=None if job.checks else reply))
        while job.checks and self._given_up:  # the server is up, so the fault lies with these calls
            failed, cause = self._given_up.pop()
            for call in failed.calls:
                self._enter(Entry(self._keys[call], Usage(), reply={"error": cause}))

    def _count_refusal(self, cause: str) -> None:
        self._by.refused += 1
        if self._by.refused >= _REFUSALS and self._waiting:
            advice = "Once that is mended, resume with --retry-failed."
            self._stop = self._stop or RunStopped(f"the first {_REFUSALS} calls were all refused: {cause} {advice}")

    def _failed(self, job: _Job, error: Transient) -> None:
        job.failures += error.kind != "adjusted"
        unproven = job.checks or (error.kind == "unreached" and not self._by.answered)
        tries = min(self._settings.retries + 1, _CHECKS) if unproven else self._settings.retries + 1
        wait = min(0.25 * 2 ** (job.failures - 1), 8) * random.uniform(0.5, 1) if error.wait is None else error.wait
        cause = f"a call failed {job.failures} time{'s' * (job.failures > 1)}: {error}"
        if wait > _LONGEST_WAIT:
            self._stop = self._stop or RunStopped(f"the server asks for a wait of {wait:,.0f} seconds: {error}")
        elif error.kind == "adjusted" or (job.failures < tries and error.kind != "denied"):
            if error.kind == "busy":
                self._by.window.shrink(self._backend.concurrency, job.sent, wait)
            job.due = time.monotonic() + wait
            self._resting.append(job)
        elif job.checks or error.kind in ("busy", "unreached"):
            self._stop = self._stop or RunStopped(cause)
        elif not self._by.answered:
            self._stop = self._stop or NeverAnswered(cause)
        else:
            self._doubt(job, cause, Call.from_json(self._by.answered))

    def _doubt(self, job: _Job, cause: str, answered: Call) -> None:
        """One call that always fails must not block a run, and a server that is down must not fail its answers."""
        if not self._given_up:
            self._keys[answered] = self._by.key(answered)
            self._resting.append(_Job([answered], checks=True))
        self._given_up.append((job, cause))


def _with_counts(call: Call, reply: Json) -> Json:
    """Some servers give no token counts, and a budget still needs them."""
    if "input_tokens" in reply:
        return reply
    written = len(reply.get("text", "").encode(errors="replace")) // 4 + 1
    return reply | {"input_tokens": call.likely_tokens, "output_tokens": written, "estimated": True}
