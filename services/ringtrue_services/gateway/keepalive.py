"""Detects a peer that has vanished without closing. It would otherwise seem a silent caller."""

import socket

from ringtrue_services.gateway.refusal import Cause, RefusedError

PROBE_SECONDS = 10
PROBES = 3
"""A peer is dropped after a silence of this many times `PROBE_SECONDS`."""


def peer_vanished() -> RefusedError:
    return RefusedError(Cause.IDLE, "the peer stopped answering")


def enable_tcp_keepalive(connection: socket.socket) -> None:
    """Have the kernel probe a silent peer. If it never answers, reading raises TimeoutError."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    after = getattr(socket, "TCP_KEEPIDLE", None) or vars(socket)["TCP_KEEPALIVE"]  # on macOS
    connection.setsockopt(socket.IPPROTO_TCP, after, PROBE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, PROBE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, PROBES - 1)
