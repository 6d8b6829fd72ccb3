"""How the engine asks for scores without doing any I/O.

Whatever needs the backbone is a generator that yields a request and is sent its result. `run`
drives one against a local backbone; the cluster drives the same generators across the network.
"""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

from ringtrue.backbones.isolation import score_each
from ringtrue.backbones.protocol import Backbone, Request, Result

T = TypeVar("T")
Work: TypeAlias = Generator[Request, Result, T]


def run(work: Work[T], backbone: Backbone) -> T:
    try:
        request = next(work)
        while True:
            request = work.send(score_each(backbone, [request])[0])
    except StopIteration as finished:
        outcome: T = finished.value
        return outcome
