"""How the engine asks for scores without doing any I/O.

Whatever needs the backbone is a generator that yields a request and is sent its result. `run`
drives one against a local backbone; the cluster drives the same generators across the network.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from ringtrue.backbones.isolation import score_each
from ringtrue.backbones.protocol import Backbone, Request, Result

T = TypeVar("T")
Work: TypeAlias = Generator[Request, Result, T]


@dataclass(frozen=True)
class Done(Generic[T]):
    value: T


def advance(work: Work[T], result: Result | None = None) -> Request | Done[T]:
    """Run `work` up to its next request, giving it the result of its last."""
    try:
        return next(work) if result is None else work.send(result)
    except StopIteration as finished:
        return Done(finished.value)


def run(work: Work[T], backbone: Backbone) -> T:
    step = advance(work)
    while isinstance(step, Request):
        step = advance(work, score_each(backbone, [step])[0])
    return step.value
