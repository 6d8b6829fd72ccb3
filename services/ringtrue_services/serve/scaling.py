"""Autoscaling. Each replica reports its pressure: 1 when it has just the work that it should."""

import math
import time
from collections import deque
from dataclasses import replace
from typing import Any

from ray import serve
from ray.serve.config import AutoscalingContext

from ringtrue_actors.admission import LATE_SECONDS
from ringtrue_actors.store.leases import LoadReport
from ringtrue_services.serve.placement import Resources

PRESSURE = "pressure"

_BUSY_SHARE = 0.6
_OPEN_CALLS_A_DECIDER = 5000
_MOST_GROWTH = 2.0  # what a backlog says of the need is unsure, so it at most doubles the count

# A replica that was killed is soon back. Calls are then late for a while, and not turned away.
_REMEMBERED_SECONDS = 180


def backbone_pressure(busy_share: float, queued_batches: float) -> float:
    return max(busy_share / _BUSY_SHARE, min(_MOST_GROWTH, queued_batches))


def decider_pressure(report: LoadReport, target_load: float, waiting_for_backbones: bool) -> float:
    """Return a decider's pressure. Lag does not count while it is the backbones that are slow."""
    lateness = 0 if waiting_for_backbones else report.lag_seconds / LATE_SECONDS
    return max(
        report.load / target_load,
        report.open_calls / _OPEN_CALLS_A_DECIDER,
        min(_MOST_GROWTH, lateness),
    )


def by_pressure(context: AutoscalingContext) -> tuple[int, dict[str, Any]]:
    reported = (context.aggregated_metrics or {}).get(PRESSURE, {})
    needed = max(1, math.ceil(sum(reported.values())))
    if len(reported) < min(needed, context.target_num_replicas):  # more are on their way
        return context.target_num_replicas, {}
    return needed, {}


def replica_options(
    least: int, most: int | None, at_first: int, shrink_after: float
) -> dict[str, Any]:
    if not most or most <= least:
        return {"num_replicas": least}
    scaling = {
        "min_replicas": least,
        "max_replicas": most,
        "initial_replicas": min(most, max(least, at_first)),
        "look_back_period_s": 15,
        "upscale_delay_s": 5,
        "downscale_delay_s": shrink_after,
        "policy": {"policy_function": f"{__name__}:{by_pressure.__name__}"},
    }
    return {"autoscaling_config": scaling}


class ReplicaCounter:
    def __init__(self, at_full_scale: Resources) -> None:
        self._at_full_scale = at_full_scale
        self._application = serve.get_replica_context().app_name
        self._counts: deque[tuple[float, int, int]] = deque()

    def count(self) -> Resources:
        """Return the most replicas that were lately running. It blocks on Serve's controller."""
        deployments = serve.status().applications[self._application].deployments
        backbones, deciders = (
            deployments[name].replica_states.get("RUNNING", 0)  # type: ignore[call-overload]
            for name in ("backbone", "decider")
        )
        now = time.monotonic()
        self._counts.append((now, backbones, deciders))
        while self._counts[0][0] < now - _REMEMBERED_SECONDS:
            self._counts.popleft()
        _, backbones, deciders = (int(max(1, *each)) for each in zip(*self._counts, strict=True))
        return replace(self._at_full_scale, backbones=backbones, deciders=deciders)
