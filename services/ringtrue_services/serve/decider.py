"""A decider replica. It takes no requests: its work comes from Redis."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ray.serve.handle import DeploymentHandle

from ringtrue.audio.vad import load_model
from ringtrue.backbones.protocol import Request, Result
from ringtrue.decision.detector import Detector
from ringtrue.wire.connection import connect_async
from ringtrue_actors.batcher import Batcher
from ringtrue_actors.decider import Decider
from ringtrue_actors.store.leases import Standing
from ringtrue_services.serve.binding import bind_to_node_address
from ringtrue_services.serve.capacity import Resources
from ringtrue_services.serve.scaling import PRESSURE, decider_pressure
from ringtrue_services.settings import ClusterSettings, RedisSettings

_TRIPS_A_REPLICA = 2  # one being scored and one on its way


class DeciderReplica:
    def __init__(
        self,
        backbone: "DeploymentHandle[Any]",
        resources: Resources,
        store: RedisSettings,
        cluster: ClusterSettings,
        detector: Detector,
    ) -> None:
        bind_to_node_address()
        load_model()
        self._backbone = backbone
        self._redis = connect_async(store.url)
        self._batcher = Batcher(self._score, _TRIPS_A_REPLICA * resources.backbones)
        self._target_load = cluster.calls_a_decider
        self._decider: Decider | None = None
        running = self._run(resources, store, cluster, detector)
        self._running = asyncio.get_running_loop().create_task(running)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        standing = self._decider.standing if self._decider else Standing()
        return {
            PRESSURE: decider_pressure(
                standing, self._target_load, self._batcher.queued_seconds > 0
            )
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

    async def _run(
        self,
        resources: Resources,
        store: RedisSettings,
        cluster: ClusterSettings,
        detector: Detector,
    ) -> None:
        # This also waits for a backbone, so no partition is taken before calls can be scored.
        estimate = resources.capacity(await self._backbone.speed.remote())
        config = replace(
            cluster.decider_config(store.namespace), capacity=cluster.capacity or estimate
        )
        self._decider = Decider(self._redis, config, detector, self._batcher)
        await self._decider.run()

    async def _score(self, requests: list[Request]) -> list[Result]:
        results: list[Result] = await self._backbone.score.remote(requests)
        return results
