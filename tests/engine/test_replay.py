"""The same audio gives the same events, however it is cut and wherever the call is restored."""

from dataclasses import replace

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.audio.resample import resample
from ringtrue.backbones.registry import load_backbone
from ringtrue.engine.checkpoint import UnreadableCheckpointError, pack_checkpoint, unpack_checkpoint
from tests.support.data import model_dir, needs_prompts
from tests.support.engine import (
    SPEC,
    Session,
    always,
    calibration,
    checksum,
    chunks_of,
    detector,
    play,
    silence,
    speech,
)

pytestmark = needs_prompts


@st.composite
def calls(draw):
    pause, seconds = draw(st.sampled_from([0, 0.7, 9])), draw(st.sampled_from([0.6, 2.2, 5.5, 15]))
    rate = draw(st.sampled_from([8000, 16_000, 44_100]))
    samples = resample(np.concatenate([silence(pause), speech(seconds)]), 8000, rate)[-500_000:]
    encoding = draw(st.sampled_from(["pcm16", "mulaw", "alaw"]))
    size = len(samples) * (2 if encoding == "pcm16" else 1)
    cuts = draw(st.lists(st.integers(0, size), min_size=1, max_size=25))
    guarded = detector(default=calibration(intercept=-2, novelty_limit=1, durations=[1.1]))
    deciding = draw(st.sampled_from([detector("safe"), detector("paper"), guarded]))
    return samples, deciding, {"rate": rate, "encoding": encoding}, cuts


@settings(max_examples=40)
@given(calls())
def test_any_chunking_gives_the_same_events(call):
    samples, deciding, form, cuts = call
    whole = play(samples, checksum(), deciding, cuts=[], **form)
    assert play(samples, checksum(), deciding, cuts=cuts, **form).events == whole.events


@settings(max_examples=40)
@given(calls())
def test_a_restore_at_every_chunk_boundary_gives_the_same_events(call):
    samples, deciding, form, cuts = call
    *chunks, last = chunks_of(samples, cuts=cuts, meta={"agent": 7}, **form)
    restored = Session(checksum(), deciding)
    for chunk in chunks:
        restored.deliver(chunk).restore(deciding)
    assert (
        restored.deliver(last).events == Session(checksum(), deciding).deliver(*chunks, last).events
    )


@pytest.mark.parametrize(("rate", "encoding"), [(8000, "mulaw"), (8000, "alaw"), (22_050, "pcm16")])
def test_the_shortcuts_for_digital_silence_change_no_event(rate, encoding):
    """Short chunks take them, and a call that comes whole does not."""
    words, pause = speech(2.2), silence(3.1)
    samples = resample(np.concatenate([pause, words, pause, words // 30, pause, words]), 8000, rate)
    form, deciding = {"rate": rate, "encoding": encoding, "progress": True}, detector()
    *chunks, last = chunks_of(samples, **form)
    restored = Session(checksum(), deciding)
    for chunk in chunks:
        restored.deliver(chunk).restore(deciding)
    whole = play(samples, checksum(), deciding, cuts=[], **form).events
    assert restored.deliver(last).events == whole
    assert whole[-1].speech_seconds >= 3


def test_twenty_millisecond_chunks_give_the_same_events():
    chunked = play(speech(6), checksum(), encoding="mulaw", cuts=range(160, 48_000, 160))
    assert chunked.events == play(speech(6), checksum(), encoding="mulaw", cuts=[]).events


def test_a_real_backbone_scores_the_same_after_its_features_are_lost():
    backbone = load_backbone("aasist-l", model_dir())
    deciding = detector(spec=backbone.spec, default=calibration(spec=backbone.spec, slope=0.1))
    first, second = chunks_of(speech(6), cuts=[48_000])
    restored = Session(backbone, deciding).deliver(first).restore(deciding).deliver(second)
    undisturbed = Session(backbone, deciding).deliver(first, second)
    assert restored.events[-1].speech_seconds == 4.037
    assert restored.events[-1].p_spoof == pytest.approx(undisturbed.events[-1].p_spoof, abs=1e-4)


def checkpoint_sizes(samples, backbone):
    call = Session(backbone)
    chunks = chunks_of(samples, end=False)
    return [len(pack_checkpoint(call.deliver(chunk).session.open)) for chunk in chunks]


def test_a_checkpoint_is_bounded_however_long_the_call():
    sizes = checkpoint_sizes(np.concatenate([silence(10), np.tile(speech(20), 4)]), always(0))
    assert 100_000 < max(sizes) < 2 * SPEC.window + 40_000


def test_a_checkpoint_holds_no_voice_once_the_call_is_spoof():
    assert checkpoint_sizes(speech(6), always(9))[-1] < 1500


class TestUnderAnotherDetector:
    OTHER = detector(spec=replace(SPEC, version="other"))

    def restored(self, score, seconds_before, seconds_after):
        cut = round(seconds_before * 16_000)
        first, second = chunks_of(speech(seconds_before + seconds_after), cuts=[cut])
        call = Session(always(score)).deliver(first).restore(self.OTHER)
        call.backbone = always(0)
        return call.deliver(second).events[-1]

    def test_a_spoof_stands_and_names_the_model_that_found_it(self):
        closed = self.restored(9, 4, 6)
        assert (closed.verdict, closed.backbone) == ("spoof", SPEC.label)

    def test_a_bonafide_must_be_earned_again(self):
        closed = self.restored(-9, 4, 6)
        assert (closed.reason, closed.backbone) == ("uncertain", "aasist@other")

    def test_a_call_that_ends_there_says_why_it_is_deferred(self):
        assert self.restored(-9, 5.5, 0).reason == "model_changed"

    def test_a_bonafide_is_withdrawn_at_once(self):
        call = Session(always(-9)).deliver(*chunks_of(speech(5), end=False)).restore(self.OTHER)
        assert [reason for _, _, reason in call.story] == ["confident", "model_changed"]

    def test_speech_that_waited_for_its_window_is_scored(self):
        first, second = chunks_of(speech(8), cuts=[124_000])
        call = Session(always(-9)).deliver(first).restore(self.OTHER)
        call.backbone = always(9)
        assert call.deliver(second).events[-1].verdict == "spoof"

    def test_behind_another_gate_that_speech_is_lost_and_the_call_is_not_cleared(self):
        first, second = chunks_of(speech(15), cuts=[124_000])
        call = Session(always(-9)).deliver(first).restore(detector("paper")).deliver(second)
        assert call.story[-1] == ("closed", "deferred", "model_changed")


@pytest.mark.parametrize("packed", [b"", b"\xc1", *(msgpack.packb([n, None, {}]) for n in (1, 2))])
def test_a_damaged_or_later_checkpoint_is_refused(packed):
    with pytest.raises(UnreadableCheckpointError):
        unpack_checkpoint(packed)
