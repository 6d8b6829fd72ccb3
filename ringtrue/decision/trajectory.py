"""A recording's raw score at every step of its first window: what calibrators are fitted on."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ringtrue.audio.pcm import Pcm
from ringtrue.backbones.protocol import Failed
from ringtrue.decision.prefix import Prefix
from ringtrue.decision.presets import Gate
from ringtrue.decision.work import Work
from ringtrue.errors import RingtrueError


class Step(NamedTuple):
    samples: int
    score: float


def trace(
    chunks: Iterable[Pcm], rate: int, gate: Gate, steps: Sequence[int], every_step: bool = True
) -> Work[list[Step]]:
    prefix = Prefix.behind(gate)
    trajectory = []
    lengths = list(_steps_reached(prefix, chunks, rate, steps))
    for length in lengths if every_step else lengths[-1:]:
        score = yield from prefix.score(length)
        if isinstance(score, Failed):
            raise RingtrueError(f"the backbone failed ({score.cause}); try --device cpu")
        trajectory.append(Step(length, score))
    return trajectory


def _steps_reached(
    prefix: Prefix, chunks: Iterable[Pcm], rate: int, steps: Sequence[int]
) -> Iterator[int]:
    """Feed `prefix` until its window is full or the audio ends, yielding each step on the way."""
    for speech in prefix.listener.hear_all(chunks, rate):
        for step in prefix.take_steps(speech, steps):
            yield step
            if step == steps[-1]:
                return
    yield from prefix.take_last_step()
