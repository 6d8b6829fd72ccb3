"""`ringtrue calibrate`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ringtrue.errors import RingtrueError
from ringtrue_services.cli.files import can_write_in
from ringtrue_services.cli.output import (
    new_table,
    out,
    print_error,
    print_json,
    print_table,
    printable,
    track,
)
from ringtrue_services.settings import ModelSettings, OutputSettings, RuleSettings, StudySettings

if TYPE_CHECKING:
    from ringtrue.study.calibrate import Calibrated

DataSets = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        help="ASVspoof folders or protocol files, CSVs with path and label, or labelled folders.",
    ),
]
Destination = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "--out",
        "-o",
        envvar="RINGTRUE_OUTPUT",
        help="The file to write, whose stem names the calibration. Default: calibration.json.",
    ),
]


def calibrate(
    data: DataSets,
    destination: Destination = None,
    *,
    output: OutputSettings,
    model: ModelSettings,
    deciding: RuleSettings,
    study: StudySettings,
) -> None:
    """Fit a calibration on labelled recordings, and cross-validate it."""
    from ringtrue.decision.calibration_files import write_calibration
    from ringtrue.study.calibrate import calibrate
    from ringtrue.study.evaluation.plan import usable_channels

    path = _writable(destination)
    channels = usable_channels(study.channel or deciding.protocol.channels)
    scorer = model.scorer(deciding.protocol.gate)
    name = re.sub(r"[^\w.-]", "-", path.stem).strip(".-")[:64] or "calibration"
    result = calibrate(name, data, channels, scorer, deciding.rule(), study.runner(track))
    write_calibration(result.calibration, path)
    for clip, cause in result.unreadable.items():
        print_error(f"left out {clip}: {cause}")
    if output.json_lines:
        print_json(_summary(result, path))
    else:
        _describe(result, path)


def _writable(destination: Path | None) -> Path:
    """Check before the long run, not after it."""
    path = destination or Path("calibration.json")
    if destination is None and path.exists():
        raise RingtrueError(f"{path} exists. Name it with --output to replace it, or name another.")
    if path.is_dir() or not can_write_in(path.parent):
        raise RingtrueError(f"Cannot write {path}. Give --output a file in a writable folder.")
    return path


def _summary(result: "Calibrated", path: Path) -> dict[str, object]:
    return {
        "file": str(path),
        "calibration": result.calibration.label,
        "fitted_on": result.calibration.fitted_on.model_dump(exclude={"marks"}),
        "steps": len(result.calibration.steps),
        "unreadable": [str(clip) for clip in result.unreadable],
        "held_out": [
            {"channel": row.channel, "label": row.label, "verdicts": row.verdicts}
            for row in result.held_out
        ],
    }


def _describe(result: "Calibrated", path: Path) -> None:
    from ringtrue.audio.pcm import SAMPLE_RATE
    from ringtrue.wire.event import Verdict

    calibration = result.calibration
    out.print(
        f"Wrote {printable(path)}: {len(calibration.steps)} steps, up to "
        f"{calibration.lengths[-1] / SAMPLE_RATE:.2f} s, from {calibration.fitted_on.clips} clips "
        f"in {calibration.fitted_on.calls} calls.",
        soft_wrap=True,
    )
    if not result.held_out:
        out.print("There are too few speakers to hold some out, so it is untested.")
        return
    out.print("\nVerdicts on held-out calls (by speaker, else by system, else by clip):")
    table = new_table("channel", "label", numbers=("calls", *Verdict))
    for row in result.held_out:
        counts = (row.verdicts.total(), *(row.verdicts[verdict] for verdict in Verdict))
        table.add_row(row.channel, row.label, *map(str, counts))
    print_table(table)
