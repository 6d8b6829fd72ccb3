"""The client for asyncio. It mirrors the blocking one."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from typing import Any, Self, Unpack

from ringtrue.client.common import BaseCall, CallOptions, Subscription, position_after
from ringtrue.client.outage import RETRY_SECONDS, Patience
from ringtrue.client.watcher import Watcher
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import Chunk
from ringtrue.wire.connection import connect_async, reaching
from ringtrue.wire.event import Event
from ringtrue.wire.keys import DEFAULT_NAMESPACE, DEFAULT_REDIS_URL, Keys


class AsyncClient:
    """Publishes calls' audio to a cluster's Redis, and reads their events."""

    def __init__(self, url: str = DEFAULT_REDIS_URL, namespace: str = DEFAULT_NAMESPACE) -> None:
        self._url = url
        self._redis = connect_async(url, namespace)
        self._patience = Patience()
        self.keys = Keys(namespace)
        self._watcher = Watcher(
            self.keys.decisions, lambda read: self._run(lambda: self._redis.xread(**read))
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._watcher.close()
        await self._redis.aclose()

    async def call(self, call_id: str, **options: Unpack[CallOptions]) -> "AsyncOutgoingCall":
        """Open a call to send audio on."""
        partitions = await self._run(lambda: self._redis.get(self.keys.partition_count))
        return AsyncOutgoingCall(
            self, self.keys, partitions, await self.position(), call_id, options
        )

    async def position(self) -> str:
        """Return the current end of the decision stream, to pass to `events` as `after`."""
        newest = await self._run(lambda: self._redis.xrevrange(self.keys.decisions, count=1))
        return position_after(newest)

    async def events(
        self, after: str | None = None, timeout: float | None = None
    ) -> AsyncIterator[Event]:
        """Follow all calls' events from now on. Raise TimeoutError after `timeout` s with none."""
        return self._follow(Subscription(self.keys, after or await self.position(), None, timeout))

    async def _follow(self, subscription: Subscription) -> AsyncIterator[Event]:
        while not subscription.is_finished:
            reply = await self._run(
                lambda: self._redis.xread(**subscription.next_read()), subscription.deadline
            )
            for event in subscription.advance(reply):
                yield event
            if subscription.only and subscription.must_wait:
                subscription.skip_to(
                    await self._watcher.wait(
                        subscription.only, subscription.position, subscription.deadline
                    )
                )

    async def _append(self, stream: str, chunk: Chunk) -> None:
        await self._run(lambda: self._redis.xadd(stream, {FIELD: chunk.pack()}))

    async def _run(self, command: Callable[[], Any], deadline: float = math.inf) -> Any:
        """Run a command that is safe to repeat, and wait out a failover."""
        with reaching(self._url):
            while True:
                with self._patience.attempt(deadline):
                    return await command()
                await asyncio.sleep(RETRY_SECONDS)


class AsyncOutgoingCall(BaseCall[AsyncClient]):
    """A call being sent. Leaving its `with` block ends it, and an exception cuts it short."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, exception: object, *_: object) -> None:
        await self.end(cut_short=exception is not None)

    async def send(
        self, audio: bytes, offset_ms: float | None = None, *, other_side: bytes = b""
    ) -> None:
        """Send the next audio. If silence was left out, `offset_ms` says where this begins.

        `other_side` is what the caller was played meanwhile, so that its echo is not scored.
        If this raises, call it again with the same arguments, or else the audio counts as lost.
        """
        with self._sending(audio, offset_ms, other_side) as unsent:
            while unsent:
                await self._client._append(self._stream, unsent[0])
                unsent.popleft()

    async def end(self, *, cut_short: bool = False) -> None:
        """End the call. If the caller may still be talking, `cut_short` rules `bonafide` out."""
        if not self._has_ended:
            await self._client._append(self._stream, self._last_chunk(cut_short=cut_short))
            self._has_ended = True

    def events(self, timeout: float | None = None) -> AsyncIterator[Event]:
        """Follow this call's events, from its first to `closed`."""
        return self._client._follow(self._subscribe(timeout))
