"""Printing, for people and for programs."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

T = TypeVar("T")

# Markup is off, so that a file called "[red]" stays a name. Standard output is bound here,
# because a running cluster points `sys.stdout`, where Ray logs, at standard error.
out = Console(file=sys.stdout, markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_LOG_SECONDS = 60
_VERDICT_STYLES = {"spoof": "bold red", "bonafide": "green", "deferred": "yellow"}


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(record), file=out.file, flush=True)


def print_error(message: str) -> None:
    err.print(Text("error: ", "red") + printable(message), soft_wrap=True)


def print_warning(message: str) -> None:
    err.print(Text("warning: ", "yellow") + printable(message), soft_wrap=True)


def print_table(table: Table) -> None:
    """Print a table. In a pipe there is no screen to fit, so rows are never folded."""
    if not out.is_terminal:
        out.width = 10_000
    out.print(table)


def new_table(*headers: str, numbers: Iterable[str] = ()) -> Table:
    columns = [Column(header, overflow="fold") for header in headers]
    columns += [Column(header, justify="right", overflow="fold") for header in numbers]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def printable(text: object) -> str:
    """Escape any characters in a user's text that a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def styled_verdict(verdict: str) -> Text:
    return Text(verdict, _VERDICT_STYLES[verdict])


def probability(p: float | None) -> str:
    return "-" if p is None else f"{p:.3f}"


def track(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Show progress on standard error: a bar in a terminal, and a line a minute in a log."""
    if total < 2 or not err.is_terminal:
        yield from _logged(items, title, total)
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=err, transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, description=title)


def _logged(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    due = time.monotonic() + _LOG_SECONDS
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() >= due:
            err.print(f"{title}: {done}/{total}")
            due = time.monotonic() + _LOG_SECONDS
