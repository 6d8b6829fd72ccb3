"""Turns one call's audio into numbered stream entries."""

import uuid
from typing import Any, NotRequired, TypedDict, Unpack

from pydantic import ValidationError

from ringtrue.errors import RingtrueError, explain
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import MAX_AUDIO_BYTES, Chunk, Encoding, Meta
from ringtrue.wire.keys import Keys, partition_of


class CallOptions(TypedDict):
    encoding: Encoding
    sample_rate: int
    stream_id: NotRequired[str | None]
    """A fresh one unless given, so that a call id can be used again."""

    calibration: NotRequired[str | None]
    meta: NotRequired[Meta | None]


class Chunker:
    def __init__(
        self, keys: Keys, partitions: bytes | None, call_id: str, **options: Unpack[CallOptions]
    ) -> None:
        if partitions is None:
            raise RingtrueError(
                f"No cluster has run in the namespace '{keys.namespace}' of this Redis. "
                "Start one with `ringtrue up`, or check the address and the namespace."
            )
        self._fields = {"call_id": call_id, "stream_id": uuid.uuid4().hex, **options}
        self._seq = 0
        self.ended = False
        self.key = self._chunk(b"").key
        self.stream = keys.audio(partition_of(call_id, int(partitions)))

    def entries(self, audio: bytes, offset_ms: float | None) -> list[dict[Any, Any]]:
        return [
            self._entry(audio[at : at + MAX_AUDIO_BYTES], offset_ms=None if at else offset_ms)
            for at in range(0, len(audio), MAX_AUDIO_BYTES)
        ]

    def last_entry(self, cut_short: bool) -> dict[Any, Any]:
        """The same each time, so that a failed `end` can be tried again."""
        return {FIELD: self._chunk(b"", end=True, unusable=cut_short).pack()}

    def _entry(self, audio: bytes, **fields: object) -> dict[Any, Any]:
        if self.ended:
            raise RingtrueError(f"The call '{self.key.call_id}' has ended. Open a new one.")
        packed = self._chunk(bytes(audio), **fields).pack()
        self._seq += 1
        return {FIELD: packed}

    def _chunk(self, audio: bytes, **fields: object) -> Chunk:
        try:
            return Chunk.model_validate(self._fields | fields | {"seq": self._seq, "audio": audio})
        except ValidationError as error:
            raise RingtrueError(f"Cannot send this call: {explain(error)}.") from None
