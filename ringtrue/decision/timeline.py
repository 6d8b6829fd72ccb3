"""How far into a call its audio reaches."""

from dataclasses import dataclass

from ringtrue.audio.pcm import SAMPLE_RATE


@dataclass
class Timeline:
    """Counts whole samples, so that the sum does not depend on how the audio was cut."""

    rate: int = SAMPLE_RATE
    samples: int = 0
    seconds_at_other_rates: float = 0.0
    omitted_seconds: float = 0.0
    """Silence that the sender left out."""

    @property
    def received_seconds(self) -> float:
        return self.seconds_at_other_rates + self.samples / self.rate

    @property
    def seconds(self) -> float:
        return self.received_seconds + self.omitted_seconds

    def add(self, samples: int, rate: int, offset_ms: float | None) -> None:
        if offset_ms is not None:
            omitted = round(offset_ms / 1000 - self.received_seconds, 3)
            self.omitted_seconds = max(self.omitted_seconds, omitted)
        if rate != self.rate:
            self.seconds_at_other_rates, self.samples, self.rate = self.received_seconds, 0, rate
        self.samples += samples
