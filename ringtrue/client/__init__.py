"""Publish call audio and follow the decisions. Imports neither torch nor Ray."""

from ringtrue.client.asynchronous import AsyncClient, AsyncOutgoingCall
from ringtrue.client.blocking import Client, OutgoingCall
from ringtrue.errors import RingtrueError
from ringtrue.wire.event import Event, Reason, Verdict

__all__ = [
    "AsyncClient",
    "AsyncOutgoingCall",
    "Client",
    "Event",
    "OutgoingCall",
    "Reason",
    "RingtrueError",
    "Verdict",
]
