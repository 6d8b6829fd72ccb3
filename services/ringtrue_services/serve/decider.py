"""A decider replica. It takes no requests: its work comes from Redis."""

import asyncio
from contextlib import suppress
from typing import Any

from ray.serve.handle import DeploymentHandle

from ringtrue.audio.vad import load_model
from ringtrue.backbones.protocol import Request, Result
from ringtrue.decision.detector import Detector
from ringtrue.wire.connection import connect_async
from ringtrue_actors.batcher import Batcher
from ringtrue_actors.decider import Decider, DeciderConfig
from ringtrue_services.serve.binding import bind_to_node_address
from ringtrue_services.settings import RedisSettings


class DeciderReplica:
    def __init__(
        self,
        backbone: "DeploymentHandle[Any]",
        in_flight: int,
        store: RedisSettings,
        config: DeciderConfig,
        detector: Detector,
    ) -> None:
        bind_to_node_address()
        load_model()
        self._backbone = backbone
        self._redis = connect_async(store.url)
        decider = Decider(self._redis, config, detector, Batcher(self._score, in_flight))
        self._running = asyncio.get_running_loop().create_task(self._run(decider))

    async def check_health(self) -> None:
        if self._running.done():
            raise RuntimeError("the decider has stopped") from self._running.exception()

    async def __del__(self) -> None:
        """Serve awaits this when it stops the replica."""
        self._running.cancel()
        with suppress(asyncio.CancelledError):
            await self._running
        await self._redis.aclose()

    async def _run(self, decider: Decider) -> None:
        await self._score([])  # take no partition from another cluster before calls can be scored
        await decider.run()

    async def _score(self, requests: list[Request]) -> list[Result]:
        results: list[Result] = await self._backbone.score.remote(requests)
        return results
