"""The head: a linear score for every source of speech that training met.

It is linear up to the last step, so a block is reduced to its logits once, and a prefix needs only
their mean. The file is safetensors, which holds no code.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ringtrue.audio.pcm import Floats
from ringtrue.errors import RingtrueError

FEATURES = "whisper-base/2+texture/1"
FEATURE_COUNT = 6140

_FORMAT = 1
_REMEDY = "Give a file written by `ringtrue train`, as --backbone telephone:FILE."


@dataclass(frozen=True)
class SpeechSource:
    name: str
    spoof: bool
    clips: int


@dataclass(frozen=True, kw_only=True)
class About:
    format: int = _FORMAT
    features: str = FEATURES
    sources: tuple[SpeechSource, ...]
    marks: str
    """Hashes of the clips and speakers, so that calibration and evaluation can leave them out."""


@dataclass(frozen=True)
class Head:
    about: About
    weights: Floats
    """(sources, features)."""

    bias: Floats

    @property
    def marks(self) -> set[str]:
        return set(self.about.marks.split())

    def score(self, logits: Floats) -> float:
        """The log-odds of all the spoof sources against all the genuine ones."""
        spoof = np.array([source.spoof for source in self.about.sources])
        return float(np.logaddexp.reduce(logits[spoof]) - np.logaddexp.reduce(logits[~spoof]))


def write_head(head: Head, path: Path) -> None:
    tensors = {"weights": head.weights, "bias": head.bias}
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    draft.write_bytes(
        save(tensors, {"ringtrue": json.dumps(asdict(head.about), separators=(",", ":"))})
    )
    draft.replace(path)


def read_head(path: Path) -> tuple[Head, str]:
    """The head, and a version that names its very content."""
    try:
        status = path.stat()
        return _read(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise RingtrueError(
            f"{path} cannot be read ({error.strerror or error}). {_REMEDY}"
        ) from error
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise RingtrueError(f"{path} is not a head that this version reads. {_REMEDY}") from error


@cache
def _read(path: Path, *_status: int) -> tuple[Head, str]:
    with safe_open(path, "np") as file:
        about = _about(file.metadata()["ringtrue"])
        head = Head(about, file.get_tensor("weights"), file.get_tensor("bias"))
    shape = (len(about.sources), FEATURE_COUNT)
    if (about.features, head.weights.shape, head.bias.shape) != (FEATURES, shape, shape[:1]):
        raise RingtrueError(f"{path} was fitted on other features than {FEATURES}. {_REMEDY}")
    return head, hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def _about(text: str) -> About:
    """Without pydantic, which a host that only runs the backbone may lack."""
    stored = json.loads(text)
    about = About(**stored | {"sources": tuple(SpeechSource(**s) for s in stored["sources"])})
    sides = {repr(source.spoof) for source in about.sources}
    if about.format != _FORMAT or sides != {"True", "False"} or not isinstance(about.marks, str):
        raise ValueError("another format")
    return about
