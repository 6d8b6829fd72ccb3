import numpy as np
import pytest
import torch

from ringtrue.backbones.protocol import BackboneSpec, Scored
from ringtrue.study.bench import Bench, bench, compare
from tests.support.data import model_dir


class Recorder:
    """Scores a prefix by its length, and notes what it was given."""

    spec = BackboneSpec("ruler", "1", steps=(4_000, 8_000, 16_000))

    def __init__(self, gain):
        self.gain = gain
        self.seen = []

    def score(self, requests):
        [request] = requests
        self.seen.append((len(request.prefix), len(request.features)))
        return [Scored(self.gain * len(request.prefix), np.zeros(1, np.float32))]


def test_both_forms_get_one_request_a_step_with_only_the_audio_so_far():
    streaming, plain = Recorder(gain=1), Recorder(gain=1.5)
    result = compare(streaming, plain)
    assert streaming.seen[:3] == [(4_000, 0), (8_000, 1), (16_000, 2)]
    assert plain.seen[-3:] == [(4_000, 0), (8_000, 0), (16_000, 0)]
    assert (result.backbone, result.steps, result.speech_seconds) == ("ruler@1", 3, 1)
    assert result.largest_score_difference == 8_000


def test_the_rates_follow_from_the_times():
    result = Bench(
        "ruler@1",
        3,
        4,
        streaming_seconds=0.5,
        plain_seconds=10,
        largest_score_difference=0,
        whole_window_seconds=0.1,
    )
    assert (result.speedup, result.speech_seconds_per_core_second) == (20, 8)
    assert result.whole_window_speech_seconds_per_core_second == 40


def test_a_real_backbone_agrees_with_its_plain_form_at_every_step():
    threads = torch.get_num_threads()
    result = bench("aasist-l", model_dir())
    assert (result.steps, result.speech_seconds) == (17, pytest.approx(4.0375))
    assert result.largest_score_difference < 1e-4
    assert torch.get_num_threads() == threads
