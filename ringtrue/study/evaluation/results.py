"""The cheap half of a study: every table, from the measurements."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ringtrue.backbones.catalog import backbone_spec
from ringtrue.channels import Channel
from ringtrue.study.evaluation import separation, stopping, transfer
from ringtrue.study.evaluation.measurements import Measurements
from ringtrue.study.evaluation.plan import Plan
from ringtrue.study.evaluation.rows import Row, Tables

_ANALYSES = (
    separation.eer_by_channel,
    separation.eer_by_prefix,
    stopping.time_to_decision,
    stopping.error_against_coverage,
    stopping.forced_on_all,
    stopping.padding_check,
    transfer.transfer,
    transfer.reliability,
    separation.silence_check,
)


@dataclass(frozen=True)
class Results:
    about: Row
    tables: Tables

    @property
    def at_chosen_rule(self) -> list[Row]:
        rule = self.about["rule"]
        rows = self.tables["error_against_coverage"]
        return [row for row in rows if (row["theta"], row["k"]) == (rule["theta"], rule["k"])]


def analyse(study: Measurements) -> Results:
    plan = study.plan
    spoof = sum(call.spoof for call in study.calls)
    about = describe(plan) | {
        "calibration": plan.calibration and plan.calibration.label,
        "calibration_data": [path.resolve().name for path in plan.calibration_data],
        "bonafide_calls": len(study.calls) - spoof,
        "spoof_calls": spoof,
        "speakers": len({call.parts[0].clip.speaker for call in study.calls} - {None}),
        "calls_without_speaker": sum(call.parts[0].clip.speaker is None for call in study.calls),
        "calls_past_calibration": max(map(partial(_past_calibration, study), study.scores)),
        "overlapping_clips": study.overlapping,
        "unreadable_clips": len(study.unreadable),
    }
    tables = {analysis.__name__: list(analysis(study)) for analysis in _ANALYSES}
    tables["unreadable"] = unreadable(study.unreadable)
    return Results(about, tables)


def describe(plan: Plan) -> Row:
    return {
        "data": [path.resolve().name for path in plan.data],
        "backbone": backbone_spec(plan.scorer.backbone).label,
        "gate": plan.scorer.gate,
        "rule": asdict(plan.rule),
    }


def unreadable(causes: dict[Path, str]) -> list[Row]:
    return [{"file": str(path), "cause": cause} for path, cause in causes.items()]


def _past_calibration(study: Measurements, channel: Channel) -> int:
    """Calls with steps that too few others reach for a calibrator to be fitted."""
    scored, calibrated = study.scores[channel].raw, study.odds(channel).by_step
    return int((np.isfinite(scored) & np.isnan(calibrated)).any(axis=1).sum())
