"""What a call has lately cost, on the stream's clock, so that catching up is not taken for load."""

import math
from dataclasses import dataclass

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.decision.line import Line, Moment, unix_ms_of

_MEMORY_SECONDS = 5
_QUIET_MS = 1500  # a sender that has stopped costs nothing
_LISTENING_SHARE = 1 / 3  # of the cost of speech: decoding and the gate, which silence needs too


@dataclass
class LoadMeter:
    origin: str | None = None
    spent: float = 0.0
    load: float = 0.0
    unix_ms: int = 0

    def at(self, now: Moment) -> float:
        return self._faded(now) if now.unix_ms - self.unix_ms < _QUIET_MS else 0.0

    def _faded(self, now: Moment) -> float:
        return self.load * math.exp(-max(0, now.unix_ms - self.unix_ms) / 1000 / _MEMORY_SECONDS)

    def note(self, line: Line, now: Moment) -> None:
        call = line.open.call if line.open else None
        if call is None or call.evidence is None:
            return
        prefix = call.evidence.prefix
        speech = (prefix.earlier + len(prefix.speech)) / SAMPLE_RATE
        spent = _LISTENING_SHARE * call.timeline.received_seconds + (1 - _LISTENING_SHARE) * speech
        if call.origin != self.origin:
            # A call is taken to be all speech, from its start, until it shows otherwise.
            self.origin, self.spent = call.origin, spent
            self.load, self.unix_ms = 1.0, unix_ms_of(call.origin)
        self.load = min(1.0, self._faded(now) + max(0, spent - self.spent) / _MEMORY_SECONDS)
        self.spent, self.unix_ms = spent, now.unix_ms
