"""`ringtrue up`."""

from ringtrue_services.cli.lifetime import ready, until_interrupted
from ringtrue_services.settings import (
    ClusterSettings,
    DetectorSettings,
    GatewaySettings,
    HttpSettings,
    LogSettings,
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
    gateway: GatewaySettings,
    log: LogSettings,
) -> None:
    """Run the cluster, its gateway and the live page on this machine until interrupted."""
    with until_interrupted(log, "up"):
        from ringtrue_services.local.cluster import local_cluster

        with local_cluster(store, http, model, deciding, cluster, log, gateway) as running:
            ready(output, running.redis, running.http)
