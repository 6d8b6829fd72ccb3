"""Where the replicas run, how many calls they can follow, and what each of them is told."""

from dataclasses import dataclass, replace

from joblib import cpu_count

from ringtrue.backbones.devices import means_cpu
from ringtrue.engine.config import EngineConfig
from ringtrue.settings import ModelSettings
from ringtrue_services.settings import ClusterSettings, LogSettings, RedisSettings

# From docs/capacity.md, with chunks of 20 ms. On a slower core, admission lowers its own limit.
_CALLS_A_CORE_BESIDE_THE_BACKBONE = 200  # the decider, Redis and Ray
_CALLS_A_DECIDER = 250
_HEADROOM = 0.9

_DEFAULT_MAX_CPU_REPLICAS = 4


@dataclass(frozen=True)
class Resources:
    backbones: int
    deciders: int
    cores: float
    on_gpu: bool

    def capacity(self, backbone_speed: float, speech_a_load: float = 1) -> float:
        """Guess the calls followed, if one replica scores `backbone_speed` s of speech a second.

        Silence adds to the load, but costs a backbone nothing.
        """
        core_a_call = 1 / _CALLS_A_CORE_BESIDE_THE_BACKBONE + (not self.on_gpu) / backbone_speed
        limits = (
            self.backbones * backbone_speed / speech_a_load,
            self.deciders * _CALLS_A_DECIDER,
            self.cores / core_a_call,
        )
        return max(1.0, _HEADROOM * min(limits))


@dataclass(frozen=True)
class Placement:
    device: str
    replicas: int
    gpus: int
    cores: int

    @classmethod
    def here(cls, device: str, replicas: int | None) -> "Placement":
        cores = cpu_count()
        on_cpu = cls("cpu", replicas or min(cores, _DEFAULT_MAX_CPU_REPLICAS), 0, cores)
        if means_cpu(device):
            return on_cpu

        import torch

        from ringtrue.backbones.runtime import open_device

        found = open_device(device)
        if found.type != "cuda":
            return replace(on_cpu, device=str(found))
        if found.index is not None:  # a card that the user chose is not Ray's to hand out
            return cls(str(found), replicas or 1, 0, cores)
        gpus = torch.cuda.device_count()
        return cls("cuda", replicas or gpus, gpus, cores)

    @classmethod
    def elsewhere(cls, device: str, cluster: ClusterSettings) -> "Placement":
        """Place replicas on nodes that cannot be inspected. `auto` then means the CPU."""
        device, replicas = "cpu" if device == "auto" else device, cluster.backbone_replicas or 1
        most = cls(device, replicas, 0, 0).resources(cluster)
        gpus = most.backbones if device == "cuda" else 0
        return cls(device, replicas, gpus, most.backbones + most.deciders)

    def resources(self, cluster: ClusterSettings) -> Resources:
        return Resources(
            backbones=max(self.replicas, cluster.max_backbone_replicas or 0),
            deciders=max(cluster.decider_replicas, cluster.max_decider_replicas or 0),
            cores=self.cores,
            on_gpu=self.device != "cpu",
        )

    def gpus_a_replica(self, cluster: ClusterSettings) -> float:
        return 1 / -(-self.resources(cluster).backbones // self.gpus) if self.gpus else 0


@dataclass(frozen=True)
class ReplicaConfig:
    store: RedisSettings
    model: ModelSettings
    cluster: ClusterSettings
    log: LogSettings
    placement: Placement
    engine: EngineConfig
