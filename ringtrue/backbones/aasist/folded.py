"""The encoder's layers again, rearranged for speed. They compute the same function."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, selu
from torch.nn.utils import fuse_conv_bn_eval

from ringtrue.backbones.aasist.encoder import FrontEnd, ResidualBlock


class FoldedFrontEnd(nn.Module):
    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__()
        self.filters = nn.Buffer(front_end.filters)
        self.norm = deepcopy(front_end.norm)

    def forward(self, samples: Tensor) -> Tensor:
        bands = conv1d(samples.unsqueeze(1), self.filters).abs_()
        envelopes = _max_of_threes(_max_of_threes(bands, dim=1), dim=2)
        return selu(self.norm(envelopes.unsqueeze(1)))


class FoldedBlock(nn.Module):
    """A residual block with its norm folded away, channels last, and few temporaries."""

    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.first = fuse_conv_bn_eval(block.first, block.norm)
        self.second = deepcopy(block.second)
        self.shortcut = deepcopy(block.shortcut)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        summed = self.second(selu(self.first(maps), inplace=True))
        summed += self.shortcut(maps)
        return _max_of_threes(summed, dim=3)


def _max_of_threes(maps: Tensor, dim: int) -> Tensor:
    """Max pooling that does not also find the indices, as torch's own does."""
    first, second, third = maps.unfold(dim, 3, 3).unbind(-1)
    return torch.maximum(torch.maximum(first, second), third)
