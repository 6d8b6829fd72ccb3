"""The first frame of a plain stream, and the caller's side of the audio that follows."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from ringtrue.wire.chunk import MAX_RATE, MIN_RATE, Encoding, Meta
from ringtrue_services.gateway.feed import Format


class Opening(BaseModel, extra="forbid"):  # a misspelt `channels` would garble the audio
    call_id: str
    encoding: Encoding
    sample_rate: Annotated[int, Field(ge=MIN_RATE, le=MAX_RATE)]
    channels: Literal[1, 2] = 1
    side: Literal["left", "right"] | None = None
    calibration: str | None = None
    meta: Meta | None = None
    progress: bool = False

    @property
    def format(self) -> Format:
        return Format(self.encoding, self.sample_rate)

    @model_validator(mode="before")
    @classmethod
    def _from_jambonz(cls, sent: Any) -> Any:
        """It sends its own names, with the verb's `metadata` and much else beside them."""
        if not (isinstance(sent, dict) and "callSid" in sent):
            return sent
        if (mix := sent.get("mixType", "mono")) not in ("mono", "stereo"):
            raise ValueError("mixType: should be mono or stereo, since mixed is two voices in one")
        ours = {name: sent[name] for name in ("side", "calibration", "meta") if name in sent}
        theirs = {"call_id": sent["callSid"], "sample_rate": sent.get("sampleRate")}
        return ours | theirs | {"encoding": "pcm16", "channels": 1 + (mix == "stereo")}

    @model_validator(mode="after")
    def _names_the_caller(self) -> Self:
        if (self.channels == 2) != bool(self.side):
            raise ValueError("side: stereo needs the caller's, left or right, and mono has none")
        return self


OPENING = TypeAdapter(Opening)


class CallersSide:
    """Whole samples of it, wherever the frames were cut."""

    def __init__(self, opening: Opening) -> None:
        self._width, self._channels = opening.format.width, opening.channels
        self._side = int(opening.side == "right")
        self._rest = b""

    def take(self, frame: bytes) -> bytes:
        data = self._rest + frame
        whole = len(data) - len(data) % (self._width * self._channels)
        self._rest = data[whole:]
        samples = memoryview(data)[:whole].cast("H" if self._width == 2 else "B")
        return samples[self._side :: self._channels].tobytes()
