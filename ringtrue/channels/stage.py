"""One thing that happens to speech on its way."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, PlainSerializer

from ringtrue.audio.pcm import Pcm

# One spelling for each value: 12 and never 12.0, 0 and never -0.
Number = Annotated[float, PlainSerializer(lambda number: f"{number or 0:.12g}")]


class Stage(BaseModel):
    """A stage's fields are its options, and a field's description says what it accepts."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def options(cls) -> list[str]:
        """The options' names, in the order in which they are spelt."""
        return list(cls.model_fields)

    def check(self) -> None:
        """Raise a `RingtrueError` if a library or program that this stage needs is missing."""

    @abstractmethod
    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        """Return the samples and their new rate, in time with the input and as long."""

    def __str__(self) -> str:
        # An option that is off by default is spelt out only when it is on.
        fields, spelt = type(self).model_fields, self.model_dump()
        shown = [key for key in self.options() if getattr(self, key) or fields[key].default]
        options = ",".join(f"{key}={spelt[key]}" for key in shown)
        return f"{self.name}:{options}" if options else self.name
