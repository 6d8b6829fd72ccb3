"""Where the tests find real recordings."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
AUDIO = SHARED / "audio"
ASTERISK = Path("/usr/share/asterisk")
PROMPTS = ASTERISK / "sounds/en_US_f_Allison"
HOLD_MUSIC = ASTERISK / "moh"

needs_corpus = pytest.mark.skipif(not AUDIO.is_dir(), reason="no labelled audio in ../shared/audio")
needs_prompts = pytest.mark.skipif(
    not (any(PROMPTS.glob("*.wav")) and any(HOLD_MUSIC.glob("*.wav"))),
    reason="needs Debian's asterisk-core-sounds-en-wav and asterisk-moh-opsound-wav",
)


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)} on PATH")


def model_dir():
    folder = os.environ.get("RINGTRUE_MODEL_DIR")
    return Path(folder) if folder else None
