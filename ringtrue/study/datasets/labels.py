"""The words that people use for the two classes."""

from ringtrue.errors import RingtrueError
from ringtrue.study.datasets.text import plain_word

_GENUINE = ("bonafide", "genuine", "real", "human")
_SPOOF = ("spoof", "spoofed", "fake", "deepfake", "synthetic")
_IS_SPOOF = dict.fromkeys(_GENUINE, False) | dict.fromkeys(_SPOOF, True)
_TRUTH_VALUES = ("true", "false", "yes", "no", "positive", "negative")


def is_label(text: str) -> bool:
    return plain_word(text) in _IS_SPOOF


def is_spoof(label: str) -> bool:
    word = plain_word(label)
    if word in _IS_SPOOF:
        return _IS_SPOOF[word]
    if not label:
        raise RingtrueError("the label is missing; write bonafide or spoof")
    if word.isdigit() or word in _TRUTH_VALUES:
        raise RingtrueError(
            f"the label {label!r} is ambiguous, as data sets use it for either class; "
            "write bonafide or spoof"
        )
    raise RingtrueError(
        f"unknown label {label!r}; write one of {', '.join(_GENUINE)} or of {', '.join(_SPOOF)}"
    )
