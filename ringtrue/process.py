"""Settings that affect a whole process.

Only ringtrue's own commands, replicas and study workers apply them. The Python API never does,
since the process is then somebody else's.
"""

import ctypes
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from ringtrue.backbones.protocol import Backbone
from ringtrue.backbones.registry import find_source, load_backbone

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MALLOC_SETTINGS = {_M_TRIM_THRESHOLD: 128 << 20, _M_MMAP_THRESHOLD: 32 << 20}


def tune_and_load(name: str, model_dir: Path | None = None, device: str = "auto") -> Backbone:
    """Load a backbone into a process that exists to run it."""
    if find_source(name).uses_torch(device):
        tune_torch()
    limit_blas_threads()
    keep_freed_memory()
    return load_backbone(name, model_dir, device)


def tune_torch() -> None:
    """Use one thread, and full float32 on a GPU."""
    import torch

    # A step is too little work to share: on a busy machine more threads are many times slower.
    torch.set_num_threads(1)
    # With TF32 on, scoring has to avoid it by using float64, which is slower.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


@cache
def limit_blas_threads() -> None:
    """Run NumPy's matrix products on one thread, since the engine's are too small to share."""
    with suppress(ImportError):  # a host that only times the backbone may lack it
        from threadpoolctl import threadpool_limits

        threadpool_limits(1, "blas")


def keep_freed_memory() -> None:
    """Stop glibc handing every step's temporaries back to the system, to be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for setting, size in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, size)
