import asyncio
import json
import uuid
from contextlib import ExitStack, suppress
from itertools import cycle
from socket import SO_SNDBUF, SOL_SOCKET
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus

from loadtest.ports import reserve_port
from ringtrue.audio import g711
from ringtrue.wire.connection import connect_async
from ringtrue_services.gateway import pauses, publisher, websocket
from ringtrue_services.local import bounded_http
from ringtrue_services.local.redis_server import private_redis
from tests.support import phones
from tests.support.data import needs_prompts
from tests.support.deciders import deciding, events, eventually, until_closed
from tests.support.engine import always, checksum, play, silence, speech

pytestmark = needs_prompts

START = phones.twilio_start("CA1")
MEDIA = phones.twilio_media(b"\xff" * 160, 0)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """These callers speak in one burst, and then wait for longer than a live one may."""
    monkeypatch.setattr(pauses, "PATIENCE_SECONDS", 100)


@pytest.fixture
async def clearing(redis, keys):
    async with deciding(redis, keys, always(-9)):
        yield


async def open_connections(url):
    _, text = await phones.get(url + "/metrics")
    name = "ringtrue_gateway_open_connections"
    return sum(float(line.split()[1]) for line in text.splitlines() if line.startswith(name))


async def cleared_call(socket):
    await socket.send(phones.opening())
    await socket.send(speech(4).tobytes())
    assert json.loads(await socket.recv())["verdict"] == "bonafide"


MALFORMED = {
    "not JSON": ("stream", ["{"], "Invalid JSON"),
    "audio first": ("stream", [b"\0\0"], "text frame"),
    "much audio first": ("stream", [bytes(70_000)], "text frame"),
    "no rate": ("stream", ['{"call_id": "a", "encoding": "pcm16"}'], "sample_rate"),
    "a typo": ("stream", [phones.opening(chanels=2)], "chanels"),
    "stereo with no side": ("stream", [phones.opening(channels=2)], "side"),
    "two voices in one": ("stream", ['{"callSid": "a", "mixType": "mixed"}'], "mixType"),
    "a long id": ("stream", [phones.opening("x" * 257)], "call_id"),
    "much meta": ("stream", [phones.opening(meta={"a": "x" * 5000})], "meta"),
    "a vast number": ("stream", [phones.opening(meta={"a": 1 << 70})], "meta"),
    "a second opening": ("stream", [phones.opening()] * 2, "event"),
    "media first": ("twilio", [MEDIA], "start"),
    "two starts": ("twilio", [START, START], "start"),
    "only the agent": ("twilio", [phones.twilio_start("CA1", ["outbound"])], "inbound_track"),
    "another codec": ("twilio", [START.replace("x-mulaw", "x-alaw")], "audio/x-mulaw"),
    "not base64": ("twilio", [START, MEDIA.replace("////", "/ !/")], "base64"),
    "a third track": ("twilio", [START, MEDIA.replace("inbound", "secret")], "inbound or"),
    "no time": ("twilio", [START, phones.twilio_media(b"", "nan")], "timestamp"),
    "deep nesting": ("twilio", ['{"a":' + "[" * 100_000], "recursion"),
    "binary": ("twilio", [START, MEDIA.encode()], "text frame"),
    "an array": ("twilio", ["[]"], "object"),
    "a jump of years": ("twilio", [START, phones.twilio_media(b"", 0, number=1 << 31)], "jumps"),
}


async def test_a_malformed_frame_closes_that_socket_with_the_cause(start, decider):
    url = start().url
    async with phones.socket_to(url, "/v1/stream") as neighbour:
        await neighbour.send(phones.opening("neighbour"))
        for name, (path, frames, cause) in MALFORMED.items():
            async with phones.socket_to(url, f"/v1/{path}") as socket:
                for frame in frames:
                    await socket.send(frame)
                await socket.wait_closed()
            assert socket.close_code == 1008, name
            assert cause in socket.close_reason, name
            assert "secret" not in socket.close_reason, name
        await neighbour.send(speech(4).tobytes())
        await neighbour.send('{"event": "end"}')
        *_, closed = [json.loads(each) async for each in neighbour]
    assert closed["p_spoof"] == play(speech(4), checksum()).events[-1].p_spoof


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"GET / HTTP/1.1\r\n", b"no frame of kind 0x47"),
        (phones.frame(0x10, bytes(320)), b"UUID"),
        (phones.frame(0x01, bytes(15)), b"UUID"),
        (phones.frame(0x01, bytes(16)) + phones.frame(0x10, bytes(3)), b"16-bit"),
    ],
)
async def test_a_malformed_audiosocket_frame_gets_an_error_frame(start, decider, data, cause):
    start(audiosocket_port=(port := reserve_port()))
    answer = await phones.audiosocket_call(port, data)
    assert (answer[0], cause in answer) == (0xFF, True)


