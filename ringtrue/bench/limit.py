"""The least time that a window could take: its multiply-adds, at the best rate measured now."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import conv2d
from torch.utils.flop_counter import FlopCounterMode

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.protocol import Backbone, Request
from ringtrue.bench.timing import seconds_for


def multiply_adds_of(work: Callable[[], object]) -> int:
    """In torch's matrix products and convolutions. FFTs and element-wise work count as free."""
    with FlopCounterMode(display=False) as counter:
        work()
    return int(counter.get_total_flops()) // 2


def window_multiply_adds(plain: Backbone, window: Floats) -> int:
    return multiply_adds_of(lambda: plain.score([Request(window)]))


def multiply_adds_a_second(device: str) -> float:
    """In fp32. Convolutions use another library's product, which on some CPUs is the quicker."""
    scale = 1 if device == "cpu" else 8
    square = torch.rand(1024 * scale, 1024 * scale, device=device)
    maps = torch.rand(scale**2, 64, 32, 1024, device=device).to(memory_format=torch.channels_last)
    kernel = torch.rand(64, 64, 3, 3, device=device)

    def rate(product: Callable[[], Tensor]) -> float:
        count = multiply_adds_of(product)
        return count / min(seconds_for(lambda: product().max().item(), device) for _ in range(7))

    return max(rate(lambda: square @ square), rate(lambda: conv2d(maps, kernel)))
