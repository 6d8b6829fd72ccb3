"""The parsers, with no sockets."""

import json
import uuid
from itertools import groupby, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue_services.gateway.protocols import Audio, AudioFormat, Deadline, End, Gap, Start
from ringtrue_services.gateway.protocols.audiosocket import AudioSocketParser
from ringtrue_services.gateway.protocols.plain import PlainParser
from ringtrue_services.gateway.protocols.twilio import TwilioParser
from ringtrue_services.gateway.refusal import MalformedError
from tests.support import phones

CALL = uuid.UUID(int=7)
FRAME = bytes(range(160))
START = Start("CA1", max_silence_seconds=10)
ONE_TRACK, BOTH_TRACKS = ("inbound",), ("inbound", "outbound")


def parse(parser, frames):
    """Return the messages, and then the text of the error if there was one."""
    messages = []
    try:
        for frame in frames:
            for message in parser.parse(frame):
                messages.append(message)
        messages += parser.finish()
    except MalformedError as error:
        messages.append(str(error))
    return messages


def cut(data, points):
    return [data[a:b] for a, b in pairwise([0, *sorted(points), len(data)])]


def joined(messages):
    """Join each run of audio into one message, and drop the deadlines."""
    result = []
    for form, run in groupby(messages, lambda each: isinstance(each, Audio) and each.format):
        if form:
            data, _, other_side = zip(*run, strict=True)
            result.append(Audio(b"".join(data), form, b"".join(other_side)))
        else:
            result += (each for each in run if not isinstance(each, Deadline))
    return result


def test_twilio_yields_the_callers_track_with_what_was_played():
    frames = [
        json.dumps({"event": "connected"}),
        phones.twilio_start("CA1", BOTH_TRACKS, queue="cards"),
        phones.twilio_media(FRAME[::-1], 5, "outbound", 2),
        phones.twilio_media(FRAME, 5, "inbound", 3),
        phones.twilio_message("dtmf", 4, digit="1"),
        phones.twilio_media(FRAME, 27, "inbound", 5),
        phones.twilio_message("stop", 6),
    ]
    audio = Audio(FRAME, AudioFormat("mulaw", 8000))
    assert parse(TwilioParser(), frames) == [
        START._replace(meta={"queue": "cards"}),
        audio._replace(other_side=FRAME[::-1]),
        audio,
        End(),
    ]


@pytest.mark.parametrize(
    ("tracks", "missing", "jump_ms", "gaps"),
    [
        (ONE_TRACK, 0, 100, []),
        (ONE_TRACK, 0, -500, []),
        (ONE_TRACK, 0, 10_000, [Gap(10_000, is_loss=False)]),
        (ONE_TRACK, 0, 60_000, [Gap(60_000, is_loss=True)]),
        (ONE_TRACK, 1, 20, [Gap(20, is_loss=True)]),
        (ONE_TRACK, 3000, 60_000, [Gap(60_000, is_loss=True)]),
        (ONE_TRACK, 3000, 0, [Gap(60_000, is_loss=True)]),
        (BOTH_TRACKS, 1, 20, [Gap(20, is_loss=True)]),
        (BOTH_TRACKS, 6000, 60_000, [Gap(60_000, is_loss=True)]),
        (BOTH_TRACKS, 3000, 2, []),
    ],
)
def test_twilio_tells_loss_from_silence(tracks, missing, jump_ms, gaps):
    frames = [phones.twilio_start("CA1", tracks), phones.twilio_media(FRAME, 1000, number=2)]
    frames += (
        phones.twilio_media(FRAME, 1020 + jump_ms + 20 * n, number=3 + missing + n)
        for n in range(3)
    )
    found = [each for each in parse(TwilioParser(), frames) if isinstance(each, Gap)]
    assert found == [Gap(1000, is_loss=False), *gaps]


def test_twilios_messages_may_be_written_again_by_a_relay():
    media = {"track": "inbound", "chunk": 1, "timestamp": 1000.0, "payload": "//8="}
    written = json.dumps({"media": media, "sequenceNumber": 2, "event": "media"}, indent=2)
    assert parse(TwilioParser(), [phones.twilio_start("CA1"), written.replace("/", r"\/")]) == [
        START,
        Gap(1000, is_loss=False),
        Audio(b"\xff\xff", AudioFormat("mulaw", 8000)),
    ]


