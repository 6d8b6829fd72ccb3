"""HTTP with a limit on how long, and how large, a request's head may be."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

HEAD_SECONDS = 5.0


class BoundedHttp(H11Protocol):
    """Uvicorn waits for ever for a head, and its quicker parser takes one of any size."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.loop.call_later(HEAD_SECONDS, self._check, None)

    def _check(self, earlier: object) -> None:
        if self.transport.is_closing() or self.transport.get_protocol() is not self:
            return  # it has gone, or has become a WebSocket
        is_waiting = self.cycle is None or self.cycle.response_complete
        if is_waiting and self.cycle is earlier:
            self.transport.close()
        else:
            self.loop.call_later(HEAD_SECONDS, self._check, self.cycle if is_waiting else None)
