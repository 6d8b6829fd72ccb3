"""The dearest caller there can be: one who never pauses."""

from functools import cache
from pathlib import Path

import numpy as np

from ringtrue.audio import g711
from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.listener import Listener
from ringtrue.audio.pcm import SAMPLE_RATE, no_samples
from ringtrue.audio.resample import resample
from ringtrue.audio.sides import read_mono
from ringtrue.errors import RingtrueError

_PROMPTS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")


def default_recordings() -> tuple[Path, ...]:
    return tuple(sorted(_PROMPTS.glob("demo-[cei]*.wav")))


@cache
def unbroken_speech(files: tuple[Path, ...]) -> bytes:
    """The recordings with their pauses cut out, as µ-law."""
    files = files or default_recordings()
    if not files:
        raise RingtrueError("Install asterisk-core-sounds-en-wav, or give recordings as --speech.")
    blocks = [no_samples()]
    for samples, rate in map(read_mono, files):
        blocks += Listener(SpeechGate()).hear_all([samples], rate)
    speech = resample(np.concatenate(blocks), SAMPLE_RATE, g711.RATE)
    if len(speech) < g711.RATE:
        raise RingtrueError("The recordings hold less than a second of speech.")
    return g711.encode(speech, "mulaw")
