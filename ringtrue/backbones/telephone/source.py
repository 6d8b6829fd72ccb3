"""Which `telephone` model a name stands for. A runtime is imported only when one is loaded."""

from dataclasses import dataclass
from pathlib import Path

from ringtrue.backbones.protocol import Backbone, BackboneSpec
from ringtrue.backbones.registry import register
from ringtrue.backbones.telephone.backbone import Telephone
from ringtrue.backbones.telephone.in_onnx_runtime import InOnnxRuntime
from ringtrue.backbones.telephone.model_file import BLOCK, LINEAR_FORMAT, ModelFile, read_model
from ringtrue.backbones.weights import Weights, absolute, locate

NAME = "telephone"
LINEAR = f"{NAME}@746cbb51"
"""The earlier model, by the label that its calibrations and events bear."""

STEPS = tuple(range(BLOCK, 6 * BLOCK + 1, BLOCK))
WHISPER = Weights(
    filename="whisper-base.safetensors",
    url="https://huggingface.co/openai/whisper-base/resolve/"
    "e37978b90ca9030d5170a5c07aadb050351a65bb/model.safetensors",
    sha256="07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
)
SHIPPED = {
    NAME: Path(__file__).with_name("model.safetensors"),
    LINEAR: Path(__file__).with_name("linear.safetensors"),
}


@dataclass(frozen=True)
class TelephoneSource:
    portable_name: str
    file: ModelFile
    is_cheap = True

    @property
    def spec(self) -> BackboneSpec:
        # A user's model has another name, so that the shipped calibrations are not offered for it.
        name = NAME if self.portable_name in SHIPPED else f"{NAME}-own"
        return BackboneSpec(name, self.file.version, STEPS)

    @property
    def is_linear(self) -> bool:
        return self.file.about.format == LINEAR_FORMAT

    def training_fingerprints(self) -> set[str]:
        return set(self.file.about.marks.split())

    def find_weights(self, model_dir: Path | None) -> Path:
        """Only the linear model needs a download."""
        return locate(WHISPER, model_dir) if self.is_linear else self.file.path

    def uses_torch(self, device: str) -> bool:
        """`auto` is the CPU, since a GPU pays only under a cluster's load, and that names it."""
        return self.is_linear or device not in ("auto", "cpu")

    def load(self, model_dir: Path | None, device: str) -> Backbone:
        if self.uses_torch(device):
            return self.load_plain(model_dir, device)
        return Telephone(self.spec, InOnnxRuntime(self.file))

    def load_plain(self, model_dir: Path | None, device: str) -> Backbone:
        from ringtrue.backbones.runtime import open_device
        from ringtrue.backbones.telephone.in_torch import InTorch
        from ringtrue.backbones.telephone.linear import LinearModel
        from ringtrue.backbones.telephone.model import Model

        where = open_device(device)
        if self.is_linear:
            linear = LinearModel(self.file, self.find_weights(model_dir), where)
            return Telephone(self.spec, InTorch(linear, where, is_narrowband=False))
        model = Model.read(self.file).to(where)
        return Telephone(self.spec, InTorch(model, where, is_narrowband=True))


def shipped_source(name: str) -> TelephoneSource:
    return TelephoneSource(name, read_model(SHIPPED[name]))


def read_source(location: str) -> TelephoneSource:
    if not location:
        return shipped_source(NAME)
    return TelephoneSource(f"{NAME}:{absolute(location)}", read_model(absolute(location)))


register(f"{NAME}:FILE", read_source)
for _name in SHIPPED:
    register(_name, shipped_source)
