"""A first guess at how many always-speaking calls a cluster follows. The load test measures it."""

from dataclasses import dataclass

# All but the backbone, on the cores that docs/capacity.md names: the gate, Redis and Ray.
_CALLS_A_CORE_BESIDE_THE_BACKBONE = 100
_CALLS_A_DECIDER = 100
_HEADROOM = 0.9


@dataclass(frozen=True)
class Resources:
    backbones: int
    deciders: int
    cores: float
    on_gpu: bool

    def capacity(self, backbone_speed: float, speech_a_load: float = 1) -> float:
        """`backbone_speed` is the seconds of speech that one replica scores in a second.

        Silence adds to the load, but costs a backbone nothing.
        """
        core_a_call = 1 / _CALLS_A_CORE_BESIDE_THE_BACKBONE + (not self.on_gpu) / backbone_speed
        limits = (
            self.backbones * backbone_speed / speech_a_load,
            self.deciders * _CALLS_A_DECIDER,
            self.cores / core_a_call,
        )
        return max(1.0, _HEADROOM * min(limits))
