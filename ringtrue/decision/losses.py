"""Tells the odd lost or repeated chunk from a stretch of a call in which a fraud could hide."""

from dataclasses import dataclass

from ringtrue.wire.chunk import Chunk

_TOLERATED_SECONDS = 2.0  # the least speech that a verdict rests on, by default


@dataclass
class Losses:
    chunks_heard: int = 0
    seconds_heard: float = 0.0
    dropping_since: int | None = None
    seconds_dropped: float = 0.0
    last_dropped: int = -1

    def note_heard(self, chunk: Chunk) -> None:
        if chunk.audio:
            self.chunks_heard += 1
            self.seconds_heard += chunk.seconds
            self.dropping_since = None

    def note_dropped(self, chunk: Chunk, clock: int) -> bool:
        """Return whether live audio is being dropped.

        Repeats come in a burst. A sender that has begun its count again keeps real time.
        """
        if self.dropping_since is None or chunk.seq <= self.last_dropped:
            self.dropping_since, self.seconds_dropped = clock, 0.0
        self.seconds_dropped += chunk.seconds
        self.last_dropped = chunk.seq
        return min(self.seconds_dropped, (clock - self.dropping_since) / 1000) > _TOLERATED_SECONDS

    def is_long_gap(self, lost_chunks: int) -> bool:
        """By the length of those heard. Before any is, the call has merely begun late."""
        return lost_chunks * self.seconds_heard > _TOLERATED_SECONDS * self.chunks_heard
