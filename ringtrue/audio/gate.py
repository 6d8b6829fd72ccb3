"""The speech gate: lets speech through and removes the pauses."""

from dataclasses import dataclass, field

import numpy as np

from ringtrue.audio.pcm import Pcm, no_samples
from ringtrue.audio.vad import FRAME, Vad
from ringtrue.stored import StoredPcm

# Calibrations name the gate they were fitted behind: a change here needs a new `Gate` version.
_OPENS = 0.5
_CLOSES = 0.35
_SURE = 0.97
# Music can make the VAD waver for a second, but not make it this sure.
_SURE_FRAMES_NEEDED = 6
_MAX_HELD = 32 * FRAME


@dataclass
class SpeechGate:
    """Holds each burst of sound back until the VAD is sure of it, then passes it whole."""

    vad: Vad = field(default_factory=Vad)
    in_burst: bool = False
    sure_frames: int = 0
    held: StoredPcm = field(default_factory=no_samples)

    def speech_in(self, block: Pcm) -> Pcm:
        frames = block[: len(block) // FRAME * FRAME].reshape(-1, FRAME)
        if not len(frames):
            return no_samples()
        return np.concatenate(list(map(self._admit, frames, self.vad.listen(frames))))

    def _admit(self, frame: Pcm, probability: float) -> Pcm:
        self.in_burst = bool(probability >= (_CLOSES if self.in_burst else _OPENS))
        if not self.in_burst:
            self.sure_frames, self.held = 0, no_samples()
            return no_samples()
        self.sure_frames += bool(probability >= _SURE)
        self.held = np.concatenate([self.held, frame])[-_MAX_HELD:]
        if self.sure_frames < _SURE_FRAMES_NEEDED:
            return no_samples()
        speech, self.held = self.held, no_samples()
        return speech
