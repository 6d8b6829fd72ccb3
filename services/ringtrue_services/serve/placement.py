"""Where the backbones run, and how many."""

import os
from dataclasses import dataclass

_DEFAULT_MAX_CPU_REPLICAS = 4


@dataclass(frozen=True)
class Placement:
    device: str
    replicas: int
    gpus: int

    @classmethod
    def here(cls, device: str, replicas: int | None) -> "Placement":
        import torch

        from ringtrue.backbones.runtime import open_device

        found = open_device(device)
        if found.type != "cuda":
            default = min(os.cpu_count() or 1, _DEFAULT_MAX_CPU_REPLICAS)
            return cls(str(found), replicas or default, gpus=0)
        if found.index is not None:  # a card that the user chose is not Ray's to hand out
            return cls(str(found), replicas or 1, gpus=0)
        gpus = torch.cuda.device_count()
        return cls("cuda", replicas or gpus, gpus)

    @property
    def gpus_a_replica(self) -> float:
        return 1 / -(-self.replicas // self.gpus) if self.gpus else 0
