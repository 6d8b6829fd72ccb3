"""The two ways to run the method: with the safeguards, or as the paper did."""

from dataclasses import dataclass
from enum import StrEnum


class Gate(StrEnum):
    """What stands between a call's audio and the backbone."""

    SPEECH = "speech/1"
    """Pauses are removed and the level is set. Only whole steps are scored."""

    NONE = "none"
    """The audio as it is. What is left when it ends is scored as one last, shorter step."""


@dataclass(frozen=True)
class Preset:
    gate: Gate
    min_speech_seconds: float
    whole_call: bool
    calibration: str
    channels: tuple[str, ...]
    """What a calibration is fitted on, pooled, unless the user names others."""


PRESETS = {
    "safe": Preset(Gate.SPEECH, 1.5, True, "harsh", ("clean", "mulaw", "speex:q=4,loss=20%")),
    "paper": Preset(Gate.NONE, 0.0, False, "paper", ("clean",)),
}
