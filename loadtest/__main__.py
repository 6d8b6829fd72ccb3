"""`python -m loadtest`."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer
from joblib import cpu_count
from pydantic import Field

from loadtest.capacity import carried, search
from loadtest.faults import FAULTS
from loadtest.report import summary, write_report
from loadtest.rig import running_rig
from loadtest.run import play
from loadtest.scripts import bare_calls_a_core, write_scripts
from loadtest.traffic import Traffic
from ringtrue.bench.engine import unbroken_speech
from ringtrue.engine.config import choose_model, load_engine
from ringtrue.errors import RingtrueError
from ringtrue.process import tune_and_load
from ringtrue.settings import DetectorSettings, ModelSettings, Settings
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.leases import LoadReport
from ringtrue_services.cli.options import with_settings
from ringtrue_services.cli.output import print_error, print_json
from ringtrue_services.local.interrupts import interrupt_once
from ringtrue_services.serve.placement import Placement

_LONGEST_SECONDS = 7200


class LoadSettings(Settings, frozen=True):
    calls: int | None = Field(default=None, ge=1, le=100_000)
    """How many calls are open at once. With neither this nor --rate, the capacity is sought."""

    rate: float | None = Field(default=None, gt=0, le=1000)
    """New calls a second, arriving at random."""

    seconds: float = Field(default=30, ge=5, le=_LONGEST_SECONDS)
    """For how long new calls begin, in each run."""

    call_seconds: int = Field(default=15, ge=2, le=600)
    """The speech in each call."""

    pause_seconds: float = Field(default=0, ge=0, le=300)
    """How long a caller sends nothing after each second of speech."""

    chunk_ms: int = Field(default=100, ge=10, le=1000)
    """The audio in each entry."""

    lag_budget_ms: float = Field(default=1000, gt=0)
    """The 99th percentile of lag that a cluster may have at its capacity."""

    fault: list[str] | None = None
    """A fault to inject, such as kill-decider. Repeat it for several."""

    speech: list[Path] | None = None
    """Recordings for the callers to say. Default: Asterisk's English prompts."""

    up: str = ""
    """Flags for `ringtrue up`, such as "--decider-replicas 2"."""

    output: Path = Path("loadtest-report")
    """The folder for the report."""


def loadtest(load: LoadSettings, model: ModelSettings, deciding: DetectorSettings) -> None:
    """Start Redis and a cluster on loopback, play calls into it, and check every one's events."""
    faults, seeking = load.fault or [], not (load.calls or load.rate)
    if unknown := set(faults) - set(FAULTS):
        raise RingtrueError(
            f"There is no fault {unknown.pop()!r}. Choose from: {', '.join(FAULTS)}."
        )
    if (load.calls and load.rate) or (seeking and faults):
        raise RingtrueError("Give one of --calls and --rate, or neither and no --fault.")
    lasts = load.call_seconds + (load.call_seconds - 1) * load.pause_seconds
    if lasts > _LONGEST_SECONDS:
        raise RingtrueError(f"A call would last {lasts:g} s, and {_LONGEST_SECONDS} is the most.")
    interrupt_once()
    model = choose_model(model, deciding)
    speech, engine = (
        unbroken_speech(tuple(load.speech or ())),
        load_engine(deciding, model.backbone),
    )
    rehearsal = (
        speech,
        load.call_seconds,
        engine,
        tune_and_load(model.backbone, model.model_dir, Placement.here(model.device, 1).device),
    )
    scripts = write_scripts(*rehearsal)
    bare = bare_calls_a_core(*rehearsal, load.chunk_ms) * cpu_count() if seeking else 0
    about: dict[str, Any] = {
        "backbone": engine.backbone.label,
        "cores": cpu_count(),
        "undisturbed_verdicts": [script.closed.verdict for script in scripts],
    }
    calls = load.calls or (load.rate or 0) * lasts
    traffic = Traffic(calls, load.seconds, load.chunk_ms, load.pause_seconds, bool(load.rate))
    # Shedding would hide the very limit that is sought.
    flags = [*_flags(model, deciding), *["--capacity", "1e9"] * seeking, *shlex.split(load.up)]
    runs = []
    with running_rig(flags, load.output / "cluster.log", persist="restart-redis" in faults) as rig:
        attempts = (
            search(
                lambda n: play(rig, scripts, replace(traffic, calls=n)),
                0.6 * bare,
                load.lag_budget_ms,
            )
            if seeking
            else [play(rig, scripts, traffic, faults)]
        )
        standings: Any = rig.redis.hvals(Keys().standings)
        about["capacity_setting"] = round(LoadReport.read(standings[0]).capacity or 0, 1)
        for run in attempts:
            runs.append(run)
            print_json(summary(run))
    if seeking:
        capacity = max((r.traffic.calls for r in runs if carried(r, load.lag_budget_ms)), default=0)
        about |= {"capacity": capacity, "bare_engine_calls": round(bare, 1)}
        about |= {"share_of_bare_engine": round(capacity / bare, 2)}
    print_json(about | {"report": str(write_report(about, runs, load.output))})
    if not all(run.promise_held for run in runs):
        raise RingtrueError("The promise was broken. See `fates` above, and cluster.log.")


def _flags(*groups: Settings) -> list[str]:
    """The cluster must decide as the bare engine did."""
    given = (item for group in groups for item in group.model_dump(exclude_defaults=True).items())
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in given
    ]


try:
    typer.run(with_settings(loadtest))
except RingtrueError as error:
    print_error(str(error))
    sys.exit(1)
