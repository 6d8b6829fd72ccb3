"""Posts every event to the operator's address, at least once, as Standard Webhooks.

All that is owed is in a consumer group, which gateways share and which outlives them. An entry is
due once it has been pending for `_DUE_MS`, so setting its idle time schedules its next attempt.
"""

import asyncio
import json
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

import aiohttp
from redis import RedisError, ResponseError
from redis.asyncio import Redis
from standardwebhooks import Webhook

from ringtrue.wire.event import Event
from ringtrue.wire.keys import Keys
from ringtrue_services.gateway.follower import read_event
from ringtrue_services.gateway.meters import Meters

logger = logging.getLogger(__name__)

GROUP = "webhooks"
_CONSUMER = "gateway"
_TIMEOUT_SECONDS = 10
_UNANSWERED_MS = 12_000  # after which a gateway is taken to have died with the attempt
_LEAST_WAIT_MS, _DUE_MS = 1000, 300_000
_IN_FLIGHT = 64
_BLOCK_MS = 500
_FAILURES_TO_SLOW = 100


class Webhooks:
    def __init__(self, redis: Redis, keys: Keys, url: str, secret: str, meters: Meters) -> None:
        self._redis, self._stream = redis, keys.decisions
        self._url, self._signer, self._meters = url, Webhook(secret), meters
        self._attempts: set[asyncio.Task[None]] = set()
        self._failures_in_a_row = 0
        self._scanned_to = "0-0"

    async def join(self, after: str = "$") -> None:
        """The first gateway to join starts the group at the end of the stream."""
        with suppress(RedisError):  # it is there already, or `run` will try again
            await self._redis.xgroup_create(self._stream, GROUP, after, mkstream=True)

    async def owes(self) -> bool:
        groups: Any = await self._redis.xinfo_groups(self._stream)
        return any(
            each["pending"] or each["lag"] for each in groups if each["name"] == GROUP.encode()
        )

    async def run(self) -> NoReturn:
        began = f"{round(1000 * time.time())}-0"
        timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout) as http, asyncio.TaskGroup() as tasks:
            while True:
                try:
                    for entry_id, fields in await self._take(await self._room()):
                        attempt = tasks.create_task(self._attempt(http, entry_id, fields))
                        self._attempts.add(attempt)
                        attempt.add_done_callback(self._attempts.remove)
                except RedisError as error:
                    if isinstance(error, ResponseError):  # as when Redis has come back empty
                        await self.join(began)
                    logger.warning("Cannot read events for the webhooks: %s", error)
                    await asyncio.sleep(1)

    async def _room(self) -> int:
        if self._failures_in_a_row >= _FAILURES_TO_SLOW:  # a dead receiver is only probed
            await asyncio.sleep(1)
        while len(self._attempts) >= _IN_FLIGHT:
            await asyncio.wait(self._attempts, return_when=asyncio.FIRST_COMPLETED)
        is_dead = self._failures_in_a_row >= _FAILURES_TO_SLOW
        return 1 if is_dead else -(-(_IN_FLIGHT - len(self._attempts)) // 2)

    async def _take(self, count: int) -> list[Any]:
        """Up to `count` that are due again, and as many new ones."""
        claimed: Any = await self._redis.xautoclaim(
            self._stream, GROUP, _CONSUMER, _DUE_MS, self._scanned_to, count
        )
        self._scanned_to, due, *_ = claimed
        reply: Any = await self._redis.xreadgroup(
            GROUP, _CONSUMER, {self._stream: ">"}, count, None if due else _BLOCK_MS
        )
        if entries := due + (reply[0][1] if reply else []):
            await self._schedule([entry_id for entry_id, _ in entries], _UNANSWERED_MS)
        return list(entries)

    async def _attempt(
        self, http: aiohttp.ClientSession, entry_id: bytes, fields: dict[bytes, bytes]
    ) -> None:
        event = read_event(fields)
        fault = event and await self._post(http, event)
        self._failures_in_a_row = self._failures_in_a_row + 1 if fault else 0
        self._meters.webhooks.labels("failed" if fault else "delivered").inc()
        with suppress(RedisError):  # it is then tried again all the same
            if event and fault:
                logger.warning("A webhook failed: %s", fault, extra=event.key._asdict())
                # Waiting as long again as it has waited so far doubles the wait each time.
                age = round(1000 * time.time()) - event.at
                await self._schedule([entry_id], min(max(age, _LEAST_WAIT_MS), _DUE_MS))
            else:
                await self._redis.xack(self._stream, GROUP, entry_id)

    async def _post(self, http: aiohttp.ClientSession, event: Event) -> str | None:
        """Return what went wrong, but never the address, which may hold a secret."""
        happened, now = datetime.fromtimestamp(event.at / 1000, UTC), datetime.now(UTC)
        about = {"type": f"call.{event.event}", "timestamp": happened.isoformat()}
        body = json.dumps(about | {"data": json.loads(event.model_dump_json())})
        headers = {
            "content-type": "application/json",
            "webhook-id": event.event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event.event_id, now, body),
        }
        try:
            async with http.post(
                self._url, data=body, headers=headers, allow_redirects=False
            ) as reply:
                return None if 200 <= reply.status < 300 else f"status {reply.status}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return type(error).__name__

    async def _schedule(self, entry_ids: list[Any], in_ms: int) -> None:
        await self._redis.xclaim(
            self._stream, GROUP, _CONSUMER, 0, entry_ids, idle=_DUE_MS - in_ms, justid=True
        )
