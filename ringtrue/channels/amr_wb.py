"""AMR-WB, the mobile networks' HD voice. Its encoder and its decoder are two libraries."""

from ctypes import CDLL, c_void_p, create_string_buffer
from functools import cache

import numpy as np
from pydantic import Field

from ringtrue.audio.pcm import Pcm
from ringtrue.channels.codec import ModalCodec, one_of
from ringtrue.channels.libraries import load_library, owned
from ringtrue.channels.loss import Losses
from ringtrue.channels.stage import Number

_DELAY = 95  # 5 ms of look-ahead, and the filters to and from 12.8 kHz
_NO_DTX = 0
_MAX_PACKET = 61


class AmrWb(ModalCodec):
    name = "amr-wb"
    aliases = ("amrwb",)
    rate = 16_000
    modes = (6.6, 8.85, 12.65, 14.25, 15.85, 18.25, 19.85, 23.05, 23.85)

    kbps: Number = Field(default=12.65, description=one_of(modes))

    def check(self) -> None:
        _encoding()
        _decoding()

    def delay(self) -> int:
        return _DELAY

    def transmit(self, frames: Pcm, losses: Losses) -> Pcm:
        encoding, decoding = _encoding(), _decoding()
        mode = self.modes.index(self.kbps)
        packet, heard = create_string_buffer(_MAX_PACKET), np.zeros_like(frames)
        with (
            owned(encoding.E_IF_init(), encoding.E_IF_exit) as encoder,
            owned(decoding.D_IF_init(), decoding.D_IF_exit) as decoder,
        ):
            for frame, lost, out in zip(frames, losses, heard, strict=True):
                encoding.E_IF_encode(encoder, mode, frame.ctypes, packet, _NO_DTX)
                decoding.D_IF_decode(decoder, packet, out.ctypes, int(lost))
        return heard.ravel()


@cache
def _encoding() -> CDLL:
    library = load_library("vo-amrwbenc", apt="libvo-amrwbenc0", brew=None)
    library.E_IF_init.restype = c_void_p
    return library


@cache
def _decoding() -> CDLL:
    library = load_library("opencore-amrwb", apt="libopencore-amrwb0", brew="opencore-amr")
    library.D_IF_init.restype = c_void_p
    return library
