"""The whole network, as published."""

from itertools import pairwise

from torch import Tensor, nn

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.aasist.encoder import FrontEnd, ResidualBlock
from ringtrue.backbones.aasist.head import Head
from ringtrue.backbones.aasist.variants import Variant


class Network(nn.Module):
    """Maps windows, (batch, sample), to logits, (batch, 2): spoof first, then bona fide."""

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        widths = pairwise((1, *variant.encoder_widths))
        self.front_end = FrontEnd()
        self.blocks = nn.Sequential(*(ResidualBlock(*pair) for pair in widths))
        self.head = Head(variant)

    def forward(self, windows: Tensor) -> Tensor:
        logits: Tensor = self.head(self.blocks(self.front_end(windows)))
        return logits


def spoof_score(logits: Floats) -> float:
    spoof, bonafide = logits
    return float(spoof - bonafide)
