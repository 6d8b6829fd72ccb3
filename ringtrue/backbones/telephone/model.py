"""The default model: two unlike views of the telephone band, and a guard.

One view is a set of linear discriminants on fixed statistics of each block, and the other a
convolutional network. Only their means over the blocks are judged, so a block is described once.
"""

from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ringtrue.backbones.telephone import convolutions, statistics
from ringtrue.backbones.telephone.model_file import About, ModelFile, explained, write_model
from ringtrue.backbones.telephone.narrowband import NARROW_RATE
from ringtrue.backbones.telephone.spectra import Sound, at_one_level

DISCRIMINANTS = 112
HIDDEN = 512
GUARD_WIDTH = 256
GUARD_CLUSTERS = 32
WIDTH = DISCRIMINANTS + convolutions.WIDTH + GUARD_WIDTH
REHEARSED = 2000

_CORRECTION_WIDTH = 64
_LARGE = 4096  # tensors of more numbers than this are stored at half precision


class Head(nn.Module):
    """From the mean description of some blocks to a score."""

    rehearsal: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(DISCRIMINANTS, HIDDEN)
        self.score = nn.Linear(HIDDEN + convolutions.WIDTH, 1)
        # The log-odds that the speech has been through strong noise suppression.
        self.suppression = nn.Linear(WIDTH, 1)
        # It adds nothing as shipped. `ringtrue train` fits it to a user's recordings.
        self.correction = nn.Sequential(
            nn.BatchNorm1d(WIDTH, affine=False),
            nn.Linear(WIDTH, _CORRECTION_WIDTH),
            nn.GELU(),
            last := nn.Linear(_CORRECTION_WIDTH, 1, bias=False),
        )
        nn.init.zeros_(last.weight)
        # What some training examples look like here, so that adapting can hold their scores.
        self.register_buffer("rehearsal", torch.zeros(REHEARSED, WIDTH))

    @property
    def average(self) -> Tensor:
        """The mean description of the training examples."""
        return self.correction.get_buffer("0.running_mean")

    def forward(self, means: Tensor) -> Tensor:
        hidden = functional.gelu(self.hidden(means[:, :DISCRIMINANTS]))
        views = torch.cat([hidden, means[:, DISCRIMINANTS:-GUARD_WIDTH]], 1)
        scores: Tensor = self.score(views)
        # Suppression makes any voice look human, so there the evidence of a person is cancelled.
        scores = scores - scores.clamp(max=0) * self.suppression(means).sigmoid()
        corrected: Tensor = scores + self.correction(means)
        return corrected[:, 0]


class Guard(nn.Module):
    """Novelty: the distance to the nearest cluster of training examples, over its radius."""

    centres: Tensor
    radii: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(GUARD_CLUSTERS, GUARD_WIDTH))
        self.register_buffer("radii", torch.ones(GUARD_CLUSTERS))

    def forward(self, means: Tensor) -> Tensor:
        squares, nearest = (means[:, None, -GUARD_WIDTH:] - self.centres).square().sum(2).min(1)
        return squares.sqrt() / self.radii[nearest]


class Model(nn.Module):
    """A block's description is both views of it, and then what the guard looks at."""

    width = WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.statistics = statistics.Statistics()
        self.standardise = nn.BatchNorm1d(statistics.COUNT, affine=False)
        self.discriminants = nn.Linear(statistics.COUNT, DISCRIMINANTS, bias=False)
        self.guarded = nn.Linear(statistics.DEEPEST, GUARD_WIDTH, bias=False)
        self.convolutions = convolutions.Convolutions()
        self.head = Head()
        self.guard = Guard()
        self.eval()

    def describe(self, blocks: Tensor) -> Tensor:
        """From (blocks, samples at 8 kHz) to (blocks, WIDTH).

        Digital silence, which comes only without the gate, counts as an average block.
        """
        is_silent = blocks.abs().amax(1, keepdim=True) == 0
        sound = Sound.of(at_one_level(blocks), NARROW_RATE)
        fixed = self.standardise(self.statistics(sound))
        guarded = self.guarded(fixed[:, -statistics.DEEPEST :])
        described = torch.cat([self.discriminants(fixed), self.convolutions(sound), guarded], 1)
        return described.where(~is_silent, self.head.average)

    def judge(self, means: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(means), self.guard(means)

    @classmethod
    def read(cls, file: ModelFile) -> Self:
        model = cls()
        with explained(file.path):
            try:
                model.load_state_dict(load_file(file.path))
            except RuntimeError as error:
                raise ValueError("other tensors") from error
        return model

    def write(self, about: About, path: Path) -> None:
        tensors = {
            name: (each.half() if each.ndim > 1 and each.numel() > _LARGE else each)
            for name, each in self.state_dict().items()
        }
        write_model(about, {n: t.cpu().contiguous().numpy() for n, t in tensors.items()}, path)
