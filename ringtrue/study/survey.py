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
from ringtrue.study.datasets import Clip, load_dataset
from ringtrue.study.runner import Job, Runner

# Only a recording's first window is scored, and this leaves it room to start late.
_MAX_SECONDS = 120
_MARK_LENGTH = 10
_EMPTY = hashlib.sha256().hexdigest()


@dataclass(frozen=True)
class Surveyed:
    clip: Clip
    digest: str
    speech_samples: int

    @property
    def marks(self) -> set[str]:
        """Short hashes by which the clip, or its speaker, is known again without being named."""
        speakers = (
            [hashlib.sha256(self.clip.speaker.encode()).hexdigest()] if self.clip.speaker else []
        )
        return {digest[:_MARK_LENGTH] for digest in (self.digest, *speakers)}


@dataclass(frozen=True)
class Survey:
    clips: list[Surveyed]
    unreadable: dict[Path, str]
    left_out: int = 0

    @property
    def marks(self) -> set[str]:
        return {mark for clip in self.clips for mark in clip.marks}

    def without(self, marks: set[str]) -> "Survey":
        kept = [clip for clip in self.clips if clip.marks.isdisjoint(marks)]
        return Survey(kept, self.unreadable, len(self.clips) - len(kept))

    def check_enough(self, spoof: Sequence[bool], least: int) -> None:
        """Refuse, with every cause, if the calls made of these clips have too few of a label."""
        bonafide = len(spoof) - sum(spoof)
        if min(bonafide, sum(spoof)) >= least:
            return
        message = (
            f"The data makes {bonafide} bona fide and {sum(spoof)} spoof calls, and at least "
            f"{least} of each are needed. Add recordings."
        )
        if self.left_out:
            message += f" {self.left_out} clips share audio or a speaker with the calibration."
        for path, cause in list(self.unreadable.items())[:1]:
            message += f" {len(self.unreadable)} clips could not be read, such as {path}: {cause}."
        raise RingtrueError(message)


def survey(data: Sequence[Path], runner: Runner) -> Survey:
    """Survey data sets. Copies of a recording count once, so none is on both sides of a split."""
    unreadable: dict[Path, str] = {}
    unique: dict[str, Clip] = {}
    for clip in (clip for path in data for clip in load_dataset(path)):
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


def _speech_samples(files: Sequence[Path]) -> int:
    samples, rate = read_clip(*files)
    return sum(map(len, Listener(SpeechGate()).hear_all([samples], rate)))
