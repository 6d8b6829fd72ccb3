"""Pairs the caller's audio with the other side's, where each comes as a live track of its own."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ringtrue_services.gateway.protocols import Audio, AudioFormat, Gap

_MAX_WAIT_MS = 60  # audio that waited longer for the caller's might be placed after its echo
_MAX_ECHO_MS = 500
_MAX_HOLD_MS = 200
_MAX_KEPT_MS = 3000
_JITTER_MS = 10


class Pairing:
    """Holds the other side's latest audio. At each turn, `add` what came of it, and then `pair`."""

    def __init__(self) -> None:
        self.format: AudioFormat | None = None
        self._waiting = bytearray()
        self._missed = bytearray()  # what was played while nothing came from the caller

    def add(self, message: Audio | Gap) -> None:
        if isinstance(message, Audio):
            if message.format != self.format:
                self.format, self._waiting, self._missed = message.format, bytearray(), bytearray()
            self._waiting += message.data
        elif self.format:
            size = self.format.size(min(message.duration_ms, _MAX_WAIT_MS))
            self._waiting += self.format.silence(size)

    def pair(self, caller: Sequence[Audio | Gap]) -> Iterator[Audio | Gap]:
        """Yield the caller's messages, with the other side put into each `Audio`."""
        for message, following in zip_longest(caller, caller[1:]):
            if isinstance(message, Audio) and message.format == self.format:
                yield self._join(message)
            elif isinstance(message, Gap) and isinstance(following, Audio):
                yield from self._bridge(message, following.format)
            elif message:
                yield message
        if self.format and (excess := len(self._waiting) - self.format.size(_MAX_WAIT_MS)) > 0:
            self._missed += self._waiting[:excess]
            del self._waiting[:excess], self._missed[: -self.format.size(_MAX_ECHO_MS)]

    def _bridge(self, gap: Gap, form: AudioFormat) -> Iterator[Audio | Gap]:
        if gap.is_loss or form != self.format:
            del self._waiting[: form.size(min(gap.duration_ms, _MAX_WAIT_MS))]
            yield gap
            return
        yield from _filled(gap, form, bytes(self._missed))

    def _join(self, audio: Audio) -> Audio:
        taken = bytes(self._waiting[: len(audio.data)])
        del self._waiting[: len(taken)]
        self._missed.clear()
        padding = audio.format.silence(len(audio.data) - len(taken))
        return Audio(audio.data, audio.format, taken and taken + padding)


class TimedPairing:
    """Pairs tracks whose frames are stamped by one clock, whichever of them comes first.

    The caller's audio is held until the other side's has come as far, but only briefly, since a
    silent side may send nothing.
    """

    def __init__(self, form: AudioFormat) -> None:
        self.other_end_ms = 0.0
        self._format = form
        self._max_kept_bytes = form.size(_MAX_KEPT_MS)
        self._played = bytearray()  # the other side, up to `other_end_ms`
        self._held: deque[tuple[Audio | Gap, float, float]] = deque()  # with its length and end
        self._held_ms = 0.0
        self._caller_end_ms = 0.0

    def add_other(self, data: bytes, start_ms: float) -> list[Audio | Gap]:
        """Take a frame of the other side, and return the caller's messages that waited for it."""
        if (jump_ms := start_ms - self.other_end_ms) > _JITTER_MS:
            self._played += self._format.silence(self._format.size(min(jump_ms, _MAX_KEPT_MS)))
            self.other_end_ms = start_ms
        elif jump_ms < -_MAX_HOLD_MS:
            return []
        self._played += data
        self.other_end_ms += self._format.duration_ms(len(data))
        released = self._release(_MAX_HOLD_MS)
        del self._played[: -self._max_kept_bytes]
        return released

    def add_caller(self, message: Audio | Gap, start_ms: float | None) -> list[Audio | Gap]:
        """Take the caller's next message, and return those that need wait no longer."""
        if start_ms is not None and abs(start_ms - self._caller_end_ms) > _JITTER_MS:
            self._caller_end_ms = start_ms
        if duration_ms := _duration_ms(message):
            self._caller_end_ms += duration_ms
            self._held.append((message, duration_ms, self._caller_end_ms))
            self._held_ms += duration_ms
        return self._release(_MAX_HOLD_MS)

    def flush(self) -> list[Audio | Gap]:
        return self._release(-1)

    def _release(self, max_hold_ms: float) -> list[Audio | Gap]:
        released: list[Audio | Gap] = []
        while self._held and (self._held[0][2] <= self.other_end_ms or self._held_ms > max_hold_ms):
            message, duration_ms, end_ms = self._held.popleft()
            self._held_ms -= duration_ms
            if isinstance(message, Audio):
                played = self._played_until(end_ms, len(message.data))
                released.append(Audio(message.data, message.format, played))
            elif not message.is_loss and (
                played := self._played_until(end_ms, self._format.size(_MAX_ECHO_MS))
            ):
                released += _filled(message, self._format, played)
            else:
                released.append(message)
        return released

    def _played_until(self, end_ms: float, size: int) -> bytes:
        """Return the other side's last `size` bytes before that time, or none if it sent none."""
        end = len(self._played) + self._format.size(end_ms - self.other_end_ms)
        known = bytes(self._played[max(0, end - size) : max(0, end)])
        if len(known) in (0, size):
            return known
        padding, before = self._format.silence(size - len(known)), max(0, size - end)
        return padding[:before] + known + padding[before:]


def _duration_ms(message: Audio | Gap) -> float:
    if isinstance(message, Gap):
        return message.duration_ms
    return message.format.duration_ms(len(message.data))


def _filled(silence: Gap, form: AudioFormat, played: bytes) -> Iterator[Audio | Gap]:
    """Fill the end of a silence, since what ends it may be an echo of what was last played."""
    if silence.duration_ms > _MAX_ECHO_MS:
        yield Gap(silence.duration_ms - _MAX_ECHO_MS, is_loss=False)
    filling = form.silence(form.size(min(silence.duration_ms, _MAX_ECHO_MS)))
    yield Audio(filling, form, (filling + played)[len(played) :])
