"""Binds deciders to backbones."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from ray import serve

from ringtrue.errors import RingtrueError
from ringtrue_actors.store.leases import LoadReport
from ringtrue_services.serve.backbone import BackboneReplica
from ringtrue_services.serve.batch_sizes import MOST_MERGED_SECONDS
from ringtrue_services.serve.decider import DeciderReplica
from ringtrue_services.serve.placement import ReplicaConfig
from ringtrue_services.serve.scaling import replica_options

_QUIET = {"log_level": "WARNING", "enable_access_log": False}
_NAME = "ringtrue"


def application(config: ReplicaConfig, others: Sequence[LoadReport] = ()) -> serve.Application:
    """Bind the deployments. In an upgrade they start as large as the cluster of the `others`."""
    backbones = max((each.backbones for each in others), default=0)
    cluster, placement = config.cluster, config.placement
    scaling = partial(replica_options, shrink_after=cluster.shrink_after_seconds)
    backbone = serve.deployment(
        name="backbone",
        **scaling(placement.replicas, cluster.max_backbone_replicas, backbones),
        health_check_period_s=1,
        max_ongoing_requests=MOST_MERGED_SECONDS,
        logging_config=_QUIET,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1, "num_gpus": placement.gpus_a_replica(cluster)},
    )(BackboneReplica).bind(config)
    decider: serve.Application = serve.deployment(
        name="decider",
        **scaling(cluster.decider_replicas, cluster.max_decider_replicas, len(others)),
        health_check_period_s=1,
        logging_config=_QUIET,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1},
    )(DeciderReplica).bind(backbone, config)
    return decider


@contextmanager
def deployed(config: ReplicaConfig) -> Iterator[None]:
    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    serve.start(proxy_location="Disabled", logging_config=_QUIET)
    try:
        serve.run(application(config), name=_NAME, route_prefix=None)
    except RuntimeError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise RingtrueError(f"The replicas did not start ({cause}). See the log above.") from error
    try:
        yield
    finally:
        serve.delete(_NAME)  # lets the deciders hand their partitions over
