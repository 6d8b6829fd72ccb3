"""The first layers of Whisper's encoder, on blocks far shorter than the 30 s it was made for."""

from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from ringtrue.backbones.telephone.spectra import MEL_BANDS

_HEAD_WIDTH = 64


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width, bias=False)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, frames: Tensor) -> Tensor:
        query, key, value = (
            project(frames).unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        mixed = functional.scaled_dot_product_attention(query, key, value)
        attended: Tensor = self.out_proj(mixed.transpose(1, 2).flatten(2))
        return attended


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(width)
        self.self_attn = Attention(width)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, frames: Tensor) -> Tensor:
        frames = frames + self.self_attn(self.self_attn_layer_norm(frames))
        output: Tensor = frames + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(frames))))
        return output


class Encoder(nn.Module):
    """Its parts bear the names that they have in the published file."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(MEL_BANDS, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(1500, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(depth))

    @classmethod
    def pretrained(cls, path: Path, depth: int) -> Self:
        with safe_open(path, "pt") as file:
            encoder = cls(len(file.get_tensor("model.encoder.conv1.bias")), depth)
            names = encoder.state_dict()
            encoder.load_state_dict({n: file.get_tensor(f"model.encoder.{n}") for n in names})
        return encoder

    def forward(self, log_mel: Tensor) -> list[Tensor]:
        """The output of both convolutions and of each layer, as (blocks, frames, width)."""
        first = functional.gelu(_convolve(self.conv1, log_mel))
        outputs = [first, functional.gelu(_convolve(self.conv2, first))]
        frames = outputs[-1] + self.embed_positions.weight[: outputs[-1].shape[1]]
        for layer in self.layers:
            frames = layer(frames)
            outputs.append(frames)
        return outputs


def _convolve(convolution: nn.Conv1d, frames: Tensor) -> Tensor:
    """As one matrix product. Torch's own rearranges the weights on every call."""
    padded, [stride] = functional.pad(frames, (0, 0, 1, 1)), convolution.stride
    taps = [padded[:, :-2:stride], padded[:, 1:-1:stride], padded[:, 2::stride]]
    windows = torch.stack(taps, 3).flatten(2)
    return functional.linear(windows, convolution.weight.flatten(1), convolution.bias)
