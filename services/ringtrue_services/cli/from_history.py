"""`ringtrue calibrate --from-history`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ringtrue.engine.calibration import Calibration, write_calibration
from ringtrue.engine.config import choose_model, load_engine, rule_of
from ringtrue.engine.rule import Gate, Rule
from ringtrue.errors import RingtrueError
from ringtrue.settings import DetectorSettings, ModelSettings
from ringtrue.study.remarks import listed
from ringtrue.study.stored_budget import hold_budget_on_stored
from ringtrue_services.cli.budget import budget_of, report_budget
from ringtrue_services.cli.filters import left_out_sentence
from ringtrue_services.cli.output import err, out, print_json, printable
from ringtrue_services.history.records import CallFilter
from ringtrue_services.history.replaying import Replayable
from ringtrue_services.history.settings import HistoryAddress
from ringtrue_services.history.store import open_history
from ringtrue_services.settings import ThresholdSettings

if TYPE_CHECKING:
    from ringtrue.study.stored_fit import Refitted


def calibrate_from_history(
    name: str,
    path: Path,
    address: HistoryAddress,
    wanted: CallFilter,
    thresholds: ThresholdSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
    json_lines: bool,
) -> None:
    engine = load_engine(deciding, choose_model(model, deciding).backbone)
    if engine.gate is Gate.NONE:
        raise RingtrueError("--from-history needs whole calls, which --preset paper never scores.")
    base, budget = engine.default, budget_of(thresholds)
    rule = replace(rule_of(deciding), whole_call=True, theta_bonafide=thresholds.theta_bonafide)
    with _reading(address, wanted, base, rule, path) as calls:
        if budget:
            is_sample = bool(wanted.sampled)
            held = hold_budget_on_stored(name, base, budget, calls, rule, is_sample=is_sample)
        else:
            from ringtrue.study.stored_fit import fit_on_stored  # a budget needs no scikit-learn

            fitted = fit_on_stored(name, base, calls, rule)
    if budget:
        report_budget(held, path, rule, json_lines, left_out=calls.left_out)
        return
    write_calibration(fitted.calibration, path)
    if json_lines:
        print_json(_summary(fitted, path) | {"left_out": calls.left_out})
    else:
        _describe(fitted, path, base)


@contextmanager
def _reading(
    address: HistoryAddress, wanted: CallFilter, base: Calibration, rule: Rule, destination: Path
) -> Iterator[Replayable]:
    """Yield the calls, and then say which were left out, since that may be why a fit failed."""
    with open_history(address) as history:
        history.check_is_not(destination)
        calls = Replayable(history, wanted, base, rule)
        try:
            yield calls
        except RingtrueError as error:
            raise RingtrueError(f"{error} {left_out_sentence(calls.left_out)}".strip()) from None
    if calls.left_out:
        err.print(printable(left_out_sentence(calls.left_out)), soft_wrap=True)


def _summary(fitted: "Refitted", path: Path) -> dict[str, object]:
    calibration = fitted.calibration
    return {
        "file": str(path),
        "calibration": calibration.label,
        "fitted_on": calibration.fitted_on.model_dump(exclude={"marks"}),
        "thresholds": calibration.thresholds.model_dump(),
        "strata": {
            each.name: {"calls": each.calls, "used": len(each.reviewed), "sampled": each.is_sampled}
            for each in fitted.weighted.strata
        },
        "unfinished_samples": fitted.weighted.unfinished_samples,
        "clears_no_more": fitted.clears_no_more,
        "accused": fitted.accused,
    }


def _describe(fitted: "Refitted", path: Path, base: Calibration) -> None:
    calibration, weighted = fitted.calibration, fitted.weighted
    lines = [f"Wrote {printable(path)}, from {calibration.fitted_on.calls} labelled calls."]
    for each in weighted.strata:
        kind = "drawn at random" if each.is_sampled else "with a label"
        lines.append(f"Of {each.calls} {each.name} calls, it used the {len(each.reviewed)} {kind}.")
    lines += [
        f"Random sample {sample} is not used, since some of it has no label."
        for sample in weighted.unfinished_samples
    ]
    lines += [
        f"To keep wrong verdicts rare, θ for {side} is never below {theta:g}."
        for side, theta in calibration.thresholds
        if theta > 0.5
    ]
    if fitted.accused:
        lines.append(
            "Check the flagged calls that are labelled bonafide, since one wrong label among them "
            f"can cost most flags: {printable(listed(fitted.accused))}."
        )
    if fitted.clears_no_more:
        lines.append(
            f"Little is known of the spoofs that pass: {weighted.fair_spoofs} spoofs were drawn at "
            f"random, and {weighted.unsure_passes} unflagged calls are labelled unsure. So to "
            f"clear a call, it needs as low a score and as familiar a line as '{base.name}' does."
        )
    lines.append("It has no guarantee. Judge it on later calls, with `ringtrue compare --since`.")
    out.print("\n".join(lines), soft_wrap=True)
