"""The growing prefix of a call: its audio goes in, and scores of its first samples come out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from ringtrue.audio import level
from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.listener import Listener
from ringtrue.audio.pcm import Pcm, no_samples, to_floats
from ringtrue.backbones.protocol import Failed, Request
from ringtrue.decision.presets import Gate
from ringtrue.decision.work import Work
from ringtrue.stored import StoredFloats, StoredPcm


@dataclass
class Prefix:
    listener: Listener
    speech: StoredPcm = field(default_factory=no_samples)
    reached: int = 0
    """The length of the latest step that `take_steps` handed out."""

    # Six times the size of the speech they come from, so rebuilt rather than stored.
    features: Annotated[tuple[StoredFloats, ...], Field(exclude=True)] = ()

    @classmethod
    def behind(cls, gate: Gate) -> Self:
        return cls(Listener(SpeechGate() if gate is Gate.SPEECH else None))

    @property
    def gated(self) -> bool:
        return self.listener.gate is not None

    def take_steps(self, speech: Pcm, steps: Sequence[int]) -> list[int]:
        """Add speech, and return the steps that it completes."""
        if not len(speech):
            return []
        self.speech = np.concatenate([self.speech, speech])[: steps[-1]]
        completed = [step for step in steps if self.reached < step <= len(self.speech)]
        self.reached = max(completed, default=self.reached)
        return completed

    def take_last_step(self) -> list[int]:
        """Return the shorter step that the end of the audio completes, if there is one.

        Behind the gate there is none: it would be the previous step counted over again, and no
        calibrator was fitted on its length.
        """
        if self.gated or len(self.speech) == self.reached:
            return []
        self.reached = len(self.speech)
        return [self.reached]

    def score(self, length: int) -> Work[float | Failed]:
        audio = to_floats(self.speech[:length])
        result = yield Request(level.levelled(audio) if self.gated else audio, self.features)
        if isinstance(result, Failed):
            return result
        if not self.gated or length >= level.SPAN:  # until then each prefix has its own gain
            self.features += (result.features,)
        return result.score
