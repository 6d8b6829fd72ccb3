"""Loads `hf:ORG/NAME[@REVISION],window=SECONDS,spoof=LABEL` from the Hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from huggingface_hub import constants, errors, snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from ringtrue.backbones.devices import means_cpu
from ringtrue.backbones.external.backbone import Classify, ExternalBackbone, Framing, OutputMapping
from ringtrue.backbones.external.batch_size import batched
from ringtrue.backbones.external.hf_folder import (
    DESCRIPTIONS,
    WEIGHT_PATTERNS,
    has_weights,
    model_files,
    read_labels,
    read_rate,
)
from ringtrue.backbones.external.probing import blaming, noise, try_on
from ringtrue.backbones.external.spelling import Options, exists, parse
from ringtrue.backbones.external.versions import opening, stamp, version
from ringtrue.backbones.protocol import Backbone, BackboneSpec, UserSource
from ringtrue.backbones.weights import absolute
from ringtrue.errors import RingtrueError, require_extra

NAME = "hf"
EXAMPLE = f"{NAME}:ORG/NAME,window=4,spoof=fake"


class HuggingFaceOptions(Options, frozen=True):
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"


@dataclass(frozen=True)
class HuggingFaceSource(UserSource):
    folder: Path
    options: HuggingFaceOptions
    spec: BackboneSpec
    framing: Framing
    mapping: OutputMapping

    @property
    def portable_name(self) -> str:
        # The folder, even for a model from the Hub: a replica has another cache, and no network.
        return f"{NAME}:{self.folder},{self.options.spelled()}"

    def find_weights(self, model_dir: Path | None) -> Path:
        self._full("cpu")  # with no checksum to go by, loading is the only proof
        return model_files(self.folder)[-1]

    def load(self, model_dir: Path | None, device: str) -> Backbone:
        alone = ExternalBackbone(self.spec, self.framing, self.mapping, self._full(device), 1)
        # Batches are checked in float32, where rounding cannot hide a mixing of their windows.
        backbone = batched(alone, self.options.batch, on_cpu=means_cpu(device))
        if self.options.dtype == "float32":
            return backbone
        return replace(backbone, classify=self._half(device))

    def _full(self, device: str) -> Classify:
        classifier = self._classifier(device, "float32")
        try_on(self.folder, classifier, noise(self.framing))
        return classifier

    def _half(self, device: str) -> Classify:
        """Load the model again, since a cast would miss what it has cached in float32."""
        dtype = self.options.dtype
        classifier = self._classifier(device, dtype)
        with blaming(f"{self.folder} does not run with dtype={dtype}", "Leave that option out."):
            outputs = classifier(noise(self.framing)[None])
        if not np.all(outputs < np.inf):
            raise RingtrueError(
                f"The numbers in {self.folder} grow too large for dtype={dtype}. "
                "Give dtype=bfloat16, or leave it out."
            )
        return classifier

    def _classifier(self, device: str, dtype: str) -> Classify:
        from ringtrue.backbones.external.hf_classifier import Classifier
        from ringtrue.backbones.runtime import open_device

        return Classifier(self.folder, self.framing.rate, open_device(device), dtype)


def read_source(text: str) -> HuggingFaceSource:
    """Read what follows `hf:`. The Hub is asked, and each file is hashed, once in a process."""
    location, options = parse(text, HuggingFaceOptions, EXAMPLE)
    require_extra("hf", "A Hugging Face model", "transformers")
    is_local = exists(location) or location.startswith(("/", ".", "~"))
    repository, _, revision = location.removeprefix("https://huggingface.co/").partition("@")
    folder = absolute(location) if is_local else _fetch_descriptions(repository, revision or None)
    with opening(folder):
        next(folder.iterdir(), None)
    mapping = OutputMapping.of(options.spoof, read_labels(folder))
    framing = Framing.of(options.window, read_rate(folder), options.step)
    if not is_local and not has_weights(folder):
        # Only now, so that a slip costs no gigabytes, and from the commit that was described.
        _fetch_weights(repository, folder.name)
    rounding = [] if options.dtype == "float32" else [options.dtype]
    label = version(map(stamp, model_files(folder)), framing, mapping, *rounding)
    spec = BackboneSpec(NAME, label, framing.steps)
    return HuggingFaceSource(folder, options, spec, framing, mapping)


@cache
def _fetch_descriptions(repository: str, revision: str | None) -> Path:
    """Fetch a commit's JSON files, and return their folder. Offline, the cache serves."""
    with disable_progress_bars():  # which would show on every run, with nothing to download
        return _fetch(repository, revision, DESCRIPTIONS)


def _fetch_weights(repository: str, commit: str) -> None:
    _fetch(repository, commit, WEIGHT_PATTERNS)


def _fetch(repository: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    remedy = "Check the name and the network, or copy the model here and name its folder."
    fault = f"{repository} is not a folder, and cannot be fetched from Hugging Face"
    with _without_telemetry(), blaming(fault, remedy):
        try:
            folder = snapshot_download(repository, revision=revision, allow_patterns=[*patterns])
        except errors.RevisionNotFoundError as error:
            raise RingtrueError(
                f"{repository} has no revision {revision!r}. Give a branch, a tag or a commit."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise RingtrueError(
                f"{repository} is neither a folder nor a Hugging Face model that you can read. "
                "Check the name. If it is private or gated, get access and set HF_TOKEN."
            ) from error
    return Path(folder).absolute()


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """Set the Hub's own constant for a while, since it reads its variable only on import."""
    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before
