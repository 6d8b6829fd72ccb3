"""Calibrations and heads that the first release wrote still fit the earlier model."""

import json
import shutil

import pytest
import soundfile

from ringtrue.backbones.registry import backbone_spec
from ringtrue.backbones.telephone.source import LINEAR, SHIPPED
from ringtrue.engine.config import choose_model, load_engine
from ringtrue.settings import DetectorSettings, ModelSettings
from tests.support.commands import ringtrue
from tests.support.data import PROMPTS, ROOT, needs_prompts
from tests.support.engine import calibration
from tests.support.resampling import as_released

RELEASED = ROOT / "ringtrue/calibrations" / LINEAR / "harsh.json"


def save(folder, name, backbone):
    text = calibration(name, spec=backbone_spec(backbone)).model_dump_json()
    (folder / f"{name}.json").write_text(text)


@needs_prompts
def test_a_released_calibration_gives_the_released_event_and_says_how_to_move_on(tmp_path):
    mine = shutil.copy(RELEASED, tmp_path / "mine.json")
    call, same_samples = PROMPTS / "demo-echotest.wav", tmp_path / "as-released.wav"
    soundfile.write(same_samples, as_released(*soundfile.read(call, dtype="int16")), 16_000)
    done = ringtrue("detect", same_samples, call, "--calibration", mine, "--json")
    events = map(json.loads, done.stdout.splitlines())
    # This model hears the band above 4 kHz, which holds only the resampler's rounding.
    for event, rounding in zip(events, (1e-4, 0.01), strict=True):
        assert (event["backbone"], event["calibration"]) == (LINEAR, "harsh@aa0e6658")
        assert (event["verdict"], event["speech_seconds"]) == ("deferred", 20.0)
        assert event["p_spoof"] == pytest.approx(0.23318, abs=rounding)
    assert LINEAR in done.stderr
    assert "ringtrue calibrate" in done.stderr


def test_a_released_head_keeps_its_label(tmp_path):
    head = shutil.copy(SHIPPED[LINEAR], tmp_path / "head.safetensors")
    assert backbone_spec(f"telephone:{head}").label == "telephone-own@746cbb51"


@pytest.mark.parametrize(
    ("stored", "chosen", "backbone", "usable"),
    [
        ({}, None, "telephone", {"harsh"}),
        ({"old": LINEAR}, None, LINEAR, {"harsh", "old"}),
        ({"old": LINEAR, "other": "aasist"}, None, LINEAR, {"harsh", "old"}),
        ({"old": LINEAR, "new": "telephone"}, None, "telephone", {"harsh", "new"}),
        ({"old": LINEAR, "new": "telephone"}, "old", LINEAR, {"harsh", "old"}),
        ({"old": LINEAR, "new": "telephone"}, "new", "telephone", {"harsh", "new"}),
    ],
)
def test_a_folder_of_calibrations_selects_the_model(tmp_path, stored, chosen, backbone, usable):
    for name, fitted_for in stored.items():
        save(tmp_path, name, fitted_for)
    deciding = DetectorSettings(calibration=chosen, calibration_dir=tmp_path)
    model = choose_model(ModelSettings(), deciding)
    assert model.backbone == backbone
    assert set(load_engine(deciding, model.backbone).named) == usable
