"""One parser for each phone system's protocol, and the messages that all of them yield.

A parser has no socket and no clock. It is given a connection's frames in order, and yields

    Deadline?  Start  (Audio | Gap)*  End?

or raises `MalformedError`. A stream that closes with no `End` has been cut off. A parser whose peer
expects answers may also yield a `Reply` anywhere before the `End`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Generic, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from ringtrue.errors import explain
from ringtrue.wire.chunk import Encoding, Meta, sample_width
from ringtrue_services.gateway.refusal import MalformedError

Frame = TypeVar("Frame")
Model = TypeVar("Model", bound=BaseModel)

EXPECTED_TEXT = "expected a text frame of JSON, not a binary one"

_SILENCE = {"pcm16": b"\0", "mulaw": b"\xff", "alaw": b"\xd5"}
_WIDTHS = {encoding: sample_width(encoding) for encoding in get_args(Encoding)}


class AudioFormat(NamedTuple):
    encoding: Encoding
    sample_rate: int

    @property
    def sample_width(self) -> int:
        return _WIDTHS[self.encoding]

    def duration_ms(self, size: int) -> float:
        """Return how long `size` bytes of audio last."""
        return 1000 * size / _WIDTHS[self.encoding] / self.sample_rate

    def size(self, duration_ms: float) -> int:
        """Return how many bytes of whole samples last that long."""
        return round(duration_ms * self.sample_rate / 1000) * _WIDTHS[self.encoding]

    def silence(self, size: int) -> bytes:
        return _SILENCE[self.encoding] * size


class Start(NamedTuple):
    """The peer has named its call. All fields but the last are those of a chunk."""

    call_id: str
    meta: Meta | None = None
    calibration: str | None = None
    progress: bool = False
    max_silence_seconds: float = 0
    """How long the peer may send nothing, and still report that time as a `Gap` of silence."""


class Audio(NamedTuple):
    """Whole samples of the caller's voice, which follow the previous `Audio` or `Gap`."""

    data: bytes
    format: AudioFormat
    other_side: bytes = b""
    """What the caller was played meanwhile, in the same format and as long, if it is known."""

    @classmethod
    def from_stereo(cls, data: bytes | bytearray, form: AudioFormat, caller: int) -> "Audio":
        """Split whole pairs of interleaved samples. `caller` is 0 for the left, 1 for the right."""
        samples = memoryview(data).cast("H" if form.sample_width == 2 else "B")
        return cls(samples[caller::2].tobytes(), form, samples[1 - caller :: 2].tobytes())


class Gap(NamedTuple):
    """A stretch of the call for which no audio came."""

    duration_ms: float
    is_loss: bool
    """True if the caller may have spoken in it, and False if the peer left silence out."""


class End(NamedTuple):
    """The peer has said that no more audio will come."""

    is_cut: bool = False
    """True if the caller may still be talking."""


class Deadline(NamedTuple):
    """Unless `Start` follows within this time, the connection is malformed, for this reason."""

    seconds: float
    detail: str


class Reply(NamedTuple):
    """An answer to send to the peer."""

    text: str


Message = Start | Audio | Gap | End | Deadline | Reply


class Parser(ABC, Generic[Frame]):
    """Holds the state of one connection's protocol."""

    name: ClassVar[str]
    """The value of `protocol` in metrics and in the log."""

    @abstractmethod
    def parse(self, frame: Frame) -> Iterable[Message]:
        """Yield the messages that this frame completes."""

    def finish(self) -> Iterable[Message]:
        """Yield what is left once the peer has closed the connection, and `End` for a hang-up."""
        return ()


def parse_json(model: type[Model], frame: str | bytes) -> Model:
    if isinstance(frame, bytes):
        raise MalformedError(EXPECTED_TEXT)
    try:
        return model.model_validate_json(frame)
    except ValidationError as error:
        raise MalformedError(explain(error)) from None
