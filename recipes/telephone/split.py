"""Shares the clips out among the parts, as split.toml says."""

import hashlib
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from recipes.telephone.recordings import Recording

_PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def split(clips: Sequence[Recording]) -> dict[str, list[Recording]]:
    by_system = {system: part for part, systems in _PLAN["systems"].items() for system in systems}
    shared_out = _PLAN["by_speaker"]["systems"]
    by_speaker = _deal({clip.speaker for clip in clips if clip.system in shared_out})
    parts = defaultdict(list)
    for clip in clips:
        if clip.system in shared_out:
            parts[by_speaker[clip.speaker]].append(clip)
        else:
            parts[by_system.get(clip.system, "test")].append(clip)
    parts.pop("unused")
    # A later part's system may have cloned a speaker whom an earlier part knows.
    met: set[str] = set()
    for part in ("training", "selection", "calibration", "margin", "test"):
        parts[part] = [clip for clip in parts[part] if clip.speaker not in met]
        met |= {clip.speaker for clip in parts[part]} - {""}
    return parts


def _deal(speakers: set[str]) -> dict[str, str]:
    """In a shuffled order, but a corpus at a time, so that a small one reaches every part."""
    turns = [part for part, share in _PLAN["by_speaker"]["shares"].items() for _ in range(share)]
    order = sorted(speakers, key=lambda name: (name[:2], hashlib.sha256(name.encode()).digest()))
    return dict(zip(order, cycle(turns)))
