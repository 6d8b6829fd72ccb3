"""G.711, the telephone network's codec: one byte a sample."""

from functools import cache, lru_cache
from typing import Literal, TypeAlias

import av
import numpy as np
from numpy.typing import NDArray

from ringtrue.audio.pcm import Pcm

Law: TypeAlias = Literal["mulaw", "alaw"]

RATE = 8_000


def decode(data: bytes, law: Law) -> Pcm:
    if len(data) <= RATE and data.startswith(data[1:]):
        return _repeated(data[:1], len(data), law)
    return _sample_of_code(law).take(np.frombuffer(data, np.uint8))


def encode(pcm: Pcm, law: Law) -> bytes:
    return _code_of_sample(law).take(pcm.view(np.uint16)).tobytes()


@lru_cache(maxsize=32)
def _repeated(code: bytes, count: int, law: Law) -> Pcm:
    """Decode a chunk of digital silence, which a line sends again and again. It is read-only."""
    return np.frombuffer(_sample_of_code(law)[list(code)].tobytes() * count, np.int16)


@cache
def _sample_of_code(law: Law) -> Pcm:
    decoder = av.Codec(f"pcm_{law}", "r").create("audio")
    decoder.sample_rate, decoder.layout = RATE, "mono"
    (frame,) = decoder.decode(av.Packet(bytes(range(256))))
    return frame.to_ndarray().astype(np.int16).ravel()


@cache
def _code_of_sample(law: Law) -> NDArray[np.uint8]:
    every_sample = np.arange(2**16, dtype=np.uint16).view(np.int16)
    frame = av.AudioFrame.from_ndarray(every_sample[None], format="s16", layout="mono")
    frame.sample_rate = RATE
    encoder = av.Codec(f"pcm_{law}", "w").create("audio")
    encoder.sample_rate, encoder.layout, encoder.format = RATE, "mono", "s16"
    (packet,) = encoder.encode(frame)
    return np.frombuffer(bytes(packet), np.uint8)