CUTS = {  # each as bytes on the wire: a kind, a length, a mask of zeros, and the payload
    "bad JSON": (b"\x81\x81\0\0\0\0{", 1008, "malformed"),
    "no such opcode": (b"\x83\x80\0\0\0\0", 1002, "malformed"),
    "not UTF-8": (b"\x81\x81\0\0\0\0\xff", 1007, "malformed"),
    "too large": (b"\x82\xff" + ((1 << 20) + 1).to_bytes(8) + bytes(4), 1009, "too_large"),
    "idle": (b"", 1008, "idle"),
}


@pytest.mark.parametrize("cut", CUTS)
async def test_a_call_that_the_gateway_cuts_off_does_not_stay_cleared(
    start, clearing, redis, keys, cut
):
    data, code, cause = CUTS[cut]
    url = start(socket_idle_seconds=5 if cut == "idle" else 60).url
    async with phones.socket_to(url, "/v1/stream") as socket:
        await cleared_call(socket)
        socket.transport.write(data)
        if code == 1008:  # the others are closed by the web server, at once
            assert json.loads(await socket.recv())["reason"] == "bad_audio"
        await socket.wait_closed()
    closed = (await until_closed(redis, keys))[-1]
    assert (socket.close_code, closed.verdict, closed.reason) == (code, "deferred", "bad_audio")
    assert f'{{cause="{cause}",protocol="stream"}} 1.0' in (await phones.get(url + "/metrics"))[1]


async def test_a_frame_of_the_largest_size_is_heard_whole_or_in_fragments(start, decider):
    async with phones.socket_to(start().url, "/v1/stream") as socket:
        await socket.send(phones.opening(sample_rate=48_000))
        await socket.send(bytes(1 << 20))
        await socket.send([bytes(1 << 19)] * 2)
        await (await socket.ping())
        await socket.send('{"event": "end"}')
        *_, closed = [json.loads(each) async for each in socket]
    assert closed["audio_seconds"] == pytest.approx((1 << 20) / 48_000, abs=0.01)


UPGRADE = (
    "GET {} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {}\r\n{}\r\n"
)
KEY = "A" * 22 + "=="


@pytest.mark.parametrize(
    ("target", "key", "header", "status"),
    [
        ("/v1/nothing?token=secret", KEY, "", b"403"),
        ("/v1/stream?token=secret", KEY, "Origin: http://elsewhere\r\n", b"403"),
        ("/v1/stream?token=secret", "short", "", b"400"),
        ("/v1/stream?token=secret", "é" * 24, "", b"400"),
        ("/v1/stream?token=secret&" + "a" * 17_000, KEY, "", b"400"),
        ("http://xn--a/v1/stream?token=secret", KEY, "Connection: Upgrade, close\r\n", b"404"),
    ],
    ids=["no such path", "refused", "a bad key", "no ASCII key", "a long address", "a bad host"],
)
async def test_a_failed_handshake_is_answered_and_closed_and_its_token_is_not_logged(
    start, caplog, target, key, header, status
):
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(start().url).port)
    writer.write(UPGRADE.format(target, key, header).encode())
    assert (await asyncio.wait_for(reader.read(), 10)).split()[1] == status
    writer.close()
    assert "secret" not in caplog.text
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("method", "header", "status"),
    [
        ("GET", "User-Agent: a phone system\r\nUser-Agent: a proxy\r\n", b"101"),
        ("GET", "Content-Type: text/plain\r\n" * 2 + "Content-Encoding: br\r\n", b"101"),
        ("POST", "", b"404"),
    ],
)
async def test_a_handshake_is_a_get_whatever_else_it_says(start, method, header, status):
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(start().url).port)
    writer.write(UPGRADE.replace("GET", method).format("/v1/stream", KEY, header).encode())
    assert (await reader.readline()).split()[1] == status
    writer.close()


