"""Measures what calls cost, and decides which ones a decider takes on. It does no I/O.

Lag alone is not overload: after a failover a cluster is late, and catches up if it is left alone.
So calls are turned away only in a rush: for 30 s after the load has passed a limit. The limit
starts at the capacity. That may be a guess, so it falls while the cluster is late in a rush, and
rises again while it is on time.
"""

import logging
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.engine.session import Admission, CallSession, PartitionTime
from ringtrue.engine.stream import StreamState
from ringtrue.wire.entry import unix_ms_of
from ringtrue_actors.store.leases import LoadReport

logger = logging.getLogger(__name__)

LATE_SECONDS = 0.5
_FAR_BEHIND_SECONDS = 3.0
_RUSH_SECONDS = 30.0
_STUCK_SECONDS = 60.0  # longer than a second cluster takes to start on the same cores
_TOLERATED, _RELIEVED = 1.1, 0.8  # shed above the first share of a limit, down to the second
_RECOVERY_A_SECOND, _RETREAT_A_SECOND = 0.01, 0.1
_LEAST_SHARE = 0.4  # lag alone brings the limit no lower than this share of the capacity
_WORTH_SHEDDING = 0.1

_MEMORY_SECONDS = 5
_QUIET_MS = 1500  # a sender that has stopped costs nothing
_LISTENING_SHARE = 1 / 3  # of the cost of speech: decoding and the gate, which silence needs too


class AdmissionController:
    def __init__(self, capacity: float, max_open_calls: int) -> None:
        """Start from the whole cluster's `capacity`, in calls that never stop speaking."""
        self._capacity = self.limit = capacity
        self._max_open_calls = max_open_calls
        self._load = 0.0
        self._open_calls = 0
        self._now = self._rush_until = self._shed_at = -math.inf
        self._behind: deque[tuple[float, float]] = deque()

    def resize(self, capacity: float) -> None:
        if capacity != self._capacity:
            share = self.limit / self._capacity if math.isfinite(self._capacity) else 1
            self._capacity, self.limit = capacity, max(1.0, share * capacity)

    def admit(self) -> Admission:
        if self._open_calls >= self._max_open_calls:
            return Admission.CLOSE
        self._open_calls += 1
        if self._load + 1 > self.limit and self._in_rush:
            self._rush_until = self._now + _RUSH_SECONDS  # each call turned away extends the rush
            return Admission.DEFER
        self._load += 1
        return Admission.LISTEN

    def update(
        self, now: float, own: LoadReport, load_elsewhere: float, *, is_unanswered: bool = False
    ) -> float:
        """Return how much of this decider's load must be shed, which is the last resort."""
        elapsed, self._now = now - self._now, now
        self._load, self._open_calls = own.load + load_elsewhere, own.open_calls
        is_late = own.lag_seconds >= LATE_SECONDS
        # Neither a backbone that is away nor a Redis that was says anything about capacity.
        is_outage = is_unanswered or elapsed > _FAR_BEHIND_SECONDS
        is_stuck = self._is_stuck(0 if is_outage else own.lag_seconds)
        if is_stuck:
            self.limit = max(1.0, _RELIEVED * min(self.limit, self._load))
        elif not is_outage:
            self._move_limit(elapsed, is_late=is_late)
        if self._load + 1 > self.limit * (1 if is_late else _TOLERATED):
            if not self._in_rush:
                message = "Turning new calls away: the load is %.0f, its limit %.0f, the lag %.1f s"
                logger.warning(message, self._load, self.limit, own.lag_seconds)
            self._rush_until = now + _RUSH_SECONDS
        if is_stuck:
            return own.load * (1 - _RELIEVED)
        return self._excess(own)

    @property
    def _in_rush(self) -> bool:
        return self._now < self._rush_until

    def _move_limit(self, elapsed: float, *, is_late: bool) -> None:
        if not is_late:
            # The limit passes the capacity only as far as a load that was carried on time.
            shown = max(self._capacity, self.limit, _TOLERATED * self._load)
            self.limit = min(shown, self.limit * (1 + _RECOVERY_A_SECOND * elapsed))
        elif self._in_rush:
            least = min(self.limit, max(1.0, _LEAST_SHARE * self._capacity))
            self.limit = max(least, self.limit * (1 - _RETREAT_A_SECOND * elapsed))

    def _excess(self, own: LoadReport) -> float:
        carried = max(self._capacity, self.limit)
        if own.lag_seconds < _FAR_BEHIND_SECONDS or self._load <= _TOLERATED * carried:
            return 0.0
        if self._now < self._shed_at + _FAR_BEHIND_SECONDS:  # others may be shedding too
            return 0.0
        self._shed_at = self._now
        return own.load * (1 - _RELIEVED * carried / self._load)

    def _is_stuck(self, lag: float) -> bool:
        """Whether a long lag has not shrunk in a minute, which means the capacity is wrong."""
        if lag < _FAR_BEHIND_SECONDS:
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


def shed_newest(loads: Mapping[CallSession, float], excess: float) -> None:
    """Mark the newest calls to be deferred. Silent ones are spared, since they cost little."""
    began = {session: unix_ms_of(session.open.origin) for session in loads if session.open}
    for session in sorted(began, key=began.__getitem__, reverse=True):
        if excess > 0 and loads[session] >= _WORTH_SHEDDING:
            session.shed, excess = True, excess - loads[session]


class Load(NamedTuple):
    """A call's recent seconds of audio and of speech per second. Unbroken speech has 1 of each."""

    audio: float = 0.0
    speech: float = 0.0

    @property
    def cost(self) -> float:
        return _LISTENING_SHARE * self.audio + (1 - _LISTENING_SHARE) * self.speech


@dataclass
class LoadMeter:
    """Averages a call's load on the partition's clock, so catching up is not taken for load."""

    origin: str | None = None
    seconds: tuple[float, float] = (0, 0)
    load: tuple[float, ...] = (0, 0)
    unix_ms: int = 0

    def at(self, now: PartitionTime) -> Load:
        return self._faded(now) if now.unix_ms - self.unix_ms < _QUIET_MS else Load()

    @property
    def latest(self) -> Load:
        return Load(*self.load)

    def _faded(self, now: PartitionTime) -> Load:
        kept = math.exp(-max(0, now.unix_ms - self.unix_ms) / 1000 / _MEMORY_SECONDS)
        return Load(kept * self.load[0], kept * self.load[1])

    def note(self, stream: StreamState | None, now: PartitionTime) -> None:
        if stream is None or not stream.is_scoring:
            return
        speech = stream.window.earlier + len(stream.window.speech)
        seconds = (stream.timeline.received_seconds, speech / SAMPLE_RATE)
        if stream.origin != self.origin:
            # A call is taken to be all speech, from its start, until it shows otherwise.
            self.origin, self.seconds = stream.origin, seconds
            self.load, self.unix_ms = (1, 1), unix_ms_of(stream.origin)
        parts = zip(self._faded(now), seconds, self.seconds, strict=True)
        self.load = tuple(min(1, load + max(0, b - a) / _MEMORY_SECONDS) for load, b, a in parts)
        self.seconds, self.unix_ms = seconds, now.unix_ms
