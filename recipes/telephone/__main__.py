"""Writes each part's clips and CSV. What is already on disk is kept, so a stopped run resumes."""

import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from recipes.telephone.listed import read_rows, recording, with_folder_mates
from recipes.telephone.origins import Origins
from recipes.telephone.recordings import Recording
from recipes.telephone.split import split
from recipes.telephone.synthesis import spoken, vocoded
from ringtrue.study.datasets import load_dataset
from ringtrue_services.cli.output import track

_SOURCES = Path(__file__).with_name("sources.csv")
_MOST_CLONED = "LJSpeech"  # only its vocoded copies are used, or its clones would pass for genuine
_HAS_A_MINUTE_A_SPEAKER = "speechocean762"


def prepare(audio: Path, folder: Path) -> None:
    """AUDIO holds LA/, modern.csv and more-training-audio.csv. All is written under FOLDER."""
    origins, clips = Origins(folder.absolute() / "origins"), folder / "clips"
    rows = read_rows(audio / "more-training-audio.csv") + read_rows(_SOURCES)
    parts = split([*_at_hand(audio), *(recording(row, origins, clips) for row in rows)])
    genuine = [clip for clip in parts["training"] if clip.label == "bonafide"]
    parts["training"] = [clip for clip in parts["training"] if clip.system != _MOST_CLONED]
    parts["training"] += [*vocoded(genuine, clips), *spoken(origins, clips)]
    parts["test-long"] = [clip for clip in parts["test"] if clip.label == "spoof"] + [
        recording(mate, origins, clips)
        for row in rows
        if row["system"] == _HAS_A_MINUTE_A_SPEAKER
        for mate in with_folder_mates(row, origins)
    ]
    for name, part in parts.items():
        for clip in track(part, f"Making {name}", len(part)):
            clip.ensure()
        _write_list(part, folder / f"{name}.csv")


def _at_hand(audio: Path) -> Iterator[Recording]:
    for data in (audio / "LA/ASVspoof2019_LA_train", audio / "modern.csv"):
        for clip in load_dataset(data):
            label = "spoof" if clip.spoof else "bonafide"
            yield Recording(clip.path, label, clip.attack or "ASVspoof2019", clip.speaker or "")


def _write_list(clips: Sequence[Recording], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "system", "speaker"])
        for clip in clips:
            relative = os.path.relpath(clip.path, path.parent)
            writer.writerow([relative, clip.label, clip.system, clip.speaker])


typer.run(prepare)
