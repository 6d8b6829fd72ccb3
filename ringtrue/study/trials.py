"""Plays labelled calls through channels and the engine, and keeps the score at every step."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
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
from ringtrue.study.survey import read_clip

_backbone = lru_cache(maxsize=1)(load_backbone)  # once in each worker


@dataclass(frozen=True)
class Scorer:
    """Says which backbone to use in a form that can be sent to a worker."""

    backbone: str
    gate: Gate
    model_dir: Path | None = None
    device: str = "auto"


@dataclass(frozen=True)
class Trial:
    call: LabelledCall
    channel: str
    steps: tuple[Step, ...]


def run_trials(
    calls: Sequence[LabelledCall], channels: Sequence[Channel], scorer: Scorer, runner: Runner
) -> list[Trial]:
    label = backbone_spec(scorer.backbone).label
    pairs = list(product(channels, calls))
    jobs = []
    for channel, call in pairs:
        content = "".join(part.digest for part in call.parts)
        paths = [part.clip.path for part in call.parts]
        seed = zlib.crc32(content.encode())
        key = ("trajectory", label, scorer.gate, str(channel), content)
        jobs.append(Job(key, _trajectory, (paths, channel, seed, scorer)))
    trials = []
    for (channel, call), steps in zip(pairs, runner.run("Scoring", jobs), strict=True):
        if isinstance(steps, RingtrueError):
            raise RingtrueError(f"{call.parts[0].clip.path} over {channel}: {steps}")
        trials.append(Trial(call, str(channel), tuple(Step(*step) for step in steps)))
    return trials


def _trajectory(paths: list[Path], channel: Channel, seed: int, scorer: Scorer) -> list[Step]:
    clips = [read_clip(path) for path in paths]
    rates = {rate for _, rate in clips}
    rate = rates.pop() if len(rates) == 1 else SAMPLE_RATE
    sent = np.concatenate([resample(samples, own_rate, rate) for samples, own_rate in clips])
    received, rate = channel.apply(sent, rate, seed)
    backbone = _backbone(scorer.backbone, scorer.model_dir, scorer.device)
    return run(trace([received], rate, scorer.gate, backbone.spec.steps), backbone)
