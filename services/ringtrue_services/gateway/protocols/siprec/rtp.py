"""Reads RTP packets, and puts them back in order (RFC 3550)."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ringtrue_services.gateway.protocols.siprec.codecs import Codec

_HEADER = struct.Struct(">BBHII")
_RTCP_TYPES = range(192, 224)
# A sequence number that moves further than this belongs to a sender that has started again.
_MAX_MISORDER, _MAX_DROPOUT = 100, 3000
_MAX_SOURCES = 4
_MAX_OVERLAP_MS = 500  # for which a new source waits until the old one has ended


class Packet(NamedTuple):
    ssrc: int
    number: int
    timestamp: int
    codec: Codec | None
    """None for a payload type that was not agreed."""

    payload: bytes
    arrived_ms: float


class Released(NamedTuple):
    packet: Packet
    missing: int
    """How many packets before it never came."""

    is_new_source: bool


class Dropped(NamedTuple):
    """Packets of a source that spoke at the same time as the one being heard."""

    packets: int


def is_rtp(data: bytes) -> bool:
    """Tell RTP and SRTP from the RTCP and keep-alives that may come to the same port."""
    return len(data) >= _HEADER.size and data[0] >> 6 == 2 and data[1] not in _RTCP_TYPES


def parse_packet(data: bytes, codecs: Mapping[int, Codec], arrived_ms: float) -> Packet | None:
    if not is_rtp(data):
        return None
    flags, kind, number, timestamp, ssrc = _HEADER.unpack_from(data)
    start = _HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:  # a header extension
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    end = len(data) - (data[-1] if flags & 0x20 else 0)  # less its padding
    if start > end:
        return None
    return Packet(ssrc, number, timestamp, codecs.get(kind & 0x7F), data[start:end], arrived_ms)


def difference(later: int, earlier: int, bits: int) -> int:
    """Subtract counters that wrap around."""
    half = 1 << bits - 1
    return (later - earlier + half) % (2 * half) - half


@dataclass(eq=False)
class _Source:
    """One sender's packets, under sequence numbers that do not wrap."""

    ssrc: int
    highest: int
    released: int | None = None
    waiting: dict[int, Packet] = field(default_factory=dict)

    def take(self, packet: Packet) -> bool:
        """Return whether the packet is this source's. A repeated or late one is not kept."""
        step = difference(packet.number, self.highest, 16)
        if packet.ssrc != self.ssrc or not -_MAX_MISORDER < step < _MAX_DROPOUT:
            return False
        number = self.highest + step
        self.highest = max(self.highest, number)
        if self.released is None or number > self.released:
            self.waiting.setdefault(number, packet)
        return True

    def pop(self, until_ms: float) -> Iterator[tuple[Packet, int]]:
        """Yield up to the last packet that had come by then, each with how many are missing."""
        due = [number for number, packet in self.waiting.items() if packet.arrived_ms <= until_ms]
        last = max(due, default=None)
        for number in sorted(n for n in self.waiting if last is not None and n <= last):
            missing = 0 if self.released is None else number - self.released - 1
            self.released = number
            yield self.waiting.pop(number), missing


class JitterBuffer:
    """Holds packets until they are due, and releases those of one source at a time."""

    def __init__(self) -> None:
        self._sources: list[_Source] = []
        self._current: _Source | None = None
        self._dropped = 0

    def put(self, packet: Packet) -> None:
        for source in self._sources:
            if source.take(packet):
                return
        if len(self._sources) == _MAX_SOURCES:
            oldest = next(source for source in self._sources if source is not self._current)
            self._sources.remove(oldest)
            self._dropped += len(oldest.waiting)
        self._sources.append(_Source(packet.ssrc, packet.number))
        self._sources[-1].take(packet)

    def release(self, until_ms: float) -> Iterator[Released | Dropped]:
        """Release the packets that had come by then."""
        if self._current:
            for packet, missing in self._current.pop(until_ms):
                yield Released(packet, missing, is_new_source=False)
        for source in self._sources:
            if self._current and self._current.waiting:
                if source is not self._current:
                    self._dropped += len(list(source.pop(until_ms - _MAX_OVERLAP_MS)))
            else:
                for packet, missing in source.pop(until_ms):
                    is_new, self._current = source is not self._current, source
                    yield Released(packet, 0 if is_new else missing, is_new)
        if self._dropped:
            yield Dropped(self._dropped)
            self._dropped = 0
