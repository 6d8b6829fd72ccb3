"""From a chunk's bytes to samples."""

from dataclasses import dataclass

import numpy as np

from ringtrue.audio import g711
from ringtrue.audio.pcm import Pcm
from ringtrue.wire.chunk import Encoding


@dataclass
class Decoder:
    half_sample: bytes = b""
    """Senders that forward a byte stream may cut a 16-bit sample in two."""

    splits_samples: bool = False
    """If so, there is no telling where samples begin after a lost chunk."""

    def decode(self, data: bytes, encoding: Encoding) -> Pcm:
        if encoding != "pcm16":
            return g711.decode(data, encoding)
        data = self.half_sample + data
        whole = len(data) // 2
        self.half_sample = data[2 * whole :]
        self.splits_samples |= bool(self.half_sample)
        return np.frombuffer(data, "<i2", whole)
