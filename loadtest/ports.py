"""Loopback ports for servers that are told their port, and may be restarted on it."""

import socket
from contextlib import ExitStack, suppress

from ringtrue.errors import RingtrueError

# Above Ray's workers, and below the ports that the system gives to any socket that asks.
_PORTS = range(20_000, 32_768)

_claims = ExitStack()


def reserve_port(count: int = 1) -> int:
    """The first of `count` in a row, which no other caller is given while this process lives."""
    for first in _PORTS[: len(_PORTS) - count + 1]:
        with suppress(OSError), ExitStack() as claims:
            for port in range(first, first + count):
                # The same number in UDP is a lock that all processes see, and no server minds.
                claim = claims.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                claim.bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
            _claims.push(claims.pop_all())
            return first
    raise RingtrueError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free.")
