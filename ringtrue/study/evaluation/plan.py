"""What a study covers."""

from dataclasses import dataclass
from pathlib import Path

from ringtrue.channels import Channel
from ringtrue.decision.calibration import Calibration
from ringtrue.decision.rule import Rule
from ringtrue.study.trials import Scorer


@dataclass(frozen=True)
class Plan:
    data: tuple[Path, ...]
    scorer: Scorer
    rule: Rule
    channels: tuple[Channel, ...]
    eer_channels: tuple[Channel, ...] = ()
    """Further channels, for which only the whole utterance is scored."""

    join: bool = False
    calibration_data: tuple[Path, ...] = ()
    """What calibrators are fitted on. Without it they are cross-validated on `data`."""

    calibration: Calibration | None = None
    """A calibration to judge, in place of those fitted on each channel."""
