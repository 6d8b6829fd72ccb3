"""The earlier `telephone` model, which stored calibrations and heads of format 1 still name.

It is a linear score for every source of speech that its training met, on wideband statistics of
each block. Its numbers must never change.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.backbones.telephone.model_file import ModelFile, explained
from ringtrue.backbones.telephone.pulses import pulses
from ringtrue.backbones.telephone.spectra import Sound, at_one_level, log_mel
from ringtrue.backbones.telephone.texture import texture
from ringtrue.backbones.telephone.whisper import Encoder

_DEPTH = 2
_STATISTICS = 6140


class LinearModel:
    """A block's description is its logit for each source."""

    def __init__(self, file: ModelFile, whisper: Path, device: torch.device) -> None:
        self.width = len(file.about.sources)
        with explained(file.path):
            head = load_file(file.path)
            self._weights, self._bias = head["weights"].to(device), head["bias"].to(device)
            if (*self._weights.shape, *self._bias.shape) != (self.width, _STATISTICS, self.width):
                raise ValueError("another shape")
        self._spoof = torch.tensor([source.spoof for source in file.about.sources], device=device)
        self._encoder = Encoder(_DEPTH).load_published(whisper).to(device).eval()

    def describe(self, blocks: Tensor) -> Tensor:
        sound = Sound.of(at_one_level(blocks), SAMPLE_RATE)
        first, *later = self._encoder(log_mel(sound.blocks))
        parts = [pulses(sound), texture(sound), first.mean(1), first.diff(dim=1).abs().mean(1)]
        for frames in later:
            mean = frames.mean(1, keepdim=True)
            parts += [mean[:, 0], (frames - mean).square().mean(1).sqrt()]
        return torch.cat(parts, 1) @ self._weights.T + self._bias

    def judge(self, means: Tensor) -> tuple[Tensor, Tensor]:
        """The log-odds of all the spoof sources against all the genuine ones, and no novelty."""
        scores = means[:, self._spoof].logsumexp(1) - means[:, ~self._spoof].logsumexp(1)
        return scores, torch.zeros_like(scores)
