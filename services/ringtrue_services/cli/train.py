"""`ringtrue train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from ringtrue.errors import RingtrueError
from ringtrue.settings import ModelSettings
from ringtrue_services.cli.arguments import (
    DATA,
    output_option,
    reading_of,
    report_clips,
    runner_of,
    writable,
)
from ringtrue_services.cli.output import new_table, out, print_json, print_table, printable
from ringtrue_services.settings import LabelSettings, OutputSettings, StudySettings

_OUTPUT = output_option("The file to write. Default: head.safetensors.")


def train(
    data: Annotated[list[Path], DATA],
    destination: Annotated[Path | None, _OUTPUT] = None,
    *,
    output: OutputSettings,
    sides: LabelSettings,
    model: ModelSettings,
    study: StudySettings,
) -> None:
    """Adapt the telephone model to labelled recordings, keeping what it knows already."""
    from ringtrue.backbones.registry import portable_name
    from ringtrue.backbones.telephone.source import NAME
    from ringtrue.process import tune_torch
    from ringtrue.study.training.train import train

    if model.backbone.partition(":")[0] != NAME:
        raise RingtrueError(f"Only the {NAME} backbone can be trained. Leave --backbone out.")
    if study.channel:
        raise RingtrueError("Training draws its own channels at random. Leave --channel out.")
    path = writable(destination, "head.safetensors")
    base = portable_name(model.backbone).partition(":")[2]
    tune_torch()
    result = train(data, base, path, model.device, runner_of(study), reading_of(sides))
    report_clips(result.unreadable, result.remarks)
    sources, backbone = result.sources, f"{NAME}:{path}"
    if output.json_lines:
        print_json(
            {
                "file": str(path),
                "backbone": backbone,
                "sources": [asdict(source) for source in sources],
                "too_short": result.too_short,
                "unreadable": [str(clip) for clip in result.unreadable],
                "remarks": [remark._asdict() for remark in result.remarks],
            }
        )
        return
    table = new_table("source", "label", numbers=("clips",))
    for source in sources:
        label = "spoof" if source.spoof else "bonafide"
        table.add_row(printable(source.name or "-"), label, str(source.clips))
    print_table(table)
    out.print(
        f"\nWrote {printable(path)}. Now calibrate it on other speakers and systems: "
        f"ringtrue calibrate OTHER_DATA --backbone {printable(backbone)}",
        soft_wrap=True,
    )
