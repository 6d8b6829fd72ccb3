import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from examples.own_backbone import my_detector
from ringtrue.backbones.registry import backbone_spec, find_weights, load_backbone, portable_name
from ringtrue.errors import RingtrueError
from tests.backbones.external.graphs import scores
from tests.backbones.external.packages import SOUND, install


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A temporary place for installed packages."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    yield site
    for module in site.glob("*.py"):
        sys.modules.pop(module.stem, None)


def test_the_example_installs_and_scores_as_its_network_does(site, tmp_path, monkeypatch, babble):
    source = shutil.copytree(Path(my_detector.__file__).parent, tmp_path / "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True)
    shutil.unpack_archive(next(source.glob("dist/*.whl")), site, "zip")

    torch.manual_seed(0)
    network, weights = my_detector.Network(), tmp_path / "best, v2.safetensors"
    save_file(network.state_dict(), weights)
    monkeypatch.chdir(tmp_path)
    name = f"my-detector:{weights.name},step=1.25"
    prefixes = [babble[:8000], babble[:32_000] / 10, babble[:100]]
    with torch.no_grad():
        logits = network(torch.tensor(np.float32([np.resize(each, 64_000) for each in prefixes])))
    assert scores(name, *prefixes) == pytest.approx(logits.diff().flatten().tolist(), abs=1e-4)
    assert load_backbone(name, device="cpu").batch_size == 2
    assert find_weights(name) == weights

    spec, portable = backbone_spec(name), portable_name(name)
    monkeypatch.chdir("/")
    assert backbone_spec(portable) == spec
    save_file(my_detector.Network().state_dict(), weights)
    assert backbone_spec(portable).version != spec.version
    with pytest.raises(RingtrueError, match=r"my-detector 1\.0 .*name the weights"):
        backbone_spec("my-detector")


def test_a_package_is_imported_only_when_it_is_named(site):
    install(site, SOUND, "mine")
    backbone_spec("telephone")
    with pytest.raises(RingtrueError, match=r"Choose from: .*, mine[.,]"):
        backbone_spec("min")
    assert "theirs" not in sys.modules
    assert scores("mine", [0.25], [0.5]) == [0.25, 0.5]
    assert [portable_name(name) for name in ("mine", "mine,batch=3")] == ["mine", "mine,batch=3"]


def test_a_package_cannot_take_a_shipped_name(site):
    before = backbone_spec("telephone")
    install(site, SOUND, "telephone", "aasist", "onnx", "telephone@1")
    assert backbone_spec("telephone") == before
    for name in ("onnx", "onnx,step=1", "aasist:x", "telephone,step=1", "telephone@1"):
        with pytest.raises(RingtrueError, match=r"no backbone|names no model"):
            backbone_spec(name)
    assert "theirs" not in sys.modules


def test_two_packages_with_one_name_are_both_refused(site):
    install(site, SOUND, "mine")
    install(site, SOUND, "mine", package="others")
    with pytest.raises(RingtrueError, match=r"others 1\.0 and theirs 1\.0 each offer"):
        backbone_spec("mine")


def test_the_version_follows_the_package_and_its_code(site):
    versions = set()
    for code, version in [(SOUND, "1.0"), (SOUND, "1.1"), (SOUND.replace("max", "mean"), "1.1")]:
        install(site, code, "mine", version=version)
        versions.add(backbone_spec("mine").version)
    assert len(versions) == 3


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import fairseq_2", "cannot be imported .No module named 'fairseq_2'"),
        ("def (", "cannot be imported .invalid syntax"),
        ("", "no attribute 'describe'"),
        ("raise SystemExit(2)", "tried to exit with 2"),
        ("from ringtrue.backbones.registry import register; register('aasist', 0)", "already"),
        ("describe = str", "returned str, not PackagedModel"),
        (SOUND.replace("window=2", "window=64600"), "window must be 0.25 to 30 s"),
        (SOUND.replace("lambda windows: windows.max(axis=1)", "1 / 0"), "cannot load its model"),
        (SOUND.replace(".max(axis=1)", "[:, :2]"), r"\(1, 2\), not one number a window"),
        (SOUND.replace("axis=1)", "axis=1) * float('nan')"), "not numbers"),
    ],
)
def test_a_broken_package_is_named_with_its_fault(site, code, message):
    install(site, code, "mine")
    with pytest.raises(RingtrueError, match=f"'mine' of the package theirs 1.0 .*{message}"):
        find_weights("mine")
