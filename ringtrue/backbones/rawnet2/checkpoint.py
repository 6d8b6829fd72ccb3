"""Reading the published checkpoint into this package's modules."""

import re
from io import BytesIO

import torch

from ringtrue.backbones.rawnet2.network import Network
from ringtrue.backbones.rawnet2.source import REMEDY, Source
from ringtrue.errors import RingtrueError

# Applied in order to every key: first the path to a layer, then the names within it.
_RENAMES = {
    r"^first_bn": "front_end.norm",
    r"^block(\d)\.0": r"blocks.\1",
    r"^fc_attention(\d)\.0": r"blocks.\1.gate",
    r"^bn_before_gru": "head.norm",
    r"^gru": "head.gru",
    r"^fc1_gru": "head.embedding",
    r"^fc2_gru": "head.output",
    r"\.conv1\b": ".first",
    r"\.bn2\b": ".norm",
    r"\.conv2\b": ".second",
    r"\.conv_downsample\b": ".shortcut",
}


def load_network(source: Source) -> Network:
    published, network = _unpickle(source), Network()
    try:
        network.load_state_dict(
            # The published network computes each block's `bn1` and then discards the result.
            {_rename(key): value for key, value in published.items() if ".bn1." not in key}
        )
    except RuntimeError as error:
        raise RingtrueError(
            f"{source.path} is not RawNet2's checkpoint: "
            f"its weights have other names or shapes. {REMEDY}"
        ) from error
    return network.eval().requires_grad_(False)


def _unpickle(source: Source) -> dict[str, object]:
    try:
        saved = torch.load(BytesIO(source.content), map_location="cpu", weights_only=True)
    except Exception as error:  # damage surfaces as whichever error the reader trips on first
        raise RingtrueError(
            f"{source.path} is damaged, or is not a file of plain PyTorch weights. {REMEDY}"
        ) from error
    if not isinstance(saved, dict):
        raise RingtrueError(f"{source.path} is not RawNet2's checkpoint: no state dict. {REMEDY}")
    return {str(key): value for key, value in saved.items()}


def _rename(key: str) -> str:
    for pattern, replacement in _RENAMES.items():
        key = re.sub(pattern, replacement, key)
    return key
