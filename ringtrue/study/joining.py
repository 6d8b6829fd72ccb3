"""Makes calls out of clips, most of which are too short to reach the later steps by themselves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ringtrue.study.survey import Surveyed

# A harsh channel costs the gate some speech.
_MARGIN = 1.15


@dataclass(frozen=True)
class LabelledCall:
    parts: tuple[Surveyed, ...]

    @property
    def spoof(self) -> bool:
        return self.parts[0].clip.spoof

    @property
    def group(self) -> str:
        """Calls of one group may share a voice, so a split keeps them together."""
        first = self.parts[0]
        return first.clip.speaker or first.clip.attack or first.digest


def each_alone(clips: Sequence[Surveyed]) -> list[LabelledCall]:
    return [LabelledCall((clip,)) for clip in clips]


def joined(clips: Sequence[Surveyed], window: int) -> list[LabelledCall]:
    """Join one speaker's clips of one label and attack until they fill the window.

    No clip is used twice, and clips of unknown speakers stay alone.
    """
    voices: dict[object, list[Surveyed]] = defaultdict(list)
    for each in sorted(clips, key=lambda each: each.digest):
        voices[each.clip.speaker or each.digest, each.clip.spoof, each.clip.attack].append(each)
    return [call for voice in voices.values() for call in _fill(voice, window * _MARGIN)]


def _fill(voice: Sequence[Surveyed], enough: float) -> Iterator[LabelledCall]:
    parts: list[Surveyed] = []
    for clip in voice:
        parts.append(clip)
        if sum(part.speech_samples for part in parts) >= enough:
            yield LabelledCall(tuple(parts))
            parts = []
    if parts:
        yield LabelledCall(tuple(parts))
