"""How much faster a backbone streams than its plain form runs, on one core of this machine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import torch

from ringtrue.audio.pcm import SAMPLE_RATE, Floats
from ringtrue.backbones.catalog import load_backbone, load_reference
from ringtrue.backbones.protocol import Backbone, Request

STREAMING_RUNS = 5
"""One is short enough for a busy neighbour to spoil it, so the median of several is taken."""


@dataclass(frozen=True)
class Bench:
    """One window, scored at every step by both forms. Times are CPU seconds of one thread."""

    backbone: str
    steps: int
    speech_seconds: float
    streaming_seconds: float
    plain_seconds: float
    largest_score_difference: float
    whole_window_seconds: float
    """In one step, as every window after a call's first is scored."""

    @property
    def speedup(self) -> float:
        return self.plain_seconds / self.streaming_seconds

    @property
    def speech_seconds_per_core_second(self) -> float:
        return self.speech_seconds / self.streaming_seconds

    @property
    def whole_window_speech_seconds_per_core_second(self) -> float:
        return self.speech_seconds / self.whole_window_seconds


def bench(name: str, model_dir: Path | None = None) -> Bench:
    with _one_thread():
        return compare(load_backbone(name, model_dir, "cpu"), load_reference(name, model_dir))


def compare(streaming: Backbone, plain: Backbone) -> Bench:
    spec = streaming.spec
    audio = np.random.default_rng(0).normal(scale=0.1, size=spec.window).astype(np.float32)

    # Kernels are compiled for each new shape, of which the plain form has only one.
    plain.score([Request(audio)])
    streaming_scores, _ = _trajectory(streaming, audio)

    streaming_seconds = median(_trajectory(streaming, audio)[1] for _ in range(STREAMING_RUNS))
    plain_scores, plain_seconds = _trajectory(plain, audio, reuse=False)
    return Bench(
        backbone=spec.label,
        steps=len(spec.steps),
        speech_seconds=spec.window / SAMPLE_RATE,
        streaming_seconds=streaming_seconds,
        plain_seconds=plain_seconds,
        largest_score_difference=float(np.abs(np.subtract(streaming_scores, plain_scores)).max()),
        whole_window_seconds=median(_at_once(streaming, audio) for _ in range(STREAMING_RUNS)),
    )


def _trajectory(backbone: Backbone, audio: Floats, reuse: bool = True) -> tuple[list[float], float]:
    """The score at every step, asked for as a live call would, and the time that took."""
    scores = []
    features: tuple[Floats, ...] = ()
    start = time.thread_time()
    for samples in backbone.spec.steps:
        [scored] = backbone.score([Request(audio[:samples], features)])
        scores.append(scored.score)
        features += (scored.features,) if reuse else ()
    return scores, time.thread_time() - start


def _at_once(backbone: Backbone, audio: Floats) -> float:
    start = time.thread_time()
    backbone.score([Request(audio)])
    return time.thread_time() - start


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
