"""Decides which calls a decider takes on. No I/O, and time is given.

Lag alone is not overload: after a failover a cluster is late, and catches up if it is left alone.
Nor is load alone, since capacity is an estimate. Calls are turned away when both say so.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from ringtrue.decision.line import Line, Welcome, unix_ms_of
from ringtrue_actors.store.leases import Standing

LATE_SECONDS = 0.5
_FAR_BEHIND_SECONDS = 3.0
_WARY_SECONDS = 30.0
_STUCK_SECONDS = 30.0
_TOLERATED, _RELIEVED = 1.1, 0.8  # shares of the limit: to shed above, and down to
_RECOVERY_A_SECOND, _RETREAT_A_SECOND = 0.02, 0.15
_LEAST_SHARE = 0.4
_WORTH_SHEDDING = 0.1


@dataclass
class Admission:
    capacity: float
    """Of the whole cluster, in calls that never stop speaking."""

    max_open_calls: int
    _limit: float = math.inf
    _share: float = 1.0
    """Of the limit that is let in during a rush: turning calls away takes capacity too."""

    _load: float = 0.0
    _open_calls: int = 0
    _now: float = 0.0
    _wary_until: float = -math.inf
    _shed_at: float = -math.inf
    _behind: deque[tuple[float, float]] = field(default_factory=deque)

    def admit(self) -> Welcome:
        if self._open_calls >= self.max_open_calls:
            return Welcome.CLOSE
        self._open_calls += 1
        if self._load + 1 > self._share * self._limit and self._now < self._wary_until:
            self._wary_until = self._now + _WARY_SECONDS  # on time, but only thanks to this
            return Welcome.DEFER
        self._load += 1
        return Welcome.LISTEN

    def update(
        self, now: float, own: Standing, load_elsewhere: float, *, is_unanswered: bool = False
    ) -> float:
        """Return how much of this decider's load must be shed, which is the last resort."""
        elapsed, self._now = now - self._now, now
        self._load, self._open_calls = own.load + load_elsewhere, own.open_calls
        if is_unanswered:  # an outage says nothing about capacity
            self._behind.clear()
        if own.lag_seconds < LATE_SECONDS:
            self._limit += self.capacity * _RECOVERY_A_SECOND * elapsed
            self._share = min(1.0, self._share + _RECOVERY_A_SECOND * elapsed)
        elif now < self._wary_until:
            self._share = max(_LEAST_SHARE, self._share - _RETREAT_A_SECOND * elapsed)
        if self._is_stuck(own.lag_seconds, elapsed):  # so the capacity was overstated
            self._limit = _RELIEVED * min(self._limit, self._load)
        self._limit = max(1.0, min(self._limit, self.capacity))
        if own.lag_seconds >= LATE_SECONDS and self._load + 1 > self._limit:
            self._wary_until = now + _WARY_SECONDS
        if own.lag_seconds < _FAR_BEHIND_SECONDS or self._load <= _TOLERATED * self._limit:
            return 0.0
        if now < self._shed_at + _FAR_BEHIND_SECONDS:  # the others' relief is not reported yet
            return 0.0
        self._shed_at = now
        return own.load * (1 - _RELIEVED * self._limit / self._load)

    def _is_stuck(self, lag: float, elapsed: float) -> bool:
        """Far behind for a long time, and no nearer. A gap means that Redis was away."""
        if lag < _FAR_BEHIND_SECONDS or elapsed > _FAR_BEHIND_SECONDS:
            self._behind.clear()
            return False
        self._behind.append((self._now, lag))
        since, lag_then = self._behind[0]
        if self._now - since < _STUCK_SECONDS:
            return False
        self._behind.popleft()
        if lag >= lag_then:
            self._behind.clear()
        return lag >= lag_then


def shed_newest(loads: Mapping[Line, float], excess: float) -> None:
    """Calls that are all but silent are spared: there is nothing to gain from them."""
    began = {line: unix_ms_of(line.open.origin) for line in loads if line.open}
    for line in sorted(began, key=began.__getitem__, reverse=True):
        if excess > 0 and loads[line] >= _WORTH_SHEDDING:
            line.shed, excess = True, excess - loads[line]
