"""Where torch runs a backbone, and with what arithmetic."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ringtrue.audio.pcm import Floats
from ringtrue.errors import RingtrueError

_GPU_BATCH_VALUES = 1 << 21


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


def batch_values(device: torch.device, on_cpu: int) -> int:
    """For `map_batched`. A CPU is quickest with what stays in its cache, and a GPU with a lot."""
    return on_cpu if device.type == "cpu" else _GPU_BATCH_VALUES


def to_device(arrays: Sequence[Floats], device: torch.device) -> list[Tensor]:
    """In one transfer, since each makes the host wait for a GPU."""
    if device.type == "cpu" or not arrays:
        return list(map(torch.from_numpy, arrays))
    flat = torch.from_numpy(np.concatenate([each.ravel() for each in arrays])).to(device)
    parts = torch.split(flat, [each.size for each in arrays])
    return [part.view(each.shape) for part, each in zip(parts, arrays, strict=True)]


def to_host(tensors: Sequence[Tensor]) -> list[Floats]:
    """Each one flat, and likewise in one transfer."""
    if not tensors:
        return []
    flat = torch.cat([each.flatten() for each in tensors]).cpu()
    return [part.numpy().copy() for part in torch.split(flat, [each.numel() for each in tensors])]


def map_batched(
    layers: Callable[[Tensor], Tensor], inputs: Sequence[Tensor], most_values: int
) -> list[Tensor]:
    """Each input's output. Only equal shapes share a batch, since padding would change them.

    A batch holds up to `most_values` numbers, or else one input.
    """
    by_shape: defaultdict[torch.Size, list[int]] = defaultdict(list)
    for index, tensor in enumerate(inputs):
        by_shape[tensor.shape].append(index)

    outputs: dict[int, Tensor] = {}
    for shape, alike in by_shape.items():
        batch_size = max(1, most_values // shape.numel())
        for start in range(0, len(alike), batch_size):
            batch = alike[start : start + batch_size]
            members = [inputs[index] for index in batch]
            # Stacking would copy, and lose the layout in memory.
            stacked = members[0][None] if len(members) == 1 else torch.stack(members)
            outputs.update(zip(batch, layers(stacked), strict=True))
    return [outputs[index] for index in range(len(inputs))]
