"""One backbone in each of its forms, on noise: no form's work depends on what it hears."""

import resource
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ringtrue.audio.pcm import SAMPLE_RATE, Floats
from ringtrue.backbones.catalog import load_backbone, load_reference
from ringtrue.backbones.protocol import Backbone, Request
from ringtrue.backbones.runtime import open_device
from ringtrue.bench.limit import multiply_adds_a_second, window_multiply_adds
from ringtrue.bench.peer import move_to_onnx_runtime
from ringtrue.bench.timing import one_thread, seconds_for

_BATCH_SIZES = {"cpu": (1, 2, 8, 16), "other": (1, 16, 64, 256)}
_RUNS = 3


@dataclass(frozen=True)
class Forms:
    """Rates are seconds of speech a second, on one core or one card."""

    backbone: str
    device: str
    steps: int
    calls: int
    """How many share each batch, in the rates that are batched."""

    whole_windows: float
    """Tuned and batched, one step a window, as all after a call's first are scored."""

    tuned: float
    """Batched, through every step of a window. So are those below, but for the batching."""

    tuned_alone: float
    plain: float
    """The whole network on each prefix. Batched only on a GPU, since a CPU gains little."""

    onnx_runtime: float | None
    limit: float | None
    """Each window computed once."""

    gigamacs_a_second: float
    times_plain: float
    times_onnx_runtime: float | None
    largest_score_difference: float
    step_ms: dict[int, float]
    """By batch size, in mid-window."""

    peak_memory_mb: float
    """Of the process, or on the card, before the plain form ran."""


def measure_forms(name: str, model_dir: Path | None, device: str) -> Forms:
    device = str(open_device(device))
    with one_thread():
        tuned = load_backbone(name, model_dir, device)
        return compare(tuned, load_reference(name, model_dir, device), device)


def compare(tuned: Backbone, plain: Backbone, device: str) -> Forms:
    sizes = _BATCH_SIZES.get(device, _BATCH_SIZES["other"])
    calls, window_seconds = sizes[-2], tuned.spec.window / SAMPLE_RATE
    audio = np.random.default_rng(0).normal(0, 0.1, (sizes[-1], tuned.spec.window))
    windows: list[Floats] = list(audio.astype(np.float32))
    scores: list[list[float]] = []

    def stepwise(backbone: Backbone, count: int, runs: int, reuse: bool) -> float:
        # Kernels are compiled for each new shape, of which a plain form has few.
        trajectories(backbone, windows[:count], reuse, None if reuse else 1)
        play = partial(trajectories, backbone, windows[:count], reuse)
        return count * window_seconds / seconds_for(lambda: scores.append(play()[0]), device, runs)

    alone, batched = (stepwise(tuned, count, _RUNS, reuse=True) for count in (1, calls))
    at_once = partial(tuned.score, list(map(Request, windows[:calls])))
    whole_windows = calls * window_seconds / seconds_for(at_once, device, 2 * _RUNS + 1)
    step_ms = {size: 1000 * _step_seconds(tuned, windows[:size], device) for size in sizes}
    memory = _peak_memory(device)
    needed, possible = window_multiply_adds(plain, windows[0]), multiply_adds_a_second(device)
    plainly = stepwise(plain, 1 if device == "cpu" else calls, 1, reuse=False)
    expected = scores[-1]
    has_peer = device == "cpu" and move_to_onnx_runtime(plain, windows[0])
    peer = stepwise(plain, 1, 1, reuse=False) if has_peer else None
    return Forms(
        backbone=tuned.spec.label,
        device=device,
        steps=len(tuned.spec.steps),
        calls=calls,
        whole_windows=whole_windows,
        tuned=batched,
        tuned_alone=alone,
        plain=plainly,
        onnx_runtime=peer,
        limit=window_seconds * possible / needed if needed else None,
        gigamacs_a_second=possible / 1e9,
        times_plain=batched / plainly,
        times_onnx_runtime=batched / peer if peer else None,
        largest_score_difference=float(np.abs(np.subtract(scores, expected)).max()),
        step_ms=step_ms,
        peak_memory_mb=memory / 1e6,
    )


def trajectories(
    backbone: Backbone, windows: Sequence[Floats], reuse: bool, steps: int | None = None
) -> list[list[float]]:
    """Each call's score at every step, asked for as live calls would."""
    scores: list[list[float]] = [[] for _ in windows]
    features: list[tuple[Floats, ...]] = [() for _ in windows]
    for samples in backbone.spec.steps[:steps]:
        requests = [Request(w[:samples], own) for w, own in zip(windows, features, strict=True)]
        for call, scored in enumerate(backbone.score(requests)):
            scores[call].append(scored.score)
            features[call] += (scored.features,) if reuse else ()
    return scores


def _step_seconds(backbone: Backbone, windows: Sequence[Floats], device: str) -> float:
    steps = backbone.spec.steps
    before, now = steps[max(0, len(steps) // 2 - 1)], steps[len(steps) // 2]
    # The first call's features stand in for all: only their size matters here.
    features = (backbone.score([Request(windows[0][:before])])[0].features,)
    requests = [Request(window[:now], features) for window in windows]
    return seconds_for(partial(backbone.score, requests), device, _RUNS)


def _peak_memory(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
