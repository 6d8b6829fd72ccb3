"""ITU-T G.192 bitstreams: for each frame a sync word, a count of bits, and a word for each bit."""

import numpy as np

from ringtrue.channels.loss import Losses

_GOOD, _ERASED = 0x6B21, 0x6B20
_UNKNOWN_BIT = 0
_HEADER = 2


def erase(bitstream: bytes, losses: Losses) -> bytes:
    """Mark the lost frames as erased, and blank their bits so that no decoder can use them."""
    words = np.frombuffer(bitstream, np.uint16).copy()
    start = 0
    for number, lost in enumerate(losses, 1):
        if start + _HEADER > len(words) or words[start] != _GOOD:
            raise ValueError(f"frame {number} of {len(losses)} is missing")
        end = start + _HEADER + int(words[start + 1])
        if lost:
            words[start] = _ERASED
            words[start + _HEADER : end] = _UNKNOWN_BIT
        start = end
    if start != len(words):
        raise ValueError(f"it does not end with frame {len(losses)}")
    return words.tobytes()
