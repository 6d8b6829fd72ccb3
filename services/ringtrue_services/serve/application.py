"""Binds deciders to backbones."""

from ray import serve

from ringtrue.decision.detector import Detector
from ringtrue_services.serve.backbone import BackboneReplica
from ringtrue_services.serve.decider import DeciderReplica
from ringtrue_services.serve.placement import Placement
from ringtrue_services.settings import ClusterSettings, ModelSettings, RedisSettings

_TRIPS_A_REPLICA = 2  # one being scored and one on its way


def deploy(
    store: RedisSettings,
    model: ModelSettings,
    cluster: ClusterSettings,
    placement: Placement,
    detector: Detector,
) -> None:
    # The device is named, not `auto`, so that a replica without its GPU fails instead of crawling.
    placed = model.model_copy(update={"device": placement.device})
    backbone = serve.deployment(
        name="backbone",
        num_replicas=placement.replicas,
        max_ongoing_requests=_TRIPS_A_REPLICA * cluster.decider_replicas,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1, "num_gpus": placement.gpus_a_replica},
    )(BackboneReplica).bind(placed)
    decider = serve.deployment(
        name="decider",
        num_replicas=cluster.decider_replicas,
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 1},
    )(DeciderReplica).bind(
        backbone,
        _TRIPS_A_REPLICA * placement.replicas,
        store,
        cluster.decider_config(store.namespace),
        detector,
    )
    serve.run(decider, name="ringtrue", route_prefix=None)
