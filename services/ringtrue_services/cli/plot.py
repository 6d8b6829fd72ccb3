"""`ringtrue detect --plot`."""

from importlib.util import find_spec
from pathlib import Path

from ringtrue import recordings
from ringtrue.audio.sides import Side
from ringtrue.backbones.protocol import Backbone
from ringtrue.decision.course import follow
from ringtrue.decision.detector import Detector
from ringtrue.decision.work import run
from ringtrue.errors import RingtrueError
from ringtrue_services.cli.files import can_write_in
from ringtrue_services.cli.output import printable

_FORMATS = (".png", ".svg", ".pdf")
_MOST_FILES = 20


def check_plot(path: Path, files: int) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise RingtrueError(f"--plot takes a file to write, ending in {', '.join(_FORMATS)}.")
    if files > _MOST_FILES:
        raise RingtrueError(f"--plot draws up to {_MOST_FILES} files. Give fewer.")
    if path.is_dir() or not can_write_in(path.parent):
        raise RingtrueError(f"Cannot write {path}. Give --plot a file in a writable folder.")
    if not find_spec("matplotlib"):
        raise RingtrueError("--plot needs the `report` extra: pip install '.[report]'.")


def write_plot(sides: list[Side], detector: Detector, backbone: Backbone, path: Path) -> None:
    from ringtrue.study.report.call_plot import DrawnCall, plot_calls

    rule = detector.default.tightened(detector.rule)
    calls = [
        DrawnCall(
            printable(side.path.name) + ("" if side.name == "mono" else f", {side.name}"),
            side,
            run(follow(side.blocks(), side.rate, detector.default, rule), backbone),
            recordings.events_of(side, detector, backbone),
        )
        for side in sides
    ]
    plot_calls(calls, rule, path)
