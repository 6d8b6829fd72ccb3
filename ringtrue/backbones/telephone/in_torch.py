"""Runs either `telephone` model in torch, on any device."""

from typing import Protocol

import torch
from torch import Tensor

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.runtime import inference
from ringtrue.backbones.telephone.narrowband import narrowband

_BATCH_SIZES = {"cpu": 18, "other": 1024}  # on a CPU, what stays in its cache


class Network(Protocol):
    """A `BlockModel` on tensors."""

    @property
    def width(self) -> int: ...

    def describe(self, blocks: Tensor) -> Tensor: ...

    def judge(self, means: Tensor) -> tuple[Tensor, Tensor]: ...


class InTorch:
    def __init__(self, network: Network, device: torch.device, *, is_narrowband: bool) -> None:
        self.width = network.width
        self.batch_size = _BATCH_SIZES.get(device.type, _BATCH_SIZES["other"])
        self._network = network
        self._device = device
        self._is_narrowband = is_narrowband

    @inference()
    def describe(self, blocks: Floats) -> Floats:
        heard = torch.tensor(blocks, device=self._device)
        if self._is_narrowband:  # on the host, this would take longer than the whole network
            heard = narrowband(heard, torch)
        return self._network.describe(heard).cpu().numpy()

    @inference()
    def judge(self, means: Floats) -> Floats:
        judged = self._network.judge(torch.tensor(means, device=self._device))
        return torch.stack(judged, 1).cpu().numpy()
