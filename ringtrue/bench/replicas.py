"""Times several replicas that share one GPU, each with full batches, as under a cluster's load."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from threading import Barrier

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.backbones.protocol import Request
from ringtrue.process import tune_and_load

_BATCH_SECONDS = 128  # two of a decider's largest requests, merged
_START_SECONDS = 600


def measure_replicas(
    name: str, model_dir: Path | None, device: str, replicas: int, seconds: float = 4
) -> float:
    """Return the seconds of speech that they score together in a second, in whole windows."""
    context = get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(replicas, context) as processes:
        given = (
            name,
            model_dir,
            device,
            seconds,
            manager.Barrier(replicas, timeout=_START_SECONDS),
        )
        running = [processes.submit(_rate, *given) for _ in range(replicas)]
        return sum(each.result() for each in running)


def _rate(
    name: str, model_dir: Path | None, device: str, seconds: float, all_ready: Barrier
) -> float:
    backbone = tune_and_load(name, model_dir, device)
    window = backbone.spec.window
    shape = (max(1, _BATCH_SECONDS * SAMPLE_RATE // window), window)
    batch = list(map(Request, np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)))
    backbone.score(batch)
    all_ready.wait()
    began, scored = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        scored += len(backbone.score(batch))
    return scored * window / SAMPLE_RATE / spent
