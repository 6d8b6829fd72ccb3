"""`ringtrue up`."""

import json
import sys
from contextlib import redirect_stdout, suppress
from threading import Event

from ringtrue_services.settings import (
    ClusterSettings,
    DetectorSettings,
    HttpSettings,
    ModelSettings,
    OutputSettings,
    RedisSettings,
)


def up(
    output: OutputSettings,
    store: RedisSettings,
    http: HttpSettings,
    model: ModelSettings,
    deciding: DetectorSettings,
    cluster: ClusterSettings,
) -> None:
    """Run the cluster on this machine until interrupted."""
    from ringtrue_services.local.interrupts import interrupt_once

    interrupt_once()
    stdout = sys.stdout
    with suppress(KeyboardInterrupt), redirect_stdout(sys.stderr):  # Ray prints its log
        from ringtrue.wire.connection import without_secrets
        from ringtrue_services.local.cluster import local_cluster

        with local_cluster(store, http, model, deciding, cluster) as running:
            redis = without_secrets(running.redis)
            ready = {"event": "ready", "redis": redis, "http": running.http}
            line = json.dumps(ready) if output.json_lines else " ".join(ready.values())
            print(line, file=stdout, flush=True)
            Event().wait()
