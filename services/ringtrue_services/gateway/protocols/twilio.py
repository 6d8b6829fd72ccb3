"""Twilio Media Streams: JSON messages over a WebSocket. The caller is the inbound track, and the
outbound one is the other side.

Two fields show gaps. `sequenceNumber` counts every message, of either track and of any kind, so a
jump in it shows that something was lost, but not what. `timestamp` places a frame in the stream,
so a jump in it shows how much of the caller's track is missing, but not why.

    sequenceNumber   timestamp   the gap is
    jumps            jumps       loss
    jumps            runs on     loss if there is one track; with two, the caller's is whole
    runs on          jumps       silence, unless it is too long to take on trust

With two tracks, the outbound one shows how long the stream ran after the caller's last frame. That
stretch is judged as if one more frame had followed it.

Twilio sends `stop` whenever a stream or its call ends, so a socket that closes without it was cut.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec
from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel

from ringtrue.wire.chunk import Meta
from ringtrue_services.gateway.protocols import (
    EXPECTED_TEXT,
    Audio,
    AudioFormat,
    End,
    Gap,
    Message,
    Parser,
    Start,
    parse_json,
)
from ringtrue_services.gateway.protocols.pairing import TimedPairing
from ringtrue_services.gateway.refusal import MalformedError

_FORMAT = AudioFormat("mulaw", 8000)
_FRAME_MS = 20
_JITTER_MS = 100
# Twilio discards audio when a socket is congested (its warning 31930), and does not say whether
# the discarded messages were numbered. So a long jump in the timestamps alone counts as loss.
_MAX_SILENCE_MS = 10_000


class _CamelCase(BaseModel, alias_generator=to_camel):
    pass


class _MediaFormat(_CamelCase):
    encoding: Literal["audio/x-mulaw"]
    sample_rate: Literal[8000]
    channels: Literal[1]


class _Metadata(_CamelCase):
    call_sid: str
    tracks: list[str] = Field(default=["inbound"])
    media_format: _MediaFormat | None = None
    custom_parameters: Meta | None = None


class _Opening(BaseModel):
    start: _Metadata


# What comes 50 times a second is read by msgspec, which is six times as fast as pydantic.
class _Media(msgspec.Struct):
    track: str  # as a Literal, a wrong one would be quoted in the error
    payload: bytes
    timestamp: Annotated[float, msgspec.Meta(ge=0, lt=1 << 32)] | None = None


class _Envelope(msgspec.Struct, rename="camel"):
    event: str
    sequence_number: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] | None = None
    media: _Media | None = None


_ENVELOPES = msgspec.json.Decoder(_Envelope, strict=False)  # Twilio sends numbers as text


class TwilioParser(Parser[str | bytes]):
    name = "twilio"

    def __init__(self) -> None:
        self._tracks: list[str] = []  # empty until the stream has started
        self._next_number: int | None = None
        self._missing = 0  # messages lost since the caller's last frame
        self._position_ms = 0.0  # where the caller's next frame is due
        self._pairing = TimedPairing(_FORMAT)

    def parse(self, frame: str | bytes) -> Iterable[Message]:
        envelope = _decode(frame)
        self._count_missing(envelope.sequence_number)
        match envelope.event:
            case "media" if self._tracks and envelope.media:
                return self._take(envelope.media)
            case "start" if not self._tracks:
                return [self._start(parse_json(_Opening, frame).start)]
            case "start" | "media":
                raise MalformedError("expected one start, and then media")
            case "stop":
                return [*self.finish(), End()]
        return []

    def finish(self) -> Iterator[Message]:
        yield from self._pairing.flush()
        if gap := self._gap_before(timestamp=None, is_last=True):
            yield gap

    def _start(self, start: _Metadata) -> Start:
        if "inbound" not in start.tracks:
            raise MalformedError(
                "the caller is not in this stream: use inbound_track or both_tracks"
            )
        self._tracks = start.tracks
        meta = start.custom_parameters or None
        return Start(start.call_sid, meta, max_silence_seconds=_MAX_SILENCE_MS / 1000)

    def _take(self, media: _Media) -> Iterable[Message]:
        if media.track == "inbound":
            return self._hear(media)
        if media.track != "outbound":
            raise MalformedError("media: track should be inbound or outbound")
        if media.timestamp is None:
            return []
        return self._pairing.add_other(media.payload, media.timestamp)

    def _hear(self, media: _Media) -> Iterable[Message]:
        gap_start_ms = self._position_ms
        gap, audio = self._gap_before(media.timestamp), Audio(media.payload, _FORMAT)
        self._position_ms += _FORMAT.duration_ms(len(media.payload))
        if "outbound" not in self._tracks and not self._pairing.other_end_ms:
            return [gap, audio] if gap else [audio]
        released = self._pairing.add_caller(gap, gap_start_ms) if gap else []
        return released + self._pairing.add_caller(audio, media.timestamp)

    def _count_missing(self, number: int | None) -> None:
        if number is None:
            return
        expected = self._next_number or number
        if self._tracks:
            self._missing += max(0, number - expected)
        self._next_number = max(expected, number + 1)

    def _gap_before(self, timestamp: float | None, *, is_last: bool = False) -> Gap | None:
        missing, self._missing = self._missing, 0
        jump_ms = 0 if timestamp is None else timestamp - self._position_ms
        if is_last:
            jump_ms = self._pairing.other_end_ms - self._position_ms
        if missing and (timestamp is None or "outbound" not in self._tracks):
            jump_ms = max(jump_ms, missing * _FRAME_MS)
        if jump_ms > (_FRAME_MS / 2 if missing else _JITTER_MS):
            is_too_long = jump_ms > _MAX_SILENCE_MS and self._position_ms > 0  # not a late start
            self._position_ms += jump_ms
            return Gap(jump_ms, is_loss=missing > 0 or is_too_long)
        return None


def _decode(frame: str | bytes) -> _Envelope:
    if isinstance(frame, bytes):
        raise MalformedError(EXPECTED_TEXT)
    try:
        return _ENVELOPES.decode(frame)
    except (msgspec.DecodeError, RecursionError) as error:
        raise MalformedError(str(error)) from None
