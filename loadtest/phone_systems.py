"""Each protocol's sender, for `loadtest.gateway`.

Frames are made beforehand and shared by all calls, so that sending costs less than receiving.
"""

import asyncio
import json
import re
import socket
import struct
import uuid
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import count
from typing import NamedTuple, Protocol

import pylibsrtp
from websockets.asyncio.client import connect
from websockets.frames import Frame, Opcode

HOST = "127.0.0.1"
FRAME_MS = 20

Send = Callable[[int], object]
"""Sends the frame with this number, of each side that the call has."""


class Ports(NamedTuple):
    http: int
    audiosocket: int
    siprec: int


class Sender(Protocol):
    def call(self, ports: Ports, call_id: uuid.UUID) -> AbstractAsyncContextManager[Send]:
        """Open a call, and hang up in good order at the end of the block."""


class Twilio:
    def __init__(self, *sides: list[bytes]) -> None:
        self._tracks = ("inbound", "outbound")[: len(sides)]
        self._numbers = count(1)
        self._start_number = next(self._numbers)
        self._frames = [
            [_masked(self._media(n, *each)) for each in zip(self._tracks, frames, strict=True)]
            for n, frames in enumerate(zip(*sides, strict=True))
        ]
        self._stop = self._message("stop", next(self._numbers), {})

    @asynccontextmanager
    async def call(self, ports: Ports, call_id: uuid.UUID) -> AsyncIterator[Send]:
        start = {"callSid": str(call_id), "tracks": self._tracks}
        async with _dial(ports, "/v1/twilio") as peer:
            await peer.send(self._message("start", self._start_number, start))

            def send(n: int) -> None:
                for frame in self._frames[n]:
                    peer.transport.write(frame)

            yield send
            await peer.send(self._stop)
            await peer.wait_closed()

    def _media(self, n: int, track: str, audio: bytes) -> str:
        place = {"track": track, "chunk": str(n + 1), "timestamp": str(FRAME_MS * n)}
        media = place | {"payload": b64encode(audio).decode()}
        return self._message("media", next(self._numbers), media)

    def _message(self, event: str, number: int, body: object) -> str:
        head = {"event": event, "sequenceNumber": str(number)}
        return json.dumps(head | {event: body, "streamSid": "MZ" + 32 * "0"}, separators=(",", ":"))


class PlainWebSocket:
    def __init__(self, caller: list[bytes]) -> None:
        self._frames = list(map(_masked, caller))

    @asynccontextmanager
    async def call(self, ports: Ports, call_id: uuid.UUID) -> AsyncIterator[Send]:
        opening = {"call_id": str(call_id), "encoding": "pcm16", "sample_rate": 8000}
        async with _dial(ports, "/v1/stream") as peer:
            await peer.send(json.dumps(opening))
            yield lambda n: peer.transport.write(self._frames[n])


class AudioSocket:
    def __init__(self, caller: list[bytes]) -> None:
        self._frames = [struct.pack(">BH", 0x10, len(audio)) + audio for audio in caller]

    @asynccontextmanager
    async def call(self, ports: Ports, call_id: uuid.UUID) -> AsyncIterator[Send]:
        reader, writer = await asyncio.open_connection(HOST, ports.audiosocket)
        writer.write(b"\x01\x00\x10" + call_id.bytes)
        yield lambda n: writer.write(self._frames[n])
        writer.write(bytes(3))
        await reader.read()
        writer.close()


