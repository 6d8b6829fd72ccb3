"""One thing that happens to speech on its way."""

from abc import abstractmethod
from typing import ClassVar

from numpy.random import Generator
from pydantic import BaseModel, ConfigDict

from ringtrue.audio.pcm import Pcm


class Stage(BaseModel):
    """A stage's fields are its options, and a field's description says what it accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        """Return the samples and their new rate, in time with the input and as long."""

    def __str__(self) -> str:
        # An option that is off by default is spelt out only when it is on.
        fields = type(self).model_fields
        shown = {key for key, value in self if value or fields[key].default}
        options = ",".join(f"{k}={v}" for k, v in self.model_dump(include=shown).items())
        return f"{self.name}:{options}" if options else self.name
