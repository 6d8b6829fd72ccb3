"""Where the backbones run, and how many."""

from dataclasses import dataclass

from joblib import cpu_count

from ringtrue_services.serve.capacity import Resources
from ringtrue_services.settings import ClusterSettings

_DEFAULT_MAX_CPU_REPLICAS = 4


@dataclass(frozen=True)
class Placement:
    device: str
    replicas: int
    gpus: int
    cores: int

    @classmethod
    def here(cls, device: str, replicas: int | None) -> "Placement":
        import torch

        from ringtrue.backbones.runtime import open_device

        found, cores = open_device(device), cpu_count()
        if found.type != "cuda":
            return cls(str(found), replicas or min(cores, _DEFAULT_MAX_CPU_REPLICAS), 0, cores)
        if found.index is not None:  # a card that the user chose is not Ray's to hand out
            return cls(str(found), replicas or 1, 0, cores)
        gpus = torch.cuda.device_count()
        return cls("cuda", replicas or gpus, gpus, cores)

    @classmethod
    def elsewhere(cls, device: str, cluster: ClusterSettings) -> "Placement":
        """On nodes that cannot be looked at: `auto` is the CPU, and each replica has a core."""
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
