"""Puts a call's chunks in order: drops repeats, waits a little for late ones, skips the lost."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ringtrue.wire.chunk import MAX_AUDIO_BYTES, Chunk

_MAX_HELD_CHUNKS = 1024
_MAX_HELD_BYTES = 4 * MAX_AUDIO_BYTES


class Held(NamedTuple):
    chunk: Chunk
    until: int


class Released(NamedTuple):
    chunk: Chunk
    lost_before: int


@dataclass
class Sequencer:
    next_seq: int = 0
    held: list[Held] = field(default_factory=list)

    @property
    def deadline(self) -> int | None:
        """When the wait for a missing chunk runs out."""
        return min((held.until for held in self.held), default=None)

    def add(self, chunk: Chunk, wait_until: int) -> bool:
        """Return whether it was taken, and not dropped as a repeat."""
        if chunk.seq < self.next_seq or any(chunk.seq == held.chunk.seq for held in self.held):
            return False
        self.held.append(Held(chunk, wait_until))
        self.held.sort(key=lambda held: held.chunk.seq)
        return True

    def release(self, now: int) -> Iterator[Released]:
        while self.held and (self.held[0].chunk.seq == self.next_seq or self._gives_up(now)):
            chunk = self.held.pop(0).chunk
            lost, self.next_seq = chunk.seq - self.next_seq, chunk.seq + 1
            yield Released(chunk, lost)

    def _gives_up(self, now: int) -> bool:
        return (
            any(held.until <= now for held in self.held)
            or len(self.held) > _MAX_HELD_CHUNKS
            or sum(len(held.chunk.audio or b"") for held in self.held) > _MAX_HELD_BYTES
        )
