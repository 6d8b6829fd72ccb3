"""Clocks."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

import torch


def seconds_for(work: Callable[[], object], device: str, runs: int = 1) -> float:
    """The median. On a CPU it is this thread's own time, which a busy neighbour spoils least."""
    clock = time.thread_time if device == "cpu" else time.perf_counter
    times = []
    for _ in range(runs):
        began = clock()
        work()
        times.append(clock() - began)
    return median(times)


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
