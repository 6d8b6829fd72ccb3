"""The speech gate: lets speech through and removes the pauses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ringtrue.audio.pcm import Pcm, no_samples
from ringtrue.audio.silero import FRAME
from ringtrue.audio.vad import Sounding, Vad
from ringtrue.stored import StoredPcm

# Calibrations name the gate they were fitted behind: a change here needs a new `Gate` version.
_OPENS = 0.5
_CLOSES = 0.35
_SURE = 0.97
# Music can make the VAD waver for a second, but not make it this sure.
_SURE_FRAMES_NEEDED = 6
_MAX_HELD = 32 * FRAME
_HUSH = 16  # −66 dB: digital silence, in any encoding
_HUSHED_BLOCKS_HEARD = 8  # by when the VAD has settled, and need not hear the rest


@dataclass
class SpeechGate:
    """Holds each burst of sound back until the VAD is sure of it, then passes it whole."""

    vad: Vad = field(default_factory=Vad)
    in_burst: bool = False
    sure_frames: int = 0
    held: StoredPcm = field(default_factory=no_samples)
    hushed_blocks: int = 0

    def speech_in(self, blocks: Sequence[Pcm]) -> Iterator[Pcm | Sounding]:
        """Yield the speech in each block. Any sounding comes first, and must be answered."""
        framed = [self._worth_hearing(block) for block in blocks]
        sounding = Sounding(self.vad, framed[0] if len(framed) == 1 else np.concatenate(framed))
        if len(sounding.frames) or len(blocks) > 1:  # with no frames, it only gives others a turn
            yield sounding
        probabilities = iter(sounding.probabilities)
        for frames in framed:
            passed = [part for frame in frames for part in self._admit(frame, next(probabilities))]
            yield np.concatenate(passed) if passed else no_samples()

    def _worth_hearing(self, block: Pcm) -> Pcm:
        is_hushed = block.max() <= _HUSH and block.min() >= -_HUSH
        self.hushed_blocks = self.hushed_blocks + 1 if is_hushed else 0
        count = 0 if self.hushed_blocks > _HUSHED_BLOCKS_HEARD else len(block) // FRAME
        return block[: count * FRAME].reshape(count, FRAME)

    def _admit(self, frame: Pcm, probability: float) -> list[Pcm]:
        self.in_burst = probability >= (_CLOSES if self.in_burst else _OPENS)
        if not self.in_burst:
            self.sure_frames, self.held = 0, no_samples()
            return []
        if self.sure_frames >= _SURE_FRAMES_NEEDED:
            return [frame]
        self.sure_frames += probability >= _SURE
        self.held = np.concatenate([self.held, frame])[-_MAX_HELD:]
        if self.sure_frames < _SURE_FRAMES_NEEDED:
            return []
        speech, self.held = self.held, no_samples()
        return [speech]
