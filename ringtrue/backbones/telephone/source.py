"""The encoder's pinned weights, and the head that goes on them. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

from ringtrue.backbones.locations import absolute
from ringtrue.backbones.protocol import Backbone, BackboneSpec
from ringtrue.backbones.telephone.head import Head, read_head
from ringtrue.backbones.weights import Weights, locate

NAME = "telephone"
BLOCK = 8000
STEPS = tuple(range(BLOCK, 6 * BLOCK + 1, BLOCK))
ENCODER = Weights(
    filename="whisper-base.safetensors",
    url="https://huggingface.co/openai/whisper-base/resolve/"
    "e37978b90ca9030d5170a5c07aadb050351a65bb/model.safetensors",
    sha256="07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
)

_SHIPPED = Path(__file__).with_name("head.safetensors")


@dataclass(frozen=True)
class TelephoneSource:
    head: Head
    version: str
    own: Path | None
    """The user's head, if it is not the shipped one."""

    @property
    def spec(self) -> BackboneSpec:
        # Under another name, so that the shipped calibrations are not offered for it.
        return BackboneSpec(f"{NAME}-own" if self.own else NAME, self.version, STEPS)

    @property
    def portable_name(self) -> str:
        return f"{NAME}:{self.own}" if self.own else NAME

    def find_weights(self, model_dir: Path | None) -> Path:
        return locate(ENCODER, model_dir)

    def load(self, model_dir: Path | None, device: str) -> Backbone:
        return self._load(model_dir, device, plain=False)

    def load_plain(self, model_dir: Path | None, device: str) -> Backbone:
        return self._load(model_dir, device, plain=True)

    def _load(self, model_dir: Path | None, device: str, *, plain: bool) -> Backbone:
        from ringtrue.backbones.runtime import open_device
        from ringtrue.backbones.telephone.backbone import Telephone
        from ringtrue.backbones.telephone.features import BlockFeatures

        features = BlockFeatures(self.find_weights(model_dir), open_device(device), plain=plain)
        return Telephone(self.spec, features, self.head)


def read_source(location: str) -> TelephoneSource:
    own = absolute(location) if location else None
    return TelephoneSource(*read_head(own or _SHIPPED), own)
