"""Times each interface on a small input and a large one: `python -m loadtest.interfaces DATA`.

Each is run from start to exit, as a user would run it. DATA is a labelled data set of at least 600
clips, with 300 genuine ones. `loadtest.history` times the history's queries.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import psutil
import typer

from loadtest.inputs import Inputs
from ringtrue.disk import temporary_folder

_PROGRAMS = {
    "ringtrue": [str(Path(sys.executable).with_name("ringtrue"))],
    "api": [sys.executable, "-P", str(Path(__file__).with_name("feeds.py"))],
}


class Group(NamedTuple):
    make: Callable[[Inputs, int], Path]
    unit: str
    sizes: tuple[int, int]
    commands: list[str]
    """The input takes the place of `{}`. They run in this order, in one folder for each size."""


_GROUPS = [
    Group(Inputs.recording, "seconds", (10, 3600), [
        "ringtrue detect {}",
        "ringtrue degrade {} heard.wav --channel mulaw",
    ]),
    Group(Inputs.recording, "seconds", (60, 600), [
        "ringtrue detect {} --plot call.png",
        "api whole_file {}",
        "api at_once {}",
        "api in_frames {}",
        "api as_short_calls {}",
        "api async_in_frames {}",
        "api async_as_short_calls {}",
    ]),
    Group(Inputs.archive, "recordings", (10, 100), ["ringtrue scan {} -o scan"]),
    Group(Inputs.data_set, "clips", (60, 600), [
        "ringtrue evaluate {} --channel mulaw --cache-dir first",
        "ringtrue evaluate {} --channel mulaw --cache-dir first --theta 0.95",  # from the cache
        "ringtrue calibrate {} --channel mulaw --cache-dir second -o own.json",
    ]),
    Group(Inputs.genuine, "clips", (30, 300), [
        "ringtrue calibrate {} --false-alarms 25% --confidence 75% --cache-dir third -o own.json",
    ]),
    Group(Inputs.data_set, "clips", (30, 300), ["ringtrue train {} --cache-dir fourth"]),
    Group(Inputs.history, "calls", (5000, 50_000), [
        "ringtrue calibrate --from-history --history {} -o own.json",
        "ringtrue compare harsh own.json --history {}",
        "ringtrue calibrate --from-history --history {} --false-alarms 1% -o own.json",
        "ringtrue history export --history {} -o calls.csv",
        "ringtrue history export --history {} -o calls.jsonl",
    ]),
]  # fmt: skip


class Cost(NamedTuple):
    seconds: float
    core_seconds: float
    megabytes: int

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s {self.core_seconds:5.1f} CPU {self.megabytes:4} MB"


def cost_of(command: str, given: Path, folder: Path) -> Cost:
    """Run a command. Its workers count in its CPU time and in its peak memory."""
    program, *words = command.split()
    arguments = [*_PROGRAMS[program], *(word.format(given) for word in words)]
    folder.mkdir(exist_ok=True)
    before, began, peak = _children_seconds(), time.perf_counter(), 0
    with (
        (log := folder / "log").open("w") as printed,
        psutil.Popen(arguments, cwd=folder, stdout=printed, stderr=printed) as running,
    ):
        while running.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [running, *running.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
    if running.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{log.read_text()}")
    return Cost(time.perf_counter() - began, _children_seconds() - before, peak >> 20)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main(
    data: Path,
    only: Annotated[str, typer.Option(help="Run the groups in which a command has this.")] = "",
) -> None:
    """Print each cost at both sizes, and how many times the CPU time the larger one takes."""
    with temporary_folder() as folder:
        inputs = Inputs(folder, data)
        for make, unit, sizes, commands in _GROUPS:
            if any(only in command for command in commands):
                print(f"\n{sizes[0]:,} and {sizes[1]:,} {unit}")
                for command in commands:
                    small, large = (
                        cost_of(command, make(inputs, n), folder / str(n)) for n in sizes
                    )
                    ratio = large.core_seconds / small.core_seconds
                    print(f"{small} | {large} | {ratio:4.1f}× | {command}", flush=True)


if __name__ == "__main__":
    typer.run(main)
