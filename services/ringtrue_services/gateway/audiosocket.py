"""Asterisk's AudioSocket: over TCP, frames of a kind, a big-endian length and a payload."""

import asyncio
import struct
import uuid
from collections.abc import AsyncIterator, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address

import numpy as np

from ringtrue.audio.resample import Resampler
from ringtrue.wire.chunk import MAX_RATE
from ringtrue_services.gateway.feed import Format
from ringtrue_services.gateway.liveness import probe_while_silent, vanished
from ringtrue_services.gateway.refusal import Cause, RefusedError
from ringtrue_services.gateway.switchboard import Connection, Switchboard

_HEADER = struct.Struct(">BH")
_HANGUP, _UUID, _DTMF, _ERROR = 0x00, 0x01, 0x03, 0xFF
_RATES = dict(
    enumerate((8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), 0x10)
)


async def serve_audiosocket(
    board: Switchboard,
    allowed: Sequence[IPv4Network | IPv6Network],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    connection = None
    try:
        peer = writer.get_extra_info("peername")
        if not (peer and any(ip_address(peer[0]) in network for network in allowed)):
            raise RefusedError(Cause.FORBIDDEN, f"{peer and peer[0]} is not in --audiosocket-allow")
        async with board.connection("audiosocket") as connection:
            probe_while_silent(writer.get_extra_info("socket"))
            await _speak(_frames(reader, connection), connection)
    except RefusedError as refusal:
        board.note_refusal("audiosocket", refusal, connection.feed if connection else None)
        reason = refusal.reason()
        writer.write(_HEADER.pack(_ERROR, len(reason)) + reason)
    finally:
        writer.close()


async def _speak(frames: AsyncIterator[tuple[int, bytes]], connection: Connection) -> None:
    if (first := await anext(frames, None)) is None:
        return
    if (first[0], len(first[1])) != (_UUID, 16):
        raise RefusedError(Cause.MALFORMED, "the first frame must be a UUID of 16 bytes")
    feed = connection.open_call(call_id=str(uuid.UUID(bytes=first[1])))
    resampler = Resampler(MAX_RATE, MAX_RATE)  # for the rates that are above the wire's
    async for kind, payload in frames:
        if kind == _DTMF:
            continue
        if kind not in _RATES or len(payload) % 2:
            raise RefusedError(Cause.MALFORMED, "after the UUID, expected whole 16-bit samples")
        if (rate := _RATES[kind]) > MAX_RATE:
            resampler = resampler if resampler.rate == rate else Resampler(rate, MAX_RATE)
            payload, rate = resampler.push(np.frombuffer(payload, "<i2")).tobytes(), MAX_RATE
        await feed.add(payload, Format("pcm16", rate))
    await feed.add(resampler.flush().tobytes(), Format("pcm16", MAX_RATE))


async def _frames(
    reader: asyncio.StreamReader, connection: Connection
) -> AsyncIterator[tuple[int, bytes]]:
    """Until the peer has gone, with or without a goodbye."""
    try:
        while True:
            kind, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
            if kind in (_HANGUP, _ERROR):
                return
            if kind not in _RATES and kind not in (_UUID, _DTMF):
                raise RefusedError(Cause.MALFORMED, f"there is no frame of kind {kind:#04x}")
            payload = await reader.readexactly(size)
            connection.note_activity()
            yield kind, payload
    except asyncio.IncompleteReadError:
        return
    except OSError:  # also a reset, which is how a NAT that has lost the call answers a probe
        if connection.feed:
            raise vanished() from None
