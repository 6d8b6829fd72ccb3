"""Plays labelled calls through channels and the engine, and keeps their scores."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE, Pcm
from ringtrue.audio.resample import resample
from ringtrue.audio.sides import read_mono
from ringtrue.backbones.catalog import backbone_spec, load_backbone, trained_on
from ringtrue.backbones.protocol import Backbone
from ringtrue.channels import Channel
from ringtrue.decision.presets import Gate
from ringtrue.decision.trajectory import Step, trace
from ringtrue.decision.work import run
from ringtrue.errors import RingtrueError
from ringtrue.study.joining import LabelledCall
from ringtrue.study.runner import Job, Runner
from ringtrue.study.scores import Scores
from ringtrue.study.survey import MAX_SECONDS

T = TypeVar("T")


@dataclass(frozen=True)
class Scorer:
    """Says how to score in a form that can be sent to a worker."""

    backbone: str
    gate: Gate
    model_dir: Path | None = None
    device: str = "auto"
    every_step: bool = True
    """If not, only the whole utterance is scored, at under half the cost."""

    side: str | None = None

    @property
    def trained_on(self) -> set[str]:
        return trained_on(self.backbone)

    def load(self) -> Backbone:
        return _load(self.backbone, backbone_spec(self.backbone).label, self.model_dir, self.device)


def run_trials(
    calls: Sequence[LabelledCall], channel: Channel, scorer: Scorer, runner: Runner
) -> Scores:
    spec = backbone_spec(scorer.backbone)
    key = ("trajectory" if scorer.every_step else "whole", spec.label, scorer.gate)
    trajectories = run_calls(calls, channel, key, _trajectory, (scorer,), runner)
    lengths = spec.steps if scorer.every_step else (spec.window,)
    return Scores.of(calls, trajectories, scorer.gate, lengths)


def run_calls(
    calls: Sequence[LabelledCall],
    channel: Channel,
    key: tuple[object, ...],
    function: Callable[..., T],
    arguments: tuple[object, ...],
    runner: Runner,
) -> list[T]:
    """`function` is given a call's files, the channel, a seed for it, and `arguments`."""
    jobs = []
    for call in calls:
        content = "".join(part.digest for part in call.parts)
        paths = tuple(part.clip.path for part in call.parts)
        seed = zlib.crc32(content.encode())
        jobs.append(
            Job((*key, str(channel), content), function, paths, (channel, seed, *arguments))
        )
    results = []
    for job, result in zip(jobs, runner.run(f"Scoring {channel}", jobs), strict=True):
        if isinstance(result, RingtrueError):
            raise RingtrueError(f"{job.files[0]} over {channel}: {result}")
        results.append(result)
    return results


def received(
    paths: Sequence[Path], channel: Channel, seed: int, max_seconds: int | None, side: str | None
) -> tuple[Pcm, int]:
    """What the far end hears of the recordings, played one after another."""
    clips = [read_mono(path, max_seconds, side) for path in paths]
    rates = {rate for _, rate in clips}
    rate = rates.pop() if len(rates) == 1 else SAMPLE_RATE
    sent = np.concatenate([resample(samples, own_rate, rate) for samples, own_rate in clips])
    return channel.apply(sent, rate, seed)


def _trajectory(paths: Sequence[Path], channel: Channel, seed: int, scorer: Scorer) -> list[Step]:
    samples, rate = received(paths, channel, seed, MAX_SECONDS, scorer.side)
    backbone = scorer.load()
    work = trace([samples], rate, scorer.gate, backbone.spec.steps, every_step=scorer.every_step)
    return run(work, backbone)


@lru_cache(maxsize=1)  # once in each worker; by label too, since a file may be replaced
def _load(name: str, _label: str, model_dir: Path | None, device: str) -> Backbone:
    import torch

    torch.set_num_threads(1)  # there is a worker for each core
    return load_backbone(name, model_dir, device)