@pytest.mark.parametrize(
    ("lost_frames", "frames_after", "outcome"),
    [
        ([range(200, 3200)], 50, ("deferred", "bad_audio", 60, 65)),
        ([range(200, 3200)], 0, ("deferred", "bad_audio", 60, 64)),
        ([range(n, n + 19) for n in range(200, 400, 20)], 1, ("deferred", "bad_audio", 3.8, 8)),
        ([range(200, 250)], 50, ("bonafide", "confident", 1, 6)),
        ([range(n, n + 1) for n in range(200, 230, 6)], 50, ("bonafide", "confident", 0.1, 5.5)),
    ],
    ids=["a minute", "the last minute", "19 frames in 20", "a second", "five single frames"],
)
async def test_what_twilio_loses_is_counted_and_a_long_loss_is_never_cleared(
    start, clearing, redis, keys, lost_frames, frames_after, outcome
):
    frames = cycle(phones.pieces(g711.encode(speech(5), "mulaw"), 160))
    total = lost_frames[-1].stop + frames_after
    async with phones.socket_to(start().url, "/v1/twilio") as socket:
        await socket.send(START)
        for n in range(total):
            if not any(n in lost for lost in lost_frames):
                await socket.send(phones.twilio_media(next(frames), 20 * n, number=2 + n))
        await socket.send(phones.twilio_message("stop", 2 + total))
    closed = (await until_closed(redis, keys))[-1]
    verdict, reason, lost_seconds, seconds = outcome
    assert (closed.verdict, closed.reason, closed.audio_seconds) == (verdict, reason, seconds)
    assert closed.lost_seconds == lost_seconds
    assert closed.lost_chunks >= 10 * lost_seconds


async def test_a_silent_call_stays_open_until_its_gateway_is_lost(
    start, clearing, redis, keys, monkeypatch
):
    monkeypatch.setattr(
        publisher, "_NEXT_WITHIN_MS", 5500
    )  # a stall this long is an outage instead
    monkeypatch.setattr(publisher, "_HEARTBEAT_SECONDS", 0.2)
    async with phones.socket_to(start().url, "/v1/stream") as socket:
        await cleared_call(socket)
        await asyncio.sleep(6.5)
        assert len(await events(redis, keys)) == 1
        monkeypatch.setattr(publisher.RedisPublisher, "put", lambda *_: None)
        closed = (await until_closed(redis, keys))[-1]
    assert (closed.verdict, closed.reason) == ("deferred", "bad_audio")


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\nGET /", b"GET /" + b"a" * 99_999],
    ids=["nothing", "half of a second", "too much"],
)
async def test_a_request_that_never_comes_whole_is_not_waited_for(start, monkeypatch, sent):
    monkeypatch.setattr(bounded_http, "HEAD_SECONDS", 0.3)
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(start().url).port)
    writer.write(sent)
    with suppress(ConnectionError):
        await asyncio.wait_for(reader.read(), 4)
    assert reader.at_eof() or reader.exception()
    writer.close()


async def test_a_socket_that_drops_ends_its_call_once_and_leaves_nothing(
    start, clearing, redis, keys
):
    url, drain = start(audiosocket_port=(port := reserve_port()))
    gateway = drain.__self__
    tasks = asyncio.all_tasks(gateway._loop)
    async with phones.socket_to(url, "/v1/stream") as socket:
        await cleared_call(socket)
        socket.transport.abort()
    async with phones.socket_to(url, "/v1/twilio") as socket:
        await socket.send(START)
    _, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(phones.audiosocket_frames(uuid.UUID(int=0), silence(0.5), 8000)[:-100])
    writer.close()
    closed = {
        e.call_id: e.reason for e in await until_closed(redis, keys, 3) if e.event == "closed"
    }
    assert closed == dict.fromkeys(["call", "CA1", str(uuid.UUID(int=0))], "bad_audio")
    assert asyncio.all_tasks(gateway._loop) == tasks
    assert (gateway._subscriber._queues, gateway._publisher._buffered_ms) == ({}, {})
    assert gateway._publisher.buffered_bytes == 0
    assert await open_connections(url) == 0


