import json

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringtrue.wire.chunk import MAX_AUDIO_BYTES
from ringtrue.wire.entry import TICK, read_entry

GOOD = {"call_id": "a", "seq": 0, "audio": b"VOICE!", "encoding": "pcm16", "sample_rate": 8000}


def read(without=(), **changes):
    message = {name: value for name, value in (GOOD | changes).items() if name not in without}
    return read_entry({b"msg": msgpack.packb(message)})


def test_optional_fields_may_be_null_and_unknown_ones_are_ignored():
    chunk, rejection = read(stream_id=None, end=None, meta=None, offset_ms=20, trunk="x")
    assert (chunk.audio, chunk.unusable, rejection) == (b"VOICE!", False, None)


def test_an_end_needs_no_audio():
    assert read(without=("audio", "encoding", "sample_rate"), end=True).rejection is None


def test_a_tick_is_neither():
    assert read_entry({b"msg": TICK}) == (None, None)


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        ({"encoding": "opus"}, "bad_field", "'pcm16', 'mulaw' or 'alaw'"),
        ({"sample_rate": 4000}, "bad_field", "sample_rate: Input should be greater"),
        ({"without": ["sample_rate"]}, "bad_field", "sample_rate: is required"),
        ({"without": ["audio"]}, "bad_field", "audio: is required"),
        ({"audio": "VOICE in base64"}, "bad_field", "audio: Input should be a valid bytes"),
        ({"audio": b"VOICE" * MAX_AUDIO_BYTES}, "too_large", "send shorter chunks"),
        ({"meta": {"SECRET": "x" * 5000}}, "bad_field", "at most 4096 bytes"),
        ({"meta": {"SECRET": json.loads("[" * 32 + "]" * 32)}}, "bad_field", "at most 32 deep"),
        ({"meta": {"SECRET": b"bytes"}}, "bad_field", "meta"),
        ({"offset_ms": float("nan")}, "bad_field", "offset_ms"),
        ({"v": 2}, "bad_field", "v: Input should be 1"),
    ],
)
def test_a_bad_chunk_is_rejected_and_its_call_is_told(fault, cause, words):
    chunk, rejection = read(**fault)
    assert (chunk.key, chunk.unusable, chunk.audio) == (("a", None), True, None)
    assert (rejection.cause, rejection.call_id) == (cause, "a")
    assert words in rejection.detail
    assert b"VOICE" not in rejection.pack()
    assert b"SECRET" not in rejection.pack()


@pytest.mark.parametrize(
    "fault",
    [
        {"without": ["seq"]},
        {"without": ["call_id"]},
        {"seq": -1},
        {"stream_id": 5},
        {"call_id": ""},
    ],
)
def test_a_chunk_with_no_place_in_a_call_is_only_rejected(fault):
    chunk, rejection = read(**fault)
    assert (chunk, rejection.cause) == (None, "bad_field")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({b"data": b"x"}, "bad_entry"),
        ({b"msg": b""}, "bad_msgpack"),
        ({b"msg": b'{"call_id": "a"}'}, "bad_msgpack"),
        ({b"msg": msgpack.packb(GOOD)[:-3]}, "bad_msgpack"),
        ({b"msg": b"\x91" * 5000}, "bad_msgpack"),
    ],
)
def test_what_is_not_a_message_is_rejected(fields, cause):
    assert read_entry(fields).rejection.cause == cause


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.binary(), inner),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([*GOOD, "stream_id", "end", "meta", "offset_ms"]), values))
def test_any_values_give_a_chunk_or_a_rejection_that_can_be_stored(changes):
    reading = read(**changes)
    assert [part.pack() for part in reading if part]
