"""The backbones by name. Torch is imported only when one is loaded."""

from pathlib import Path

from ringtrue.backbones import weights
from ringtrue.backbones.aasist.variants import AASIST, AASIST_L, Variant
from ringtrue.backbones.protocol import Backbone, BackboneSpec
from ringtrue.errors import RingtrueError

_VARIANTS = {variant.name: variant for variant in (AASIST, AASIST_L)}

NAMES = tuple(_VARIANTS)


def backbone_spec(name: str) -> BackboneSpec:
    return _variant(name).spec


def find_weights(name: str, model_dir: Path | None = None) -> Path:
    """The backbone's verified checkpoint, downloaded if need be."""
    return weights.locate(_variant(name).weights, model_dir)


def load_backbone(name: str, model_dir: Path | None = None, device: str = "auto") -> Backbone:
    """The streaming form, which reuses the work done on shorter prefixes."""
    from ringtrue.backbones.aasist.checkpoint import load_network
    from ringtrue.backbones.aasist.streaming import StreamingAasist
    from ringtrue.backbones.runtime import open_device

    variant, target = _variant(name), open_device(device)
    network = load_network(variant, find_weights(name, model_dir))
    return StreamingAasist(variant.spec, network, target)


def load_reference(name: str, model_dir: Path | None = None) -> Backbone:
    """The plain form, on the CPU: the same scores, from the whole network at every step."""
    from ringtrue.backbones.aasist.checkpoint import load_network
    from ringtrue.backbones.aasist.plain import PlainAasist

    variant = _variant(name)
    return PlainAasist(variant.spec, load_network(variant, find_weights(name, model_dir)))


def _variant(name: str) -> Variant:
    if name not in _VARIANTS:
        raise RingtrueError(f"There is no backbone {name!r}. Choose from: {', '.join(NAMES)}.")
    return _VARIANTS[name]
