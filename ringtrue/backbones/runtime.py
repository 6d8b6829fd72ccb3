"""Where torch runs a backbone, and with what arithmetic."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from ringtrue.errors import RingtrueError


def open_device(name: str) -> torch.device:
    """The named device, shown to work and set to full fp32. `auto` is CUDA if there, else CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # each backend has its own way
        cause = str(error).partition("\n")[0]
        raise RingtrueError(
            f"The device {name!r} cannot be used ({cause}). "
            "Choose 'auto' or 'cpu', or install a build of torch and a driver for that device."
        ) from error
    if device.type == "cuda":
        # TF32 keeps 10 bits of mantissa, too few for scores that must match a calibration's.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
    return device


@contextmanager
def inference() -> Iterator[None]:
    """No autograd and no denormals, which Intel CPUs crawl through, on this thread for a while."""
    was_flushing = flushes_denormals()
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_flush_denormal(was_flushing)


def flushes_denormals() -> bool:
    # Torch can set the thread's flag, but not read it.
    return sys.float_info.min / 2 == 0


def map_batched(
    layers: Callable[[Tensor], Tensor], inputs: Sequence[Tensor], batch_size: int
) -> list[Tensor]:
    """Each input's output. Only equal shapes share a batch, since padding would change them."""
    by_shape: defaultdict[torch.Size, list[int]] = defaultdict(list)
    for index, tensor in enumerate(inputs):
        by_shape[tensor.shape].append(index)

    outputs: dict[int, Tensor] = {}
    for alike in by_shape.values():
        for start in range(0, len(alike), batch_size):
            batch = alike[start : start + batch_size]
            outputs.update(zip(batch, layers(torch.stack([inputs[i] for i in batch])), strict=True))
    return [outputs[index] for index in range(len(inputs))]
