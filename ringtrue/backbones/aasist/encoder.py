"""From samples to a map of (batch, channel, row, time)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, max_pool2d, selu

from ringtrue.backbones.sinc import mel_sinc_filters

BANDS = 70
TAPS = 129
ROWS = BANDS // 3


class FrontEnd(nn.Module):
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        filters = torch.from_numpy(mel_sinc_filters(BANDS, TAPS))
        self.register_buffer("filters", filters.unsqueeze(1), persistent=False)
        self.norm = nn.BatchNorm2d(1)

    def forward(self, samples: Tensor) -> Tensor:
        bands = conv1d(samples.unsqueeze(1), self.filters)
        envelopes = max_pool2d(bands.abs().unsqueeze(1), 3)
        return selu(self.norm(envelopes))


class ResidualBlock(nn.Module):
    def __init__(self, width_in: int, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width_in, width, (2, 3), padding=(1, 1))
        self.norm = nn.BatchNorm2d(width)
        self.second = nn.Conv2d(width, width, (2, 3), padding=(0, 1))
        self.shortcut: nn.Module = nn.Identity()
        if width_in != width:
            self.shortcut = nn.Conv2d(width_in, width, (1, 3), padding=(0, 1))

    def forward(self, maps: Tensor) -> Tensor:
        residual = self.second(selu(self.norm(self.first(maps))))
        return max_pool2d(residual + self.shortcut(maps), (1, 3))
