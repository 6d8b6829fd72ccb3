"""A decider holds its fair share of the partitions, and runs an owner for each."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import median_high
from typing import NoReturn

from redis import RedisError
from redis.asyncio import Redis

from ringtrue.batching import BackboneBatcher, InferenceClients, VadBatcher
from ringtrue.engine.config import EngineConfig
from ringtrue.engine.score_log import ScoreLog
from ringtrue.engine.session import CallSession, Timeouts
from ringtrue.wire.attachment import Keep
from ringtrue.wire.keys import DEFAULT_PARTITIONS, Keys
from ringtrue_actors.admission import AdmissionController, shed_newest
from ringtrue_actors.partition_owner import PartitionOwner
from ringtrue_actors.reader import Inbox, Reader
from ringtrue_actors.store.counters import declare_calibrations
from ringtrue_actors.store.history import read_wanted
from ringtrue_actors.store.leases import Leases, LoadReport
from ringtrue_actors.store.namespace import claim_namespace
from ringtrue_actors.store.partition import FencedError, PartitionStore, Retention

logger = logging.getLogger(__name__)

_RENEWALS_PER_LEASE = 10
# A few calls say little of the next ones, so this many always-speaking ones join the estimate.
_FEW_CALLS = 5


@dataclass(frozen=True)
class DeciderConfig:
    keys: Keys = field(default_factory=Keys)
    partitions: int = DEFAULT_PARTITIONS
    lease_ms: int = 6000
    timeouts: Timeouts = field(default_factory=Timeouts)
    retention: Retention = field(default_factory=Retention)
    capacity: float = math.inf
    max_open_calls: int = 20_000


class Decider:
    def __init__(
        self, redis: Redis, config: DeciderConfig, engine: EngineConfig, batcher: BackboneBatcher
    ) -> None:
        self._redis = redis
        self._config = config
        self._admission = AdmissionController(config.capacity, config.max_open_calls)
        self._new_session = partial(
            CallSession,
            engine=engine,
            timeouts=config.timeouts,
            admit=self._admission.admit,
            new_log=self._new_log,
        )
        self._wanted: Keep | None = None
        self._calibrations = {each.label for each in (engine.default, *engine.named.values())}
        self._batcher = batcher
        self._inference = InferenceClients(batcher.score, VadBatcher())
        self._leases = Leases(redis, config.keys, config.partitions, config.lease_ms)
        self._renewal_seconds = config.lease_ms / 1000 / _RENEWALS_PER_LEASE
        self._reader = Reader(redis)
        self._tasks = asyncio.TaskGroup()
        self._owning: dict[int, asyncio.Task[None]] = {}
        self._owners: dict[int, PartitionOwner] = {}
        self.report = LoadReport()
        self.resize(lambda _: config.capacity, backbones=0)

    def resize(self, capacity: Callable[[float], float], backbones: int) -> None:
        """Note the cluster's new size. `capacity` takes the share of the load that is speech."""
        self._capacity = capacity
        news = {"capacity": capacity(1), "backbones": backbones}
        self.report = self.report.model_copy(update=news)

    async def run(self) -> None:
        """Decide calls until cancelled, then hand the partitions over at once."""
        try:
            async with self._tasks:
                self._tasks.create_task(self._batcher.run())
                self._tasks.create_task(self._reader.run())
                self._tasks.create_task(self._tidy())
                try:
                    await self._keep_leases()
                finally:
                    await self._commit_all(self._owners)
        finally:
            with suppress(RedisError):  # the leases then simply run out
                await self._leases.leave()

    async def _keep_leases(self) -> NoReturn:
        while True:
            try:
                await self._heartbeat()
            except RedisError as error:
                logger.warning("Cannot renew the leases: %s", error)
            await asyncio.sleep(self._renewal_seconds)

    async def _tidy(self) -> NoReturn:
        redis, keys = self._redis, self._config.keys
        while True:
            try:
                # One decider is enough to trim.
                if 0 in self._owning and (lost := await self._config.retention.trim(redis, keys)):
                    logger.warning("Dropped %d decisions that a consumer group never read", lost)
                await declare_calibrations(redis, keys, self._calibrations)
            except RedisError as error:
                logger.warning("Cannot tidy the decisions and counters: %s", error)
            await asyncio.sleep(self._config.lease_ms / 1000)

    async def _heartbeat(self) -> None:
        # Every time, because a Redis that restarts empty has forgotten the count.
        await claim_namespace(self._redis, self._config.keys, self._config.partitions)
        self._wanted = await read_wanted(self._redis, self._config.keys)
        # Noted before Redis is asked, so that only a rollback can put it behind these.
        confirmed = {p: owner.committed.position for p, owner in self._owners.items()}
        keep, surplus, stored, others = await self._leases.renew(self.report)
        # An owner would find out at its next commit, but on a quiet partition it makes none.
        rolled_back = {p for p in keep & confirmed.keys() if stored[p] < confirmed[p]}
        if rolled_back:
            logger.warning("Redis has lost commits of %d partitions", len(rolled_back))
        await self._commit_all(surplus & self._owners.keys())
        sound = keep - rolled_back
        await self._drop(p for p, task in self._owning.items() if p not in sound or task.done())
        await self._leases.release(surplus)
        for partition in keep - self._owning.keys():
            self._owning[partition] = self._tasks.create_task(self._own(partition))
        self._weigh_load(others)

    def _new_log(self) -> ScoreLog | None:
        return ScoreLog(keeps_audio=self._wanted is Keep.AUDIO) if self._wanted else None

    def _weigh_load(self, others: Sequence[LoadReport]) -> None:
        by_owner = {owner: owner.loads() for owner in self._owners.values()}
        loads = {session: load.cost for each in by_owner.values() for session, load in each.items()}
        speech = sum(load.speech for each in by_owner.values() for load in each.values())
        capacity = self._capacity((speech + _FEW_CALLS) / (sum(loads.values()) + _FEW_CALLS))
        # In an upgrade the load is that of two clusters, of which either must be able to carry it.
        self._admission.resize(max([capacity, *(each.capacity or 0 for each in others)]))
        # The median, so that one call that sends in bulk does not make the decider look late.
        lags = [owner.lag_seconds for owner, calls in by_owner.items() if calls]
        self.report = LoadReport(
            open_calls=len(loads),
            load=sum(loads.values()),
            lag_seconds=median_high(lags or [0.0]),
            capacity=capacity,
            limit=self._admission.limit,
            backbones=self.report.backbones,
        )
        elsewhere = sum(other.load for other in others)
        if excess := self._admission.update(
            time.monotonic(), self.report, elsewhere, is_unanswered=self._batcher.is_unanswered
        ):
            logger.warning("Overloaded: deferring the newest calls, a load of %.0f", excess)
            shed_newest(loads, excess)

    async def _commit_all(self, partitions: Iterable[int]) -> None:
        """Save the calls of partitions that are about to be handed over. It delays one renewal."""
        owners = [self._owners[partition] for partition in partitions]
        await asyncio.gather(*(owner.commit_all(self._renewal_seconds) for owner in owners))

    async def _drop(self, partitions: Iterable[int]) -> None:
        tasks = [self._owning.pop(partition) for partition in list(partitions)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _own(self, partition: int) -> None:
        config, token = self._config, self._leases.token
        store = PartitionStore(self._redis, config.keys, partition, token, config.retention)
        inbox = self._reader.inboxes[store.stream] = Inbox()
        owner = PartitionOwner(
            store, inbox, self._new_session, self._inference, self._leases.unix_ms
        )
        self._owners[partition] = owner
        try:
            await owner.run()
        except* (FencedError, RedisError) as errors:
            logger.warning(
                "Partition %d goes back to its last commit: %s", partition, *errors.exceptions[:1]
            )
        except* Exception:
            logger.exception("Partition %d goes back to its last commit", partition)
        finally:
            del self._reader.inboxes[store.stream]
            del self._owners[partition]
