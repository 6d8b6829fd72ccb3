"""A first look at each clip: whether it reads, what it holds, and how much of it is speech."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.listener import Listener
from ringtrue.audio.pcm import Pcm
from ringtrue.audio.sides import read_mono
from ringtrue.decision.presets import Gate
from ringtrue.errors import RingtrueError
from ringtrue.study.datasets import Clip
from ringtrue.study.runner import Job, Runner

# Only a recording's first window is scored, and this leaves it room to start late.
_MAX_SECONDS = 120
_EMPTY = hashlib.sha256().hexdigest()


@dataclass(frozen=True)
class Surveyed:
    clip: Clip
    digest: str
    speech_samples: int


@dataclass(frozen=True)
class Survey:
    clips: list[Surveyed]
    unreadable: dict[Path, str]


def survey(clips: Sequence[Clip], runner: Runner) -> Survey:
    """Survey clips. Copies of one recording count once, so none lands on both sides of a split."""
    unreadable: dict[Path, str] = {}
    unique: dict[str, Clip] = {}
    for clip in clips:
        try:
            with clip.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            unreadable[clip.path] = f"{error.strerror}; check the path"
            continue
        first = unique.setdefault(digest, clip)
        if first is not clip and digest == _EMPTY:
            unreadable[clip.path] = "the file is empty; record or copy it again"
        elif first.spoof != clip.spoof:
            raise RingtrueError(
                f"{first.path} and {clip.path} are the same recording with opposite labels. "
                "Remove the wrong one."
            )
    jobs = [
        Job(("speech", Gate.SPEECH, digest), _speech_samples, (clip.path,))
        for digest, clip in unique.items()
    ]
    surveyed = []
    for (digest, clip), found in zip(unique.items(), runner.run("Reading", jobs), strict=True):
        if isinstance(found, RingtrueError):
            unreadable[clip.path] = str(found)
        else:
            surveyed.append(Surveyed(clip, digest, found))
    return Survey(surveyed, unreadable)


def read_clip(path: Path) -> tuple[Pcm, int]:
    return read_mono(path, _MAX_SECONDS)


def _speech_samples(path: Path) -> int:
    samples, rate = read_clip(path)
    return sum(map(len, Listener(SpeechGate()).hear_all([samples], rate)))
