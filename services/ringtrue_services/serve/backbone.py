"""A backbone replica: stateless, batched, and warm before it is ready."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import numpy as np
from ray import serve

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.backbones.isolation import score_each
from ringtrue.backbones.protocol import Backbone, Request, Result
from ringtrue.decision.presets import Gate
from ringtrue.decision.trajectory import trace
from ringtrue.decision.work import run
from ringtrue_actors.batcher import MAX_BATCH_SECONDS, seconds_of
from ringtrue_services.serve.binding import bind_to_node_address
from ringtrue_services.settings import ModelSettings

# Also the most that one decider's request can hold, with room to spare: Serve refuses a larger one.
MAX_MERGED_SECONDS = 4 * MAX_BATCH_SECONDS


def _size(batches: list[list[Request]]) -> int:
    return math.ceil(seconds_of(chain.from_iterable(batches)))


class BackboneReplica:
    def __init__(self, model: ModelSettings) -> None:
        bind_to_node_address()
        self._backbone = model.load()
        self._thread = ThreadPoolExecutor(1)  # keeps torch off the event loop
        self._thread.submit(_warm_up, self._backbone).result()

    async def score(self, requests: list[Request]) -> list[Result]:
        # A cancelled request must not leave the batch that it is part of.
        results: list[Result] = await asyncio.shield(self._merged(requests))
        return results

    @serve.batch(max_batch_size=MAX_MERGED_SECONDS, batch_wait_timeout_s=0, batch_size_fn=_size)
    async def _merged(self, batches: list[list[Request]]) -> list[list[Result]]:
        requests = list(chain.from_iterable(batches))
        scoring = self._thread.submit(score_each, self._backbone, requests)
        results = iter(await asyncio.wrap_future(scoring))
        return [list(islice(results, len(batch))) for batch in batches]


def _warm_up(backbone: Backbone) -> None:
    noise = np.random.default_rng(0).integers(-3000, 3000, backbone.spec.window, np.int16)
    run(trace([noise], SAMPLE_RATE, Gate.NONE, backbone.spec.steps), backbone)
