import numpy as np
import pytest

from ringtrue.audio import g711
from ringtrue.bench.engine import _echo_of, play, unbroken_speech
from ringtrue.engine.session import PartitionTime
from ringtrue.engine.work import run_together
from tests.support.commands import json_lines
from tests.support.data import needs_prompts
from tests.support.engine import Session, always, checksum, chunks_of, detector, speech

pytestmark = needs_prompts


def test_calls_that_are_run_together_get_the_events_that_each_gets_alone():
    calls = [
        chunks_of(speech(12)[n * 7001 :][:48_000], range(4000, 96_000, 4000)) for n in range(5)
    ]
    together = [Session(None) for _ in calls]
    for chunks in zip(*calls, strict=True):
        works = [
            s.session.deliver(c, PartitionTime("0-0", 0))
            for s, c in zip(together, chunks, strict=True)
        ]
        run_together(works, checksum())
    assert [s.events for s in together] == [Session(checksum()).deliver(*c).events for c in calls]


def test_ten_times_the_audio_takes_ten_times_the_scoring_and_no_more_memory():
    def played(seconds):
        backbone = always(0)
        return play(unbroken_speech(()), detector(), backbone, 2, seconds), sum(backbone.lengths)

    (short, first), (_, second), (long, tenth) = map(played, (12, 24, 120))
    assert long.speech_seconds == pytest.approx(240, rel=0.1)
    assert tenth - first == pytest.approx(9 * (second - first), rel=0.15)
    assert long.largest_call_bytes <= 1.3 * short.largest_call_bytes


def test_the_echo_would_be_scored_but_for_its_other_side():
    played = unbroken_speech(())
    echo = _echo_of(played, np.zeros(g711.RATE, np.int16))
    assert play(echo, detector(), always(0), 2, 5, other_side=played).speech_seconds == 0
    assert play(echo, detector(), always(0), 2, 5).speech_seconds > 5


@pytest.mark.long
def test_the_command_measures_every_form_and_the_engine():
    [result] = json_lines("bench", "--backbone", "telephone", "--device", "cpu")
    assert all(result[form] > 0 for form in ("tuned", "plain", "onnx_runtime", "limit"))
    assert 0 < result["engine"]["backbone_share"] < 1
