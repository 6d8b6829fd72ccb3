"""`ringtrue calibrate`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ringtrue.errors import RingtrueError
from ringtrue.settings import DetectorSettings, ModelSettings
from ringtrue_services.cli.arguments import (
    DATA,
    output_option,
    reading_of,
    report_clips,
    runner_of,
    writable,
)
from ringtrue_services.cli.filters import (
    MetaPairs,
    Since,
    Until,
    call_filter,
    refuse_with_recordings,
)
from ringtrue_services.cli.output import (
    new_table,
    out,
    print_json,
    print_table,
    printable,
)
from ringtrue_services.history.settings import HistoryAddress
from ringtrue_services.settings import (
    LabelSettings,
    OutputSettings,
    StudySettings,
    ThresholdSettings,
)

if TYPE_CHECKING:
    from ringtrue.study.calibrate import Calibrated

_OUTPUT = output_option(
    "The file to write, whose stem names the calibration. Default: calibration.json."
)
_FROM_HISTORY = typer.Option("--from-history", help="Use stored scores and labels, not recordings.")
_SAMPLED = typer.Option("--sampled", help="Use only the history's random samples.")


def calibrate(
    data: Annotated[list[Path] | None, DATA] = None,
    destination: Annotated[Path | None, _OUTPUT] = None,
    *,
    from_history: Annotated[bool, _FROM_HISTORY] = False,
    sampled: Annotated[bool, _SAMPLED] = False,
    since: Since = None,
    until: Until = None,
    meta: MetaPairs = None,
    address: HistoryAddress,
    output: OutputSettings,
    sides: LabelSettings,
    thresholds: ThresholdSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
    study: StudySettings,
) -> None:
    """Fit a calibration on labelled calls, or its spoof threshold on genuine calls alone."""
    from ringtrue.channels import usable_channels
    from ringtrue.engine.calibration import write_calibration
    from ringtrue.engine.config import gate_of, rule_of
    from ringtrue.engine.rule import PRESETS
    from ringtrue.study.trials import Scorer
    from ringtrue_services.cli.budget import budget_of, calibrate_to_budget

    path = writable(destination, "calibration.json")
    name = re.sub(r"[^\w.-]", "-", path.stem).strip(".-")[:64] or "calibration"
    if thresholds.false_alarms and thresholds.theta_bonafide > 0.5:
        raise RingtrueError("--false-alarms sets only the spoof threshold. Drop --theta-bonafide.")
    choice = {"sampled": sampled or None, "since": since, "until": until, "meta": meta}
    if not data:
        from ringtrue_services.cli.from_history import calibrate_from_history

        if not from_history:
            raise RingtrueError("Give recordings to calibrate on, or --from-history.")
        if study.channel:
            raise RingtrueError("Stored scores cannot pass through a channel. Drop --channel.")
        wanted = call_filter(**choice)
        calibrate_from_history(
            name, path, address, wanted, thresholds, model, deciding, output.json_lines
        )
        return
    refuse_with_recordings(from_history=from_history, **choice)
    reading = reading_of(sides)
    if budget := budget_of(thresholds):
        calibrate_to_budget(
            name, path, data, reading, budget, model, deciding, study, output.json_lines
        )
        return

    from ringtrue.study.calibrate import calibrate  # a budget needs no scikit-learn

    channels = usable_channels(study.channel or PRESETS[deciding.preset].channels)
    scorer = Scorer.of(model, gate_of(deciding), deciding.prompts)
    rule = replace(rule_of(deciding), theta_bonafide=thresholds.theta_bonafide)
    result = calibrate(name, data, channels, scorer, rule, runner_of(study), reading)
    write_calibration(result.calibration, path)
    report_clips(result.unreadable, result.remarks)
    if output.json_lines:
        print_json(_summary(result, path))
    else:
        _describe(result, path)


def _summary(result: "Calibrated", path: Path) -> dict[str, object]:
    return {
        "file": str(path),
        "calibration": result.calibration.label,
        "fitted_on": result.calibration.fitted_on.model_dump(exclude={"marks"}),
        "steps": len(result.calibration.steps),
        "durations": [duration.slope for duration in result.calibration.durations],
        "thresholds": result.calibration.thresholds.model_dump(),
        "unreadable": [str(clip) for clip in result.unreadable],
        "remarks": [remark._asdict() for remark in result.remarks],
        "held_out": [vars(row) for row in result.held_out],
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
    if calibration.durations:
        windows = len(calibration.durations) + 1
        out.print(f"Long calls have calibrators of their own, up to {windows} windows of speech.")
    for side, theta in calibration.thresholds:
        if theta > 0.5:
            out.print(f"To keep wrong verdicts rare, θ for {side} is never below {theta:g}.")
    if not result.held_out:
        out.print("There are too few speakers to hold some out, so it is untested.")
        return
    out.print(
        "\nFirst decisions, cross-validated by speaker, else by system, else by clip. "
        "Unfamiliar calls are among the deferred. "
        "The thresholds were set on these calls, so judge it on others with `ringtrue evaluate`."
    )
    table = new_table("channel", "label", numbers=("calls", *Verdict, "unfamiliar"))
    for row in result.held_out:
        counts = (row.verdicts.total(), *(row.verdicts[verdict] for verdict in Verdict))
        table.add_row(row.channel, row.label, *map(str, (*counts, row.unfamiliar)))
    print_table(table)
