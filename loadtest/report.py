"""A run's figures, as JSON, and as one page with plots."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from loadtest.run import Run, Sample
from ringtrue.study.report.drawing import to_svg

_MEMORIES = Sample._fields[2:]


def summary(run: Run) -> dict[str, Any]:
    """Memory is given idle, then as the median over the second and the last fifth of the run."""
    steady = [each for each in run.samples if each.seconds <= run.traffic.seconds]
    fifths = np.array_split(np.array(steady), min(5, len(steady)))
    stages = np.array(
        [run.samples[0], *(np.median(fifths[at], 0) for at in (min(1, len(fifths) - 1), -1))]
    )
    return asdict(run.traffic) | {
        "promise_held": run.promise_held,
        "fates": dict(run.fates),
        "events": len(run.lags),
        "lag_ms": {f"p{rank}": round(run.lag(rank)) for rank in (50, 99, 100) if run.lags},
        "publisher_behind_ms": round(1000 * run.publisher_behind_seconds),
        "most_open_calls": max(each.open_calls for each in run.samples),
        "memory": {
            name: [round(float(stage[Sample._fields.index(name)]), 1) for stage in stages]
            for name in _MEMORIES
        },
        "faults": [
            {"fault": name, "at": round(at, 1), "worst_lag_ms": _worst_lag(run, at)}
            for at, name in run.faults
        ],
    }


def write_report(about: dict[str, Any], runs: Sequence[Run], folder: Path) -> Path:
    summaries = list(map(summary, runs))
    (folder / "results.json").write_text(json.dumps(about | {"runs": summaries}, indent=1) + "\n")
    parts = ['<!doctype html><meta charset="utf-8"><title>ringtrue load test</title>']
    parts += ['<body style="font: 16px system-ui; margin: 2rem"><h1>Load test</h1>', _listed(about)]
    for run, figures in zip(runs, summaries, strict=True):
        image = b64encode(to_svg(_plot(run))).decode()
        parts += [f"<h2>{run.traffic.calls:g} calls</h2>", _listed(figures)]
        parts += [f'<img alt="Lag, calls and memory" src="data:image/svg+xml;base64,{image}">']
    (folder / "report.html").write_text("\n".join(parts), encoding="utf-8")
    return folder / "report.html"


def _worst_lag(run: Run, since: float) -> int:
    """The longest that any decision waited, from this fault to the next."""
    until = min((at for at, _ in run.faults if at > since), default=np.inf)
    return max((lag for at, lag in run.lags if since <= at < until), default=0)


def _listed(figures: dict[str, Any]) -> str:
    rows = (
        f"<tr><th align=left>{name.replace('_', ' ')}<td>{escape(json.dumps(value))}"
        for name, value in figures.items()
    )
    return f"<table>{''.join(rows)}</table>"


def _plot(run: Run) -> Figure:
    figure = Figure((9.6, 6.4), layout="constrained")
    lag, calls, memory = figure.subplots(3, sharex=True)
    lag.scatter([at for at, _ in run.lags], [ms for _, ms in run.lags], s=4)
    lag.set(yscale="symlog", ylabel="lag, ms")
    seconds = [each.seconds for each in run.samples]
    calls.plot(seconds, [each.open_calls for each in run.samples])
    calls.set(ylabel="open calls")
    for name in _MEMORIES:
        memory.plot(seconds, [getattr(each, name) for each in run.samples], label=name[:-3])
    memory.set(ylabel="memory, MB", xlabel="seconds")
    memory.legend(ncols=4, frameon=False)
    for at, name in run.faults:
        for axis in (lag, calls, memory):
            axis.axvline(at, color="#c0392b", linewidth=1)
        lag.text(at, 1.02, name, transform=lag.get_xaxis_transform(), color="#c0392b", size=8)
    return figure
