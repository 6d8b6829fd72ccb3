"""Finding the system's codec libraries."""

import ctypes
from collections.abc import Iterator
from contextlib import suppress
from ctypes.util import find_library
from pathlib import Path

from ringtrue.errors import RingtrueError

# Homebrew's folders, which the loader does not search.
_OTHER_FOLDERS = ("/opt/homebrew/lib", "/usr/local/lib", "/home/linuxbrew/.linuxbrew/lib")


def load_library(name: str, *, apt: str, brew: str) -> ctypes.CDLL:
    for candidate in _candidates(name):
        with suppress(OSError):
            return ctypes.CDLL(candidate)
    raise RingtrueError(
        f"this channel needs lib{name}, which is not installed; "
        f"run `sudo apt install {apt}` or `brew install {brew}`"
    )


def _candidates(name: str) -> Iterator[str]:
    if found := find_library(name):
        yield found
    for folder in _OTHER_FOLDERS:
        for suffix in ("dylib", "so"):
            yield str(Path(folder, f"lib{name}.{suffix}"))
