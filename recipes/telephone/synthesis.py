"""The spoofs that the recipe makes itself. All of them go to the training part."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from recipes.telephone import vocoders, voices
from recipes.telephone.origins import Origins
from recipes.telephone.recordings import Recording
from ringtrue.audio.pcm import Pcm, to_floats, to_pcm
from ringtrue.audio.sides import read_mono

_VOICES = {
    ("Kokoro", "blend"): (voices.kokoro, 200),
    ("Piper", "john"): (voices.piper("en_US-john-medium"), 45),
    ("Piper", "bryce"): (voices.piper("en_US-bryce-medium"), 45),
    ("Piper", "norman"): (voices.piper("en_US-norman-medium"), 45),
    ("Piper", "kristin"): (voices.piper("en_US-kristin-medium"), 70),
    ("Piper", "ljspeech"): (voices.piper("en_US-ljspeech-medium"), 70),
    ("Piper", "cori"): (voices.piper("en_GB-cori-high"), 40),
    ("Flite", "various"): (voices.flite, 40),
    ("eSpeak", "various"): (voices.espeak, 20),
}
_VOCODERS = {"WORLD": vocoders.world, "Griffin-Lim": vocoders.griffin_lim}
_COPIES = 200
_COPY_SECONDS = 5


def spoken(origins: Origins, folder: Path) -> Iterator[Recording]:
    for (system, speaker), (voice, count) in _VOICES.items():
        for number in range(count):
            path = folder / system / f"{speaker}-{number}.flac"
            make = partial(voice, origins, _seeded(path))
            yield Recording(path, "spoof", system, f"{system}_{speaker}", make)


def vocoded(genuine: Sequence[Recording], folder: Path) -> Iterator[Recording]:
    """Copies of the genuine clips, taken from every corpus alike."""
    corpora = [clip.system for clip in genuine]
    odds = np.array([1 / corpora.count(corpus) for corpus in corpora])
    for system in _VOCODERS:
        chosen = _seeded(Path(system)).choice(len(genuine), _COPIES, False, odds / odds.sum())
        for clip in (genuine[index] for index in chosen):
            path = folder / system / clip.path.name
            yield Recording(path, "spoof", system, clip.speaker, partial(_copy, system, clip.path))


def _copy(system: str, original: Path) -> Pcm:
    speech, _ = read_mono(original, _COPY_SECONDS)
    copy = _VOCODERS[system](to_floats(speech), _seeded(original))
    return to_pcm(copy * (0.7 / np.abs(copy).max()))


def _seeded(path: Path) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(path.name.encode()))
