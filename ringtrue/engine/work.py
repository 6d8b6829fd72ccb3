"""Lets the engine use the VAD and the backbone without calling either itself.

An engine method that needs a model is a generator. It yields a `Request` and is sent the
backbone's result, or yields a `VadRequest`, which is filled in. So the same method can be answered
on the spot, as here, or in batches from other machines, as in `ringtrue.batching`.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from ringtrue.audio.vad import VadRequest, run_vad
from ringtrue.backbones.protocol import Backbone, Request, Result, score_each

T = TypeVar("T")
Work: TypeAlias = Generator[Request | VadRequest, Result | None, T]


@dataclass
class Done(Generic[T]):
    value: T


def advance(work: Work[T], result: Result | None = None) -> Request | VadRequest | Done[T]:
    """Give the work the result of its last request, and run it up to its next."""
    try:
        return work.send(result)
    except StopIteration as finished:
        return Done(finished.value)


def run(work: Work[T], backbone: Backbone) -> T:
    """Drive one piece of work to its end on this thread."""
    return run_together([work], backbone)[0]


def run_together(works: Sequence[Work[T]], backbone: Backbone) -> list[T]:
    """Drive one piece of work for each of many streams, and answer their requests in batches."""
    try:
        steps = {work: advance(work) for work in works}
        while True:
            if vad := {work: step for work, step in steps.items() if isinstance(step, VadRequest)}:
                run_vad(list(vad.values()))
                steps |= {work: advance(work) for work in vad}
            elif asked := {work: step for work, step in steps.items() if isinstance(step, Request)}:
                results = zip(asked, score_each(backbone, list(asked.values())), strict=True)
                steps |= {work: advance(work, result) for work, result in results}
            else:
                return [step.value for step in steps.values() if isinstance(step, Done)]
    finally:
        for work in works:
            work.close()  # so that work which an exception cut short learns of it at once
