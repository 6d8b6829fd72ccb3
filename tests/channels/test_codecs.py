import pickle

import numpy as np
import pytest
from scipy.signal import correlate

from ringtrue.audio import g711
from ringtrue.audio.resample import resample
from ringtrue.channels import libraries, parse_channel
from ringtrue.channels.libspeex import FRAME, open_link
from ringtrue.channels.loss import lost_packets
from ringtrue.errors import RingtrueError
from tests.support.data import needs_prompts
from tests.support.files import prompt

pytestmark = needs_prompts

RATE = 16_000


@pytest.fixture(scope="module")
def speech():
    samples = resample(*prompt())
    samples.flags.writeable = False
    return samples


def through(text, samples, seed=0):
    return parse_channel(text).apply(samples, RATE, seed)[0]


def snr(heard, spoken):
    return 10 * np.log10(np.sum(spoken**2.0) / np.sum((heard - spoken.astype(float)) ** 2))


def test_clean_changes_nothing(speech):
    samples, rate = parse_channel("clean").apply(speech, 44_100, 0)
    assert rate == 44_100
    np.testing.assert_array_equal(samples, speech)


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize(
    ("text", "expected_rate"),
    [("mulaw", 8000), ("alaw", 8000), ("speex", 16_000), ("speex+alaw", 8000)],
)
def test_the_output_is_in_time_with_the_input(speech, text, expected_rate, rate):
    sent = resample(speech, RATE, rate)
    heard, heard_rate = parse_channel(text).apply(sent, rate, 0)
    spoken = resample(sent, rate, heard_rate)
    assert (heard.dtype, heard_rate, len(heard)) == (np.int16, expected_rate, len(spoken))
    lag = correlate(heard.astype(float), spoken.astype(float)).argmax() - (len(spoken) - 1)
    # Speex's high-pass filter advances the phase of a voice's pitch a little.
    assert abs(lag) <= (2 if "speex" in text else 0)


@pytest.mark.parametrize("length", [0, 1, FRAME - 1, FRAME, FRAME + 1])
def test_any_length_is_kept(speech, length):
    assert len(through("speex:loss=20%", speech[:length])) == length
    assert len(through("mulaw", speech[:length])) == (length + 1) // 2


@pytest.mark.parametrize("law", ["mulaw", "alaw"])
def test_g711_leaves_only_its_own_levels(speech, law):
    heard = through(law, speech)
    assert np.isin(heard, g711.decode(bytes(range(256)), law)).all()
    assert 35 < snr(heard, resample(speech, RATE, 8000)) < 40


def test_lower_quality_and_more_loss_do_more_harm(speech):
    texts = ["speex:q=10", "speex:q=4", "speex:q=4,loss=10%", "speex:q=4,loss=40%"]
    ratios = [snr(through(text, speech), speech) for text in texts]
    assert (np.diff(ratios) < 0).all()


def test_the_seed_alone_decides_what_is_lost(speech):
    channel = parse_channel("speex:loss=20%")
    first, _ = channel.apply(speech, RATE, 7)
    other, _ = channel.apply(speech, RATE, -7)
    again, _ = pickle.loads(pickle.dumps(channel)).apply(speech, RATE, 7)
    np.testing.assert_array_equal(again, first)
    assert (other != first).any()


def test_a_later_stage_does_not_move_the_losses(speech):
    stepwise = through("mulaw", through("speex:loss=20%", speech))
    np.testing.assert_array_equal(through("speex:loss=20%+mulaw", speech), stepwise)


def test_losses_are_independent_and_as_frequent_as_asked():
    lost = lost_packets(100_000, 20, np.random.default_rng(0))
    assert lost.mean() == pytest.approx(0.2, abs=0.005)
    assert lost[1:][lost[:-1]].mean() == pytest.approx(0.2, abs=0.01)


def test_the_decoder_conceals_a_lost_packet(speech):
    frames = speech[: 100 * FRAME].reshape(-1, FRAME)
    loudest = frames.std(axis=1).argmax()

    def last_frame(lost):
        with open_link(quality=4) as link:
            for frame in frames[:loudest]:
                link.carry(frame, lost=False)
            return link.carry(frames[loudest], lost=lost)

    concealed, received = last_frame(lost=True), last_frame(lost=False)
    assert (concealed != received).any()
    assert concealed[FRAME // 2 :].std() > received.std() / 10


def test_a_missing_library_says_what_to_install():
    with pytest.raises(RingtrueError, match=r"apt install libabsent1` or `brew install absent"):
        libraries.load_library("absent", apt="libabsent1", brew="absent")


def test_a_library_is_found_in_homebrews_folders(tmp_path, monkeypatch):
    (tmp_path / "libbrewed.dylib").symlink_to(np._core._multiarray_umath.__file__)
    monkeypatch.setattr(libraries, "_OTHER_FOLDERS", (tmp_path,))
    assert libraries.load_library("brewed", apt="", brew="").PyInit__multiarray_umath
