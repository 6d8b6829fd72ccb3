"""The client, for asyncio."""

from collections.abc import AsyncIterator
from typing import Any, Self, Unpack

from ringtrue.client.chunker import CallOptions, Chunker
from ringtrue.client.feed import Feed, position_after
from ringtrue.wire.connection import connect_async, reaching
from ringtrue.wire.event import Event
from ringtrue.wire.keys import DEFAULT_NAMESPACE, DEFAULT_REDIS_URL, Keys


class AsyncClient:
    def __init__(self, url: str = DEFAULT_REDIS_URL, namespace: str = DEFAULT_NAMESPACE) -> None:
        self._url = url
        self._redis = connect_async(url)
        self.keys = Keys(namespace)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._redis.aclose()

    async def call(self, call_id: str, **options: Unpack[CallOptions]) -> "AsyncOutgoingCall":
        with reaching(self._url):
            partitions: Any = await self._redis.get(self.keys.partition_count)
        chunker = Chunker(self.keys, partitions, call_id, **options)
        return AsyncOutgoingCall(self, chunker, await self.position())

    async def position(self) -> str:
        """The end of the decision stream, to pass to `events` later."""
        with reaching(self._url):
            return position_after(await self._redis.xrevrange(self.keys.decisions, count=1))

    async def events(
        self, after: str | None = None, timeout: float | None = None
    ) -> AsyncIterator[Event]:
        """Every call's events from now on. Raises TimeoutError after `timeout` s without one."""
        return self._follow(Feed(self.keys, after or await self.position(), None, timeout))

    async def _follow(self, feed: Feed) -> AsyncIterator[Event]:
        while not feed.finished:
            with reaching(self._url):
                reply = await self._redis.xread(**feed.next_read())
            for event in feed.take(reply):
                yield event

    async def _append(self, stream: str, entry: dict[Any, Any]) -> None:
        with reaching(self._url):
            await self._redis.xadd(stream, entry)


class AsyncOutgoingCall:
    """As a context manager, it ends the call on the way out; an exception cuts it short."""

    def __init__(self, client: AsyncClient, chunker: Chunker, opened_after: str) -> None:
        self._client = client
        self._chunker = chunker
        self._opened_after = opened_after
        self.key = chunker.key

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, exception: object, *_: object) -> None:
        await self.end(cut_short=exception is not None)

    async def send(self, audio: bytes, offset_ms: float | None = None) -> None:
        for entry in self._chunker.entries(audio, offset_ms):
            await self._client._append(self._chunker.stream, entry)

    async def end(self, *, cut_short: bool = False) -> None:
        """A call that is cut short, with the caller perhaps still there, is not cleared."""
        if not self._chunker.ended:
            await self._client._append(self._chunker.stream, self._chunker.last_entry(cut_short))
            self._chunker.ended = True

    def events(self, timeout: float | None = None) -> AsyncIterator[Event]:
        """This call's events, from its first to `closed`."""
        return self._client._follow(Feed(self._client.keys, self._opened_after, self.key, timeout))
