"""ASVspoof's score files: `name attack label score`, or `name score` with the labels elsewhere."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ringtrue.errors import RingtrueError
from ringtrue.study.datasets.clips import Clip
from ringtrue.study.datasets.labels import is_spoof
from ringtrue.study.datasets.text import plain_word, read_lines

_FORM = "write `NAME ATTACK LABEL SCORE`, with spaces between and a decimal point"


class ScoredClip(NamedTuple):
    spoof: bool
    attack: str | None
    score: float


def read_score_list(path: Path, clips: Sequence[Clip] = ()) -> list[ScoredClip]:
    try:
        return _parse(read_lines(path), {clip.path.stem: clip for clip in clips})
    except OSError as error:
        raise RingtrueError(f"{path}: {error.strerror}; check --scores") from error
    except RingtrueError as error:
        raise RingtrueError(f"{path}: {error}") from error


def _parse(lines: list[str], known: Mapping[str, Clip]) -> list[ScoredClip]:
    found: dict[str, ScoredClip] = {}
    for number, line in enumerate(lines, 1):
        words = line.partition("#")[0].split()
        if not words or (not found and plain_word(words[-1]).endswith("score")):  # a header
            continue
        try:
            scored = _scored(words, known)
            if found.setdefault(words[0], scored) != scored:
                raise RingtrueError(f"{words[0]} is listed twice, differently; keep one")
        except RingtrueError as error:
            raise RingtrueError(f"line {number}: {error}") from None
    return list(found.values())


def _scored(words: list[str], known: Mapping[str, Clip]) -> ScoredClip:
    try:
        score = float(words[-1])
    except ValueError:
        score = math.nan
    if len(words) < 2 or not math.isfinite(score):
        raise RingtrueError(f"{words[-1][:80]!r} is not a score after a name; {_FORM}")
    if len(words) > 2:
        attack = words[-3] if len(words) > 3 and words[-3] != "-" else None
        return ScoredClip(is_spoof(words[-2]), attack, score)
    if clip := known.get(words[0]) or known.get(Path(words[0]).stem):
        return ScoredClip(clip.spoof, clip.attack, score)
    raise RingtrueError(f"{words[0]} has no label; give its data set as DATA, or {_FORM}")
