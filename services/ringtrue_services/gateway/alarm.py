"""A timer that is cheap to put off, as each frame of a call does."""

import asyncio
import math
from collections.abc import Callable


class Alarm:
    """Putting it off only notes the new time. The loop's timer is moved when it runs out."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._loop = asyncio.get_running_loop()
        self._due = self._timer_due = math.inf
        self._timer: asyncio.TimerHandle | None = None

    @property
    def seconds_left(self) -> float:
        return self._due - self._loop.time()

    def set(self, seconds: float) -> None:
        """Ring once, this long from now, and not at any time that was set before."""
        self._due = self._loop.time() + seconds
        if self._due < self._timer_due:
            self._start_timer()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._due = self._timer_due = math.inf

    def _start_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self._due
        self._timer = self._loop.call_at(self._due, self._on_timer)

    def _on_timer(self) -> None:
        if self._due > self._timer_due:
            self._start_timer()
        else:
            self.cancel()
            self._ring()
