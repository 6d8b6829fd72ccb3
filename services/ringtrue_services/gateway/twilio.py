"""Twilio Media Streams. The caller is the inbound track: what Twilio hears from the far end."""

import binascii
from base64 import b64decode
from typing import Annotated, Literal

from fastapi import WebSocket
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter
from pydantic.alias_generators import to_camel

from ringtrue.wire.chunk import Meta
from ringtrue_services.gateway.feed import Format
from ringtrue_services.gateway.refusal import Cause, RefusedError, parse
from ringtrue_services.gateway.sockets import frames
from ringtrue_services.gateway.switchboard import Connection

_FORMAT = Format("mulaw", 8000)


def _from_base64(text: object) -> bytes:
    """Pydantic's own skips what is not base64."""
    try:
        return b64decode(text, validate=True)  # type: ignore[arg-type]
    except (binascii.Error, TypeError):
        raise ValueError("payload should be base64") from None


class _Part(BaseModel, alias_generator=to_camel):
    pass


class _MediaFormat(_Part):
    encoding: Literal["audio/x-mulaw"]
    sample_rate: Literal[8000]
    channels: Literal[1]


class _Start(_Part):
    call_sid: str
    tracks: list[str] = Field(default=["inbound"])
    media_format: _MediaFormat | None = None
    custom_parameters: Meta | None = None


class _Media(_Part):
    track: Literal["inbound", "outbound"]
    timestamp: float | None = Field(default=None, ge=0, lt=1 << 32)
    payload: Annotated[bytes, BeforeValidator(_from_base64)]


class _Message(_Part):
    event: str
    start: _Start | None = None
    media: _Media | None = None


_MESSAGE = TypeAdapter(_Message)


async def speak_twilio(socket: WebSocket, connection: Connection) -> None:
    async for frame in frames(socket, connection):
        match parse(_MESSAGE, frame), connection.feed:
            case _Message(event="media", media=_Media() as media), feed if feed:
                if media.track == "inbound":
                    await feed.add(media.payload, _FORMAT, media.timestamp)
            case _Message(event="start", start=_Start() as start), None:
                if "inbound" not in start.tracks:
                    detail = "the caller is not in this stream: use inbound_track or both_tracks"
                    raise RefusedError(Cause.MALFORMED, detail)
                connection.open_call(call_id=start.call_sid, meta=start.custom_parameters or None)
            case _Message(event="start" | "media"), _:
                raise RefusedError(Cause.MALFORMED, "expected one start, and then media")
            case _Message(event="stop"), _:
                return
