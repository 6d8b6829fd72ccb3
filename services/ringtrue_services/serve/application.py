"""Binds deciders to backbones."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ray import serve

from ringtrue.decision.detector import Detector
from ringtrue.errors import RingtrueError
from ringtrue_services.serve.backbone import MAX_MERGED_SECONDS, BackboneReplica
from ringtrue_services.serve.decider import DeciderReplica
from ringtrue_services.serve.placement import Placement
from ringtrue_services.serve.scaling import replica_options
from ringtrue_services.settings import ClusterSettings, ModelSettings, RedisSettings

_QUIET = {"log_level": "WARNING", "enable_access_log": False}
_NAME = "ringtrue"


@contextmanager
def deployed(
    store: RedisSettings,
    model: ModelSettings,
    cluster: ClusterSettings,
    placement: Placement,
    detector: Detector,
) -> Iterator[None]:
    # The device is named, not `auto`, so that a replica without its GPU fails instead of crawling.
    placed = model.model_copy(update={"device": placement.device})
    backbone = serve.deployment(
        name="backbone",
        **replica_options(placement.replicas, cluster.max_backbone_replicas),
        health_check_period_s=1,
        max_ongoing_requests=MAX_MERGED_SECONDS,
        logging_config=_QUIET,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1, "num_gpus": placement.gpus_a_replica(cluster)},
    )(BackboneReplica).bind(placed)
    decider = serve.deployment(
        name="decider",
        **replica_options(cluster.decider_replicas, cluster.max_decider_replicas),
        health_check_period_s=1,
        logging_config=_QUIET,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1},
    )(DeciderReplica).bind(
        backbone,
        placement.resources(cluster),
        store,
        cluster,
        detector,
    )
    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    serve.start(proxy_location="Disabled", logging_config=_QUIET)
    try:
        serve.run(decider, name=_NAME, route_prefix=None)
    except RuntimeError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise RingtrueError(f"The replicas did not start ({cause}). See the log above.") from error
    try:
        yield
    finally:
        serve.delete(_NAME)  # lets the deciders hand their partitions over
