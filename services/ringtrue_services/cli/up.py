"""`ringtrue up`."""

from contextlib import suppress
from threading import Event

from ringtrue_services.cli.output import out, print_json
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
    with suppress(KeyboardInterrupt):
        from ringtrue.wire.connection import without_secrets
        from ringtrue_services.local.cluster import local_cluster

        with local_cluster(store, http, model, deciding, cluster) as running:
            redis = without_secrets(running.redis)
            if output.json_lines:
                print_json({"event": "ready", "redis": redis, "http": running.http})
            else:
                out.print(f"ready {redis} {running.http}", soft_wrap=True)
            Event().wait()
