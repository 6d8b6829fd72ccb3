"""How often a user's model is run, on how many windows, and where."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.parser import parse_model

from ringtrue.backbones.devices import choose_gpu
from ringtrue.backbones.protocol import Request
from ringtrue.backbones.registry import backbone_spec, load_backbone, portable_name
from ringtrue.engine.rule import Rule
from ringtrue.errors import RingtrueError
from tests.backbones.external.graphs import scores

LEVELS = [0.01, 0.9, 0.3, 0.02, 0.5]
PREFIXES = [
    np.full(8000 * (1 + index % 4), level, np.float32) for index, level in enumerate(LEVELS)
]


def write(folder, shape="b, n", heard="Identity(audio)", before=""):
    """A graph whose one logit is the peak of what it hears."""
    model = parse_model(f"""<ir_version: 9, opset_import: ["": 17]>
        toy (float[{shape}] audio) => (float[rows, 1] peak) {{
            {before}
            heard = {heard}
            peak = ReduceMax <axes = [1]> (heard)
        }}""")
    onnx.save(model, folder / "peak.onnx")
    return f"onnx:{folder / 'peak.onnx'},spoof=high,scale=logits"


def scores_and_batches(name):
    backbone, sizes = load_backbone(name, device="cpu"), []

    def counting(windows):
        sizes.append(len(windows))
        return backbone.classify(windows)

    scored = replace(backbone, classify=counting).score(list(map(Request, PREFIXES)))
    return [each.score for each in scored], sizes


@pytest.mark.parametrize(
    ("shape", "options", "batches"),
    [
        ("b, n", "window=2", [4, 1]),
        ("b, n", "window=1", [7]),
        ("b, n", "window=2,batch=16", [5]),
        ("b, n", "window=2,batch=1", [1] * 5),
        ("b, n", "window=30", [1] * 5),
        ("1, n", "window=2,batch=16", [1] * 5),
        ("3, n", "window=2", [3, 2]),
        ("3, n", "window=2,batch=1", [1] * 5),
    ],
)
def test_calls_share_batches_and_keep_their_own_scores(tmp_path, caplog, shape, options, batches):
    found, sizes = scores_and_batches(f"{write(tmp_path, shape)},{options}")
    assert found == pytest.approx(LEVELS)
    assert sizes == batches
    assert not caplog.text


@pytest.mark.parametrize("shape", ["b, n", "3, n"])
@pytest.mark.parametrize(
    ("before", "heard"),
    [
        ("top = ReduceMax(audio)", "Add(audio, top)"),
        ("q, scale, zero = DynamicQuantizeLinear(audio)", "DequantizeLinear(q, scale, zero)"),
    ],
)
def test_a_model_that_mixes_its_batch_is_run_on_each_alone(tmp_path, caplog, shape, before, heard):
    name = f"{write(tmp_path, shape, heard, before)},window=2,batch=3"
    found, sizes = scores_and_batches(name)
    assert sizes == [1] * 5
    assert found == [scores(name, prefix)[0] for prefix in PREFIXES]
    assert "one window at a time" in caplog.text


def test_a_model_that_only_claims_to_take_batches_still_works(tmp_path):
    graph = write(
        tmp_path, "b, n", "Reshape(audio, one)", "one = Constant <value_ints = [1, -1]> ()"
    )
    assert scores_and_batches(f"{graph},window=2") == (pytest.approx(LEVELS), [1] * 5)


def test_scores_that_never_vary_are_no_proof_that_a_batch_is_safe(tmp_path):
    assert (
        scores_and_batches(f"{write(tmp_path, heard='Sub(audio, audio)')},window=2")[1] == [1] * 5
    )


def test_each_window_of_a_batch_is_normalised_by_itself(tmp_path):
    name = f"{write(tmp_path)},window=2,normalize=true"
    square = np.tile([1, -1], 100)
    assert load_backbone(name, device="cpu").batch_size > 1
    assert scores(name, square / 10, square + 5) == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ("window=4", [1.5, 2, 2.5, 3, 3.5, 4]),
        ("window=4,step=1.25s", [1.5, 2.75, 4]),
        ("window=4,step=30", [1.5, 4]),
        ("window=1,step=30", [1.5, 2]),
    ],
)
def test_a_longer_step_leaves_the_rule_at_least_the_two_that_it_needs(tmp_path, options, seconds):
    spec = backbone_spec(f"{write(tmp_path)},{options}")
    assert [step / 16_000 for step in spec.steps if Rule().counts(step)] == seconds


def test_only_another_step_changes_the_version(tmp_path):
    name = f"{write(tmp_path)},window=4"
    assert backbone_spec(f"{name},step=0.5,batch=7") == backbone_spec(name)
    stepped = backbone_spec(f"{name},step=1")
    assert stepped.version != backbone_spec(name).version
    assert backbone_spec(portable_name(f"{name},step=1")) == stepped


@pytest.mark.parametrize("option", ["step=0", "step=0.1", "step=8000", "batch=0", "batch=1.5"])
def test_a_wrong_step_or_batch_is_refused(tmp_path, option):
    with pytest.raises(RingtrueError, match=f"option is wrong .{option.partition('=')[0]}"):
        backbone_spec(f"{write(tmp_path)},window=4,{option}")


def offer(monkeypatch, *providers):
    names = [f"{each}ExecutionProvider" for each in providers]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: names)


def test_without_the_cuda_provider_it_runs_on_the_cpu_and_says_so(tmp_path, monkeypatch, caplog):
    offer(monkeypatch, "CPU")
    backbone = load_backbone(f"{write(tmp_path)},window=2", device="cuda")
    assert backbone.score([Request(PREFIXES[1])])[0].score == pytest.approx(LEVELS[1])
    assert "onnxruntime-gpu" in caplog.text


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_does_not_start_is_refused(tmp_path, monkeypatch):
    offer(monkeypatch, "CUDA", "CPU")
    assert list(map(choose_gpu, ["cpu", "cuda", "cuda:1", "mps"])) == [None, 0, 1, None]
    with pytest.raises(RingtrueError, match="cuda:99"):
        load_backbone(f"{write(tmp_path)},window=2", device="cuda:99")
