"""The settings of the stopping rule, and the two presets: with safeguards, or as in the paper."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from ringtrue.audio.pcm import SAMPLE_RATE


@dataclass(frozen=True)
class Rule:
    """A verdict needs `k` steps in a row past the same threshold, once there is enough speech."""

    theta: float = 0.9
    k: int = 2
    min_speech_seconds: float = 1.5
    prior: float = 0.5
    whole_call: bool = True
    """Whether to listen on after the first decision."""

    theta_spoof: float = 0.5
    theta_bonafide: float = 0.5
    """A calibration's own threshold for each verdict, used where it is stricter than `theta`."""

    # A prior may withhold a verdict but never make one: at 1%, no evidence would clear a call.
    @cached_property
    def spoof_threshold(self) -> float:
        """The `spoof` threshold, as log-odds for equal priors."""
        return max(logit(self.theta_spoof), logit(self.theta) - min(0, self._prior_log_odds))

    @cached_property
    def bonafide_threshold(self) -> float:
        """The `bonafide` threshold, as log-odds for equal priors."""
        return -max(logit(self.theta_bonafide), logit(self.theta) + max(0, self._prior_log_odds))

    @cached_property
    def _prior_log_odds(self) -> float:
        return logit(self.prior)

    def is_far_from_bonafide(self, log_odds: float) -> bool:
        """Whether the log-odds get less than half way to the `bonafide` threshold."""
        return log_odds > self.bonafide_threshold / 2

    def counts(self, samples: int) -> bool:
        return samples >= self.min_speech_seconds * SAMPLE_RATE

    def p_spoof(self, log_odds: float) -> float:
        """Apply the prior to log-odds that were calibrated for equal priors."""
        return sigmoid(log_odds + self._prior_log_odds)


def logit(p: float) -> float:
    return math.log(p / (1 - p)) if p < 1 else math.inf


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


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
