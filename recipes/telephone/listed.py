"""Clips that a list names by repository, commit and path."""

import csv
import hashlib
import io
from functools import partial
from pathlib import Path

import av
import numpy as np

from recipes.telephone.origins import Origins
from recipes.telephone.recordings import Recording
from ringtrue.audio.pcm import SAMPLE_RATE, Pcm

_MAX_SECONDS = 20

Row = dict[str, str]


def read_rows(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def recording(row: Row, origins: Origins, folder: Path) -> Recording:
    where = (row["repository"], row["commit"], row["source_path"])
    name = hashlib.sha256(repr(where).encode()).hexdigest()[:16]
    path = folder / row["system"] / f"{name}.flac"
    return Recording(
        path, row["label"], row["system"], row["speaker"], partial(_decoded, origins, *where)
    )


def with_folder_mates(row: Row, origins: Origins) -> list[Row]:
    folder = row["source_path"].rpartition("/")[0] + "/"
    names = origins.names(row["repository"], row["commit"], folder)
    suffix = Path(row["source_path"]).suffix
    return [row | {"source_path": name} for name in names if name.endswith(suffix)]


def _decoded(origins: Origins, repository: str, commit: str, path: str) -> Pcm:
    stored = io.BytesIO(origins.read(repository, commit, path))
    headerless = "g722" if path.endswith(".g722") else None
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    with av.open(stored, "r", headerless, metadata_errors="ignore") as file:
        frames = [each for frame in file.decode(audio=0) for each in resampler.resample(frame)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return samples[: _MAX_SECONDS * SAMPLE_RATE].astype(np.int16)
