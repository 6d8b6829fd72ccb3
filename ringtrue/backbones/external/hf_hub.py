"""Fetching a model from the Hugging Face Hub into the Hub's own cache."""

from functools import cache
from pathlib import Path

from huggingface_hub import constants, errors, snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from ringtrue.backbones.external.hf_folder import DESCRIPTIONS, WEIGHT_PATTERNS
from ringtrue.backbones.external.probing import blaming
from ringtrue.errors import RingtrueError


@cache
def fetch_descriptions(repository: str, revision: str | None) -> Path:
    """The folder of one commit, which it is named after. Without a network, the cache serves."""
    with disable_progress_bars():  # which would show on every run, with nothing to download
        return _fetch(repository, revision, DESCRIPTIONS)


def fetch_weights(repository: str, commit: str) -> None:
    _fetch(repository, commit, WEIGHT_PATTERNS)


def _fetch(repository: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    constants.HF_HUB_DISABLE_TELEMETRY = True  # the variable is read only on the first import
    remedy = "Check the name and the network, or copy the model here and name its folder."
    with blaming(f"{repository} is not a folder, and cannot be fetched from Hugging Face", remedy):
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
