import subprocess
import sys
from functools import cache

import numpy as np
import onnx
import pytest
import torch

from ringtrue.audio.pcm import to_floats
from ringtrue.audio.resample import resample
from ringtrue.backbones.protocol import Request
from ringtrue.backbones.registry import load_backbone, load_reference
from ringtrue.backbones.telephone.backbone import Telephone
from ringtrue.backbones.telephone.in_onnx_runtime import GRAPHS, InOnnxRuntime
from ringtrue.backbones.telephone.model import DISCRIMINANTS, GUARD_WIDTH, WIDTH
from ringtrue.backbones.telephone.pulses import pulses
from ringtrue.backbones.telephone.source import LINEAR, NAME, shipped_source
from ringtrue.backbones.telephone.spectra import Sound, spectrum
from ringtrue.backbones.telephone.texture import texture
from tests.support.data import model_dir, needs_prompts
from tests.support.engine import speech
from tests.support.plain_texture import plain_texture
from tests.support.resampling import as_released

pytestmark = needs_prompts


@cache
def backbone(name="telephone"):
    return load_backbone(name, model_dir())


@cache
def voice():
    return to_floats(resample(speech(3), 8000))


def score(prefix, name="telephone"):
    return backbone(name).score([Request(prefix)])[0].score


def test_each_block_is_encoded_once_and_the_scores_are_those_of_a_fresh_start(monkeypatch):
    fresh = [score(voice()[:samples]) for samples in backbone().spec.steps]
    encoded, describe = [], Telephone.describe
    monkeypatch.setattr(
        Telephone, "describe", lambda self, b: encoded.append(len(b)) or describe(self, b)
    )
    streamed, features = [], ()
    for samples in backbone().spec.steps:
        [scored] = backbone().score([Request(voice()[:samples], features)])
        streamed.append(scored.score)
        features += (scored.features,)
    assert encoded == [1] * 6
    assert streamed == pytest.approx(fresh, abs=1e-3)
    [again] = backbone().score([Request(voice()[:16_000], features)])
    assert (again.score, len(again.features)) == (pytest.approx(fresh[1], abs=1e-3), 0)


def test_a_score_does_not_depend_on_its_batch_mates():
    prefixes = [voice()[:n] for n in (48_000, 1, 8000, 20_001, 48_000, 7999)]
    together = [each.score for each in backbone().score(list(map(Request, prefixes)))]
    assert together == pytest.approx(list(map(score, prefixes)), abs=1e-3)
    assert backbone().score([]) == []


@pytest.mark.parametrize("gain", [0.001, 30])
def test_it_is_blind_to_level(gain):
    assert score(voice() * np.float32(gain)) == pytest.approx(score(voice()), abs=0.05)


@pytest.mark.parametrize("fill", [[0], [0.5], [1, -1], [1] + [0] * 7999])
def test_what_is_no_sound_at_all_still_gets_a_number(fill):
    assert np.isfinite(score(np.resize(np.float32(fill), 16_000)))


def test_the_linear_model_scores_as_it_did_when_it_was_released():
    """These scores came from the plain form of the features. Tuning must not move them."""
    released = to_floats(as_released(speech(3), 8000))
    found = [score(released[:samples], LINEAR) for samples in (8000, 24_000, 48_000)]
    assert found == pytest.approx([0.534, -1.623, -1.558], abs=0.01)


def test_every_tuned_feature_is_the_plain_one():
    blocks = torch.from_numpy(np.vstack([voice().reshape(6, -1), np.zeros(8000, np.float32)]))
    sound = Sound.of(blocks, 16_000)
    tuned = torch.cat([pulses(sound), texture(sound)], 1)
    torch.testing.assert_close(tuned, plain_texture(blocks), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("offset", [0, 0.16])
def test_digital_silence_is_no_evidence_of_synthesis(offset):
    assert abs(score(np.full(48_000, offset, np.float32))) < 1.5


def test_the_exported_graphs_are_the_model_that_torch_runs():
    """After a change to the model's code, `make graphs` exports them again."""
    with_holes = voice() * (np.arange(len(voice())) % 8000 < 5000)
    requests = [Request(voice()[:8000]), Request(voice()[:48_000]), Request(with_holes[:48_000])]
    pairs = zip(
        backbone().score(requests), load_reference("telephone").score(requests), strict=True
    )
    for exported, plain in pairs:
        assert exported.score == pytest.approx(plain.score, abs=0.1)
        assert exported.novelty == pytest.approx(plain.novelty, rel=0.06)
        by_convolutions = [
            each.features[DISCRIMINANTS : WIDTH - GUARD_WIDTH] for each in (exported, plain)
        ]
        np.testing.assert_allclose(*by_convolutions, atol=0.01)


@pytest.mark.parametrize(("size", "hop"), [(32, 8), (200, 80), (256, 64), (512, 128)])
@pytest.mark.parametrize("center", [False, True])
def test_the_exported_spectrum_is_the_fft(monkeypatch, size, hop, center):
    given = (torch.from_numpy(voice()[:12_000]).view(3, -1), size, hop, size // 2 + 1)
    expected = spectrum(*given, center=center)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close(spectrum(*given, center=center), expected, atol=1e-4, rtol=0)


def test_the_integer_sums_of_a_cpu_without_vnni_cannot_overflow(monkeypatch, tmp_path):
    """Such a CPU adds two products of an unsigned byte and a weight in 16 bits."""
    model = onnx.load(GRAPHS["describe"], load_external_data=False)
    names = [node.input[1] for node in model.graph.node if "Integer" in node.op_type]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    monkeypatch.setitem(GRAPHS, "describe", tmp_path / "with-weights.onnx")
    GRAPHS["describe"].write_bytes(model.SerializeToString())
    session = InOnnxRuntime(shipped_source(NAME).file)._describe
    weights = session.run(names, {"given": voice()[None, :4000]})
    assert len(weights) == 6
    assert 2 * 255 * max(abs(each.astype(int)).max() for each in weights) < 2**15


def test_by_default_it_runs_without_torch_even_beside_a_gpu():
    program = (
        "import ringtrue, sys; from ringtrue.backbones import devices; "
        "devices._GPU_DRIVERS = ['/']; ringtrue.Detector(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