@pytest.mark.parametrize("last", [b"\x88\x80\0\0\0\0", CUTS["bad JSON"][0]], ids=["ends", "is cut"])
async def test_a_closed_socket_is_let_go_although_its_peer_reads_no_more(start, monkeypatch, last):
    monkeypatch.setattr(websocket, "_CLOSE_SECONDS", 0.2)
    url, drain = start()
    server = drain.__self__.websockets._server
    peer = (await phones.socket_to(url, "/v1/stream")).transport
    server.connections[0].transport.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_SNDBUF, 1)
    peer.pause_reading()
    peer.write((b"\x89\xfd" + bytes(129)) * 2000 + last)  # the pongs are more than the kernel holds
    try:
        async with asyncio.timeout(5):
            await eventually(lambda: asyncio.sleep(0, not server.connections))
    finally:
        peer.abort()


async def test_past_its_connections_it_refuses_until_one_has_gone(start, decider):
    url = start(max_connections=1).url
    async with phones.socket_to(url, "/v1/twilio"):
        with pytest.raises(InvalidStatus, match="503"):
            await phones.socket_to(url, "/v1/stream")
    await eventually(lambda: open_connections(url), lambda count: count == 0)
    assert await phones.stream_call(url, phones.opening(), b"")


async def test_on_stopping_it_lets_no_one_in_and_hears_its_calls_out(start, clearing):
    gateway = start(drain_seconds=60)
    async with phones.socket_to(gateway.url, "/v1/stream") as socket:
        await cleared_call(socket)
        stopping = asyncio.ensure_future(start.stop())
        await eventually(lambda: asyncio.sleep(0, gateway.drain.__self__._connections._is_draining))
        with pytest.raises(InvalidStatus, match="503"):
            await phones.socket_to(gateway.url, "/v1/stream")
        assert (await phones.get(gateway.url + "/v1/calls/call"))[0] == 200
        await socket.send(speech(1).tobytes())
        await socket.send('{"event": "end"}')
        closed = json.loads(await socket.recv())
    await asyncio.wait_for(stopping, 30)
    assert (closed["verdict"], closed["audio_seconds"]) == ("bonafide", 5)


async def test_a_call_that_outlasts_the_drain_is_closed_and_deferred(start, clearing, redis, keys):
    async with phones.socket_to(start(drain_seconds=0.2).url, "/v1/stream") as socket:
        await cleared_call(socket)
        await start.stop()
        assert json.loads(await socket.recv())["reason"] == "bad_audio"
        await socket.wait_closed()
    assert socket.close_code == 1012
    closed = (await events(redis, keys))[-1]  # with no wait, as `up` would stop its deciders now
    assert (closed.event, closed.verdict) == ("closed", "deferred")


@pytest.mark.parametrize(("seconds", "outcome"), [(20, "confident"), (45, "bad_audio")])
async def test_an_outage_of_redis_is_ridden_out_up_to_the_buffer(
    start, keys, tmp_path, seconds, outcome
):
    options = ("--appendonly", "yes", "--appendfsync", "always")
    with ExitStack() as server:
        url = server.enter_context(private_redis(tmp_path, port := reserve_port(), options))
        async with (
            connect_async(url) as redis,
            deciding(redis, keys, always(-9)),
            phones.socket_to((gateway := start(url)).url, "/v1/stream") as socket,
        ):
            await cleared_call(socket)
            server.close()
            assert json.loads(await socket.recv())["reason"] == "stale"
            for second in range(seconds):
                await socket.send(speech(second % 20 + 1)[-8000:].tobytes())
            await socket.send('{"event": "end"}')
            await eventually(
                lambda: phones.get(gateway.url + "/metrics"),
                lambda reply: f"overflows_total {float(seconds > 30)}" in reply[1],
            )
            server.enter_context(private_redis(tmp_path, port, options))
            *_, closed = [json.loads(each) async for each in socket]
            assert sum(event.event == "closed" for event in await events(redis, keys)) == 1
    assert (closed["reason"], closed["lost_chunks"]) == (outcome, 0)
    assert closed["audio_seconds"] == 4 + min(seconds, 30)
