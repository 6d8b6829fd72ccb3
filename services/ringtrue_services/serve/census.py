"""How many replicas there are to count on."""

import time
from collections import deque
from dataclasses import replace

from ray import serve

from ringtrue_services.serve.capacity import Resources

# A replica that was killed is soon back. Calls are then late for a while, and not turned away.
_REMEMBERED_SECONDS = 180


class Census:
    def __init__(self, at_full_scale: Resources) -> None:
        self._at_full_scale = at_full_scale
        self._application = serve.get_replica_context().app_name
        self._counts: deque[tuple[float, int, int]] = deque()

    def take(self) -> Resources:
        """The most that were lately running. It waits for Serve's controller."""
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
