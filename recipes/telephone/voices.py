"""Speech from open text-to-speech systems, in several languages so that none means genuine."""

import io
import json
import re
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.random import Generator

from recipes.telephone.origins import Origins
from ringtrue.audio.pcm import Floats, Pcm, to_pcm
from ringtrue.audio.resample import resample
from ringtrue.onnx_runtime import open_session
from ringtrue.recordings.sides import read_mono

_PIPER = ("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")
_KOKORO = ("onnx-community/Kokoro-82M-v1.0-ONNX", "1939ad2a8e416c0acfeecc08a694d14ef25f2231")
_KOKORO_STYLES = ("remsky/Kokoro-FastAPI", "26eec068d8ce6f559afef83f68933127ac38e315")
_KOKORO_RATE = 24_000
_KOKORO_VOICES = (
    *("af_alloy", "af_aoede", "af_bella", "af_heart", "af_jessica", "af_kore", "af_nicole"),
    *("af_nova", "af_river", "af_sarah", "af_sky", "am_adam", "am_echo", "am_eric", "am_fenrir"),
    *("am_liam", "am_michael", "am_onyx", "am_puck", "am_santa", "bf_alice", "bf_emma"),
    *("bf_isabella", "bf_lily", "bm_daniel", "bm_fable", "bm_george", "bm_lewis", "ef_dora"),
    *("em_alex", "ff_siwis", "hf_alpha", "hm_omega", "hm_psi", "if_sara", "im_nicola"),
    *("jf_alpha", "jm_kumo", "pf_dora", "pm_alex", "zf_xiaobei", "zm_yunjian", "zm_yunxi"),
)
_OTHER_LANGUAGES = ("cs", "nl", "de", "fr", "es", "it", "ru")
_LINE_LENGTHS = range(50, 75)  # characters: some four seconds

ORIGINS = (_KOKORO_STYLES[0], "debian:fillets-ng-data")

Voice = Callable[[Origins, Generator], Pcm]


def kokoro(origins: Origins, rng: Generator) -> Pcm:
    """A new voice each time, blended from two."""
    vocabulary = json.loads(_download(_KOKORO, "tokenizer.json").read_bytes())["model"]["vocab"]
    tokens = [vocabulary[each] for each in _phonemes(origins, rng) if each in vocabulary]
    styles = [_style(origins, name)[len(tokens)] for name in rng.choice(_KOKORO_VOICES, 2)]
    share = rng.uniform(0.6, 1)
    inputs = {
        "input_ids": np.array([[0, *tokens, 0]]),
        "style": share * styles[0] + (1 - share) * styles[1],
        "speed": np.array([rng.uniform(0.9, 1.15)], np.float32),
    }
    (audio,) = _session(_download(_KOKORO, "onnx/model.onnx")).run(None, inputs)
    return _at_another_pitch(audio.ravel(), _KOKORO_RATE, rng)


def piper(name: str) -> Voice:
    return partial(_piper, name)


def flite(origins: Origins, rng: Generator) -> Pcm:
    voice = rng.choice(["slt", "awb", "rms", "kal16"])
    return _spoken("flite", "-voice", voice, "-t", rng.choice(_lines(origins, "en")), "-o")


def espeak(origins: Origins, rng: Generator) -> Pcm:
    voice = "en+" + rng.choice(["m1", "m3", "m7", "f2", "f4", "klatt"])
    return _spoken("espeak-ng", "-v", voice, rng.choice(_lines(origins, "en")), "-w")


def _piper(name: str, origins: Origins, rng: Generator) -> Pcm:
    locale, speaker, quality = name.split("-")
    model = f"en/{locale}/{speaker}/{quality}/{name}.onnx"
    config = json.loads(_download(_PIPER, f"{model}.json").read_bytes())
    ids = config["phoneme_id_map"]
    spelt = "^_" + "".join(f"{each}_" for each in _phonemes(origins, rng) if each in ids) + "$"
    inputs = {
        "input": np.array([[ids[each][0] for each in spelt]]),
        "input_lengths": np.array([len(spelt)]),
        # The noise in the sound, the length, and the noise in the rhythm.
        "scales": rng.uniform([0.5, 0.85, 0.6], [0.9, 1.15, 1.0]).astype(np.float32),
    }
    audio = _session(_download(_PIPER, model)).run(None, inputs)[0]
    return _at_another_pitch(audio.ravel(), config["audio"]["sample_rate"], rng)


def _spoken(*command: str) -> Pcm:
    with NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run([*command, file.name], check=True)
        return resample(*read_mono(Path(file.name)))


def _at_another_pitch(audio: Floats, rate: int, rng: Generator) -> Pcm:
    played_at = round(rate * rng.uniform(0.92, 1.08) / 200) * 200
    return resample(to_pcm(audio * (0.7 / np.abs(audio).max())), played_at)


def _phonemes(origins: Origins, rng: Generator) -> str:
    language = "en" if rng.random() < 0.6 else str(rng.choice(_OTHER_LANGUAGES))
    line = str(rng.choice(_lines(origins, language)))
    sentences = _phonemiser().phonemize("en-us" if language == "en" else language, line)
    return " ".join(map("".join, sentences))


@cache
def _lines(origins: Origins, language: str) -> list[str]:
    """The dialogue of the game Fish Fillets, whose actors are among the genuine speakers."""
    pattern = r'dialogId\(.*"([^"]+)"\)' if language == "en" else r'dialogStr\("([^"]+)"\)'
    scripts = sorted(origins.package("fillets-ng-data").rglob(f"dialogs_{language}.lua"))
    lines = (line for path in scripts for line in re.findall(pattern, path.read_text("utf-8")))
    return [line for line in lines if len(line) in _LINE_LENGTHS and line[0].isalpha()]


@cache
def _style(origins: Origins, name: str) -> Floats:
    stored = origins.read(*_KOKORO_STYLES, f"api/src/voices/v1_0/{name}.pt")
    style: Floats = torch.load(io.BytesIO(stored), weights_only=True).numpy()
    return style


@cache
def _phonemiser() -> Any:
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer()


@cache
def _download(model: tuple[str, str], name: str) -> Path:
    repository, revision = model
    return Path(hf_hub_download(repository, name, revision=revision))


_session = cache(open_session)
