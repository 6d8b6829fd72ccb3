"""Ends whatever processes a block of code leaves behind."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_ROUNDS = 5  # one that is dying may still start another


@contextmanager
def killing_leftovers() -> Iterator[None]:
    if sys.platform == "linux":
        # Orphans then become this process's children instead of init's, and can still be found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    others = _descendants()
    try:
        yield
    finally:
        for _ in range(_ROUNDS):
            leftovers = _descendants() - others
            for process in leftovers:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(leftovers, timeout=2)


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))
