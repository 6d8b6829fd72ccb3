"""What the commands that study recordings have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from ringtrue.errors import RingtrueError
from ringtrue_services.cli.files import can_write_in
from ringtrue_services.cli.output import print_error

DATA = typer.Argument(
    metavar="DATA...",
    help="ASVspoof folders or protocol files, CSVs with path and label, or labelled folders.",
)


def output_option(description: str) -> Any:
    return typer.Option("--output", "--out", "-o", envvar="RINGTRUE_OUTPUT", help=description)


def writable(destination: Path | None, default: str) -> Path:
    """Check before the long run, not after it."""
    path = destination or Path(default)
    if destination is None and path.exists():
        raise RingtrueError(f"{path} exists. Name it with --output to replace it, or name another.")
    if path.is_dir() or not can_write_in(path.parent):
        raise RingtrueError(f"Cannot write {path}. Give --output a file in a writable folder.")
    return path


def report_left_out(unreadable: Mapping[Path, str]) -> None:
    for clip, cause in unreadable.items():
        print_error(f"left out {clip}: {cause}")
