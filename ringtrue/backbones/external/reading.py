"""From a model's outputs to the log-odds of spoof."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from ringtrue.audio.pcm import Floats
from ringtrue.errors import RingtrueError

_LABELS_SHOWN = 20
# A saturated probability is moved to the nearest float32 whose log-odds are finite.
_LOG_NEAR_ZERO = float(np.log(np.finfo(np.float32).tiny))
_LOG_NEAR_ONE = -float(np.finfo(np.float32).epsneg)


class Scale(StrEnum):
    LOGITS = "logits"
    PROBABILITIES = "probabilities"
    LOG_PROBABILITIES = "log-probabilities"


@dataclass(frozen=True)
class Reading:
    spoof: tuple[int, ...]
    """The outputs that rise with spoof. Empty for a single output that rises with bona fide."""

    scale: Scale

    @classmethod
    def of(cls, spoof: str | None, labels: Sequence[str], scale: Scale = Scale.LOGITS) -> Self:
        """`labels` has an entry for each output, which is empty if the model gives it no name."""
        if len(labels) == 1:
            return cls(_direction(spoof), scale)
        # Log-probabilities are logits less a constant, which the odds cancel.
        scale = Scale.LOGITS if scale is Scale.LOG_PROBABILITIES else scale
        return cls(_classes(spoof, labels), scale)

    def log_odds(self, outputs: Floats) -> float:
        logs = outputs.astype(np.float64)
        if self.scale is Scale.PROBABILITIES:
            logs = np.log(np.maximum(logs, np.exp(_LOG_NEAR_ZERO)))
        logs[np.isneginf(logs)] = _LOG_NEAR_ZERO
        if len(logs) > 1:
            spoof, rest = logs[list(self.spoof)], np.delete(logs, self.spoof)
            return float(np.logaddexp.reduce(spoof) - np.logaddexp.reduce(rest))
        odds = logs[0]
        if self.scale is not Scale.LOGITS:
            log = np.minimum(odds, _LOG_NEAR_ONE)
            odds = log - np.log(-np.expm1(log))
        return float(odds if self.spoof else -odds)


def _direction(spoof: str | None) -> tuple[int, ...]:
    # An index is no answer: spoof=0 could mean the first output, or that zero stands for spoof.
    direction = (spoof or "").casefold()
    if direction not in ("high", "low"):
        raise RingtrueError(
            "The model has a single output. Give --backbone ,spoof=high if a higher value means "
            "spoof, or ,spoof=low if it means bona fide."
        )
    return (0,) if direction == "high" else ()


def _classes(spoof: str | None, labels: Sequence[str]) -> tuple[int, ...]:
    listed = ", ".join(
        f"{index} ({label})" if label else str(index)
        for index, label in enumerate(labels[:_LABELS_SHOWN])
    )
    if len(labels) > _LABELS_SHOWN:
        listed += f" and {len(labels) - _LABELS_SHOWN} more"
    remedy = f"The model's outputs are {listed}. Give --backbone one of them as ,spoof=OUTPUT."
    if not spoof:
        raise RingtrueError(f"Which output means spoof is not given. {remedy}")
    names = [spoof] if _matching(spoof, labels) else [name.strip() for name in spoof.split("+")]
    chosen: set[int] = set()
    for name in names:
        if not (found := _matching(name, labels)):
            raise RingtrueError(f"There is no output {name!r}. {remedy}")
        chosen.update(found)
    if len(chosen) == len(labels):
        raise RingtrueError(f"spoof={spoof} leaves no output for bona fide. {remedy}")
    return tuple(sorted(chosen))


def _matching(name: str, labels: Sequence[str]) -> list[int]:
    named = [i for i, label in enumerate(labels) if label and label.casefold() == name.casefold()]
    return named or [index for index in range(len(labels)) if str(index) == name]
