"""The chunks in which audio is written to Redis, and the chunker that numbers them."""

import uuid
from typing import Annotated, Any, Literal, NamedTuple, Self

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
    lost_ms: Annotated[float, Field(ge=0, lt=1 << 32)] = 0
    """All the audio that the sender has lost so far. A total survives the loss of a chunk."""

    audio: Annotated[StrictBytes | None, Field(max_length=MAX_AUDIO_BYTES, repr=False)] = None
    other_side: Annotated[StrictBytes, Field(max_length=MAX_AUDIO_BYTES, repr=False)] = b""
    """What the caller is played, in the same form. It starts with `audio`, or when earlier
    chunks' has run out."""

    encoding: Encoding | None = None
    sample_rate: Annotated[int, Field(ge=MIN_RATE, le=MAX_RATE)] | None = None
    end: bool | None = None
    calibration: Annotated[str, Field(max_length=MAX_ID_LENGTH)] | None = None
    meta: Annotated[Meta | None, Field(repr=False)] = None
    progress: bool = False
    next_within_ms: Annotated[int, Field(ge=1, le=600_000)] | None = None
    """A promise of another chunk, if only an empty one. Breaking it defers and closes the call."""

    unusable: bool = False
    """The chunk takes the place of audio that was rejected or lost. It defers the call."""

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
        audio, other_side, encoding = self.audio, self.other_side, self.encoding
        if audio is None and not (self.end or self.unusable):
            raise ValueError("audio: is required unless end is true")
        if (audio or other_side) and not (encoding and self.sample_rate):
            missing = "sample_rate" if encoding else "encoding"
            raise ValueError(f"{missing}: is required on every chunk with audio")
        if other_side and encoding and len(other_side) % sample_width(encoding):
            raise ValueError("other_side: should hold whole samples")
        return self


class Chunker:
    """Makes one stream's chunks and numbers them. Invalid fields raise ValidationError."""

    def __init__(self, **fields: Any) -> None:
        """Every chunk will carry these `fields`. A new `stream_id` is made unless one is given."""
        self._fields = {"stream_id": uuid.uuid4().hex} | fields
        self._seq = 0
        self._split_to_ms = 0.0
        self.key = self._build().key

    def next(self, **fields: Any) -> Chunk:
        """Return the next chunk. Its audio is empty unless `fields` has some."""
        chunk = self._build(**fields)
        self._seq += 1
        return chunk

    def split(
        self,
        audio: bytes,
        offset_ms: float | None = None,
        max_bytes: int = MAX_AUDIO_BYTES,
        other_side: bytes = b"",
    ) -> list[Chunk]:
        """Return the next chunks, which hold both sides.

        Each says where it lies, so that a decider can measure any that go missing before it.
        """
        chunks = []
        for at in range(0, max(len(audio), len(other_side)), max_bytes):
            begins_ms = self._split_to_ms if at or offset_ms is None else offset_ms
            chunk = self.next(
                audio=bytes(audio[at : at + max_bytes]),
                other_side=bytes(other_side[at : at + max_bytes]),
                offset_ms=begins_ms,
            )
            self._split_to_ms = max(self._split_to_ms, begins_ms) + 1000 * chunk.seconds
            chunks.append(chunk)
        return chunks

    def last(self, *, unusable: bool = False) -> Chunk:
        """Return the chunk that ends what was split. Asking again gives the same, for a retry."""
        return self._build(end=True, unusable=unusable, offset_ms=self._split_to_ms)

    def _build(self, **fields: Any) -> Chunk:
        return Chunk.model_validate(self._fields | {"seq": self._seq, "audio": b""} | fields)


def _depth(value: JsonValue) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
