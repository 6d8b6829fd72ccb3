"""Sends a call's events back on its socket, and withdraws a `bonafide` that they cannot."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fastapi import WebSocket
from redis import RedisError

from ringtrue.wire.event import Event, Reason
from ringtrue_actors.store.verdicts import STALE, STALE_SECONDS, is_open_clearance, withdrawn
from ringtrue_services.gateway.feed import Feed
from ringtrue_services.gateway.sockets import GONE

Review = Callable[[Event], Awaitable[Event]]

_REVIEW_SECONDS = 2.0
_PARTING_SECONDS = 1


class Teller:
    def __init__(self, socket: WebSocket, feed: Feed, review: Review) -> None:
        self._socket, self._feed, self._review = socket, feed, review
        self._latest: Event | None = None
        self._told: Event | None = None

    async def relay(self, events: "asyncio.Queue[Event]") -> None:
        """Until the call has closed. If the peer has gone, what it sent must still be heard."""
        while True:
            try:
                async with asyncio.timeout(_REVIEW_SECONDS):
                    while (event := await events.get()).key != self._feed.key:
                        pass
            except TimeoutError:
                await self._look_again()
                continue
            if event.event == "progress":
                await self._send(event)
                continue
            self._latest = event
            if is_open_clearance(event) and (await self._reviewed(event)).reason == STALE:
                event = withdrawn(event, STALE)
            if await self._tell(event) and event.event == "closed":
                return

    async def part(self) -> None:
        """The socket is about to close, so the call's own next event will come too late."""
        if self._told and is_open_clearance(self._told):
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    await self._tell(withdrawn(self._told, Reason.BAD_AUDIO))

    async def _look_again(self) -> None:
        if (latest := self._latest) and is_open_clearance(latest):
            now = await self._reviewed(latest)
            stands = is_open_clearance(now) and now.revision == latest.revision
            await self._tell(latest if stands else withdrawn(latest, STALE))

    async def _reviewed(self, clearance: Event) -> Event:
        if self._feed.seconds_waiting <= STALE_SECONDS:
            with suppress(RedisError, TimeoutError):
                async with asyncio.timeout(_REVIEW_SECONDS):
                    return await self._review(clearance)
        return withdrawn(clearance, STALE)

    async def _tell(self, event: Event) -> bool:
        if self._feed.is_lapsed and is_open_clearance(event):
            event = withdrawn(event, Reason.BAD_AUDIO)
        is_news, self._told = event != self._told, event
        return is_news and await self._send(event)

    async def _send(self, event: Event) -> bool:
        with suppress(*GONE):
            await self._socket.send_text(event.model_dump_json())
            return True
        return False
