import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from safetensors.numpy import save

from ringtrue.backbones.catalog import backbone_spec, portable_name
from ringtrue.backbones.telephone.head import read_head, write_head
from ringtrue.backbones.telephone.source import read_source
from ringtrue.errors import RingtrueError

SHIPPED = read_source("").head


def test_a_head_reads_back_and_its_version_follows_its_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_head(SHIPPED, tmp_path / "mine")
    head, version = read_head(tmp_path / "mine")
    np.testing.assert_array_equal(head.weights, SHIPPED.weights)
    assert head.about == SHIPPED.about
    assert backbone_spec("telephone:mine").label == f"telephone-own@{version}"
    assert portable_name("telephone:mine") == f"telephone:{tmp_path / 'mine'}"
    write_head(replace(SHIPPED, bias=SHIPPED.bias + 1), tmp_path / "other")
    assert backbone_spec("telephone:other").version != version


def stored(weights=SHIPPED.weights, **about):
    described = json.dumps(asdict(SHIPPED.about) | about)
    return save({"weights": weights, "bias": SHIPPED.bias}, {"ringtrue": described})


@pytest.mark.parametrize(
    "content",
    [
        lambda: b"",
        lambda: stored()[:-100],
        lambda: save({"weights": SHIPPED.weights}),
        lambda: stored(format=2),
        lambda: stored(sources=[asdict(s) | {"spoof": "no"} for s in SHIPPED.about.sources]),
        lambda: stored(features="whisper-base/3"),
        lambda: stored(SHIPPED.weights[:, 1:].copy()),
    ],
)
def test_a_file_that_is_no_head_of_this_version_is_refused(tmp_path, content):
    (tmp_path / "head").write_bytes(content())
    with pytest.raises(RingtrueError, match="ringtrue train"):
        backbone_spec(f"telephone:{tmp_path / 'head'}")


@pytest.mark.parametrize("name", ["missing", "."])
def test_what_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(RingtrueError, match="cannot be read"):
        backbone_spec(f"telephone:{tmp_path / name}")
