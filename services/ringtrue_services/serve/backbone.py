"""A backbone replica: stateless, batched, and warm before it is ready."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

import numpy as np
from prometheus_client import CollectorRegistry, Histogram
from ray import serve

from ringtrue.audio.pcm import SAMPLE_RATE, to_floats
from ringtrue.backbones.protocol import Backbone, Request, Result, score_each
from ringtrue.batching import seconds_of
from ringtrue.bench.timing import seconds_for
from ringtrue.engine.rule import Gate
from ringtrue.engine.traces import score_first_window
from ringtrue.engine.work import run
from ringtrue.process import tune_and_load
from ringtrue_services.metrics.replica import SECONDS_BUCKETS
from ringtrue_services.serve.batch_sizes import (
    LEAST_MERGED_SECONDS,
    batch_seconds,
    merged_seconds,
    merged_size,
)
from ringtrue_services.serve.placement import ReplicaConfig
from ringtrue_services.serve.replica import starting_replica
from ringtrue_services.serve.scaling import PRESSURE, backbone_pressure

_TIMED_RUNS = 9  # the first few of a new size are slow, and must not set the capacity


class _Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.time = Histogram(
            "ringtrue_backbone_seconds",
            "The time that a batch took to score.",
            registry=registry,
            buckets=SECONDS_BUCKETS,
        )
        self.size = Histogram(
            "ringtrue_backbone_batch_size",
            "Requests in a batch.",
            registry=registry,
            buckets=[2**power for power in range(10)],
        )


class BackboneReplica:
    def __init__(self, config: ReplicaConfig) -> None:
        # Named, not `auto`, so that a replica without its GPU fails instead of crawling.
        model = config.model.model_copy(update={"device": config.placement.device})
        with starting_replica("backbone", config) as registry:
            self._metrics = _Metrics(registry)
            self._backbone = tune_and_load(model.backbone, model.model_dir, model.device)
            self._thread = ThreadPoolExecutor(1)  # keeps torch off the event loop
            self._speed = self._thread.submit(_warm_up, self._backbone, model.device).result()
        self._merged.set_max_batch_size(merged_seconds(self._speed))  # type: ignore[attr-defined]
        self._queued_seconds = self._busy_seconds = 0.0
        self._reported_at = time.monotonic()

    async def speed(self) -> float:
        return self._speed

    async def score(self, label: str, requests: list[Request]) -> list[Result]:
        # In a rolling update, another model's scores would meet the decider's calibration.
        if label != self._backbone.spec.label:
            raise LookupError(f"this replica runs {self._backbone.spec.label}, not {label}")
        self._queued_seconds += seconds_of(requests)
        try:
            # A cancelled request must not leave the batch that it is part of.
            results: list[Result] = await asyncio.shield(self._merged(requests))
        finally:
            self._queued_seconds -= seconds_of(requests)
        return results

    async def record_autoscaling_stats(self) -> dict[str, float]:
        busy, since = self._busy_seconds, self._reported_at
        self._busy_seconds, self._reported_at = 0.0, time.monotonic()
        busy_share = min(1, busy / (self._reported_at - since))
        queued_batches = self._queued_seconds / batch_seconds(self._speed)
        return {PRESSURE: backbone_pressure(busy_share, queued_batches)}

    @serve.batch(
        max_batch_size=LEAST_MERGED_SECONDS, batch_wait_timeout_s=0, batch_size_fn=merged_size
    )
    async def _merged(self, batches: list[list[Request]]) -> list[list[Result]]:
        requests, began = list(chain.from_iterable(batches)), time.monotonic()
        scoring = self._thread.submit(score_each, self._backbone, requests)
        results = iter(await asyncio.wrap_future(scoring))
        self._busy_seconds += (took := time.monotonic() - began)
        self._metrics.time.observe(took)
        self._metrics.size.observe(len(requests))
        return [list(islice(results, len(batch))) for batch in batches]


def _warm_up(backbone: Backbone, device: str) -> float:
    """Return the seconds of speech that it scores in a second."""
    spec = backbone.spec
    noise = np.random.default_rng(0).integers(-3000, 3000, spec.window, np.int16)
    run(score_first_window([noise], SAMPLE_RATE, Gate.NONE, spec.steps), backbone)
    count = 1 if device == "cpu" else round(LEAST_MERGED_SECONDS * SAMPLE_RATE / spec.window)
    batch = partial(backbone.score, [Request(to_floats(noise))] * count)
    took = max(seconds_for(batch, device, runs=_TIMED_RUNS), 1e-6)
    return count * spec.window / SAMPLE_RATE / took