def test_a_twilio_stream_that_starts_late_has_lost_nothing():
    frames = [phones.twilio_start("CA1"), phones.twilio_media(FRAME, 60_000, number=2)]
    assert parse(TwilioParser(), frames)[1] == Gap(60_000, is_loss=False)


@pytest.mark.parametrize(("event", "rest"), [("stop", [End()]), ("dtmf", [])])
def test_twilio_reports_a_loss_that_no_audio_follows(event, rest):
    frames = [phones.twilio_start("CA1"), phones.twilio_message(event, 502)]
    assert parse(TwilioParser(), frames) == [START, Gap(10_000, is_loss=True), *rest]


@pytest.mark.parametrize("ending", ["stop", "hang-up", "inbound"])
@pytest.mark.parametrize(
    ("alone_ms", "gaps"),
    [(100, []), (10_000, [Gap(10_000, is_loss=False)]), (60_000, [Gap(60_000, is_loss=True)])],
)
def test_twilio_judges_outbound_audio_alone_the_same_however_it_ends(ending, alone_ms, gaps):
    frames = [phones.twilio_start("CA1", BOTH_TRACKS), phones.twilio_media(FRAME, 0, number=2)]
    for timestamp in range(0, alone_ms + 20, 20):
        frames.append(phones.twilio_media(FRAME, timestamp, "outbound", len(frames) + 1))
    if ending == "inbound":
        frames.append(phones.twilio_media(FRAME, alone_ms + 20, number=len(frames) + 1))
    if ending != "hang-up":
        frames.append(phones.twilio_message("stop", len(frames) + 1))
    if ending == "inbound" and alone_ms == 10_000:
        gaps = [Gap(9500, is_loss=False)]  # the rest is filled, for the sake of its other side
    assert [each for each in parse(TwilioParser(), frames) if isinstance(each, Gap)] == gaps


@settings(max_examples=60)
@given(is_played=st.lists(st.booleans(), min_size=1), lead=st.integers(-9, 50), burst=st.booleans())
def test_twilios_tracks_are_paired_by_their_timestamps_in_any_order(is_played, lead, burst):
    silence = b"\xff" * 160
    played = [bytes([n]) * 160 if is_on else silence for n, is_on in enumerate(is_played)]
    sent = [(n, phones.twilio_media(FRAME, 20 * n)) for n in range(len(played))]
    for n, frame in enumerate(played):
        if frame != silence:
            sent.append(
                (n - lead - burst * (n % 5), phones.twilio_media(frame, 20 * n, "outbound"))
            )
    outbound = iter([frame for _, frame in sent[len(played) :]])
    in_turn = [frame for _, frame in sorted(sent, key=lambda each: each[0])]
    frames = [next(outbound) if "outbound" in frame else frame for frame in in_turn]
    _, *audio = parse(TwilioParser(), [phones.twilio_start("CA1", BOTH_TRACKS), *frames])
    assert [(each.data, each.other_side or silence) for each in audio] == [
        (FRAME, frame) for frame in played
    ]


def test_a_silence_that_twilio_left_out_ends_with_what_was_played_in_it():
    played = [bytes([n]) * 160 for n in range(51)]
    frames = [phones.twilio_media(frame, 20 * n, "outbound") for n, frame in enumerate(played)]
    frames = [phones.twilio_start("CA1", BOTH_TRACKS), *frames, phones.twilio_media(FRAME, 1000)]
    assert joined(parse(TwilioParser(), frames))[1:] == [
        Gap(500, is_loss=False),
        Audio(b"\xff" * 4000 + FRAME, AudioFormat("mulaw", 8000), b"".join(played[25:])),
    ]


def test_audiosocket_ignores_key_presses_and_all_that_follows_a_hang_up():
    frames = [(0x01, CALL.bytes), (0x03, b"5"), (0x12, FRAME), (0x00, b""), (0x47, b"")]
    assert parse(AudioSocketParser(), [b"".join(phones.frame(*each) for each in frames)]) == [
        Start(str(CALL)),
        Audio(FRAME, AudioFormat("pcm16", 16_000)),
        End(),
    ]


