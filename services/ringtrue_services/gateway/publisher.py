"""Carries audio to Redis. Each call has a `ChunkWriter`, and all share one `RedisPublisher`."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from pydantic import ValidationError
from redis import RedisError
from redis.asyncio import Redis

from ringtrue.errors import explain
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import MAX_RATE, CallKey, Chunk, Chunker
from ringtrue.wire.keys import Keys, partition_of
from ringtrue_services.gateway.alarm import Alarm
from ringtrue_services.gateway.metrics import GatewayMetrics
from ringtrue_services.gateway.pauses import PauseMeter
from ringtrue_services.gateway.protocols import Audio, AudioFormat, Gap, Start
from ringtrue_services.gateway.refusal import MalformedError

logger = logging.getLogger(__name__)

# Each chunk costs a decider time, and it works on 128 ms at once, so smaller chunks gain nothing.
_CHUNK_MS = 100
_MAX_CHUNK_SECONDS = 5
_FLUSH_SECONDS = 0.12  # after which a chunk is sent even if it is not full
# Each chunk promises another, and a paused call keeps that promise with empty ones. So a decider
# can tell a pause from a gateway that has died. What a pause costs the call is told in `lost_ms`.
_NEXT_WITHIN_MS, _HEARTBEAT_SECONDS = 30_000, 10
_MAX_POSITION_MS = 1 << 31  # 24 days, which keeps `offset_ms` and `lost_ms` within their ranges

# A decider defers a call that runs a minute ahead of real time. A call that began during an outage
# seems to run ahead by all that was buffered, so the buffer stays well under a minute.
_MAX_BUFFERED_SECONDS = 30
_MAX_BUFFERED_BYTES = 256 << 20
_BACKPRESSURE_SECONDS = 2
_BATCH_SIZE = 1024  # a batch takes a few turns of the loop, and a busy turn makes hundreds
_BATCH_INTERVAL_SECONDS = 0.01
_RETRY_SECONDS = 0.25

# One command for a batch costs the gateway a third of what MULTI does. Its first line makes a full
# Redis refuse it whole.
_APPEND = f"""#!lua
local ids = {{}}
for n, stream in ipairs(KEYS) do
  ids[n] = redis.call('XADD', stream, '*', '{FIELD.decode()}', ARGV[n])
