"""Sets aside speech that is too faint to be told from an echo of the other side."""

from dataclasses import dataclass, field

import numpy as np

from ringtrue.audio.pcm import Pcm, no_samples, to_floats
from ringtrue.audio.stored import StoredPcm

_LOUD_POWER = 10 ** (-35 / 10)
"""A voice at −34 dBFS passes this every few words, and one at −40 dBFS hardly ever."""

_MEASURED_BLOCKS = 3
_LEAST_MEASURED = 6144  # samples, so that one sharp syllable is not taken for a loud voice
_BLOCKS_BEFORE, _BLOCKS_AFTER = 4, 6


@dataclass
class FaintFilter:
    """Passes speech unchanged if the voice is loud within about 0.5 s after or 0.75 s before it."""

    energies: tuple[float, ...] = ()
    lengths: tuple[int, ...] = ()
    """These two describe the speech in each of the latest blocks."""

    blocks_to_pass: int = 0
    held: list[StoredPcm] = field(default_factory=list)

    def admit(self, speech: Pcm, *, may_be_echo: bool) -> tuple[Pcm, int]:
        """Take a block's speech. Return what may be scored, and how many samples were set aside."""
        self.energies = (*self.energies, _energy(speech))[-_MEASURED_BLOCKS:]
        self.lengths = (*self.lengths, len(speech))[-_MEASURED_BLOCKS:]
        if len(speech) and (self._is_loud or not may_be_echo):
            self.blocks_to_pass = 1 + _BLOCKS_AFTER
        self.held.append(speech)
        if self.blocks_to_pass:
            self.blocks_to_pass -= 1
            passed, self.held = self.held, []
            return np.concatenate(passed), 0
        return no_samples(), len(self.held.pop(0)) if len(self.held) > _BLOCKS_BEFORE else 0

    @property
    def _is_loud(self) -> bool:
        return sum(self.energies) / max(sum(self.lengths), _LEAST_MEASURED) > _LOUD_POWER


def _energy(speech: Pcm) -> float:
    if not len(speech):
        return 0.0
    audio = to_floats(speech)
    return float(audio @ audio)
