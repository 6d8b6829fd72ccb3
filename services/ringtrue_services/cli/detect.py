"""`ringtrue detect` and `ringtrue score`, which play files into the engine in this process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ringtrue.errors import RingtrueError, require_extra
from ringtrue.settings import DetectorSettings, ModelSettings
from ringtrue_services.cli.arguments import FileNames, Files, can_write_in, heading_of
from ringtrue_services.cli.output import (
    new_table,
    print_json,
    print_table,
    print_warning,
    printable,
    probability,
    styled_verdict,
)
from ringtrue_services.settings import OutputSettings, PlotSettings, SideSettings, SkipSettings

if TYPE_CHECKING:
    from ringtrue.recordings.sides import Side
    from ringtrue.wire.event import Event

_RECORDINGS = typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")
_PLOT_FORMATS = (".png", ".svg", ".pdf")
_MOST_PLOTTED_FILES = 20


def detect(
    names: Annotated[list[str], _RECORDINGS],
    output: OutputSettings,
    sides: SideSettings,
    skipping: SkipSettings,
    drawing: PlotSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
) -> None:
    """Give each file the verdict that it would get as a live call."""
    from ringtrue.engine.config import choose_model, load_engine
    from ringtrue.engine.stream import DecisionTrace
    from ringtrue.process import tune_and_load
    from ringtrue.recordings.archive import Archive
    from ringtrue.recordings.playback import play

    archive = Archive(names)
    if drawing.plot:
        _check_plot(drawing.plot, len(archive.names))
    files = Files(archive.names, sides.side, output.json_lines, sides.raw_format)
    for folder, cause in archive.unlistable.items():
        files.report(folder, RingtrueError(cause))
    if archive.passed_over:
        print_warning(archive.passed_over)
    model = choose_model(model, deciding)
    engine = load_engine(deciding, model.backbone)
    backbone = tune_and_load(model.backbone, model.model_dir, model.device)

    def listen(side: "Side") -> tuple[DecisionTrace, list["Event"]]:
        trace = DecisionTrace()
        return trace, play(side, engine, backbone, trace, skipping.skip_seconds)

    table = new_table(
        "file", "side", "verdict", "reason", "leaning", numbers=("P(spoof)", "speech")
    )
    to_draw = []
    for name, side, (trace, events) in files.each_side(listen):
        closed = events[-1]
        if drawing.plot:
            title = printable(side.path.name) + ("" if side.name == "mono" else f", {side.name}")
            to_draw.append((title, side, trace, events))
        if output.json_lines:
            print_json(heading_of(name, side) | closed.model_dump())
        else:
            table.add_row(
                printable(name),
                side.name,
                styled_verdict(closed.verdict),
                closed.reason,
                closed.leaning or "-",
                probability(closed.p_spoof),
                f"{closed.speech_seconds:.2f} s",
            )
    if table.rows:
        print_table(table)
    if drawing.plot and to_draw:
        from ringtrue.study.report.call_plot import DrawnCall, plot_calls

        rule = engine.default.tightened(engine.rule)
        plot_calls([DrawnCall(*call) for call in to_draw], rule, drawing.plot)
    files.exit_if_any_failed()


def score(
    names: FileNames, output: OutputSettings, sides: SideSettings, model: ModelSettings
) -> None:
    """Print the backbone's raw score at every step of the first window. Higher is more spoof."""
    from ringtrue.audio.pcm import SAMPLE_RATE
    from ringtrue.process import tune_and_load
    from ringtrue.recordings import playback

    files = Files(names, sides.side, output.json_lines, sides.raw_format)
    backbone = tune_and_load(model.backbone, model.model_dir, model.device)
    table = new_table("file", "side", numbers=("seconds", "score"))
    for name, side, steps in files.each_side(lambda side: playback.score(side, backbone)):
        if output.json_lines:
            scores = [{"samples": step.samples, "score": step.score} for step in steps]
            print_json(heading_of(name, side) | {"steps": scores})
            continue
        for index, step in enumerate(steps):
            heading = ("", "") if index else (printable(name), side.name)
            table.add_row(*heading, f"{step.samples / SAMPLE_RATE:.3f}", f"{step.score:+.3f}")
    if table.rows:
        print_table(table)
    files.exit_if_any_failed()


def _check_plot(path: Path, files: int) -> None:
    if path.suffix.lower() not in _PLOT_FORMATS:
        raise RingtrueError(f"--plot takes a file to write, ending in {', '.join(_PLOT_FORMATS)}.")
    if files > _MOST_PLOTTED_FILES:
        raise RingtrueError(f"--plot draws up to {_MOST_PLOTTED_FILES} files. Give fewer.")
    if path.is_dir() or not can_write_in(path.parent):
        raise RingtrueError(f"Cannot write {path}. Give --plot a file in a writable folder.")
    require_extra("report", "--plot", "matplotlib")
