"""How the engine asks for scores without doing any I/O.

Whatever needs a network is a generator. It yields a request for the backbone and is sent the
result, or yields a sounding for the VAD, which is answered in place. `run` drives one on the spot;
the cluster drives the same generators, and batches what many of them ask.
"""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from ringtrue.audio.vad import Sounding, sound_out
from ringtrue.backbones.isolation import score_each
from ringtrue.backbones.protocol import Backbone, Request, Result

T = TypeVar("T")
Work: TypeAlias = Generator[Request | Sounding, Result | None, T]


@dataclass(frozen=True)
class Done(Generic[T]):
    value: T


def advance(work: Work[T], result: Result | None = None) -> Request | Sounding | Done[T]:
    """Run `work` up to what it next asks, giving it the result of its last request."""
    try:
        return work.send(result)
    except StopIteration as finished:
        return Done(finished.value)


def run(work: Work[T], backbone: Backbone) -> T:
    step = advance(work)
    while not isinstance(step, Done):
        if isinstance(step, Sounding):
            sound_out([step])
            step = advance(work)
        else:
            step = advance(work, score_each(backbone, [step])[0])
    return step.value


def run_together(works: Iterable[Work[Any]], backbone: Backbone) -> None:
    """Drive one work for each of many calls, in batches."""
    steps = {work: advance(work) for work in works}
    while True:
        while soundings := {w: step for w, step in steps.items() if isinstance(step, Sounding)}:
            sound_out(list(soundings.values()))
            steps |= {work: advance(work) for work in soundings}
        requests = {work: step for work, step in steps.items() if isinstance(step, Request)}
        if not requests:
            return
        results = score_each(backbone, list(requests.values()))
        steps = {work: advance(work, each) for work, each in zip(requests, results, strict=True)}
