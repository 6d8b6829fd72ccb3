"""Stops glibc handing every step's temporaries back to the system, to be faulted in again."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SETTINGS = {_M_TRIM_THRESHOLD: 128 << 20, _M_MMAP_THRESHOLD: 32 << 20}


def keep_freed_memory() -> None:
    """For the whole process."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)