end
return ids
"""


class ChunkWriter:
    """Joins one call's audio into chunks, and tells the deciders of its gaps and its end.

    Every chunk says where it lies and how much has been lost so far. So a decider can measure what
    is missing even if Redis has lost the chunks before it.
    """

    def __init__(self, publisher: "RedisPublisher", start: Start) -> None:
        try:
            self._chunker = Chunker(
                call_id=start.call_id,
                calibration=start.calibration,
                progress=start.progress,
                next_within_ms=_NEXT_WITHIN_MS,
            )
            first = self._chunker.next(meta=start.meta)
        except ValidationError as error:
            raise MalformedError(explain(error)) from None
        self.key = self._chunker.key
        self.is_abandoned = self.has_ended = False
        self._publisher = publisher
        self._format = AudioFormat("pcm16", 8000)
        self._chunk_bytes = self._format.size(_CHUNK_MS)
        self._downsampler: _Downsampler | None = None
        self._buffer = bytearray()
        self._other_side = bytearray()  # from the buffer's start, and no longer than it
        self._buffer_start_ms = 0.0  # the end of the audio and gaps before the buffer
        self._offset_ms = 0.0  # where the next chunk begins
        self._lost_ms = 0.0
        self._max_silence_seconds = start.max_silence_seconds
        self._pauses: PauseMeter | None = None
        self._next_chunk_due = Alarm(self._publish_when_due)
        # Open the stream now, or a silent one would be looked up with an earlier one's verdict.
        self._publish(first)

    @property
    def buffered_seconds(self) -> float:
        """How much of this call's audio Redis has not yet taken."""
        return self._publisher.buffered_seconds(self.key)

    async def write(self, audio: Audio) -> None:
        if self.is_abandoned or not audio.data:
            return
        publisher, key = self._publisher, self.key
        if not (publisher.has_room(key) or await publisher.wait_for_room(key)):
            self.abandon()
            return
        if not self._pauses:
            self._pauses = PauseMeter(self._position_ms, self._lose, self._max_silence_seconds)
        if audio.format != self._format:
            await self._change_format(audio.format)
        was_empty = not self._buffer
        if audio.other_side:
            self._other_side += audio.format.silence(len(self._buffer) - len(self._other_side))
            self._other_side += audio.other_side
        self._buffer += audio.data
        if len(self._buffer) >= self._chunk_bytes:
            self._flush()
        elif was_empty:
            self._next_chunk_due.set(_FLUSH_SECONDS)

    def skip(self, gap: Gap) -> None:
        """Move the next chunk's offset past the gap, and report it if it is a loss."""
        if self.is_abandoned:
            return
        if self._position_ms() + gap.duration_ms > _MAX_POSITION_MS:
            raise MalformedError("the stream jumps further than any call lasts")
        self._flush()
        self._buffer_start_ms += gap.duration_ms
        self._offset_ms += gap.duration_ms
        if gap.is_loss:
            known_ms = self._pauses.discount(gap.duration_ms) if self._pauses else 0
            self._lose(gap.duration_ms - known_ms)

    def abandon(self) -> None:
        """Drop the rest of the call's audio, and have the call deferred because of that."""
        if not (self.is_abandoned or self.has_ended):
            self._stop_listening()
            self.is_abandoned = True
            self._publish(self._next_chunk())

    def end(self) -> None:
        if not self.has_ended:
            self._stop_listening()
            self.has_ended = True
            self._publish(self._next_chunk(end=True))

    def _stop_listening(self) -> None:
        self._flush(is_last=True)
        self._downsampler = None
        if pauses := self._pauses:
            self._pauses = None
            pauses.stop()

    def _position_ms(self) -> float:
        return self._buffer_start_ms + self._format.duration_ms(len(self._buffer))

    def _lose(self, duration_ms: float) -> None:
        """Report a loss with the next chunk, and see that one follows soon."""
        self._lost_ms += duration_ms
        if not self._buffer:
            self._next_chunk_due.set(0)

    async def _change_format(self, form: AudioFormat) -> None:
        self._flush(is_last=True)
        self._downsampler = None
        if form.sample_rate > MAX_RATE:
            self._downsampler = await asyncio.to_thread(_Downsampler, form.sample_rate)
        self._format, self._chunk_bytes = form, form.size(_CHUNK_MS)

    def _flush(self, *, is_last: bool = False) -> None:
        """Publish the buffer. `is_last` says that no more audio will follow in this format."""
        audio, other, form = bytes(self._buffer), bytes(self._other_side), self._format
        self._buffer_start_ms += form.duration_ms(len(audio))
        self._buffer.clear()
        self._other_side.clear()
        if self._downsampler:  # which only AudioSocket needs, and that has one side
            audio, form = self._downsampler.convert(audio, is_last), AudioFormat("pcm16", MAX_RATE)
        max_bytes = _MAX_CHUNK_SECONDS * form.sample_rate * form.sample_width
        for at in range(0, len(audio), max_bytes):
            part = slice(at, at + max_bytes)
            chunk = self._next_chunk(audio=audio[part], other_side=other[part], **form._asdict())
            self._offset_ms += 1000 * chunk.seconds
            self._publish(chunk)

    def _next_chunk(self, **fields: Any) -> Chunk:
        return self._chunker.next(
            offset_ms=self._offset_ms, lost_ms=self._lost_ms, unusable=self.is_abandoned, **fields
        )

    def _publish(self, chunk: Chunk) -> None:
        self._publisher.put(chunk)
        if chunk.end:
            self._next_chunk_due.cancel()
        else:
            self._next_chunk_due.set(_HEARTBEAT_SECONDS)

    def _publish_when_due(self) -> None:
        """Publish the audio that is waiting, or else a heartbeat."""
        offset_before = self._offset_ms
        self._flush()
        if self._offset_ms == offset_before:
            self._publish(self._next_chunk())


class _Downsampler:
    """Brings 16-bit audio down to the highest rate that a chunk may have.

    Only AudioSocket at 96 or 192 kHz needs it. So SciPy, which is large and slow to load, is
    imported when the first such call arrives, and in a thread, so that other calls go on.
    """

    def __init__(self, sample_rate: int) -> None:
        import numpy as np

        from ringtrue.audio.resample import Resampler, resample

        resample(np.zeros(1, np.int16), sample_rate, MAX_RATE)  # its first use imports SciPy
        self._resampler = Resampler(sample_rate, MAX_RATE)

    def convert(self, audio: bytes, is_last: bool) -> bytes:
        import numpy as np

        converted = self._resampler.push(np.frombuffer(audio, "<i2")).tobytes()
        return converted + self._resampler.flush().tobytes() if is_last else converted


