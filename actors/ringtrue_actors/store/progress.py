"""How far a partition's entries have been committed.

Calls are saved one by one, so that none waits for another. The cursor stays behind the slowest, and
a mark tells a replay which of the entries after the cursor to leave out.

This is version 2 of the `progress` hash. Version 1 has only the cursor and its clock, and reads as
a hash with no marks. Its deciders may share a Redis with these. They pass over the other fields,
and leave them as they were.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import msgpack

from ringtrue.engine.session import PartitionTime
from ringtrue.wire.chunk import CallKey
from ringtrue_actors.store.position import Position, order_of
from ringtrue_actors.store.scripts import Write

Marks = Mapping[CallKey | None, str]
"""The id of each call's last saved chunk. Under None is that of the last rejected entry."""

_VERSION = 2
_MARK = b"mark:"


@dataclass(frozen=True)
class Progress:
    cursor: PartitionTime = PartitionTime("0-0", 0)  # noqa: RUF009
    """Every entry up to this one has been committed."""

    commits: int = 0
    marks: Marks = field(default_factory=dict)
    """Only those that are past the cursor."""

    heard_to: str = "0-0"
    """The events of every entry up to this one have been committed, if not its call's state."""

    @classmethod
    def read(cls, stored: Mapping[bytes, bytes]) -> Self:
        """Parse the partition's `progress` hash."""
        cursor = PartitionTime(stored.get(b"cursor", b"0-0").decode(), int(stored.get(b"clock", 0)))
        marks = {
            _key_of(name): at.decode() for name, at in stored.items() if name.startswith(_MARK)
        }
        heard_to = stored.get(b"heard_to", b"0-0").decode()
        return cls(cursor, int(stored.get(b"commits", 0)), marks, heard_to)

    @property
    def position(self) -> Position:
        return order_of(self.cursor.entry_id), self.commits

    def after_commit(self, cursor: PartitionTime, new_marks: Marks, heard_to: str) -> "Progress":
        passed, marks = order_of(cursor.entry_id), {**self.marks, **new_marks}
        ahead = {key: at for key, at in marks.items() if order_of(at) > passed}
        return Progress(cursor, self.commits + 1, ahead, heard_to)

    def writes(self, key: str, stored: "Progress") -> Iterator[Write]:
        """Yield what turns the hash at `key` from `stored` into this."""
        entry_id, clock = self.cursor
        yield "HSET", key, "cursor", entry_id, "clock", clock, "commits", self.commits
        yield "HSET", key, "heard_to", self.heard_to, "v", _VERSION
        for call, at in self.marks.items() - stored.marks.items():
            yield "HSET", key, _MARK + msgpack.packb(call), at
        for call in stored.marks.keys() - self.marks.keys():
            yield "HDEL", key, _MARK + msgpack.packb(call)


def _key_of(name: bytes) -> CallKey | None:
    ids = msgpack.unpackb(name.removeprefix(_MARK))
    return CallKey(*ids) if ids else None
