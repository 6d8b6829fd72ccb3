import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import firwin

from ringtrue.audio.polyphase import design
from ringtrue.audio.resample import Resampler, resample
from tests.support.resampling import as_released, by_scipy

RATES = [8000, 11_025, 16_000, 22_050, 44_100, 48_000]


def sine(frequency, rate):
    return 8000 * np.sin(2 * np.pi * frequency * np.arange(rate) / rate)


@pytest.mark.parametrize("rate", RATES)
def test_a_tone_comes_out_as_the_same_tone_with_no_delay(rate):
    output = resample(np.rint(sine(3000, rate)).astype(np.int16), rate)
    np.testing.assert_allclose(output[100:-100], sine(3000, 16_000)[100:-100], atol=2)


def test_what_lies_above_the_new_band_does_not_fold_into_it():
    output = resample(np.rint(sine(9000, 48_000)).astype(np.int16), 48_000)
    assert np.abs(output[100:-100]).max() <= 1


@given(st.sampled_from(RATES) | st.integers(8000, 48_000), st.lists(st.integers(0, 5000)))
def test_any_cuts_give_the_same_samples_from_a_short_tail(rate, cuts):
    samples = np.random.default_rng(0).integers(-20_000, 20_000, 5000, np.int16)
    resampler, pieces = Resampler(rate), []
    for piece in np.split(samples, sorted(cuts)):
        pieces.append(resampler.push(piece))
        assert len(resampler.tail) < 2 * 1300
    joined = np.concatenate([*pieces, resampler.flush()])
    np.testing.assert_array_equal(joined, resample(samples, rate))
    assert len(joined) == pytest.approx(5000 * 16_000 / rate, rel=1e-3, abs=1)


@pytest.mark.parametrize("length", [1, 1217, 20_000])
@pytest.mark.parametrize("target", [8000, 16_000])
@pytest.mark.parametrize("rate", [*RATES, 8009, 47_123])
def test_audio_is_filtered_as_scipy_would(rate, target, length):
    samples = np.random.default_rng(length).integers(-8000, 8000, length, np.int16)
    expected = 32_768 * by_scipy(samples, rate, target, np.float64)
    np.testing.assert_allclose(resample(samples, rate, target), expected, atol=0.5001)


@pytest.mark.parametrize("rate", [50_000, 88_200, 96_000, 192_000])
def test_files_of_high_rates_give_the_samples_that_stored_fingerprints_hash(rate):
    samples = np.random.default_rng(0).integers(-20_000, 20_000, 20_000, np.int16)
    expected = as_released(samples, rate, 48_000)
    np.testing.assert_array_equal(resample(samples, rate, 48_000), expected)


@pytest.mark.parametrize("level", [0, -8, 16, 30_000])
@pytest.mark.parametrize("rate", [8000, 11_025, 48_000])
def test_a_constant_in_chunks_comes_out_as_it_does_whole(rate, level):
    samples, resampler = np.full(6000, level, np.int16), Resampler(rate)
    samples[3000] += 1000
    pieces = [*map(resampler.push, np.split(samples, 200)), resampler.flush()]
    np.testing.assert_array_equal(np.concatenate(pieces), resample(samples, rate))


@pytest.mark.parametrize(
    ("rate", "target"),
    [*((rate, 16_000) for rate in RATES if rate != 16_000), (88_200, 48_000), (96_000, 48_000)],
)
def test_the_filter_is_the_one_that_scipy_designs(rate, target):
    lowpass = design(rate, target)
    taps, up, down = lowpass.taps, lowpass.up, lowpass.down
    expected = up * firwin(len(taps), 0.94 / max(up, down), window=("kaiser", 9.0))
    np.testing.assert_allclose(taps, expected.astype(np.float32), rtol=0, atol=1e-15)
