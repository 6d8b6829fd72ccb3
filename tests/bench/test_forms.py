from types import SimpleNamespace

import numpy as np
import pytest

from ringtrue.backbones.protocol import BackboneSpec, Request, Scored
from ringtrue.backbones.registry import load_reference
from ringtrue.bench.baselines import move_to_onnx_runtime, window_multiply_adds
from ringtrue.bench.forms import compared, time_rivals, time_tuned
from ringtrue.bench.replicas import measure_replicas
from ringtrue.errors import RingtrueError
from tests.support.data import model_dir


class Recorder:
    """Scores a prefix by its length, and notes what it was given."""

    spec = BackboneSpec("ruler", "1", steps=(4_000, 8_000, 16_000))

    def __init__(self, gain):
        self.gain = gain
        self.seen = []

    def score(self, requests):
        self.seen += [(len(each.prefix), len(each.features)) for each in requests]
        return [Scored(self.gain * len(each.prefix), np.zeros(1, np.float32)) for each in requests]


def noise(backbone):
    return np.random.default_rng(0).normal(0, 0.1, backbone.spec.window).astype(np.float32)


def test_both_forms_get_one_request_a_step_with_only_the_audio_so_far():
    tuned, plain = Recorder(gain=1), Recorder(gain=1.5)
    result = SimpleNamespace(**compared(time_tuned(tuned, "cpu"), time_rivals(plain, "cpu"), "cpu"))
    assert tuned.seen[:24:8] == [(4_000, 0), (8_000, 1), (16_000, 2)]
    assert plain.seen[1:4] == [(4_000, 0), (8_000, 0), (16_000, 0)]
    assert (result.backbone, result.steps, result.largest_score_difference) == ("ruler@1", 3, 8_000)
    assert (result.limit, result.onnx_runtime) == (None, None)


# AASIST's is the published figure. The other is 6 blocks of 50 × 240 × 512, 25 × 1536 × 512 and
# 25 × 8 × 512² for Whisper, and 70 million for the convolutions, the spectra and the projections.
@pytest.mark.parametrize(("name", "gigamacs"), [("aasist", 9.6), ("telephone", 0.89)])
def test_the_multiply_adds_are_counted(name, gigamacs):
    plain = load_reference(name, model_dir())
    assert window_multiply_adds(plain, noise(plain)) / 1e9 == pytest.approx(gigamacs, rel=0.03)


def test_onnx_runtime_takes_the_work_over_and_gives_the_same_score():
    plain = load_reference("aasist", model_dir())
    [expected] = plain.score([Request(noise(plain))])
    assert move_to_onnx_runtime(plain, noise(plain))
    assert window_multiply_adds(plain, noise(plain)) / 1e9 < 0.3
    assert plain.score([Request(noise(plain))])[0].score == pytest.approx(expected.score, abs=1e-3)


@pytest.mark.long
def test_replicas_are_timed_together_and_a_fault_ends_them_all():
    assert measure_replicas("telephone", None, "cpu", 2, seconds=0.1) > 0
    with pytest.raises(RingtrueError, match="cannot be used"):
        measure_replicas("telephone", None, "cuda:99", 2)
