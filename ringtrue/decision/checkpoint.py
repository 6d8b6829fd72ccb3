"""The stored form of a line: versioned msgpack, bounded in size and enough by itself."""

from typing import Generic, TypeVar

import msgpack
from pydantic import TypeAdapter

from ringtrue.decision.line import Closure, OpenLine

T = TypeVar("T")


class UnreadableCheckpointError(ValueError):
    """Damaged, or written by a later version."""


class Format(Generic[T]):
    def __init__(self, kind: type[T], version: int) -> None:
        self._adapter = TypeAdapter(kind)
        self._version = version

    def pack(self, state: T) -> bytes:
        packed: bytes = msgpack.packb([self._version, self._adapter.dump_python(state)])
        return packed

    def unpack(self, packed: bytes) -> T:
        try:
            version, state = msgpack.unpackb(packed)
            if version == self._version:
                return self._adapter.validate_python(state)
        except (ValueError, TypeError, msgpack.UnpackException):
            # The cause would quote the state, which holds a voice.
            raise UnreadableCheckpointError("it is damaged") from None
        raise UnreadableCheckpointError(f"its format is {version}, not {self._version}")


OPEN_LINE = Format(OpenLine, version=1)
CLOSURE = Format(Closure, version=1)
