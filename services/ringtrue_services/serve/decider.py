"""A decider replica. It takes no requests: its work comes from Redis."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from prometheus_client import Histogram
from ray.serve.handle import DeploymentHandle
from redis import RedisError

from ringtrue.audio.vad import load_model
from ringtrue.backbones.protocol import Request, Result
from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import Keys
from ringtrue_actors.batcher import Batcher
from ringtrue_actors.decider import Decider
from ringtrue_actors.store.leases import Standing
from ringtrue_actors.store.namespace import join_namespace
from ringtrue_services.metrics.replica import SECONDS_BUCKETS
from ringtrue_services.serve.plan import Plan
from ringtrue_services.serve.replica import start_replica
from ringtrue_services.serve.scaling import PRESSURE, decider_pressure

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_TRIPS_A_REPLICA = 2  # one being scored and one on its way


class DeciderReplica:
    async def __init__(self, backbone: "DeploymentHandle[Any]", plan: Plan) -> None:  # type: ignore[misc]
        self._trips = Histogram(
            "ringtrue_backbone_trip_seconds",
            "From a decider sending a batch to its scores coming back.",
            registry=start_replica("decider", plan),
            buckets=SECONDS_BUCKETS,
        )
        load_model()
        self._backbone, self._plan = backbone, plan
        self._resources = plan.placement.resources(plan.cluster)
        self._redis = connect_async(plan.store.url)
        self._batcher = Batcher(self._score, _TRIPS_A_REPLICA * self._resources.backbones)
        self._decider: Decider | None = None
        await self._reach_redis()
        self._running = asyncio.create_task(self._run())

    async def record_autoscaling_stats(self) -> dict[str, float]:
        standing = self._decider.standing if self._decider else Standing()
        is_waiting = self._batcher.queued_seconds > 0
        return {
            PRESSURE: decider_pressure(standing, self._plan.cluster.calls_a_decider, is_waiting)
        }

    async def check_health(self) -> None:
        if self._running.done():
            raise RuntimeError("the decider has stopped") from self._running.exception()

    async def __del__(self) -> None:
        """Serve awaits this when it stops the replica."""
        self._running.cancel()
        with suppress(asyncio.CancelledError):
            await self._running
        await self._redis.aclose()

    async def _reach_redis(self) -> None:
        """Before it is ready, or an upgrade with a wrong address would replace a sound cluster."""
        keys, partitions = Keys(self._plan.store.namespace), self._plan.cluster.partitions
        while True:
            try:
                return await join_namespace(self._redis, keys, partitions)
            except RedisError as error:
                logger.warning("Waiting for Redis: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _run(self) -> None:
        cluster = self._plan.cluster
        # This also waits for a backbone, so no partition is taken before calls can be scored.
        estimate = self._resources.capacity(await self._backbone.speed.remote())
        config = cluster.decider_config(self._plan.store.namespace)
        config = replace(config, capacity=cluster.capacity or estimate)
        self._decider = Decider(self._redis, config, self._plan.detector, self._batcher)
        await self._decider.run()

    async def _score(self, requests: list[Request]) -> list[Result]:
        label = self._plan.detector.backbone.label
        with self._trips.time():
            results: list[Result] = await self._backbone.score.remote(label, requests)
        return results
