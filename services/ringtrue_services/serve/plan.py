"""All that the replicas of one application are told."""

from dataclasses import dataclass

from ringtrue.decision.detector import Detector
from ringtrue_services.serve.placement import Placement
from ringtrue_services.settings import ClusterSettings, LogSettings, ModelSettings, RedisSettings


@dataclass(frozen=True)
class Plan:
    store: RedisSettings
    model: ModelSettings
    cluster: ClusterSettings
    log: LogSettings
    placement: Placement
    detector: Detector
