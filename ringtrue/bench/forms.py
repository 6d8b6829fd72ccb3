"""Times a backbone in each of its forms. Noise serves, since the work is the same on any audio.

Rates are seconds of speech a second, on one core or one card.
"""

import resource
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ringtrue.audio.pcm import SAMPLE_RATE, Floats
from ringtrue.backbones.protocol import Backbone, Request
from ringtrue.backbones.registry import load_reference
from ringtrue.backbones.runtime import open_device
from ringtrue.bench.baselines import (
    move_to_onnx_runtime,
    multiply_adds_a_second,
    window_multiply_adds,
)
from ringtrue.bench.replicas import measure_replicas
from ringtrue.bench.timing import apart, seconds_for
from ringtrue.process import tune_and_load

_BATCH_SIZES = (1, 2, 8, 16)  # a replica's batches go up to about 16 whole windows
_REPLICAS_A_CARD = (1, 4)
_RUNS = 5


@dataclass(frozen=True)
class Tuned:
    backbone: str
    steps: int
    calls: int
    """How many share a batch, where any do."""

    whole_windows: float
    """Batched, and one step a window, as all after a call's first are scored."""

    tuned: float
    """One call through every step of a window, as the rivals are timed on a CPU."""

    tuned_batched: float
    step_ms: dict[int, float]
    """By batch size, in mid-window."""

    peak_memory_mb: float
    scores: list[float]


@dataclass(frozen=True)
class Rivals:
    plain: float
    """The whole network on each prefix. On a GPU it is batched."""

    plain_kernel_share: float
    """Of its time, which goes on page faults, and differs much between machines."""

    onnx_runtime: float | None
    limit: float | None
    """Each window computed once."""

    gigamacs_a_second: float
    scores: list[float]


def measure_forms(name: str, model_dir: Path | None, device: str) -> dict[str, Any]:
    device = str(open_device(device))
    backbone = (name, model_dir, device)
    forms = compared(apart(_tuned, *backbone), apart(_rivals, *backbone), device)
    counts = _REPLICAS_A_CARD if device.startswith("cuda") else ()
    return forms | {"replicas": {count: measure_replicas(*backbone, count) for count in counts}}


def compared(tuned: Tuned, rivals: Rivals, device: str) -> dict[str, Any]:
    ours = tuned.tuned if device == "cpu" else tuned.tuned_batched
    figures = asdict(tuned) | asdict(rivals)
    del figures["scores"]
    return figures | {
        "device": device,
        "times_plain": ours / rivals.plain,
        "times_onnx_runtime": rivals.onnx_runtime and ours / rivals.onnx_runtime,
        "largest_score_difference": float(np.abs(np.subtract(tuned.scores, rivals.scores)).max()),
    }


def time_tuned(backbone: Backbone, device: str) -> Tuned:
    windows, calls = _noise(backbone), _calls(device)
    scores = trajectories(backbone, windows[:calls], reuse=True)[0]  # which also warms it up
    alone, batched = (partial(trajectories, backbone, windows[:n], reuse=True) for n in (1, calls))
    at_once = partial(backbone.score, list(map(Request, windows[:calls])))
    return Tuned(
        backbone=backbone.spec.label,
        steps=len(backbone.spec.steps),
        calls=calls,
        whole_windows=_speech(backbone, calls) / seconds_for(at_once, device, _RUNS),
        tuned=_speech(backbone, 1) / seconds_for(alone, device, _RUNS),
        tuned_batched=_speech(backbone, calls) / seconds_for(batched, device, 3),
        step_ms={n: 1000 * _step_seconds(backbone, windows[:n], device) for n in _BATCH_SIZES},
        peak_memory_mb=_peak_memory(device) / 1e6,
        scores=scores,
    )


def time_rivals(plain: Backbone, device: str) -> Rivals:
    windows = _noise(plain)[: 1 if device == "cpu" else _calls(device)]
    scores: list[list[float]] = []

    def rate() -> float:
        trajectories(plain, windows, reuse=False, steps=1)
        play = partial(trajectories, plain, windows, reuse=False)
        return _speech(plain, len(windows)) / seconds_for(lambda: scores.extend(play()), device)

    before = resource.getrusage(resource.RUSAGE_SELF)
    plainly, after = rate(), resource.getrusage(resource.RUSAGE_SELF)
    kernel, user = after.ru_stime - before.ru_stime, after.ru_utime - before.ru_utime
    needed, possible = window_multiply_adds(plain, windows[0]), multiply_adds_a_second(device)
    has_peer = device == "cpu" and move_to_onnx_runtime(plain, windows[0])
    return Rivals(
        plain=plainly,
        plain_kernel_share=kernel / max(kernel + user, 1e-9),
        onnx_runtime=rate() if has_peer else None,
        limit=_speech(plain, 1) * possible / needed if needed else None,
        gigamacs_a_second=possible / 1e9,
        scores=scores[0],
    )


def trajectories(
    backbone: Backbone, windows: Sequence[Floats], reuse: bool, steps: int | None = None
) -> list[list[float]]:
    """Return each call's score at every step, asking for them as live calls would."""
    scores: list[list[float]] = [[] for _ in windows]
    features: list[tuple[Floats, ...]] = [() for _ in windows]
    for samples in backbone.spec.steps[:steps]:
        requests = [Request(w[:samples], own) for w, own in zip(windows, features, strict=True)]
        for call, scored in enumerate(backbone.score(requests)):
            scores[call].append(scored.score)
            features[call] += (scored.features,) if reuse else ()
    return scores


def _tuned(name: str, model_dir: Path | None, device: str) -> Tuned:
    return time_tuned(tune_and_load(name, model_dir, device), device)


def _rivals(name: str, model_dir: Path | None, device: str) -> Rivals:
    return time_rivals(load_reference(name, model_dir, device), device)


def _calls(device: str) -> int:
    return 8 if device == "cpu" else _BATCH_SIZES[-1]


def _noise(backbone: Backbone) -> list[Floats]:
    shape = (_BATCH_SIZES[-1], backbone.spec.window)
    return list(np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32))


def _speech(backbone: Backbone, windows: int) -> float:
    return windows * backbone.spec.window / SAMPLE_RATE


def _step_seconds(backbone: Backbone, windows: Sequence[Floats], device: str) -> float:
    steps = backbone.spec.steps
    before, now = steps[max(0, len(steps) // 2 - 1)], steps[len(steps) // 2]
    # The first call's features stand in for all: only their size matters here.
    features = (backbone.score([Request(windows[0][:before])])[0].features,)
    requests = [Request(window[:now], features) for window in windows]
    return seconds_for(partial(backbone.score, requests), device, 3)


def _peak_memory(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
