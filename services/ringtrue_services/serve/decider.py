"""A decider replica. It takes no requests: its work comes from Redis."""

import asyncio
import gc
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from prometheus_client import Histogram
from ray.serve.handle import DeploymentHandle
from redis import RedisError

from ringtrue.audio.vad import load_model
from ringtrue.backbones.protocol import Request, Result
from ringtrue.batching import BackboneBatcher
from ringtrue.engine.session import Timeouts
from ringtrue.process import limit_blas_threads
from ringtrue.settings import variable_of
from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import Keys
from ringtrue_actors.decider import Decider, DeciderConfig
from ringtrue_actors.store.leases import LoadReport
from ringtrue_actors.store.namespace import join_namespace, read_load_reports
from ringtrue_actors.store.partition import Retention
from ringtrue_services.metrics.replica import SECONDS_BUCKETS
from ringtrue_services.serve.batch_sizes import batch_seconds
from ringtrue_services.serve.placement import ReplicaConfig, Resources
from ringtrue_services.serve.replica import starting_replica
from ringtrue_services.serve.scaling import PRESSURE, ReplicaCounter, decider_pressure
from ringtrue_services.settings import ClusterSettings

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_RECOUNT_SECONDS = 5
_GROWING_SECONDS = 300
_TRIPS_A_REPLICA = 2  # one being scored and one on its way
# Above what one read allocates, so that the collector seldom walks over short-lived chunks.
_OBJECTS_A_COLLECTION = 10_000


class DeciderReplica:
    async def __init__(self, backbone: "DeploymentHandle[Any]", config: ReplicaConfig) -> None:  # type: ignore[misc]
        self._running: asyncio.Task[None] | None = None
        self._decider: Decider | None = None
        self._backbone, self._config = backbone, config
        self._scoring = backbone.score  # each look-up would make a new handle
        # Read here, so that a new pod has the Secret's present value.
        url = config.store.redis or os.environ[variable_of("redis")]
        self._redis = connect_async(url, config.store.namespace)
        self._resources = config.placement.resources(config.cluster)
        self._batcher = BackboneBatcher(self._score, _TRIPS_A_REPLICA * self._resources.backbones)
        with starting_replica("decider", config) as registry:
            self._trips = Histogram(
                "ringtrue_backbone_trip_seconds",
                "From a decider sending a batch to its scores coming back.",
                registry=registry,
                buckets=SECONDS_BUCKETS,
            )
            load_model()
            limit_blas_threads()
            gc.set_threshold(_OBJECTS_A_COLLECTION)
            await self._reach_redis()
        self._running = asyncio.create_task(self._run())

    async def record_autoscaling_stats(self) -> dict[str, float]:
        report = self._decider.report if self._decider else LoadReport()
        is_waiting = self._batcher.queued_seconds > 0
        return {
            PRESSURE: decider_pressure(report, self._config.cluster.calls_a_decider, is_waiting)
        }

    async def check_health(self) -> None:
        if self._running and self._running.done():
            raise RuntimeError("the decider has stopped") from self._running.exception()

    async def __del__(self) -> None:
        """Serve awaits this when it stops the replica."""
        if self._running:
            self._running.cancel()
            with suppress(asyncio.CancelledError):
                await self._running
        await self._redis.aclose()

    async def _reach_redis(self) -> None:
        """Wait for Redis, so that an upgrade with a wrong address never counts as ready."""
        keys, partitions = Keys(self._config.store.namespace), self._config.cluster.partitions
        while True:
            try:
                return await join_namespace(self._redis, keys, partitions)
            except RedisError as error:
                logger.warning("Waiting for Redis: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _run(self) -> None:
        cluster = self._config.cluster
        # This also waits for a backbone, so no partition is taken before calls can be scored.
        speed = await self._backbone.speed.remote()
        self._batcher.batch_seconds = batch_seconds(speed)
        config = _decider_config(cluster, self._config.store.namespace)
        self._decider = decider = Decider(self._redis, config, self._config.engine, self._batcher)

        def resize(resources: Resources) -> None:
            estimate = partial(resources.capacity, speed)
            decider.resize(lambda speech: cluster.capacity or estimate(speech), resources.backbones)

        resize(self._resources)
        async with asyncio.TaskGroup() as tasks:
            if cluster.max_backbone_replicas or cluster.max_decider_replicas:
                resize(replace(self._resources, backbones=self._config.placement.replicas))
                tasks.create_task(self._follow_scaling(resize))
                await self._wait_for_backbones(decider, config.keys)
            await decider.run()

    async def _wait_for_backbones(self, decider: Decider, keys: Keys) -> None:
        """In an upgrade, wait until this cluster is half the other's size before taking calls."""
        with suppress(TimeoutError, RedisError):
            async with asyncio.timeout(_GROWING_SECONDS):
                while True:
                    others = (await read_load_reports(self._redis, keys)).values()
                    if all(decider.report.backbones >= each.backbones // 2 for each in others):
                        return
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _follow_scaling(self, resize: Callable[[Resources], None]) -> NoReturn:
        counter = ReplicaCounter(self._resources)
        while True:
            try:
                resize(await asyncio.to_thread(counter.count))
            except Exception as error:  # calls go on without Serve's controller
                logger.warning("Cannot count the replicas: %r", error)
            await asyncio.sleep(_RECOUNT_SECONDS)

    async def _score(self, requests: list[Request]) -> list[Result]:
        label = self._config.engine.backbone.label
        with self._trips.time():
            results: list[Result] = await self._scoring.remote(label, requests)
        return results


def _decider_config(cluster: ClusterSettings, namespace: str) -> DeciderConfig:
    return DeciderConfig(
        Keys(namespace),
        cluster.partitions,
        timeouts=Timeouts(cluster.reorder_ms, round(cluster.idle_seconds * 1000)),
        retention=Retention(cluster.keep_decisions_hours, cluster.keep_unread_hours),
        max_open_calls=cluster.max_open_calls,
    )
