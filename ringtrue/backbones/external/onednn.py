"""Runs a classifier's linear layers in oneDNN, which changes nothing but rounding.

Torch would use MKL, which has half the speed on AMD's CPUs.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_IS_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")


class LinearInOneDnn(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear and args and _suits(args[0]):
            return func(args[0].to_mkldnn(), *args[1:], **kwargs or {}).to_dense()
        return func(*args, **kwargs or {})


def _suits(values: Tensor) -> bool:
    has_onednn = _IS_X86 and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return has_onednn and values.is_cpu and values.dtype == torch.float32
