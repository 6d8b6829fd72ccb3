"""One connection's audio, joined into chunks for the uplink."""

import asyncio
import logging
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import ValidationError

from ringtrue.errors import explain
from ringtrue.wire.chunk import Chunk, Encoding, sample_width
from ringtrue_services.gateway.refusal import Cause, RefusedError
from ringtrue_services.gateway.uplink import Uplink

logger = logging.getLogger(__name__)

# A decider pays for each entry, and hears 128 ms at a time anyway.
_CHUNK_MS = 100
_LONGEST_CHUNK_SECONDS = 5
_PATIENCE_SECONDS = 0.12  # for a sender that pauses with a chunk part full
_JITTER_MS = 100
# So that a call whose gateway is killed or cut off is soon deferred, and a silent one is not.
_PROMISED_MS, _HEARTBEAT_SECONDS = 30_000, 10


class Format(NamedTuple):
    encoding: Encoding
    sample_rate: int

    @property
    def width(self) -> int:
        return sample_width(self.encoding)

    def milliseconds(self, size: int) -> float:
        return 1000 * size / self.width / self.sample_rate


class Feed:
    def __init__(self, uplink: Uplink, on_overflow: Callable[[], None], **fields: Any) -> None:
        """`fields` are those of the call's first chunk."""
        try:
            self._next = Chunk(
                stream_id=uuid.uuid4().hex, seq=0, audio=b"", next_within_ms=_PROMISED_MS, **fields
            )
        except ValidationError as error:
            raise RefusedError(Cause.MALFORMED, explain(error)) from None
        self.key = self._next.key
        self._uplink, self._on_overflow = uplink, on_overflow
        self._format = Format("pcm16", 8000)
        self._audio = bytearray()
        self._reached_ms = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._heartbeat: asyncio.TimerHandle | None = None
        self.is_lapsed = self._is_ended = False
        self._put()  # so that a silent stream does not pass under the verdict of an earlier one

    @property
    def seconds_waiting(self) -> float:
        return self._uplink.seconds_waiting(self.key)

    async def add(self, audio: bytes, form: Format, at_ms: float | None = None) -> None:
        """`audio` is whole samples, and `at_ms` is where the sender says that they lie."""
        if self.is_lapsed or not audio:
            return
        if not await self._uplink.has_room(self.key):
            logger.warning("Deferring a call: Redis took no audio", extra=self.key._asdict())
            self._on_overflow()
            self.lapse()
            return
        if form != self._format:
            self._flush()
            self._format = form
        if at_ms is not None and at_ms > self._reached_ms + _JITTER_MS:
            self._flush()
            self._next, self._reached_ms = self._next.model_copy(update={"offset_ms": at_ms}), at_ms
        self._audio += audio
        self._reached_ms += form.milliseconds(len(audio))
        if form.milliseconds(len(self._audio)) >= _CHUNK_MS:
            self._flush()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._flush)

    def lapse(self) -> None:
        """The rest of the call will go unheard, so it must not stay `bonafide`."""
        if not (self.is_lapsed or self._is_ended):
            self.is_lapsed = True
            self._flush()
            self._put(unusable=True)

    def end(self) -> None:
        if not self._is_ended:
            self._is_ended = True
            self._flush()
            self._put(end=True)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        form, audio, self._audio, self._timer = self._format, bytes(self._audio), bytearray(), None
        most = _LONGEST_CHUNK_SECONDS * form.sample_rate * form.width
        for part in (audio[at : at + most] for at in range(0, len(audio), most)):
            self._put(audio=part, **form._asdict())

    def _beat(self) -> None:
        if not self._audio:  # or that is about to go, and an empty chunk would take its offset
            self._put()

    def _put(self, **fields: Any) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        if not fields.get("end"):
            self._heartbeat = asyncio.get_running_loop().call_later(_HEARTBEAT_SECONDS, self._beat)
        chunk = self._next
        self._uplink.put(chunk.model_copy(update=fields))
        self._next = chunk.model_copy(
            update={"seq": chunk.seq + 1, "meta": None, "offset_ms": None}
        )
