"""Each protocol hands the engine the very samples that the caller sent."""

import asyncio
import json
import uuid

import numpy as np
import pytest

from loadtest.ports import reserve_port
from ringtrue.audio import g711
from ringtrue.audio.resample import resample
from ringtrue.wire.entry import read_entry
from ringtrue.wire.keys import partition_of
from tests.support import phones
from tests.support.data import needs_prompts
from tests.support.deciders import PARTITIONS, eventually, until_closed
from tests.support.engine import checksum, play, speech

pytestmark = needs_prompts

TOLD = {"event", "revision", "verdict", "reason", "p_spoof", "audio_seconds", "lost_chunks"}


def told(events):
    return [{name: dict(event)[name] for name in TOLD} for event in events]


def expected(samples, **options):
    return told(play(samples, checksum(), **options).events)


def agent():
    return speech(12)[-40_000:]


async def test_twilio_scores_only_the_caller_and_passes_its_parameters_on(
    start, decider, redis, keys
):
    caller, other = (g711.encode(each, "mulaw") for each in (speech(5), agent()))
    await phones.twilio_call(start().url, "CA1", caller, other, queue="cards")
    events = await until_closed(redis, keys)
    assert told(events) == expected(speech(5), encoding="mulaw")
    assert {(e.call_id, e.meta["queue"]) for e in events} == {("CA1", "cards")}


async def test_twilios_gaps_count_as_time_and_are_never_filled(start, decider, redis, keys):
    async with phones.socket_to(start().url, "/v1/twilio") as socket:
        await socket.send(phones.twilio_start("CA1"))
        for n, frame in enumerate(phones.pieces(g711.encode(speech(5), "mulaw"), 160)):
            await socket.send(phones.twilio_media(frame, 20 * n + 7000 * (n > 12) + 500 * (n > 99)))
        await socket.send(phones.twilio_message("stop"))
    closed = told(await until_closed(redis, keys))[-1]
    # The gaps bring on the decision that is due at 10 s, which may be one revision more.
    moved = {"audio_seconds": 12.5, "revision": closed["revision"]}
    assert closed == expected(speech(5), encoding="mulaw")[-1] | moved


async def test_frames_are_joined_and_a_pause_flushes_what_there_is(start, redis, keys):
    async def chunks():
        entries = await redis.xrange(keys.audio(partition_of("call", PARTITIONS)))
        return [read_entry(fields).chunk for _, fields in entries]

    await redis.set(keys.partition_count, PARTITIONS)
    async with phones.socket_to(start().url, "/v1/stream") as socket:
        for frame in (phones.opening(), *[bytes(320)] * 52):
            await socket.send(frame)
        sent = await eventually(chunks, lambda found: sum(len(c.audio) for c in found) == 52 * 320)
    assert len(sent) <= 13
    assert [chunk.seq for chunk in sent] == list(range(len(sent)))


@pytest.mark.parametrize("rate", phones.AUDIOSOCKET_KINDS)
async def test_audiosocket_at_each_rate(start, decider, redis, keys, rate):
    start(audiosocket_port=(port := reserve_port()))
    call, samples = uuid.uuid4(), resample(speech(3), 8000, rate)
    assert (
        await phones.audiosocket_call(port, phones.audiosocket_frames(call, samples, rate)) == b""
    )
    events, wire_rate = await until_closed(redis, keys), min(rate, 48_000)
    assert told(events) == expected(resample(samples, rate, wire_rate), rate=wire_rate)
    assert events[0].call_id == str(call)


async def test_audiosocket_frames_may_be_split_anywhere(start, decider, redis, keys):
    start(audiosocket_port=(port := reserve_port()))
    await phones.audiosocket_call(
        port, phones.audiosocket_frames(uuid.uuid4(), speech(3), 8000), 47
    )
    assert told(await until_closed(redis, keys)) == expected(speech(3))


@pytest.mark.parametrize("size", [321, 1 << 20])
async def test_a_stream_gets_its_events_back_however_it_was_cut(start, decider, size):
    events = await phones.stream_call(start().url, phones.opening(), speech(12).tobytes(), size)
    assert told(events) == expected(speech(12))


@pytest.mark.parametrize(("side", "encoding"), [("left", "pcm16"), ("right", "alaw")])
async def test_of_stereo_only_the_named_side_is_scored(start, decider, side, encoding):
    woven = np.stack([speech(5), agent()][:: 1 if side == "left" else -1], 1).ravel()
    audio = woven.tobytes() if encoding == "pcm16" else g711.encode(woven, encoding)
    first = phones.opening(encoding=encoding, channels=2, side=side)
    events = await phones.stream_call(start().url, first, audio, 333)
    assert told(events) == expected(speech(5), encoding=encoding)


async def test_jambonz_speaks_in_its_own_words(start, decider):
    first = {"sampleRate": 8000, "mixType": "mono", "callSid": "j1", "from": "+15550100"}
    async with phones.socket_to(
        start().url, "/v1/stream", subprotocols=["audio.jambonz.org"]
    ) as socket:
        assert socket.subprotocol == "audio.jambonz.org"
        dtmf = '{"event": "dtmf", "dtmf": "2"}'
        for frame in (json.dumps(first), speech(5).tobytes(), dtmf, '{"event": "end"}'):
            await socket.send(frame)
        events = [json.loads(each) async for each in socket]
    assert told(events) == expected(speech(5))
    assert (events[0]["call_id"], events[0]["meta"]) == ("j1", None)


async def test_two_streams_of_one_call_id_each_get_only_their_own_events(start, decider):
    url, voices = start().url, (speech(5), agent())
    calls = (phones.stream_call(url, phones.opening(), each.tobytes()) for each in voices)
    assert list(map(told, await asyncio.gather(*calls))) == list(map(expected, voices))


async def test_progress_goes_only_to_the_socket_that_asks(start, decider, redis, keys):
    events = await phones.stream_call(
        start().url, phones.opening(progress=True), speech(6).tobytes()
    )
    progress = [event["speech_seconds"] for event in events if event["event"] == "progress"]
    assert len(progress) > 3
    assert progress == sorted(set(progress))
    assert told(each for each in events if each["event"] != "progress") == expected(speech(6))
    assert told(await until_closed(redis, keys)) == expected(speech(6))


async def test_audio_that_overtakes_the_opening_is_heard(start, decider):
    audio = speech(4).tobytes()
    async with phones.socket_to(start().url, "/v1/stream") as socket:
        for frame in (audio[:320], audio[320:640], phones.opening(), audio[640:]):
            await socket.send(frame)
        await socket.send('{"event": "end"}')
        *_, closed = [json.loads(each) async for each in socket]
    assert closed["p_spoof"] == play(speech(4), checksum()).events[-1].p_spoof
