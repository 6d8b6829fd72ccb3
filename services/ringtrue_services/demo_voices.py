"""The demo's calls: a recorded person, and speech synthesised on the spot, all over G.711.

The default model was trained on the first two synthetic voices, though not on these words. It has
met neither the third nor the person.
"""

import wave
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ringtrue.audio.pcm import Pcm
from ringtrue.channels import parse_channel
from ringtrue.disk import disk_fault
from ringtrue.errors import RingtrueError, require_extra
from ringtrue.recordings.sides import read_mono

_PROMPTS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")
_PROMPT_NAMES = ("demo-congrats", "demo-echotest", "demo-instruct")
_SECONDS = 22

_VOICES_REPOSITORY = "rhasspy/piper-voices"
_VOICES_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
_VOICES = ("john", "kristin", "ljspeech")
_SCRIPTS = (
    "Hello, I have lost my card and I need to move my savings to another account today.",
    "Good morning. I am calling to change the phone number and the address that you have for me.",
    "I am travelling and cannot get your text messages, so please reset my password by phone.",
)

Recording = tuple[str, Pcm, int]


def record_calls(folder: Path, say: Callable[[str], None]) -> list[Path]:
    require_extra("demo", "With no files of your own, the demo", "piper")
    human = list(_human())
    if not human:
        say("No human voice here: install asterisk-core-sounds-en-wav, or give your own files.")
    say("Synthesising speech...")
    line = parse_channel("mulaw")
    paths = []
    for name, samples, rate in (*human, *_synthetic()):
        received, rate = line.apply(samples, rate, seed=0)
        paths.append(folder / f"{name}.wav")
        with wave.open(str(paths[-1]), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(received.tobytes())
    return paths


def _human() -> Iterator[Recording]:
    for number, name in enumerate(_PROMPT_NAMES, 1):
        if (path := _PROMPTS / f"{name}.wav").is_file():
            yield f"human-{number}", *read_mono(path, _SECONDS)


def _synthetic() -> Iterator[Recording]:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    for number, (speaker, script) in enumerate(zip(_VOICES, _SCRIPTS, strict=True), 1):
        path = f"en/en_US/{speaker}/medium/en_US-{speaker}-medium.onnx"
        try:
            model, config = (
                hf_hub_download(_VOICES_REPOSITORY, name, revision=_VOICES_REVISION)
                for name in (path, f"{path}.json")
            )
        except OSError as error:
            raise RingtrueError(
                disk_fault(error)
                or f"Cannot download a voice from huggingface.co/{_VOICES_REPOSITORY}. "
                "Check the connection, or give your own files."
            ) from error
        voice = PiperVoice.load(model, config)
        samples = np.concatenate([part.audio_int16_array for part in voice.synthesize(script)])
        yield f"synthetic-{number}", samples, voice.config.sample_rate
