"""The backbones by name, or by `NAME:PATH` where the user supplies the checkpoint.

Torch is imported only when weights are loaded.
"""

from pathlib import Path

from ringtrue.backbones import weights
from ringtrue.backbones.aasist.variants import AASIST, AASIST_L, Variant
from ringtrue.backbones.protocol import Backbone, BackboneSpec
from ringtrue.backbones.rawnet2 import source as rawnet2
from ringtrue.errors import RingtrueError

_VARIANTS = {variant.name: variant for variant in (AASIST, AASIST_L)}

NAMES = tuple(_VARIANTS)
"""The backbones whose weights are pinned, and which therefore come with calibrations."""


def backbone_spec(name: str) -> BackboneSpec:
    return _look_up(name).spec


def portable_name(name: str) -> str:
    """A name that means the same to a process with another home or working directory."""
    entry = _look_up(name)
    return f"{rawnet2.NAME}:{entry.path}" if isinstance(entry, rawnet2.Source) else name


def find_weights(name: str, model_dir: Path | None = None) -> Path:
    """The backbone's verified checkpoint, downloaded if need be."""
    entry = _look_up(name)
    if isinstance(entry, rawnet2.Source):
        _load_rawnet2(entry, "cpu")  # with no checksum to go by, loading is the only proof
        return entry.path
    return weights.locate(entry.weights, model_dir)


def load_backbone(name: str, model_dir: Path | None = None, device: str = "auto") -> Backbone:
    """The form for live calls, which reuses what it can of the work done on shorter prefixes."""
    from ringtrue.backbones.aasist.checkpoint import load_network
    from ringtrue.backbones.aasist.streaming import StreamingAasist
    from ringtrue.backbones.runtime import open_device

    entry = _look_up(name)
    if isinstance(entry, rawnet2.Source):
        return _load_rawnet2(entry, device)
    target = open_device(device)
    return StreamingAasist(entry.spec, load_network(entry, find_weights(name, model_dir)), target)


def load_reference(name: str, model_dir: Path | None = None) -> Backbone:
    """The plain form, on the CPU: the same scores, from the whole network at every step."""
    from ringtrue.backbones.aasist.checkpoint import load_network
    from ringtrue.backbones.aasist.plain import PlainAasist

    entry = _look_up(name)
    if isinstance(entry, rawnet2.Source):
        return _load_rawnet2(entry, "cpu")  # it has no other form
    return PlainAasist(entry.spec, load_network(entry, find_weights(name, model_dir)))


def _load_rawnet2(source: rawnet2.Source, device: str) -> Backbone:
    from ringtrue.backbones.rawnet2.backbone import RawNet2
    from ringtrue.backbones.rawnet2.checkpoint import load_network
    from ringtrue.backbones.runtime import open_device

    return RawNet2(source.spec, load_network(source), open_device(device))


def _look_up(name: str) -> Variant | rawnet2.Source:
    if name in _VARIANTS:
        return _VARIANTS[name]
    network, _, location = name.partition(":")
    if network == rawnet2.NAME:
        return rawnet2.read_source(location)
    choices = ", ".join([*NAMES, f"{rawnet2.NAME}:PATH"])
    raise RingtrueError(f"There is no backbone {name!r}. Choose from: {choices}.")
