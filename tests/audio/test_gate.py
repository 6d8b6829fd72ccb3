import numpy as np
import pytest

from ringtrue.audio import frontend, g711
from ringtrue.audio.frontend import LEVEL_SPAN, AudioFrontend, SpeechGate, levelled
from ringtrue.audio.pcm import to_floats
from ringtrue.audio.vad import VadRequest, run_vad
from ringtrue.engine.rule import Gate
from ringtrue.engine.stream import new_frontend
from tests.support.data import needs_prompts
from tests.support.engine import silence, speech
from tests.support.sounds import RATE, hold_music

pytestmark = needs_prompts


def speech_seconds(samples):
    return sum(map(len, AudioFrontend(SpeechGate()).speech_of([samples], RATE))) / 16_000


def test_speech_passes_and_pauses_do_not():
    voice = speech(3)
    alone = speech_seconds(voice)
    assert 2.3 < alone <= 3
    paused = np.concatenate([silence(2), voice, silence(4), voice, silence(1)])
    assert speech_seconds(paused) == pytest.approx(2 * alone, rel=0.1)


def test_quiet_speech_passes():
    assert speech_seconds(speech(5) // 10) == pytest.approx(speech_seconds(speech(5)), rel=0.1)


def test_no_stretch_of_hold_music_passes():
    # The VAD wavers most just after it starts, so each stretch gets a fresh one.
    starts = [(tune, at) for tune in hold_music() for at in range(0, len(tune), 7 * RATE)]
    assert len(starts) > 100
    assert sum(speech_seconds(tune[at : at + 7 * RATE]) for tune, at in starts) == 0


def test_the_level_ignores_the_gain_and_what_comes_later():
    voice = to_floats(speech(6))
    np.testing.assert_allclose(levelled(voice / 10), levelled(voice), atol=1e-6)
    np.testing.assert_array_equal(levelled(voice)[:LEVEL_SPAN], levelled(voice[:LEVEL_SPAN]))
    assert not levelled(voice * 0).any()


@pytest.mark.parametrize("encoding", ["mulaw", "alaw"])
def test_the_vad_hears_only_the_first_second_of_digital_silence(encoding):
    hush = g711.decode(g711.encode(silence(60), encoding), encoding)
    asked = 0
    for each in AudioFrontend(SpeechGate()).push(hush, RATE):
        if isinstance(each, VadRequest):
            run_vad([each])
            asked += len(each.frames)
    assert asked == 32
    assert speech_seconds(np.concatenate([hush, speech(3)])) == pytest.approx(
        speech_seconds(speech(3)), rel=0.1
    )


@pytest.mark.parametrize("seconds", [1.9, 2.1, 2.3, 5])
def test_skipping_a_long_silence_changes_nothing_that_is_heard(monkeypatch, seconds):
    loud, faint, pause = speech(1.5), speech(1.5) // 30, silence(seconds)
    call = np.concatenate([pause, loud, pause, faint, pause, loud, pause])

    def heard():
        listener, found = new_frontend(Gate.SPEECH), []
        for chunk in np.array_split(call, len(call) // 800):
            for each in listener.push(chunk, RATE):
                if isinstance(each, VadRequest):
                    run_vad([each])
                else:
                    found.append((listener.heard, each.speech.tobytes(), each.unjudged))
        return found

    skipped = heard()
    monkeypatch.setattr(frontend, "_SILENT_BLOCKS_FILTERED", len(call))
    assert skipped == heard()
    assert any(speech for _, speech, _ in skipped)
    assert any(unjudged for *_, unjudged in skipped)
