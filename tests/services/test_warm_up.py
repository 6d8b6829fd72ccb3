import time

import numpy as np
import pytest

from ringtrue.backbones.protocol import BackboneSpec, Scored
from ringtrue_services.serve.backbone import _warm_up


class SlowAtFirst:
    """Takes 10 ms for a window of 3 s, but 30 ms the first four times."""

    spec = BackboneSpec("slow-at-first", "1", (48_000,))
    seconds, runs = 0.0, 0

    def score(self, requests):
        self.runs += 1
        self.seconds += 0.03 if self.runs <= 4 else 0.01
        return [Scored(0.0, np.zeros(0, np.float32)) for _ in requests]


def test_a_replica_reports_its_speed_once_warm(monkeypatch):
    backbone = SlowAtFirst()
    monkeypatch.setattr(time, "thread_time", lambda: backbone.seconds)
    assert _warm_up(backbone, "cpu") == pytest.approx(300)
