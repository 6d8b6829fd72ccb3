"""`ringtrue bench`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from ringtrue.defaults import DEFAULT_BACKBONE
from ringtrue.errors import RingtrueError
from ringtrue.settings import DetectorSettings, ModelSettings, Settings
from ringtrue_services.cli.output import err, new_table, out, print_error, print_json, print_table
from ringtrue_services.settings import OutputSettings

_MOST_CALLS, _CALL_SECONDS = 50, 15
_RATES = {
    "whole_windows": "tuned, whole windows, {calls} calls a batch",
    "tuned_batched": "tuned, {steps} steps a window, {calls} calls a batch",
    "tuned": "tuned, {steps} steps a window, one call",
    "onnx_runtime": "ONNX Runtime on each prefix",
    "plain": "the plain network on each prefix, {plain_kernel_share:.0%} in the kernel",
    "limit": "the limit, at {gigamacs_a_second:.0f} GMAC/s",
}
_ENGINE_RATES = {
    "speech": "the whole engine, {calls} calls of speech",
    "line_noise": "the whole engine, on line noise",
    "digital_silence": "the whole engine, on digital silence",
    "echo": "the whole engine, on an echo of the other side",
}


class BenchSettings(Settings, frozen=True):
    backbone: list[str] | None = None
    """A backbone to measure. Repeat it for several. Default: telephone and aasist."""

    model_dir: Path | None = None
    """Where to look for weights before the user's cache."""

    device: str = "auto"
    """A torch device. auto is CUDA if there is one. The whole engine is timed only on a CPU."""

    calibration: str | None = None
    """For the whole engine, where the backbone comes with none."""

    speech: list[Path] | None = None
    """Recordings of a human voice, for the whole engine. Default: Asterisk's English prompts."""

    growth: bool = False
    """Also run the whole engine on ten times the audio, and on ten times the calls."""


def bench(output: OutputSettings, settings: BenchSettings) -> None:
    """Measure each backbone beside its plain form, ONNX Runtime and this machine's limit."""
    from ringtrue.bench.forms import measure_forms
    from ringtrue.bench.timing import apart
    from ringtrue.engine.config import choose_model

    failed = False
    deciding = DetectorSettings(calibration=settings.calibration)
    for asked in settings.backbone or (DEFAULT_BACKBONE, "aasist"):
        name = choose_model(ModelSettings(backbone=asked), deciding).backbone
        try:
            result = measure_forms(name, settings.model_dir, settings.device)
        except RingtrueError as error:
            print_error(str(error))
            failed = True
            continue
        try:
            result |= apart(_engine, name, settings, result) if result["device"] == "cpu" else {}
        except RingtrueError as error:
            err.print(f"The whole engine is left out. {error}", soft_wrap=True)
        (print_json if output.json_lines else _describe)(result)
    if failed:
        raise typer.Exit(1)


def _engine(name: str, settings: BenchSettings, forms: dict[str, Any]) -> dict[str, Any]:
    from ringtrue.bench.engine import measure_engine, measure_growth, unbroken_speech
    from ringtrue.engine.config import load_engine
    from ringtrue.process import tune_and_load

    speech = unbroken_speech(tuple(settings.speech or ()))
    config = load_engine(DetectorSettings(calibration=settings.calibration), name)
    backbone = tune_and_load(name, settings.model_dir, "cpu")
    calls = max(1, min(_MOST_CALLS, round(0.6 * forms["whole_windows"])))  # about a core's worth
    load = (speech, config, backbone, calls, _CALL_SECONDS)
    engine = measure_engine(*load)
    share = forms["limit"] and engine.speech / forms["limit"]
    growth = list(map(asdict, measure_growth(*load))) if settings.growth else []
    return {"engine": asdict(engine) | {"share_of_limit": share}, "growth": growth}


def _describe(result: dict[str, Any]) -> None:
    unit = "core-second" if result["device"] == "cpu" else "second"
    table = new_table(f"{result['backbone']} on {result['device']}", numbers=[f"seconds a {unit}"])
    for rates, titles in ((result.get("engine", {}), _ENGINE_RATES), (result, _RATES)):
        for name, title in titles.items():
            if rates.get(name):
                table.add_row(title.format(**rates), f"{rates[name]:.2f}")
    for count, rate in result["replicas"].items():
        table.add_row(f"full batches, replicas on the card: {count}", f"{rate:.2f}")
    for size in result.get("growth", []):
        title = "{calls} calls of {call_seconds} s, each up to {largest_call_kb:.0f} kB"
        table.add_row(title.format(**size), f"{size['speech']:.2f}")
    print_table(table)
    peer = result["times_onnx_runtime"]
    steps = ", ".join(f"{ms:.0f} ms for {size}" for size, ms in result["step_ms"].items())
    out.print(
        f"\nLike for like, tuned is {result['times_plain']:.1f} times plain"
        + (f", and {peer:.1f} times ONNX Runtime" if peer else "")
        + f". Scores differ by at most {result['largest_score_difference']:.0e}.\n"
        f"A step, by calls in the batch: {steps}. "
        f"Peak memory: {result['peak_memory_mb']:.0f} MB.\n",
        soft_wrap=True,
    )
