"""The client, for threads."""

from collections.abc import Iterator
from typing import Any, Self, Unpack

from ringtrue.client.chunker import CallOptions, Chunker
from ringtrue.client.feed import Feed, position_after
from ringtrue.wire.connection import connect, reaching
from ringtrue.wire.event import Event
from ringtrue.wire.keys import DEFAULT_NAMESPACE, DEFAULT_REDIS_URL, Keys


class Client:
    def __init__(self, url: str = DEFAULT_REDIS_URL, namespace: str = DEFAULT_NAMESPACE) -> None:
        self._url = url
        self._redis = connect(url)
        self.keys = Keys(namespace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._redis.close()

    def call(self, call_id: str, **options: Unpack[CallOptions]) -> "OutgoingCall":
        with reaching(self._url):
            partitions: Any = self._redis.get(self.keys.partition_count)
        chunker = Chunker(self.keys, partitions, call_id, **options)
        return OutgoingCall(self, chunker, self.position())

    def position(self) -> str:
        """The end of the decision stream, to pass to `events` later."""
        with reaching(self._url):
            return position_after(self._redis.xrevrange(self.keys.decisions, count=1))

    def events(self, after: str | None = None, timeout: float | None = None) -> Iterator[Event]:
        """Every call's events from now on. Raises TimeoutError after `timeout` s without one."""
        return self._follow(Feed(self.keys, after or self.position(), None, timeout))

    def _follow(self, feed: Feed) -> Iterator[Event]:
        while not feed.finished:
            with reaching(self._url):
                reply = self._redis.xread(**feed.next_read())
            yield from feed.take(reply)

    def _append(self, stream: str, entry: dict[Any, Any]) -> None:
        with reaching(self._url):
            self._redis.xadd(stream, entry)


class OutgoingCall:
    """As a context manager, it ends the call on the way out; an exception cuts it short."""

    def __init__(self, client: Client, chunker: Chunker, opened_after: str) -> None:
        self._client = client
        self._chunker = chunker
        self._opened_after = opened_after
        self.key = chunker.key

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception: object, *_: object) -> None:
        self.end(cut_short=exception is not None)

    def send(self, audio: bytes, offset_ms: float | None = None) -> None:
        for entry in self._chunker.entries(audio, offset_ms):
            self._client._append(self._chunker.stream, entry)

    def end(self, *, cut_short: bool = False) -> None:
        """A call that is cut short, with the caller perhaps still there, is not cleared."""
        if not self._chunker.ended:
            self._client._append(self._chunker.stream, self._chunker.last_entry(cut_short))
            self._chunker.ended = True

    def events(self, timeout: float | None = None) -> Iterator[Event]:
        """This call's events, from its first to `closed`."""
        return self._client._follow(Feed(self._client.keys, self._opened_after, self.key, timeout))
