"""Any classifier of one window, as a backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.external.framing import Framing
from ringtrue.backbones.external.reading import Reading
from ringtrue.backbones.protocol import BackboneSpec, Request, Scored


@dataclass(frozen=True)
class ExternalBackbone:
    spec: BackboneSpec
    framing: Framing
    reading: Reading
    classify: Callable[[Floats], Floats]
    """One window at a time: nothing says that a stranger's model keeps batch mates apart."""

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        no_features = np.zeros(0, np.float32)
        return [Scored(self._mean_log_odds(request.prefix), no_features) for request in requests]

    def _mean_log_odds(self, prefix: Floats) -> float:
        windows = self.framing.windows(prefix)
        return fmean(self.reading.log_odds(self.classify(window)) for window in windows)
