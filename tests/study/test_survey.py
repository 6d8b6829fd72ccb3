import pytest

from ringtrue.errors import RingtrueError
from ringtrue.study.runner import Runner, local_pool
from ringtrue.study.survey import survey
from tests.support.data import needs_prompts
from tests.support.engine import speech
from tests.support.files import write_clip

pytestmark = needs_prompts


@pytest.fixture
def data(tmp_path):
    for label, seconds in (("real", 1), ("fake", 2)):
        (tmp_path / "data" / label).mkdir(parents=True)
        write_clip(tmp_path / "data" / label, speech(seconds), 8000)
    return tmp_path / "data"


def surveyed(data):
    return survey([data], Runner(data.parent / "cache", local_pool(1)))


def test_a_lossless_copy_counts_once_and_cannot_have_the_other_label(data):
    write_clip(data / "real", speech(1), 8000, "pcm16.flac")
    assert len(surveyed(data).clips) == 2
    write_clip(data / "fake", speech(1), 8000, "float.wav")
    with pytest.raises(RingtrueError, match="opposite labels"):
        surveyed(data)


def test_every_broken_file_is_listed_though_they_are_alike(data):
    broken = {data / name for name in ("real/a.wav", "real/b.wav", "fake/c.wav")}
    for path in broken:
        path.write_bytes(b"RIFF")
    assert surveyed(data).unreadable.keys() == broken
