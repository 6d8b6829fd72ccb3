"""The stored form of a line: versioned msgpack, bounded in size and enough by itself."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgpack
from pydantic import TypeAdapter

from ringtrue.decision.gist import Gist
from ringtrue.decision.line import Closure, OpenLine

T = TypeVar("T")


_GIST: TypeAdapter[Gist | None] = TypeAdapter(Gist | None)


class UnreadableCheckpointError(ValueError):
    """Damaged, or written by a later version."""

    def __init__(self, cause: str, gist: Gist | None) -> None:
        super().__init__(cause)
        self.gist = gist


class Format(Generic[T]):
    """Whatever the version, it is an array of that number, the gist and the state."""

    def __init__(
        self, kind: type[T], version: int, gist_of: Callable[[T], Gist | None] = lambda _: None
    ) -> None:
        self._adapter = TypeAdapter(kind)
        self._version = version
        self._gist_of = gist_of

    def pack(self, state: T) -> bytes:
        gist = _GIST.dump_python(self._gist_of(state))
        packed: bytes = msgpack.packb([self._version, gist, self._adapter.dump_python(state)])
        return packed

    def unpack(self, packed: bytes) -> T:
        gist = None
        try:
            version, stored_gist, state = msgpack.unpackb(packed)
            gist = _GIST.validate_python(stored_gist)
            if version == self._version:
                return self._adapter.validate_python(state)
        except (ValueError, TypeError, msgpack.UnpackException):
            # The cause would quote the state, which holds a voice.
            raise UnreadableCheckpointError("it is damaged", gist) from None
        raise UnreadableCheckpointError(f"its format is {version}, not {self._version}", gist)


def _gist_of(line: OpenLine) -> Gist | None:
    return Gist.of(line.call, line.sequencer.next_seq) if line.call else None


OPEN_LINE = Format(OpenLine, version=1, gist_of=_gist_of)
CLOSURE = Format(Closure, version=1)