@settings(max_examples=150)
@given(
    frames=st.lists(
        st.tuples(
            st.sampled_from([0x10, 0x10, 0x10, 0x18, 0x03, 0x01, 0x00, 0xFF, 0x47]),
            st.binary(max_size=6).map(lambda half: 2 * half) | st.binary(max_size=3),
        )
    ),
    points=st.lists(st.integers(0, 120)),
)
def test_audiosocket_gives_the_same_however_the_bytes_are_cut(frames, points):
    data = b"".join(phones.frame(*each) for each in [(0x01, CALL.bytes), *frames])
    whole = parse(AudioSocketParser(), [data])
    assert whole[0] == Start(str(CALL))
    assert parse(AudioSocketParser(), cut(data, points)) == whole
    assert parse(AudioSocketParser(), phones.pieces(data, 1)) == whole


@settings(max_examples=150)
@given(
    audio=st.binary(min_size=4, max_size=60),
    points=st.lists(st.integers(0, 60)),
    early_frames=st.integers(0, 3),
    encoding=st.sampled_from(["pcm16", "mulaw"]),
    side=st.sampled_from([None, "left", "right"]),
)
def test_a_stream_gives_the_callers_samples_however_the_bytes_are_cut(
    audio, points, early_frames, encoding, side
):
    form, channels = AudioFormat(encoding, 8000), 2 if side else 1
    frames = cut(audio, points)
    frames.insert(early_frames, phones.opening(encoding=encoding, channels=channels, side=side))
    whole = audio[: len(audio) - len(audio) % (form.sample_width * channels)]
    caller = b"".join(phones.pieces(whole, form.sample_width)[side == "right" :: channels])
    other = b"".join(phones.pieces(whole, form.sample_width)[side == "left" :: 2]) if side else b""
    messages = parse(PlainParser(), [*frames, '{"event": "end"}'])
    assert joined(messages) == [Start("call"), Audio(caller, form, other), End()]


def test_audio_before_the_opening_sets_one_deadline():
    [deadline] = parse(PlainParser(), [FRAME, FRAME])
    assert (type(deadline), deadline.seconds) == (Deadline, 1)


def test_jambonz_keeps_only_our_fields_of_its_metadata():
    first = {"callSid": "j1", "sampleRate": 16_000, "mixType": "stereo", "from": "+15550100"}
    first |= {"side": "right", "meta": {"queue": "cards"}}
    assert parse(PlainParser(), [json.dumps(first), b"LLRRllrr"]) == [
        Start("j1", {"queue": "cards"}),
        Audio(b"RRrr", AudioFormat("pcm16", 16_000), b"LLll"),
        End(),
    ]


@pytest.mark.parametrize(
    ("fields", "call_id"),
    [
        ({"parentCallSid": "caller"}, "caller"),
        ({"parentCallSid": None}, "leg"),
        ({"parentCallSid": "caller", "call_id": "own"}, "own"),
    ],
)
def test_jambonz_within_dial_is_named_after_the_callers_leg(fields, call_id):
    first = json.dumps({"callSid": "leg", "sampleRate": 8000} | fields)
    assert parse(PlainParser(), [first])[0] == Start(call_id)


QUERY = {"call_id": "call", "encoding": "pcm16", "sample_rate": "8000"}


@pytest.mark.parametrize("opening_at", [None, 0, 1])
def test_the_query_opens_a_stream_whenever_its_opening_comes_if_at_all(opening_at):
    frames = [b"LLRR", b"llrr"]
    if opening_at is not None:
        frames.insert(opening_at, phones.opening(channels=2, side="right"))
    messages = parse(PlainParser(QUERY | {"channels": "2", "side": "right"}), frames)
    assert joined(messages) == [
        Start("call"),
        Audio(b"RRrr", AudioFormat("pcm16", 8000), b"LLll"),
        End(),
    ]


@pytest.mark.parametrize(
    ("query", "frame", "cause"),
    [
        ({"chanels": "2"}, FRAME, "in the URL, chanels"),
        ({"meta": "{"}, FRAME, "in the URL, meta"),
        ({}, phones.opening(sample_rate=16_000), "differs"),
    ],
)
def test_a_wrong_opening_in_the_query_is_refused(query, frame, cause):
    assert cause in parse(PlainParser(QUERY | query), [frame])[-1]


def test_a_query_that_is_no_whole_opening_is_left_alone():
    parser = PlainParser({"call_id": "for the proxy", "region": "eu"})
    assert parse(parser, [phones.opening()]) == [Start("call"), End()]


def test_nothing_may_follow_the_end_of_a_stream():
    frames = [phones.opening(), '{"event": "end"}', FRAME]
    assert parse(PlainParser(), frames) == [Start("call"), End(), "nothing may follow the end"]
