"""`hf:ORG/NAME[@REVISION],window=SECONDS,spoof=LABEL`, or a folder. Nothing here imports torch."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ringtrue.backbones.external.backbone import ExternalBackbone
from ringtrue.backbones.external.framing import Framing
from ringtrue.backbones.external.hf_folder import (
    has_weights,
    model_files,
    read_labels,
    read_rate,
)
from ringtrue.backbones.external.hf_hub import fetch_descriptions, fetch_weights
from ringtrue.backbones.external.probing import noise, try_on
from ringtrue.backbones.external.reading import Reading
from ringtrue.backbones.external.spelling import Options, exists, parse
from ringtrue.backbones.external.versions import opening, stamp, version
from ringtrue.backbones.locations import absolute
from ringtrue.backbones.protocol import Backbone, BackboneSpec
from ringtrue.errors import RingtrueError

NAME = "hf"
EXAMPLE = f"{NAME}:ORG/NAME,window=4,spoof=fake"


@dataclass(frozen=True)
class HuggingFaceSource:
    folder: Path
    options: Options
    spec: BackboneSpec
    framing: Framing
    reading: Reading

    @property
    def portable_name(self) -> str:
        # The folder, even for a model from the Hub: a replica has another cache, and no network.
        return f"{NAME}:{self.folder},{self.options.spelled()}"

    def find_weights(self, model_dir: Path | None) -> Path:
        self.load(model_dir, "cpu")  # with no checksum to go by, loading is the only proof
        return model_files(self.folder)[-1]

    def load(self, model_dir: Path | None, device: str) -> Backbone:
        from ringtrue.backbones.external.hf_classifier import Classifier
        from ringtrue.backbones.runtime import open_device

        classifier = Classifier(self.folder, self.framing.rate, open_device(device))
        try_on(self.folder, classifier, noise(self.framing))
        return ExternalBackbone(self.spec, self.framing, self.reading, classifier)


def read_source(text: str) -> HuggingFaceSource:
    """Cheap to repeat: the Hub is asked, and each file is hashed, once in a process."""
    location, options = parse(text, Options, EXAMPLE)
    if find_spec("transformers") is None:
        raise RingtrueError(
            'Hugging Face models need transformers. Install it: pip install "ringtrue[hf]", '
            'or pip install ".[hf]" in a clone.'
        )
    is_local = exists(location) or location.startswith(("/", ".", "~"))
    repository, _, revision = location.removeprefix("https://huggingface.co/").partition("@")
    folder = absolute(location) if is_local else fetch_descriptions(repository, revision or None)
    with opening(folder):
        next(folder.iterdir(), None)
    reading = Reading.of(options.spoof, read_labels(folder))
    framing = Framing.of(options.window, read_rate(folder))
    if not is_local and not has_weights(folder):
        # Only now, so that a slip costs no gigabytes, and from the commit that was described.
        fetch_weights(repository, folder.name)
    label = version(map(stamp, model_files(folder)), framing, reading)
    spec = BackboneSpec(NAME, label, framing.steps)
    return HuggingFaceSource(folder, options, spec, framing, reading)
