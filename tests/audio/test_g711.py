import io

import numpy as np
import pytest
import soundfile

from ringtrue.audio import g711

EVERY_CODE = bytes(range(256))
EVERY_SAMPLE = np.arange(-32_768, 32_768).astype(np.int16)

each_law = pytest.mark.parametrize("law", ["mulaw", "alaw"])


@pytest.mark.parametrize(("law", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_every_code_decodes_as_libsndfile_has_it(law, subtype):
    expected, _ = soundfile.read(
        io.BytesIO(EVERY_CODE),
        dtype="int16",
        format="RAW",
        subtype=subtype,
        samplerate=8000,
        channels=1,
    )
    decoded = g711.decode(EVERY_CODE, law)
    assert decoded.dtype == np.int16
    np.testing.assert_array_equal(decoded, expected)


@pytest.mark.parametrize(("law", "codes"), [("mulaw", b"\xff\x80\x00"), ("alaw", b"\xd5\xaa\x2a")])
def test_silence_and_full_scale_get_the_standard_codes(law, codes):
    assert g711.encode(np.array([0, 32_767, -32_768], np.int16), law) == codes


@each_law
def test_every_sample_comes_back_within_half_a_step(law):
    error = g711.decode(g711.encode(EVERY_SAMPLE, law), law) - EVERY_SAMPLE.astype(int)
    assert (np.abs(error) <= 12 + np.abs(EVERY_SAMPLE.astype(int)) / 32).all()


@each_law
def test_a_second_pass_loses_nothing(law):
    once = g711.decode(EVERY_CODE, law)
    np.testing.assert_array_equal(g711.decode(g711.encode(once, law), law), once)


@each_law
def test_empty_and_strided_input(law):
    assert g711.decode(b"", law).shape == (0,)
    assert g711.encode(EVERY_SAMPLE[:0], law) == b""
    assert g711.encode(EVERY_SAMPLE[::3], law) == g711.encode(EVERY_SAMPLE, law)[::3]


def test_changing_a_result_leaves_the_table_alone():
    g711.decode(EVERY_CODE, "mulaw")[:] = 0
    assert g711.decode(b"\x00", "mulaw")[0] == -32_124


@each_law
@pytest.mark.parametrize("count", [0, 1, 160, 20_000])
def test_one_code_repeated_decodes_as_it_does_among_others(law, count):
    for code, sample in enumerate(g711.decode(EVERY_CODE, law)):
        decoded = g711.decode(bytes([code]) * count, law)
        np.testing.assert_array_equal(decoded, np.full(count, sample), strict=True)
