"""Going through the files named on a command line, where one bad file stops no other."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ringtrue.errors import RingtrueError
from ringtrue_services.cli.output import print_error, print_json, track

if TYPE_CHECKING:
    from ringtrue.audio.sides import Side

T = TypeVar("T")

# Text, not paths: a name is echoed as it was typed, and a bad one is that file's error alone.
FileNames = Annotated[list[str], typer.Argument(metavar="FILE...", show_default=False)]


def can_write_in(folder: Path) -> bool:
    """Whether the folder, which need not exist yet, will take a long run's output."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


class Files:
    def __init__(self, names: Sequence[str], side: str | None, json_lines: bool) -> None:
        from ringtrue.audio.sides import side_index

        if side is not None:
            side_index(side)  # a bad flag is one error, not one for each file
        self._names = names
        self._side = side
        self._json_lines = json_lines
        self._failed = False

    def each_side(self, use: Callable[["Side"], T]) -> Iterator[tuple[str, "Side", T]]:
        from ringtrue.audio.sides import find_sides

        for name in track(self._names, "Listening", len(self._names)):
            try:
                for side in find_sides(Path(name), self._side):
                    yield name, side, use(side)
            except RingtrueError as error:
                self.report(name, error)

    def report(self, name: str, error: RingtrueError) -> None:
        self._failed = True
        if self._json_lines:
            print_json({"file": name, "error": str(error)})
        else:
            print_error(f"{name}: {error}")

    def exit_if_any_failed(self) -> None:
        if self._failed:
            raise typer.Exit(1)
