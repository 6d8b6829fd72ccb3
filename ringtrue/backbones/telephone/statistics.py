"""Fixed statistics of a block: of its spectrum's grain and phase, and of what Whisper hears."""

import torch
from torch import Tensor, nn

from ringtrue.backbones.telephone import whisper
from ringtrue.backbones.telephone.pulses import pulses
from ringtrue.backbones.telephone.spectra import Sound, log_mel
from ringtrue.backbones.telephone.texture import texture

COUNT = 1916 + 8 * whisper.WIDTH
DEEPEST = 4 * whisper.WIDTH
"""So many of them, at the end, come from the hidden activations of Whisper's first layer."""

_FRAMES = 25


class Statistics(nn.Module):
    """From blocks at 8 kHz to (blocks, COUNT). Nothing in it is trained here."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = whisper.Encoder(1, whole=False, frames=_FRAMES)

    def forward(self, sound: Sound) -> Tensor:
        first, second, hidden = self.encoder(log_mel(sound.blocks, sound.rate))
        heard = [first.mean(1), first.diff(dim=1).abs().mean(1)]
        heard += [second.mean(1), second.diff(dim=1).abs().mean(1), hidden.mean(1)]
        return torch.cat([pulses(sound), texture(sound), *heard], 1)
