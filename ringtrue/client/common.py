"""What the blocking client and the asyncio client share. Nothing here does I/O."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, NotRequired, TypedDict, TypeVar

from pydantic import ValidationError

from ringtrue.errors import RingtrueError, explain
from ringtrue.wire.chunk import CallKey, Chunk, Chunker, Encoding, Meta
from ringtrue.wire.connection import BLOCK_MS
from ringtrue.wire.cursor import EventCursor
from ringtrue.wire.event import Event
from ringtrue.wire.keys import Keys, partition_of

AnyClient = TypeVar("AnyClient")


class CallOptions(TypedDict):
    encoding: Encoding
    sample_rate: int
    stream_id: NotRequired[str | None]
    """By default each call gets a new one, so that a call id can be used again."""

    calibration: NotRequired[str | None]
    meta: NotRequired[Meta | None]


class NoEventError(RingtrueError, TimeoutError):
    pass


class Subscription:
    """Follows the decision stream, for every call or for `only` one, with a timeout."""

    def __init__(self, keys: Keys, after: str, only: CallKey | None, timeout: float | None) -> None:
        self.is_finished = False
        self.only = only
        self._stream = keys.decisions
        self._cursor = EventCursor([self._stream], after)
        self._timeout = math.inf if timeout is None else timeout
        self.deadline = time.monotonic() + self._timeout

    @property
    def position(self) -> str:
        return self._cursor.position(self._stream)

    @property
    def must_wait(self) -> bool:
        return not (self.is_finished or self._cursor.is_behind)

    def skip_to(self, position: str) -> None:
        self._cursor = EventCursor([self._stream], position)

    def next_read(self) -> dict[str, Any]:
        """Return the arguments for the next XREAD, which blocks until the deadline at most."""
        left_ms = (self.deadline - time.monotonic()) * 1000
        return self._cursor.next_read(math.ceil(min(BLOCK_MS, max(1, left_ms))))

    def advance(self, reply: Any) -> list[Event]:
        """Return the wanted events in XREAD's reply. Raise if the wait for one has run out."""
        events = []
        for event in self._cursor.advance(reply, self.only.call_id.encode() if self.only else b""):
            if self.only in (None, event.key) and not self.is_finished:
                events.append(event)
                self.is_finished = self.only is not None and event.event == "closed"
        if events:
            self.deadline = time.monotonic() + self._timeout
        elif not self._cursor.is_behind and time.monotonic() >= self.deadline:
            raise NoEventError(
                f"No event came in {self._timeout:g} s. Check that the cluster is running."
            )
        return events


class _Piece(NamedTuple):
    """What one call of `send` was given."""

    audio: bytes
    offset_ms: float | None
    other_side: bytes


class BaseCall(Generic[AnyClient]):
    """An outgoing call, less the I/O: its Redis stream, its chunks and where its events begin."""

    def __init__(
        self,
        client: AnyClient,
        keys: Keys,
        partitions: bytes | None,
        after: str,
        call_id: str,
        options: CallOptions,
    ) -> None:
        if partitions is None:
            raise RingtrueError(
                f"No cluster has run in the namespace '{keys.namespace}' of this Redis. "
                "Start one with `ringtrue up`, or check the address and the namespace."
            )
        with _explaining_invalid_fields():
            self._chunker = Chunker(call_id=call_id, **options)
        self.key = self._chunker.key
        self._client = client
        self._stream = keys.audio(partition_of(call_id, int(partitions)))
        self._subscribe = partial(Subscription, keys, after, self.key)
        self._has_ended = False
        self._failed: tuple[_Piece, deque[Chunk]] | None = None

    @contextmanager
    def _sending(
        self, audio: bytes, offset_ms: float | None, other_side: bytes
    ) -> Iterator[deque[Chunk]]:
        """Yield the piece's chunks. The block removes each one once Redis has taken it.

        After a failure, Redis may or may not have the chunk. So if the same piece comes next, its
        chunks keep their numbers, and a decider drops any that it gets twice.
        """
        piece = _Piece(bytes(audio), offset_ms, bytes(other_side))  # the caller may reuse a buffer
        if self._failed and self._failed[0] == piece:
            unsent = self._failed[1]
        else:
            unsent = deque(self._split(piece))
        self._failed = None
        try:
            yield unsent
        except BaseException:
            self._failed = piece, unsent
            raise

    def _split(self, piece: _Piece) -> list[Chunk]:
        if self._has_ended and (piece.audio or piece.other_side):
            raise RingtrueError(f"The call '{self.key.call_id}' has ended. Open a new one.")
        with _explaining_invalid_fields():
            return self._chunker.split(**piece._asdict())

    def _last_chunk(self, *, cut_short: bool) -> Chunk:
        self._failed = None
        return self._chunker.last(unusable=cut_short)


def position_after(newest: Any) -> str:
    """Return the position of a stream's end, given XREVRANGE's reply with its newest entry."""
    return str(newest[0][0].decode()) if newest else "0-0"


@contextmanager
def _explaining_invalid_fields() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise RingtrueError(f"Cannot send this call: {explain(error)}.") from None
