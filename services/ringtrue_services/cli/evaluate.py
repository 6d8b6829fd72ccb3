"""`ringtrue evaluate`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from ringtrue.errors import RingtrueError
from ringtrue_services.cli.files import can_write_in
from ringtrue_services.cli.output import (
    err,
    new_table,
    out,
    print_error,
    print_json,
    print_table,
    printable,
    track,
)
from ringtrue_services.settings import (
    DetectorSettings,
    EvaluationSettings,
    ModelSettings,
    OutputSettings,
    StudySettings,
)

if TYPE_CHECKING:
    from ringtrue.study.evaluation.plan import Plan
    from ringtrue.study.evaluation.results import Results
    from ringtrue.study.evaluation.rows import Row

DataSets = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[DATA]...",
        help="ASVspoof folders or protocol files, CSVs with path and label, or labelled folders.",
    ),
]
Destination = Annotated[
    Path,
    typer.Option(
        "--output", "--out", "-o", envvar="RINGTRUE_OUTPUT", help="The folder for the report."
    ),
]


def evaluate(
    data: DataSets = None,
    folder: Destination = Path("ringtrue-report"),
    *,
    output: OutputSettings,
    study: StudySettings,
    scope: EvaluationSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
) -> None:
    """Report how fast and how sure the detector is on your recordings, and where it breaks."""
    if scope.scores:
        _evaluate_scores(scope.scores, data or [], output.json_lines)
        return
    if not data:
        raise RingtrueError("Give DATA to study, or an ASVspoof score file as --scores.")
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise RingtrueError("The report needs the `report` extra: pip install '.[report]'.")
    if not can_write_in(folder):
        raise RingtrueError(f"Cannot write in {folder}. Give --output a writable folder.")

    from ringtrue.study.evaluation.measurements import measure
    from ringtrue.study.evaluation.results import analyse
    from ringtrue.study.report.page import write_report

    results = analyse(measure(_plan(data, study, scope, model, deciding), study.runner(track)))
    _summarise(results, write_report(results, folder), output.json_lines)


def _plan(
    data: Sequence[Path],
    study: StudySettings,
    scope: EvaluationSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
) -> "Plan":
    from ringtrue.decision.presets import PRESETS
    from ringtrue.study.evaluation.plan import Plan, usable_channels

    return Plan(
        data=tuple(data),
        scorer=model.scorer(deciding.protocol.gate),
        rule=deciding.rule(),
        channels=usable_channels(study.channel or PRESETS["safe"].channels),
        eer_channels=usable_channels(scope.eer_channel or ()),
        join=scope.join,
        calibration_data=tuple(scope.calibration_data or ()),
        calibration=deciding.load(model.backbone).default if deciding.calibration else None,
    )


def _summarise(results: "Results", page: Path, json_lines: bool) -> None:
    from ringtrue.study.report.export import flat

    for row in results.tables["unreadable"]:
        print_error(f"left out {row['file']}: {row['cause']}")
    if cut_short := results.about["calls_past_calibration"]:
        err.print(
            f"Too few calls are long enough to calibrate every step, so up to {cut_short} were "
            "decided on a prefix. --join makes longer calls.",
            soft_wrap=True,
        )
    outcomes = {
        row["channel"]: {name: row[name] for name in ("coverage", "error", "accused", "missed")}
        for row in results.at_chosen_rule
    }
    rows = [
        {"channel": row["channel"], "eer": row["eer"]} | outcomes.get(row["channel"], {})
        for row in results.tables["eer_by_channel"]
    ]
    if json_lines:
        for row in rows:
            print_json(flat(row) | {"report": str(page)})
        return
    print_table(_table(rows))
    out.print(f"\nThe report, with intervals and plots: {printable(page)}", soft_wrap=True)


def _evaluate_scores(path: Path, data: Sequence[Path], json_lines: bool) -> None:
    from ringtrue.study.datasets import load_dataset
    from ringtrue.study.report.export import flat
    from ringtrue.study.score_files import evaluate_score_file

    found = evaluate_score_file(
        path, [clip for each in data for clip in load_dataset(each, labels_only=True)]
    )
    attacks = [{"attack": attack, "eer": eer} for attack, eer in found.by_attack.items()]
    if json_lines:
        counts = {"bonafide": found.bonafide, "spoof": found.spoof}
        print_json(flat({"eer": found.pooled}) | counts | {"attacks": list(map(flat, attacks))})
    else:
        print_table(_table([{"attack": "all", "eer": found.pooled}, *attacks], details=True))


def _table(rows: Sequence["Row"], details: bool = False) -> Table:
    from ringtrue.study.report.cells import cell, heading

    name, *figures = max(rows, key=len)
    table = new_table(name, numbers=map(heading, figures))
    for row in rows:
        cells = (cell(column, row.get(column)) for column in figures)
        texts = (f"{text} ({detail})" if details else text for text, detail in cells)
        table.add_row(printable(row[name]), *texts)
    return table
