"""Trains the model's two networks, each by itself, so that their errors differ."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from recipes.telephone.examples import Examples
from recipes.telephone.fitting import Schedule, fit
from ringtrue.backbones.telephone import convolutions
from ringtrue.backbones.telephone.model import HIDDEN
from ringtrue.backbones.telephone.model_file import BLOCK
from ringtrue.backbones.telephone.narrowband import NARROW_RATE
from ringtrue.backbones.telephone.spectra import Sound, at_one_level

CONVOLUTIONS = Schedule(
    steps=18_000, batch=32, learning_rate=2e-3, weight_decay=0.1, even_steps=6000
)
HIDDEN_LAYER = Schedule(
    steps=1000, batch=256, learning_rate=2e-3, weight_decay=0.1, decay_share=0.9
)

_NOISE = 1.5  # on the discriminants, whose spread within a source is about one
_NARROW_BLOCK = BLOCK // 2
_CROPS = 2  # of each example in a batch


def fit_convolutions(
    examples: Examples, device: torch.device
) -> tuple[convolutions.Convolutions, nn.Linear]:
    audio = examples.audio()
    torch.manual_seed(0)
    network = convolutions.Convolutions().to(device)

    def embed(chosen: np.ndarray, rng: Generator) -> Tensor:
        stretches = audio[chosen].reshape(len(chosen) * _CROPS, -1)
        starts = rng.integers(stretches.shape[1] - _NARROW_BLOCK + 1, size=(len(stretches), 1))
        crops = np.take_along_axis(stretches, starts + np.arange(_NARROW_BLOCK), 1)
        blocks = at_one_level(torch.from_numpy(crops).to(device).float())
        by_block: Tensor = network(Sound.of(blocks, NARROW_RATE))
        return by_block.view(len(chosen), _CROPS, -1).mean(1)

    checkpoint = examples.cache / "convolutions.pt"
    return network, fit(network, embed, convolutions.WIDTH, examples, CONVOLUTIONS, checkpoint)


def fit_hidden_layer(examples: Examples, discriminants: Tensor) -> tuple[nn.Linear, nn.Linear]:
    torch.manual_seed(0)
    hidden = nn.Linear(discriminants.shape[1], HIDDEN)

    def embed(chosen: np.ndarray, rng: Generator) -> Tensor:
        noise = rng.standard_normal((len(chosen), discriminants.shape[1]), np.float32)
        return nn.functional.gelu(hidden(discriminants[chosen] + _NOISE * torch.from_numpy(noise)))

    checkpoint = examples.cache / "hidden-layer.pt"
    checkpoint.unlink(missing_ok=True)  # discriminants that are fitted again may change sign
    return hidden, fit(hidden, embed, HIDDEN, examples, HIDDEN_LAYER, checkpoint)
