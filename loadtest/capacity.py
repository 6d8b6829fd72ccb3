"""Finds the most calls that a cluster follows within a lag budget."""

from collections.abc import Callable, Iterator

from loadtest.run import Run

_STRIDE = 1.3
_CLOSE_ENOUGH = 1.08
_MOST_RUNS = 8


def carried(run: Run, budget_ms: float) -> bool:
    return run.undisturbed and max(run.lag(99), 1000 * run.publisher_behind_seconds) <= budget_ms


def search(attempt: Callable[[int], Run], guess: float, budget_ms: float) -> Iterator[Run]:
    """Strides until one run is carried and one is not, then halves the gap between them."""
    most_carried, least_failed = 0, 0
    calls = max(1, round(guess))
    for _ in range(_MOST_RUNS):
        yield (run := attempt(calls))
        if carried(run, budget_ms):
            most_carried = calls
        else:
            least_failed = calls
        if not least_failed:
            calls = max(calls + 1, round(calls * _STRIDE))
        elif least_failed <= max(most_carried + 1, most_carried * _CLOSE_ENOUGH):
            return
        elif most_carried:
            calls = (most_carried + least_failed) // 2
        else:
            calls = min(calls - 1, round(calls / _STRIDE))
