"""Draws training examples: stretches of gated speech, augmented, as the head will see them."""

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.listener import Listener
from ringtrue.audio.pcm import Pcm, to_floats
from ringtrue.audio.sides import read_mono
from ringtrue.backbones.runtime import open_device
from ringtrue.backbones.telephone.features import BlockFeatures
from ringtrue.backbones.telephone.head import FEATURES
from ringtrue.backbones.telephone.source import BLOCK, ENCODER
from ringtrue.backbones.weights import locate
from ringtrue.decision.presets import Gate
from ringtrue.errors import RingtrueError
from ringtrue.study.runner import Job, Runner
from ringtrue.study.survey import MAX_SECONDS, Surveyed
from ringtrue.study.training.augmentation import LINES, augmented
from ringtrue.study.trials import Scorer

MIN_SPEECH = 18_000
"""Two blocks, also when it is played fast."""

_BLOCKS = 4
_MOST_DRAWS = 12
_VERSION = 1  # raise it with any change to what is drawn


@dataclass(frozen=True)
class Examples:
    features: NDArray[np.float16]
    """(draws, kinds of line, features): each draw goes down every kind."""

    clip: NDArray[np.intp]
    """Which clip each draw is of."""


def source_of(each: Surveyed) -> tuple[bool, str]:
    return each.clip.spoof, each.clip.attack or ""


def draw_examples(clips: Sequence[Surveyed], scorer: Scorer, runner: Runner) -> Examples:
    draws = [(index, n) for index, count in enumerate(_draws(clips)) for n in range(count)]
    jobs = [
        Job(
            ("example", _VERSION, FEATURES, Gate.SPEECH, clips[index].digest, n),
            _draw,
            (clips[index].clip.path,),
            (clips[index].digest, n, scorer),
        )
        for index, n in draws
    ]
    rows = []
    for job, drawn in zip(jobs, runner.run("Encoding", jobs), strict=True):
        if isinstance(drawn, RingtrueError):
            raise RingtrueError(f"{job.files[0]}: {drawn}")
        rows.append(np.frombuffer(b64decode(drawn), "<f2").reshape(len(LINES), -1))
    return Examples(np.stack(rows), np.array([index for index, _ in draws]))


def _draws(clips: Sequence[Surveyed]) -> list[int]:
    """A small source's clips are drawn more often, each time in other surroundings."""
    sizes = Counter(map(source_of, clips))
    return [
        int(np.clip(round(40 / sizes[source_of(each)] ** 0.5), 2, _MOST_DRAWS)) for each in clips
    ]


def _draw(files: Sequence[Path], digest: str, number: int, scorer: Scorer) -> str:
    rng = np.random.default_rng([int(digest, 16), number])
    speech, describe = _speech(files[0], digest), _describer(scorer)
    stretches = []
    for lines in LINES.values():
        length = min(len(speech), round(1.12 * _BLOCKS * BLOCK))
        start = rng.integers(len(speech) - length + 1)
        heard = augmented(speech[start : start + length], lines, rng)
        whole = min(_BLOCKS, len(heard) // BLOCK)
        stretches.append(to_floats(heard[-whole * BLOCK :]).reshape(whole, BLOCK))
    by_stretch = torch.split(describe(np.concatenate(stretches)).cpu(), list(map(len, stretches)))
    features = np.array([blocks.mean(0).numpy() for blocks in by_stretch], "<f2")
    return b64encode(features.tobytes()).decode()


@lru_cache(maxsize=1)
def _speech(path: Path, _digest: str) -> Pcm:
    samples, rate = read_mono(path, MAX_SECONDS)
    return np.concatenate(list(Listener(SpeechGate()).hear_all([samples], rate)))


@lru_cache(maxsize=1)  # once in each worker
def _describer(scorer: Scorer) -> BlockFeatures:
    torch.set_num_threads(1)
    return BlockFeatures(locate(ENCODER, scorer.model_dir), open_device(scorer.device))
