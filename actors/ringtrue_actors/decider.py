"""One decider: holds its fair share of the partitions, and runs an owner for each."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from redis import RedisError
from redis.asyncio import Redis

from ringtrue.decision.detector import Detector
from ringtrue.decision.line import Line, Waits
from ringtrue.wire.keys import DEFAULT_PARTITIONS, Keys
from ringtrue_actors.batcher import Batcher
from ringtrue_actors.inbox import Inbox
from ringtrue_actors.owner import Owner
from ringtrue_actors.reader import Reader
from ringtrue_actors.store.leases import Leases
from ringtrue_actors.store.namespace import claim_namespace
from ringtrue_actors.store.partition import FencedError, PartitionStore

logger = logging.getLogger(__name__)

_RENEWALS_PER_LEASE = 10


@dataclass(frozen=True)
class DeciderConfig:
    keys: Keys = field(default_factory=Keys)
    partitions: int = DEFAULT_PARTITIONS
    lease_ms: int = 10_000
    waits: Waits = field(default_factory=Waits)


class Decider:
    def __init__(
        self, redis: Redis, config: DeciderConfig, detector: Detector, batcher: Batcher
    ) -> None:
        self._redis = redis
        self._config = config
        self._new_line = partial(Line, detector=detector, waits=config.waits)
        self._batcher = batcher
        self._leases = Leases(redis, config.keys, config.partitions, config.lease_ms)
        self._reader = Reader(redis)
        self._tasks = asyncio.TaskGroup()
        self._owners: dict[int, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Decide calls until cancelled, then hand the partitions over at once."""
        try:
            async with self._tasks:
                self._tasks.create_task(self._batcher.run())
                self._tasks.create_task(self._reader.run())
                await self._keep_leases()
        finally:
            with suppress(RedisError):  # the leases then simply run out
                await self._leases.leave()

    async def _keep_leases(self) -> NoReturn:
        while True:
            try:
                await self._rebalance()
            except RedisError as error:
                logger.warning("Cannot renew the leases: %s", error)
            await asyncio.sleep(self._config.lease_ms / 1000 / _RENEWALS_PER_LEASE)

    async def _rebalance(self) -> None:
        # Every time, because a Redis that restarts empty has forgotten the count.
        await claim_namespace(self._redis, self._config.keys, self._config.partitions)
        keep, surplus = await self._leases.renew()
        await self._drop(p for p, owner in self._owners.items() if p not in keep or owner.done())
        await self._leases.release(surplus)
        for partition in keep - self._owners.keys():
            self._owners[partition] = self._tasks.create_task(self._own(partition))

    async def _drop(self, partitions: Iterable[int]) -> None:
        owners = [self._owners.pop(partition) for partition in list(partitions)]
        for owner in owners:
            owner.cancel()
        await asyncio.gather(*owners, return_exceptions=True)

    async def _own(self, partition: int) -> None:
        store = PartitionStore(self._redis, self._config.keys, partition, self._leases.token)
        inbox = self._reader.inboxes[store.stream] = Inbox()
        try:
            await Owner(store, inbox, self._new_line, self._batcher.score).run()
        except* (FencedError, RedisError) as errors:
            logger.warning(
                "Partition %d goes back to its last commit: %s", partition, *errors.exceptions[:1]
            )
        except* Exception:
            logger.exception("Partition %d goes back to its last commit", partition)
        finally:
            del self._reader.inboxes[store.stream]
