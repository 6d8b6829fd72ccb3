"""Audio on its way in."""

from typing import Annotated, Literal, NamedTuple, Self

import msgpack
from pydantic import BaseModel, Field, JsonValue, StrictBytes, field_validator, model_validator

MAX_AUDIO_BYTES = 1 << 20
MAX_META_BYTES = 4096
MAX_META_DEPTH = 32  # a few hundred levels cannot be written as JSON
MAX_ID_LENGTH = 256
MAX_AHEAD_SECONDS = 60
MIN_RATE, MAX_RATE = 8_000, 48_000

Encoding = Literal["pcm16", "mulaw", "alaw"]
Meta = dict[str, JsonValue]


def sample_width(encoding: Encoding) -> int:
    return 2 if encoding == "pcm16" else 1


class CallKey(NamedTuple):
    call_id: str
    stream_id: str | None = None


class Chunk(BaseModel, frozen=True, hide_input_in_errors=True):
    v: Literal[1] = 1
    call_id: Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
    stream_id: Annotated[str, Field(max_length=MAX_ID_LENGTH)] | None = None
    seq: Annotated[int, Field(ge=0, lt=1 << 32)]
    offset_ms: Annotated[float, Field(ge=0, lt=1 << 32)] | None = None
    audio: Annotated[StrictBytes | None, Field(max_length=MAX_AUDIO_BYTES, repr=False)] = None
    encoding: Encoding | None = None
    sample_rate: Annotated[int, Field(ge=MIN_RATE, le=MAX_RATE)] | None = None
    end: bool | None = None
    calibration: Annotated[str, Field(max_length=MAX_ID_LENGTH)] | None = None
    meta: Annotated[Meta | None, Field(repr=False)] = None
    progress: bool = False
    next_within_ms: Annotated[int, Field(ge=1, le=600_000)] | None = None
    """A promise of another chunk, if only an empty one. Breaking it defers and closes the call."""

    unusable: bool = False
    """Stands for audio that was rejected or lost, so that its call hears of the fault in order."""

    @property
    def key(self) -> CallKey:
        return CallKey(self.call_id, self.stream_id)

    @property
    def seconds(self) -> float:
        if not (self.audio and self.encoding and self.sample_rate):
            return 0
        return len(self.audio) / sample_width(self.encoding) / self.sample_rate

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb(self.model_dump(exclude_defaults=True))
        return packed

    @field_validator("meta")
    @classmethod
    def _meta_is_small(cls, meta: Meta | None) -> Meta | None:
        try:
            size = len(msgpack.packb(meta))
        except OverflowError:
            raise ValueError("should hold no integer of more than 64 bits") from None
        if size > MAX_META_BYTES:
            raise ValueError(f"should pack into at most {MAX_META_BYTES} bytes")
        if _depth(meta) > MAX_META_DEPTH:
            raise ValueError(f"should be nested at most {MAX_META_DEPTH} deep")
        return meta

    @model_validator(mode="after")
    def _audio_is_described(self) -> Self:
        if self.audio is None and not (self.end or self.unusable):
            raise ValueError("audio: is required unless end is true")
        for name in ("encoding", "sample_rate"):
            if self.audio and getattr(self, name) is None:
                raise ValueError(f"{name}: is required on every chunk with audio")
        return self


def _depth(value: JsonValue) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
