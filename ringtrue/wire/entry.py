"""Reads the entries of an audio stream, and rejects those that are not valid chunks."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import msgpack
from pydantic import BaseModel, ValidationError

from ringtrue.errors import explain
from ringtrue.wire import FIELD, FORMAT_VERSION
from ringtrue.wire.chunk import MAX_AUDIO_BYTES, MAX_ID_LENGTH, Chunk

TICK: bytes = msgpack.packb({"tick": True})
"""The entry that a partition's owner appends to a quiet stream, to show that time is passing."""

_MAX_ITEMS = 4096  # in any one map or array, so that unpacking is quick whatever the size

_validate = Chunk.__pydantic_validator__.validate_python  # quicker than `model_validate`

Cause = Literal["bad_entry", "bad_msgpack", "bad_field", "too_large", "call_closed"]


class Rejection(BaseModel, frozen=True):
    """Why an entry was refused. It never holds audio or `meta`."""

    v: int = FORMAT_VERSION
    cause: Cause
    detail: str
    call_id: str | None = None
    stream_id: str | None = None
    size: int
    entry_id: str | None = None
    partition: int | None = None

    def of(self, entry_id: str) -> Self:
        return self.model_copy(update={"entry_id": entry_id})

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb(self.model_dump())
        return packed


class Reading(NamedTuple):
    """What an entry held.

    A tick has neither field. A bad chunk whose call and `seq` can still be read has both: the
    rejection, and an `unusable` chunk to take its place.
    """

    chunk: Chunk | None = None
    rejection: Rejection | None = None


def unix_ms_of(entry_id: str) -> int:
    """Return the time at which Redis took an entry, which is the first part of its id."""
    return int(entry_id.partition("-")[0])


def read_entry(fields: Mapping[bytes, bytes]) -> Reading:
    packed = fields.get(FIELD)
    if packed is None:
        size = sum(map(len, fields.values()))
        detail = "the entry has no field named msg: send XADD <stream> * msg <msgpack map>"
        return Reading(rejection=Rejection(cause="bad_entry", detail=detail, size=size))
    if packed == TICK:
        return Reading()
    try:
        message = msgpack.unpackb(packed, max_array_len=_MAX_ITEMS, max_map_len=_MAX_ITEMS)
    except (ValueError, TypeError, msgpack.UnpackException):
        message = None
    if not isinstance(message, dict):
        detail = "msg is not a msgpack map: pack one map, with text as str and audio as bin"
        return Reading(rejection=Rejection(cause="bad_msgpack", detail=detail, size=len(packed)))
    try:
        return Reading(_validate(message))
    except ValidationError as error:
        return Reading(_salvage(message, error), _rejection(message, error, len(packed)))


def _salvage(message: dict[str, Any], error: ValidationError) -> Chunk | None:
    at_fault = {"audio", "other_side"} | {
        fault["loc"][0] for fault in error.errors() if fault["loc"]
    }
    if "stream_id" in at_fault:  # without it, the chunk would land in another call
        return None
    sound = {name: value for name, value in message.items() if name not in at_fault}
    try:
        return Chunk.model_validate(sound | {"unusable": True})
    except ValidationError:
        return None


def _rejection(message: dict[str, Any], error: ValidationError, size: int) -> Rejection:
    too_large = size > MAX_AUDIO_BYTES
    return Rejection(
        cause="too_large" if too_large else "bad_field",
        detail=explain(error) + ("; send shorter chunks" if too_large else ""),
        call_id=_short_text(message.get("call_id")),
        stream_id=_short_text(message.get("stream_id")),
        size=size,
    )


def _short_text(value: object) -> str | None:
    return value[:MAX_ID_LENGTH] if isinstance(value, str) else None
