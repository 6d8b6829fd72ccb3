"""Finds the sides of a recording: each channel of each track.

Each may hold another speaker, so they are judged apart.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE, SILENCE_PEAK, Pcm, no_samples
from ringtrue.audio.resample import Resampler
from ringtrue.engine.coverage import Coverage
from ringtrue.errors import RingtrueError
from ringtrue.recordings.headerless import raw_format_named
from ringtrue.recordings.reader import AudioFile, Gap, count_tracks

_NAMES = ("left", "right")
_CROSSTALK = 0.02  # of the peak: what a lossy codec may leak between sides
_WORTH_A_WARNING_SECONDS = 0.1


@dataclass(frozen=True)
class Side:
    path: Path
    name: str
    rate: int
    track: int = 0
    index: int = 0
    """The channel within the track."""

    raw_format: str | None = None
    silent: bool = False
    same_as: "Side | None" = None
    """An earlier channel of the track that holds the same sound."""

    gaps: tuple[Gap, ...] = ()
    fault: str | None = None
    """Why none of this track can be read, in a file whose other tracks can."""

    others: tuple["Side", ...] = ()
    """The file's other sides that differ from this one and are not silent."""

    @property
    def lost_seconds(self) -> float:
        return sum(gap.seconds for gap in self.gaps)

    @property
    def unheard_from(self) -> float | None:
        """The time of the gap that rules `bonafide` out, if one does."""
        coverage = Coverage()
        for gap in self.gaps:
            if coverage.gap(gap.seconds, gap.start - coverage.lost_seconds):
                return gap.start
        return None

    @property
    def warning(self) -> str | None:
        """Say what audio the file lacks, if any."""
        if self.fault:
            return f"track {self.track + 1} was not heard: {self.fault}"
        seconds = self.lost_seconds
        if seconds < _WORTH_A_WARNING_SECONDS:
            return None
        amount = "audio" if seconds == math.inf else f"{seconds:.1f} s of audio"
        places = f"in {len(self.gaps)} places, the first " if len(self.gaps) > 1 else ""
        return (
            f"the file is truncated or damaged: it lacks {amount} {places}at "
            f"{self.gaps[0].start:.1f} s"
        )

    def blocks(self) -> Iterator[Pcm]:
        return (block[self.index] for block in self._track_blocks())

    def samples(self, max_seconds: int | None = None) -> Pcm:
        return np.concatenate([no_samples(), *islice(self.blocks(), max_seconds)])

    def blocks_with_other_side(self) -> Iterator[tuple[Pcm, Pcm | None]]:
        """Yield each block with the sum of `others` over the same stretch, if there are any."""
        channels = [other.index for other in self.others if other.track == self.track]
        tracks = [_Follower(other, self.rate) for other in self.others if other.track != self.track]
        for block in self._track_blocks():
            if not self.others:
                yield block[self.index], None
                continue
            mix = block[channels].sum(axis=0, dtype=np.int32)
            for track in tracks:
                mix += track.take(len(mix))
            yield block[self.index], mix.clip(-32_768, 32_767).astype(np.int16)

    def samples_with_other_side(self, max_seconds: int | None = None) -> tuple[Pcm, Pcm | None]:
        if not self.others:
            return self.samples(max_seconds), None
        own, other = zip(*islice(self.blocks_with_other_side(), max_seconds), strict=True)
        return np.concatenate(own), np.concatenate(other)

    def pieces(self) -> Iterator[tuple[Pcm, Pcm | None] | Gap]:
        """Yield `blocks_with_other_side`, with each gap in place of the silence that fills it."""
        gaps, start, resume_at = deque(self.gaps), 0, 0.0
        for own, other in self.blocks_with_other_side():
            end = start + len(own)
            while (first := max(start, round(min(resume_at, end)))) < end:
                last = min(end, round(gaps[0].start * self.rate)) if gaps else end
                if first < last:
                    part = slice(first - start, last - start)
                    yield own[part], None if other is None else other[part]
                if last == end:
                    break
                resume_at = sum(gaps[0]) * self.rate
                yield gaps.popleft()
            start = end
        yield from gaps

    def _track_blocks(self) -> Iterator[Pcm]:
        if not self.fault:
            with AudioFile(self.path, self.track, self.raw_format) as file:
                yield from file.blocks()


class _Follower:
    """Gives out a side in step with one on another track, whose rate and length may differ."""

    def __init__(self, side: Side, rate: int) -> None:
        self._blocks = side.blocks()
        self._resampler = Resampler(side.rate, rate)
        self._held = no_samples()

    def take(self, length: int) -> Pcm:
        while len(self._held) < length:
            block = next(self._blocks, np.zeros(length, np.int16))
            self._held = np.concatenate([self._held, self._resampler.push(block)])
        taken, self._held = self._held[:length], self._held[length:]
        return taken