class AudioHook:
    """Its frames hold 20 ms, like the others'. Longer ones cost less."""

    def __init__(self, caller: list[bytes], other: list[bytes]) -> None:
        self._frames = [
            _masked(bytes(sample for pair in zip(*sides, strict=True) for sample in pair))
            for sides in zip(caller, other, strict=True)
        ]

    @asynccontextmanager
    async def call(self, ports: Ports, call_id: uuid.UUID) -> AsyncIterator[Send]:
        names = {"audiohook-session-id": "session", "audiohook-organization-id": "org"}
        media = {"type": "audio", "format": "PCMU", "channels": ["external", "internal"]}
        opening = {"organizationId": "org", "conversationId": str(call_id)}
        given = opening | {"participant": {"id": "caller"}, "media": [media | {"rate": 8000}]}
        async with _dial(ports, "/v1/audiohook", names) as peer:

            async def ask(kind: str, seq: int, at_ms: int, parameters: object) -> None:
                head = {"version": "2", "id": "session", "type": kind, "seq": seq}
                rest = {"position": f"PT{at_ms / 1000}S", "parameters": parameters}
                await peer.send(json.dumps(head | rest))
                await peer.recv()

            await ask("open", 1, 0, given)
            yield lambda n: peer.transport.write(self._frames[n])
            await ask("close", 2, FRAME_MS * len(self._frames), {"reason": "end"})


class Siprec:
    """Signals over TCP, and sends PCMU."""

    def __init__(self, *sides: list[bytes], key: bytes | None = None) -> None:
        self._key = key
        self._packets = [list(self._packetise(side)) for side in sides]

    @asynccontextmanager
    async def call(self, ports: Ports, call_id: uuid.UUID) -> AsyncIterator[Send]:
        reader, writer = await asyncio.open_connection(HOST, ports.siprec)
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind((HOST, 0))
            writer.write(_request("INVITE", 1, call_id, body=self._offer(udp.getsockname()[1])))
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            answer = await reader.readexactly(int(re.findall(r"Content-Length: (\d+)", head)[0]))
            [to] = re.findall(r"\nTo: (.*)\r", head)
            targets = [(HOST, int(port)) for port in re.findall(rb"m=audio (\d+)", answer)]
            streams = list(zip(self._packets, targets, strict=True))
            writer.write(_request("ACK", 1, call_id, to))
            yield lambda n: [udp.sendto(packets[n], target) for packets, target in streams]
            writer.write(_request("BYE", 2, call_id, to))
            await reader.readuntil(b"\r\n\r\n")
        writer.close()

    def _packetise(self, side: list[bytes]) -> Iterator[bytes]:
        srtp = None
        if self._key:
            srtp = pylibsrtp.Session(
                pylibsrtp.Policy(self._key, pylibsrtp.Policy.SSRC_ANY_OUTBOUND)
            )
        for n, audio in enumerate(side):
            packet = struct.pack(">BBHII", 0x80, 0, n, n * len(audio), 1) + audio
            yield srtp.protect(packet) if srtp else packet

    def _offer(self, port: int) -> str:
        head = ["v=0", f"o=src 1 1 IN IP4 {HOST}", "s=-", f"c=IN IP4 {HOST}", "t=0 0"]
        stream = [f"m=audio {port} RTP/{'SAVP' if self._key else 'AVP'} 0", "a=sendonly"]
        if self._key:
            key = b64encode(self._key).decode()
            stream.append(f"a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:{key}")
        return "\r\n".join([*head, *stream, *stream, ""])


def _dial(ports: Ports, path: str, headers: dict[str, str] | None = None) -> connect:
    url = f"ws://{HOST}:{ports.http}{path}"
    return connect(url, additional_headers=headers, proxy=None, compression=None, open_timeout=60)


def _masked(data: str | bytes) -> bytes:
    if isinstance(data, str):
        return Frame(Opcode.TEXT, data.encode()).serialize(mask=True)
    return Frame(Opcode.BINARY, data).serialize(mask=True)


def _request(
    method: str, number: int, call_id: uuid.UUID, to: str = f"<sip:srs@{HOST}>", body: str = ""
) -> bytes:
    lines = [
        f"{method} sip:srs@{HOST} SIP/2.0",
        f"Via: SIP/2.0/TCP {HOST};branch=z9hG4bK{method}{call_id.hex}",
        f"From: <sip:src@{HOST}>;tag=src",
        f"To: {to}",
        f"Call-ID: {call_id}",
        f"CSeq: {number} {method}",
        f"Contact: <sip:src@{HOST};transport=tcp>;+sip.src",
        "Require: siprec",
        "Content-Type: application/sdp",
        f"Content-Length: {len(body)}",
    ]
    return "\r\n".join([*lines, "", body]).encode()
