"""Where a file that `--backbone` names is."""

from os.path import expanduser
from pathlib import Path


def absolute(location: str) -> Path:
    # Path.expanduser would raise on an unknown user; this leaves a path that is not found.
    return Path(expanduser(location)).absolute()  # noqa: PTH111