def find_sides(path: Path, wanted: str | None = None, raw_format: str | None = None) -> list[Side]:
    """Read a file to its end, to find its gaps, and return the sides that differ.

    `wanted` picks one instead: `left`, `right`, or a number counted from 1.
    """
    return _chosen(every_side(path, raw_format), wanted)


def _chosen(sides: list[Side], wanted: str | None) -> list[Side]:
    chosen = distinct = [side for side in sides if side.same_as is None]
    if wanted is not None and not (chosen := sides[side_index(wanted) :][:1]):
        raise RingtrueError(f"the file has {len(sides)} side(s), so no '{wanted}'; check --side")
    is_mono = len(distinct) == 1
    voiced = [side for side in distinct if not (side.silent or side.fault)]

    def completed(side: Side) -> Side:
        others = tuple(each for each in voiced if each is not (side.same_as or side))
        return replace(side, name="mono" if is_mono else side.name, others=others)

    return list(map(completed, chosen))


def every_side(path: Path, raw_format: str | None = None) -> list[Side]:
    """Return each channel of each track, even if it is a copy of another."""
    sides: list[Side] = []
    for track in count():
        unread = Side(path, str(len(sides) + 1), SAMPLE_RATE, track, raw_format=raw_format)
        try:
            with AudioFile(path, track, raw_format) as file:
                sides += _channels(file, unread, before=len(sides))
            tracks = file.tracks
        except RingtrueError as error:
            sides.append(replace(unread, gaps=(Gap(0.0, math.inf),), fault=str(error)))
            tracks = count_tracks(path, raw_format)
        if track + 1 == tracks:
            break
    if all(side.fault for side in sides):
        raise RingtrueError(sides[0].fault)
    return sides


def _channels(file: AudioFile, track: Side, before: int) -> list[Side]:
    peaks, differences = np.zeros(file.channels), np.zeros((file.channels, file.channels))
    for block in file.blocks():
        wide = block.astype(np.int32)
        peaks = np.maximum(peaks, np.abs(wide).max(axis=1))
        differences = np.maximum(differences, [np.abs(wide - each).max(axis=1) for each in wide])
    noise = max(SILENCE_PEAK, _CROSSTALK * peaks.max())
    sides: list[Side] = []
    for index, peak in enumerate(peaks):
        is_named = file.tracks == 1 and index < len(_NAMES)
        alike = (each for each in sides if differences[index, each.index] <= noise)
        side = replace(
            track,
            name=_NAMES[index] if is_named else str(before + index + 1),
            rate=file.rate,
            index=index,
            silent=bool(peak <= noise),
            same_as=next(alike, None),
            gaps=tuple(file.gaps),
        )
        sides.append(side)
    return sides


def voiced_sides(
    path: Path, wanted: str | None = None, raw_format: str | None = None
) -> list[Side]:
    """Return the sides that differ and are not silent, or the first side if all are silent."""
    return _voiced(find_sides(path, wanted, raw_format))


def _voiced(sides: list[Side]) -> list[Side]:
    return [each for each in sides if not each.silent] or sides[:1]


def only_side(path: Path, wanted: str | None = None, raw_format: str | None = None) -> Side:
    """Return the side that holds a recording's one voice.

    `wanted` chooses among several, so one choice serves a mix of stereo and mono files.
    """
    sides = every_side(path, raw_format)
    side, *others = _voiced(_chosen(sides, wanted if len(sides) > 1 else None))
    if others:
        raise RingtrueError(
            f"the file has {len(others) + 1} sides that differ, and a label fits one voice; "
            "choose one with --side or a side column, or save it as a mono file"
        )
    if side.fault:
        raise RingtrueError(side.warning)
    return side


def read_mono(
    path: Path,
    max_seconds: int | None = None,
    side: str | None = None,
    raw_format: str | None = None,
) -> tuple[Pcm, int]:
    """Return the samples and rate of a recording of one voice, even if it is stored as stereo."""
    chosen = only_side(path, side, raw_format)
    return chosen.samples(max_seconds), chosen.rate


def check_choice(side: str | None, raw_format: str | None) -> None:
    """Refuse a bad flag once, rather than once for each file."""
    if side is not None:
        side_index(side)
    if raw_format is not None:
        raw_format_named(raw_format)


def side_index(name: str) -> int:
    if name.lower() in _NAMES:
        return _NAMES.index(name.lower())
    if name.isdecimal() and int(name) > 0:
        return int(name) - 1
    raise RingtrueError(f"There is no side '{name}'. Give left, right, or a number from 1.")
