"""The low-pass filter that changes a sample rate, applied as a matrix product.

Its taps are whole multiples of 2⁻³² and samples have 16 bits, so in float64 every sum is exact. The
order in which a BLAS adds, which varies with the length of the audio, then cannot change a sample.
"""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ringtrue.audio.pcm import FULL_SCALE, SAMPLE, Pcm, is_constant_silence, to_floats, to_pcm
from ringtrue.wire.chunk import MAX_RATE

Doubles: TypeAlias = NDArray[np.float64]

_REACH = 32  # samples of the lower rate on each side of an output: 4 ms of delay at 8 kHz
_CUTOFF = 0.94  # of the lower Nyquist frequency
_KAISER_BETA = 9.0
# Keeps the filter small. Every standard rate is exact; an odd one is off by under 0.1%.
_MAX_DOWN = 1000
_TAP_STEP = 2.0**-32
_COLUMNS = 32  # of one matrix: a wider one is mostly zeros
_MOST_TERMS = 2**18  # of one product: OpenBLAS shares a larger one between threads, which is slower


class _Band(NamedTuple):
    """The weights by which some of a row's samples give some of its outputs."""

    read: slice
    written: slice
    weights: Doubles


class Polyphase:
    """Does what SciPy's `upfirdn` does, several times as fast and without its slow import."""

    def __init__(self, rate: int, target: int) -> None:
        self.up, self.down = Fraction(target, rate).limit_denominator(_MAX_DOWN).as_integer_ratio()
        wider = max(self.up, self.down)
        self.delay = -(-_REACH * wider // self.down) if wider > 1 else 0
        """In samples of output."""

        offsets = np.arange(-self.delay * self.down, self.delay * self.down + 1)
        taps = np.sinc(_CUTOFF / wider * offsets) * np.kaiser(len(offsets), _KAISER_BETA)
        self.taps = (self.up * taps / taps.sum()).astype(np.float32)

        # A row of the product turns `_inputs` samples, and `_history` before them, into `_outputs`.
        periods = max(1, _COLUMNS // self.up)
        self._inputs, self._outputs = periods * self.down, periods * self.up
        self._history = len(self.taps) // self.up
        self._bands = [self._band(first) for first in range(0, self._outputs, _COLUMNS)]
        self._most_rows = max(1, _MOST_TERMS // self._bands[0].weights.size)

    def apply(self, data: bytes, first: int, end: int) -> Pcm:
        """Return this range of the output, as if zeros lay on both sides of the samples."""
        reads_no_edge = first >= 2 * self.delay and end * self.down <= len(data) // 2 * self.up
        if reads_no_edge and is_constant_silence(data):  # which comes out as it went in
            return np.frombuffer(bytearray(data[:2]) * (end - first), SAMPLE)
        windows = self._windows(np.frombuffer(data, SAMPLE), rows=-(-end // self._outputs))
        output = np.empty((len(windows), self._outputs))
        for row in range(0, len(windows), self._most_rows):
            rows = slice(row, row + self._most_rows)
            for read, written, weights in self._bands:
                np.matmul(windows[rows, read].copy(), weights, out=output[rows, written])
        return to_pcm(output.ravel()[first:end])

    def _windows(self, samples: Pcm, rows: int) -> Doubles:
        """Return the samples that each row reads. Rows overlap, and share their memory."""
        padded, used = np.zeros(self._history + rows * self._inputs), samples[: rows * self._inputs]
        padded[self._history : self._history + len(used)] = used
        shape, size = (rows, self._history + self._inputs), padded.itemsize
        return np.ndarray(shape, padded.dtype, padded, strides=(self._inputs * size, size))

    def _band(self, first: int) -> _Band:
        written = slice(first, first + _COLUMNS)
        outputs = np.arange(self._outputs)[written] * self.down
        read = slice(outputs[0] // self.up, outputs[-1] // self.up + self._history + 1)
        lags = outputs - (np.arange(read.start, read.stop)[:, None] - self._history) * self.up
        taps = np.where((lags >= 0) & (lags < len(self.taps)), self.taps.take(lags, mode="clip"), 0)
        exact = np.rint(taps.astype(np.float64) / _TAP_STEP) * _TAP_STEP
        return _Band(read, written, exact / FULL_SCALE)


class _BySciPy(Polyphase):
    """For files above `MAX_RATE`. Stored fingerprints hash these samples, rounding and all."""

    def apply(self, data: bytes, first: int, end: int) -> Pcm:
        from scipy.signal import upfirdn

        audio = to_floats(np.frombuffer(data, SAMPLE))
        return to_pcm(upfirdn(self.taps, audio, self.up, self.down)[first:end])


@lru_cache(maxsize=32)
def design(rate: int, target: int) -> Polyphase:
    return (Polyphase if rate <= MAX_RATE else _BySciPy)(rate, target)
