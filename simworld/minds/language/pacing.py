"""How fast calls may go to one server."""

import threading
import time
from functools import lru_cache


class Pace:
    """Spaces calls evenly under the limits that the user gave, which are per minute."""

    def __init__(self, requests: float | None, tokens: float | None) -> None:
        self._per_request, self._per_token = (60 / limit if limit else 0.0 for limit in (requests, tokens))
        self._next = 0.0
        self._lock = threading.Lock()

    def take(self, requests: int, tokens: int) -> float:
        """0 if these may go now, and then they count as sent. Otherwise the seconds to wait."""
        with self._lock:
            now = time.monotonic()
            if now < self._next:
                return self._next - now
            self._next = now + max(requests * self._per_request, tokens * self._per_token)
            return 0.0


class Window:
    """How many attempts may be under way: halved when the server is busy, and grown by one per window of replies."""

    def __init__(self) -> None:
        self._size = float("inf")
        self._halved = self.paused_until = 0.0

    def size(self, most: int) -> int:
        return max(int(min(self._size, most)), 1)

    def grow(self) -> None:
        self._size += 1 / self._size

    def shrink(self, most: int, sent: float, pause: float) -> None:
        now = time.monotonic()
        self.paused_until = max(self.paused_until, now + pause)
        if sent > self._halved:  # attempts that went out together were all refused for one reason
            self._size, self._halved = max(self.size(most) / 2, 1), now


@lru_cache(64)
def shared_pace(server: tuple[str | None, str], requests: float | None, tokens: float | None) -> Pace:
    """Limits hold for all of a process's arms and runs together."""
    return Pace(requests, tokens)
