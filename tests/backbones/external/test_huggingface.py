import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from ringtrue.backbones.registry import backbone_spec, find_weights, load_backbone, portable_name
from ringtrue.errors import RingtrueError
from tests.backbones.external.graphs import scores

transformers = pytest.importorskip("transformers")

OPTIONS = "window=2,spoof=fake"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_score_is_the_models_own_whatever_its_batch_mates(network, folder, babble, capfd):
    window = np.tile(babble[:8000], 4)
    with torch.no_grad():
        [[fake, real]] = network(torch.from_numpy((window - window.mean()) / window.std())[None])[0]
    capfd.readouterr()
    first, second = scores(f"hf:{folder},{OPTIONS}", babble[:8000], babble[:32_000])
    assert first == pytest.approx(float(fake - real), abs=1e-4)
    assert first != pytest.approx(second, abs=1e-3)
    assert scores(f"hf:{folder},window=2,spoof=1", babble[:8000]) == pytest.approx(
        [-first], abs=1e-5
    )
    assert capfd.readouterr() == ("", "")


def test_calls_share_a_batch_and_score_as_they_do_alone(folder, babble):
    name, prefixes = (
        f"hf:{folder},{OPTIONS}",
        [babble[:n] * n / 1e4 for n in range(99, 32_000, 6000)],
    )
    assert load_backbone(name, device="cpu").batch_size == 4
    alone = scores(f"{name},batch=1", *prefixes)
    assert scores(name, *prefixes) == pytest.approx(alone, abs=1e-4)
    assert np.ptp(alone) > 0.01


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_near_the_full_one_and_needs_its_own_calibration(folder, babble, dtype):
    full, prefixes = f"hf:{folder},{OPTIONS}", [babble[:n] for n in (8000, 16_000, 32_000)]
    half = portable_name(f"{full},dtype={dtype}")
    assert 1e-5 < np.abs(np.subtract(scores(half, *prefixes), scores(full, *prefixes))).max() < 0.1
    assert load_backbone(half, device="cpu").batch_size == 4
    assert backbone_spec(half) != backbone_spec(full) == backbone_spec(f"{full},dtype=float32")


def test_a_model_that_overflows_in_float16_is_refused(folder):
    weights = folder / "model.safetensors"
    tensors = load_file(weights)
    save_file(tensors | {"projector.weight": 1e6 * tensors["projector.weight"]}, weights)
    load_backbone(f"hf:{folder},{OPTIONS}")
    with pytest.raises(RingtrueError, match="too large for dtype=float16"):
        load_backbone(f"hf:{folder},{OPTIONS},dtype=float16")


@pytest.mark.parametrize("kind", ["WavLM", "Hubert", "Wav2Vec2Conformer", "Data2VecAudio"])
def test_other_architectures_score_as_transformers_does(network, folder, babble, kind):
    sizes = network.config.to_diff_dict() | {"conv_depthwise_kernel_size": 3}
    sizes = {k: v for k, v in sizes.items() if k not in ("model_type", "architectures")}
    sizes["position_embeddings_type"] = "rotary"  # which a conformer keeps from its first run
    torch.manual_seed(0)
    config = getattr(transformers, f"{kind}Config")(**sizes)
    other = getattr(transformers, f"{kind}ForSequenceClassification")(config).eval()
    other.save_pretrained(folder)
    window = babble[:32_000]
    with torch.no_grad():
        [[fake, real]] = other(torch.from_numpy((window - window.mean()) / window.std())[None])[0]
    for dtype, rounding in {"float32": 1e-4, "float16": 0.05}.items():
        found = scores(f"hf:{folder},{OPTIONS},dtype={dtype}", window)
        assert found == pytest.approx([float(fake - real)], abs=rounding)


def test_shards_and_another_rate(network, folder, babble):
    name = f"hf:{folder},{OPTIONS}"
    whole = scores(name, babble[:8000])
    (folder / "model.safetensors").unlink()
    network.save_pretrained(folder, max_shard_size="2KB")
    assert scores(name, babble[:8000]) == pytest.approx(whole)
    edit(folder / "preprocessor_config.json", sampling_rate=8000)
    assert backbone_spec(name).window == 32_000
    assert scores(name, babble[:8000]) != pytest.approx(whole)


def test_the_version_follows_weights_and_reading(folder):
    def version(options=OPTIONS):
        return backbone_spec(f"hf:{folder},{options}").version

    assert version() == version("spoof=0,window=2.0")
    seen = {version(), version("window=2,spoof=real"), version("window=3,spoof=fake")}
    edit(folder / "preprocessor_config.json", do_normalize=False)
    seen.add(version())
    weights = folder / "model.safetensors"
    save_file({name: tensor + 1 for name, tensor in load_file(weights).items()}, weights)
    assert len({*seen, version()}) == 5


def behead(folder):
    weights = folder / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(weights).items() if "classif" not in k}, weights)


def configure(**changes):
    return lambda folder: edit(folder / "config.json", **changes)


def want_own_code(folder):
    (folder / "own.py").write_text("raise SystemExit('remote code ran')")
    code = {"AutoConfig": "own.Config", "AutoModelForAudioClassification": "own.Model"}
    edit(folder / "config.json", model_type="own", auto_map=code)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "No such file"),
        (behead, r"classifier\.bias, so its scores would be random"),
        (want_own_code, "needs code of its own"),
        (configure(id2label={0: "fake", 1: "b", 2: "c"}), "would be random"),
        (configure(id2label={0: "ai", 1: "human"}), r"outputs are 0 \(ai\), 1 \(human\)"),
        (configure(architectures=["Wav2Vec2ForCTC"]), "holds a Wav2Vec2ForCTC"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "config.json").write_text("{"), "config.json is damaged"),
        (lambda f: (f / "preprocessor_config.json").unlink(), "save its feature extractor"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "If it is damaged"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "never loaded"),
    ],
)
def test_a_fault_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(RingtrueError, match=message):
        find_weights(f"hf:{folder},{OPTIONS}")


def test_the_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(RingtrueError, match=r"pip install.*\[hf\]"):
        backbone_spec(f"hf:{folder},{OPTIONS}")


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


def test_a_cached_model_serves_offline_and_from_another_home(folder, hub_cache, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    name, commit = f"hf:lab/detector@v1,{OPTIONS}", "a" * 40
    with pytest.raises(RingtrueError, match="Check the name and the network"):
        backbone_spec(name)

    repository = hub_cache / "models--lab--detector"
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/v1").write_text(commit)
    replica = (
        "import sys; from ringtrue.backbones.external.huggingface import read_source; "
        "print(read_source(sys.argv[1]).spec, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", replica, portable_name(name).removeprefix("hf:")],
        env=os.environ | {"HOME": str(folder), "HF_HUB_OFFLINE": "1"},
        cwd=folder,
        text=True,
    )
    assert printed == f"{backbone_spec(name)} False\n"


@pytest.mark.parametrize(
    ("code", "message"), [("RepoNotFound", "HF_TOKEN"), ("RevisionNotFound", "no revision 'v9'")]
)
def test_what_the_hub_lacks_is_named(hub_cache, monkeypatch, code, message):
    agents = []

    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            agents.append(self.headers["User-Agent"])
            self.send_response(404)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(RingtrueError, match=message):
                backbone_spec(f"hf:lab/unknown@v9,{OPTIONS}")
        finally:
            server.shutdown()
    assert "torch" not in agents[0], "telemetry is on"
