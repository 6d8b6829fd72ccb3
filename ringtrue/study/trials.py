"""Plays labelled calls through channels and the engine, and keeps their scores."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.audio.resample import resample
from ringtrue.backbones.catalog import backbone_spec, load_backbone
from ringtrue.channels import Channel
from ringtrue.decision.presets import Gate
from ringtrue.decision.trajectory import Step, trace
from ringtrue.decision.work import run
from ringtrue.errors import RingtrueError
from ringtrue.study.joining import LabelledCall
from ringtrue.study.runner import Job, Runner
from ringtrue.study.scores import Scores
from ringtrue.study.survey import read_clip

_backbone = lru_cache(maxsize=1)(load_backbone)  # once in each worker


@dataclass(frozen=True)
class Scorer:
    """Says how to score in a form that can be sent to a worker."""

    backbone: str
    gate: Gate
    model_dir: Path | None = None
    device: str = "auto"
    every_step: bool = True
    """If not, only the whole utterance is scored, at under half the cost."""


def run_trials(
    calls: Sequence[LabelledCall], channel: Channel, scorer: Scorer, runner: Runner
) -> Scores:
    spec = backbone_spec(scorer.backbone)
    kind = "trajectory" if scorer.every_step else "whole"
    common = (kind, spec.label, scorer.gate, str(channel))
    jobs = []
    for call in calls:
        content = "".join(part.digest for part in call.parts)
        key = (*common, content)
        paths = tuple(part.clip.path for part in call.parts)
        jobs.append(Job(key, _trajectory, paths, (channel, zlib.crc32(content.encode()), scorer)))
    trajectories = []
    for job, steps in zip(jobs, runner.run(f"Scoring {channel}", jobs), strict=True):
        if isinstance(steps, RingtrueError):
            raise RingtrueError(f"{job.files[0]} over {channel}: {steps}")
        trajectories.append(steps)
    lengths = spec.steps if scorer.every_step else (spec.window,)
    return Scores.of(calls, trajectories, scorer.gate, lengths)


def _trajectory(paths: Sequence[Path], channel: Channel, seed: int, scorer: Scorer) -> list[Step]:
    clips = [read_clip(path) for path in paths]
    rates = {rate for _, rate in clips}
    rate = rates.pop() if len(rates) == 1 else SAMPLE_RATE
    sent = np.concatenate([resample(samples, own_rate, rate) for samples, own_rate in clips])
    received, rate = channel.apply(sent, rate, seed)
    backbone = _backbone(scorer.backbone, scorer.model_dir, scorer.device)
    work = trace([received], rate, scorer.gate, backbone.spec.steps, every_step=scorer.every_step)
    return run(work, backbone)
