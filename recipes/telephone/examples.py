"""The training examples and their statistics, made once and kept on disk in shards."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray

from recipes.telephone.quantisation import round_weights
from recipes.telephone.recordings import Recording
from recipes.telephone.sounds import sounds_in
from recipes.telephone.speech import speech_of
from ringtrue.backbones.runtime import inference, open_device
from ringtrue.backbones.telephone.narrowband import NARROW_RATE
from ringtrue.backbones.telephone.source import WHISPER
from ringtrue.backbones.telephone.spectra import Sound, at_one_level
from ringtrue.backbones.telephone.statistics import Statistics
from ringtrue.backbones.weights import locate
from ringtrue.disk import writing
from ringtrue.study.training.drawing import BLOCKS, MIN_SPEECH, draw, shares
from ringtrue_services.cli.output import track

Halves = NDArray[np.float16]

DRAWS = 64_000

_SHARD = 500
_MOST_DRAWS = 16  # of one clip
_BATCH = 5
# Genuine clips that match a spoof teach the most. The best codecs' copies teach the least, as
# little of what they change survives a phone line.
_EMPHASIS = {"matched": 3, "call": 2, "commercial": 2, "codec": 0.5}
_ASVSPOOF_EMPHASIS = 2
# A good vocoder's copy and its original can hardly be told apart on a phone line. Much training on
# them makes every score timid, and raised the error on the selection part.
_WEIGHTS = {"vocoder": 0.15, "codec": 0.15, "matched": 0.7, "call": 1.5}


@dataclass(frozen=True)
class Examples:
    clips: list[Recording]
    """The clip of each example."""

    folder: Path

    @cached_property
    def cache(self) -> Path:
        """A folder for what is made of just these examples, so that another plan starts afresh."""
        plan = repr([(clip.path.name, clip.label, clip.system) for clip in self.clips])
        return self.folder / f"examples-{hashlib.sha256(plan.encode()).hexdigest()[:8]}"

    @property
    def spoof(self) -> NDArray[np.bool_]:
        return np.array([clip.label == "spoof" for clip in self.clips])

    @property
    def source(self) -> NDArray[np.intp]:
        return np.unique([_source(clip) for clip in self.clips], return_inverse=True)[1]

    @property
    def shares(self) -> NDArray[np.float64]:
        """How often each example is to be trained on. Each label has half."""
        weights = np.array([_weight(clip) for clip in self.clips])
        labels = self.spoof.astype(np.intp)
        by_example: NDArray[np.float64] = weights / np.bincount(labels, weights)[labels] / 2
        return by_example

    def audio(self) -> Halves:
        """(examples, samples at 8 kHz)."""
        return self._shards("audio", self._draw)

    def statistics(self, device: str) -> Halves:
        """(examples, statistics), each the mean over the example's blocks."""
        return self._shards("statistics", partial(self._describe, device))

    def _shards(self, name: str, make: Callable[[int], NDArray[Any]]) -> Halves:
        paths = {at: self._path(name, at) for at in range(0, len(self.clips), _SHARD)}
        jobs = [delayed(_keep)(path, make, at) for at, path in paths.items() if not path.exists()]
        for _ in track(Parallel(-1, return_as="generator")(jobs), f"Making {name}", len(jobs)):
            pass
        return np.concatenate([np.load(path) for path in paths.values()])

    def _path(self, name: str, start: int) -> Path:
        return self.cache / f"{name}-{start:06}.npy"

    def _draw(self, start: int) -> NDArray[Any]:
        rng, sounds = np.random.default_rng(start), sounds_in(self.folder / "sounds/training")
        clips = self.clips[start : start + _SHARD]
        return np.stack([draw(speech_of(clip.path, self.folder), sounds, rng) for clip in clips])

    def _describe(self, device: str, start: int) -> NDArray[Any]:
        audio = torch.from_numpy(np.load(self._path("audio", start))).to(open_device(device))
        network, means = pretrained_statistics().to(audio.device), []
        with inference():
            for batch in torch.split(audio.float(), _BATCH):
                blocks = at_one_level(batch.view(len(batch) * BLOCKS, -1))
                described = network(Sound.of(blocks, NARROW_RATE))
                means.append(described.view(len(batch), BLOCKS, -1).mean(1))
        return torch.cat(means).cpu().numpy()


def plan_examples(clips: Sequence[Recording], folder: Path) -> Examples:
    lengths = Parallel(-1)(delayed(_speech_length)(clip.path, folder) for clip in clips)
    usable = [clip for clip, length in zip(clips, lengths, strict=True) if length >= MIN_SPEECH]
    spoof = [clip.label == "spoof" for clip in usable]
    wanted = DRAWS * shares(spoof, list(map(_source, usable)), list(map(_emphasis, usable)))
    rng = np.random.default_rng(0)
    counts = np.minimum(wanted + rng.random(len(usable)), _MOST_DRAWS).astype(int)
    order = rng.permutation(np.repeat(np.arange(len(usable)), counts))
    return Examples([usable[index] for index in order], folder)


@cache
def pretrained_statistics() -> Statistics:
    network = Statistics().eval()
    round_weights(network.encoder.load_published(locate(WHISPER, None)))
    return network


def _source(clip: Recording) -> str:
    return "matched" if clip.kind == "matched" else clip.system


def _emphasis(clip: Recording) -> float:
    return _ASVSPOOF_EMPHASIS if _is_asvspoof(clip) else _EMPHASIS.get(clip.kind, 1)


def _weight(clip: Recording) -> float:
    return _ASVSPOOF_EMPHASIS if _is_asvspoof(clip) else _WEIGHTS.get(clip.kind, 1)


def _is_asvspoof(clip: Recording) -> bool:
    return clip.system.startswith(("ASVspoof", "A0"))


def _speech_length(clip: Path, folder: Path) -> int:
    return len(speech_of(clip, folder))


def _keep(path: Path, make: Callable[[int], NDArray[Any]], start: int) -> None:
    with writing(path) as draft:
        np.save(draft, make(start).astype(np.float16))
