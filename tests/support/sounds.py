"""What a line carries when nobody speaks, at 8 kHz."""

import numpy as np
import soundfile

from tests.support.data import HOLD_MUSIC

RATE = 8000
_TIME = np.arange(10 * RATE) / RATE


def _tone(frequencies, on, off):
    waves = sum(np.sin(2 * np.pi * frequency * _TIME) for frequency in frequencies)
    return (5000 * waves * (_TIME % (on + off) < on)).astype(np.int16)


def _keypad():
    keys = [(low, high) for low in (697, 770, 852, 941) for high in (1209, 1336, 1477)]
    return np.concatenate([_tone(keys[7 * n % 12], 0.1, 0.1)[: RATE // 5] for n in range(50)])


NOT_SPEECH = {
    "digital silence": lambda: np.zeros(len(_TIME), np.int16),
    "line noise": lambda: np.random.default_rng(0).normal(0, 600, len(_TIME)).astype(np.int16),
    "mains hum": lambda: _tone((50, 100, 150, 250), 1, 0),
    "ringback": lambda: _tone((440, 480), 2, 4),
    "British ringback": lambda: _tone((400, 450), 0.4, 0.2),
    "busy tone": lambda: _tone((480, 620), 0.5, 0.5),
    "DTMF": _keypad,
    "hold music": lambda: hold_music()[0][: len(_TIME)],
}
"""Ten seconds of each."""


def hold_music():
    return [soundfile.read(path, dtype="int16")[0] for path in sorted(HOLD_MUSIC.glob("*.wav"))]
