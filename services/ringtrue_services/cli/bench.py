"""`ringtrue bench`."""

from dataclasses import asdict

from ringtrue_services.cli.output import new_table, out, print_json, print_table
from ringtrue_services.settings import OutputSettings, WeightsSettings

_RATE = "speech_seconds_per_core_second"


def bench(output: OutputSettings, model: WeightsSettings) -> None:
    """Time a full trajectory on one core, streamed and with the plain network on each prefix."""
    from ringtrue.study.bench import bench

    result = bench(model.backbone, model.model_dir)
    if output.json_lines:
        derived = ("speedup", _RATE, f"whole_window_{_RATE}")
        print_json(asdict(result) | {name: getattr(result, name) for name in derived})
        return
    table = new_table("form", numbers=("one window", "speech per core-second"))
    for form, seconds in (
        ("a whole window at once", result.whole_window_seconds),
        (f"{result.steps} steps, streamed", result.streaming_seconds),
        (f"{result.steps} steps, plain", result.plain_seconds),
    ):
        table.add_row(form, f"{seconds:.3f} s", f"{result.speech_seconds / seconds:.2f} s")
    print_table(table)
    out.print(
        f"\n{result.backbone} streams {result.speedup:.1f} times as fast, in fp32. "
        f"Scores differ by at most {result.largest_score_difference:.1e}.",
        soft_wrap=True,
    )
