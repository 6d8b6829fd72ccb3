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
from ringtrue_services.settings import ClusterSettings, ModelSettings, RedisSettings

_QUIET = {"log_level": "WARNING", "enable_access_log": False}
_NAME = "ringtrue"
_TRIPS_A_REPLICA = 2  # one being scored and one on its way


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
        num_replicas=placement.replicas,
        max_ongoing_requests=MAX_MERGED_SECONDS,
        logging_config=_QUIET,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1, "num_gpus": placement.gpus_a_replica},
    )(BackboneReplica).bind(placed)
    decider = serve.deployment(
        name="decider",
        num_replicas=cluster.decider_replicas,
        health_check_period_s=2,
        logging_config=_QUIET,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1},
    )(DeciderReplica).bind(
        backbone,
        _TRIPS_A_REPLICA * placement.replicas,
        store,
        cluster.decider_config(store.namespace),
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