class _QueuedChunk(NamedTuple):
    key: CallKey
    packed: bytes
    duration_ms: int


class RedisPublisher:
    """Writes every call's chunks to Redis in order, and buffers them while Redis is away."""

    def __init__(self, redis: Redis, keys: Keys, metrics: GatewayMetrics) -> None:
        self.buffered_bytes = 0
        self._redis = redis
        self._append = redis.register_script(_APPEND)
        self._keys = keys
        self._metrics = metrics
        self._partitions = 0
        self._newest_entries: dict[int, bytes] = {}
        self._queue: deque[_QueuedChunk] = deque()
        self._buffered_ms: dict[CallKey, int] = {}
        self._has_work = asyncio.Event()
        self._batch_sent = asyncio.Condition()
        metrics.buffered_bytes.set_function(lambda: self.buffered_bytes)

    @property
    def is_full(self) -> bool:
        return self.buffered_bytes >= _MAX_BUFFERED_BYTES

    def buffered_seconds(self, key: CallKey) -> float:
        return self._buffered_ms.get(key, 0) / 1000

    def put(self, chunk: Chunk) -> None:
        queued = _QueuedChunk(chunk.key, chunk.pack(), round(1000 * chunk.seconds))
        self._queue.append(queued)
        self._count(queued, +1)
        self._has_work.set()

    def has_room(self, key: CallKey) -> bool:
        return (
            self.buffered_bytes < _MAX_BUFFERED_BYTES
            and self._buffered_ms.get(key, 0) < 1000 * _MAX_BUFFERED_SECONDS
        )

    async def wait_for_room(self, key: CallKey) -> bool:
        """Return whether the call may buffer more. The wait slows a peer that outruns Redis."""
        has_room = await self._wait_until(lambda: self.has_room(key), _BACKPRESSURE_SECONDS)
        if not has_room:
            logger.warning("Deferring a call: Redis took no audio", extra=key._asdict())
            self._metrics.overflows.inc()
        return has_room

    async def flush(self, seconds: float) -> None:
        if not await self._wait_until(lambda: not self._queue, seconds):
            logger.error("Stopping with %d chunks that Redis never took", len(self._queue))

    async def has_uncommitted_audio(self) -> bool:
        """Return whether a running decider has yet to commit some of what was published."""
        for partition, entry_id in list(self._newest_entries.items()):
            is_there = await self._redis.xrange(self._keys.audio(partition), entry_id, entry_id)
            if is_there and await self._redis.exists(self._keys.lease(partition)):
                return True
        return False

    async def run(self) -> NoReturn:
        is_failing = False
        while True:
            await self._has_work.wait()
            try:
                await self._send(list(islice(self._queue, _BATCH_SIZE)))
            except (RedisError, LookupError) as error:
                if not is_failing:
                    logger.warning("Keeping audio until Redis takes it: %s", error)
                is_failing, self._partitions = True, 0
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                is_failing = False
                is_behind = len(self._queue) >= _BATCH_SIZE
                await asyncio.sleep(0 if is_behind else _BATCH_INTERVAL_SECONDS)

    async def _send(self, batch: list[_QueuedChunk]) -> None:
        """Write a batch at once, so that no chunk overtakes another.

        A batch that fails is sent again whole. That is safe, because deciders drop repeats.
        """
        if not self._partitions:
            recorded: Any = await self._redis.get(self._keys.partition_count)
            if recorded is None:
                raise LookupError(f"no cluster has run in the namespace '{self._keys.namespace}'")
            self._partitions = int(recorded)
        partitions = [partition_of(queued.key.call_id, self._partitions) for queued in batch]
        streams = [self._keys.audio(partition) for partition in partitions]
        entry_ids = await self._append(streams, [queued.packed for queued in batch])
        self._newest_entries.update(zip(partitions, entry_ids, strict=True))
        for _ in batch:
            self._count(self._queue.popleft(), -1)
        if not self._queue:
            self._has_work.clear()
        async with self._batch_sent:
            self._batch_sent.notify_all()

    def _count(self, queued: _QueuedChunk, sign: int) -> None:
        self.buffered_bytes += sign * len(queued.packed)
        if left_ms := self._buffered_ms.pop(queued.key, 0) + sign * queued.duration_ms:
            self._buffered_ms[queued.key] = left_ms

    async def _wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        if not condition():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds), self._batch_sent:
                    await self._batch_sent.wait_for(condition)
        return condition()
