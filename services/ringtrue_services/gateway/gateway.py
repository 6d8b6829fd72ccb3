"""Puts the gateway's parts together, and runs them."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Annotated, NoReturn

from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from redis import RedisError

from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.verdicts import review
from ringtrue_services.gateway.access import TWILIO_PATH, Access
from ringtrue_services.gateway.audiosocket import serve_audiosocket
from ringtrue_services.gateway.follower import Follower
from ringtrue_services.gateway.meters import Meters
from ringtrue_services.gateway.refusal import RefusedError
from ringtrue_services.gateway.sockets import serve_socket
from ringtrue_services.gateway.stream import speak_stream
from ringtrue_services.gateway.switchboard import Switchboard
from ringtrue_services.gateway.twilio import speak_twilio
from ringtrue_services.gateway.uplink import Uplink
from ringtrue_services.gateway.verdicts import verdict_routes
from ringtrue_services.gateway.webhooks import Webhooks
from ringtrue_services.settings import GatewaySettings, RedisSettings
from ringtrue_services.web import build_web_app

logger = logging.getLogger(__name__)

_FLUSH_SECONDS = 10
_SETTLING_SECONDS = 4


class Gateway:
    def __init__(
        self,
        store: RedisSettings,
        settings: GatewaySettings,
        access: Access,
        audiosocket: socket.socket | None,
    ) -> None:
        self._settings, self._access, self._audiosocket = settings, access, audiosocket
        self._redis, self._keys = connect_async(store.url), Keys(store.namespace)
        self._meters, self._uplink = Meters(), Uplink(self._redis, self._keys)
        self._meters.buffered.set_function(lambda: self._uplink.buffered_bytes)
        self._board = Switchboard(settings, self._uplink, self._meters)
        self._follower = Follower(self._redis, self._keys)
        url, secret = settings.webhook_url, settings.webhook_secret
        self._webhooks = (
            Webhooks(self._redis, self._keys, url, secret, self._meters) if url and secret else None
        )
        self._loop: asyncio.AbstractEventLoop | None = None

    def app(self, *, with_page: bool) -> FastAPI:
        app = build_web_app(self._redis, self._keys, self._meters.registry)
        guarded = [verdict_routes(self._redis, self._keys, self._follower)]
        if with_page:
            from ringtrue_services.gateway.live_page import decoding_routes, page_routes

            app.include_router(page_routes())
            guarded.append(decoding_routes())
        for routes in guarded:
            app.include_router(routes, dependencies=[Depends(self._check)])
        app.include_router(self._socket_routes())
        app.exception_handler(RefusedError)(self._refuse)
        return app

    def drain(self) -> None:
        """From another thread. It returns once the calls have ended, and been told of."""

        async def drain() -> None:
            await self._board.drain()
            await self._uplink.flush(_FLUSH_SECONDS)
            # With `ringtrue up`, the deciders and perhaps Redis are about to stop too.
            await _wait_while(self._uplink.is_being_heard)
            if self._webhooks:
                await _wait_while(self._webhooks.owes)

        if loop := self._loop:
            self._loop = None
            asyncio.run_coroutine_threadsafe(drain(), loop).result()

    async def _check(
        self,
        request: Request,
        response: Response,
        _for_openapi: Annotated[object, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        self._access.check_api(request)
        response.headers["cache-control"] = "no-store"

    async def _refuse(self, _: Request, refusal: RefusedError) -> Response:
        self._board.note_refusal("http", refusal)
        return JSONResponse(refusal.body(), refusal.cause.http)

    def _socket_routes(self) -> APIRouter:
        routes, board, access = APIRouter(lifespan=self._running), self._board, self._access

        @routes.websocket(TWILIO_PATH)
        @routes.websocket(TWILIO_PATH + "/")
        async def twilio(socket: WebSocket) -> None:
            await serve_socket(socket, board, "twilio", access.check_twilio, speak_twilio)

        @routes.websocket("/v1/stream")
        async def stream(socket: WebSocket) -> None:
            speak = partial(speak_stream, self._follower, partial(review, self._redis, self._keys))
            await serve_socket(socket, board, "stream", access.check_api, speak)

        return routes

    @asynccontextmanager
    async def _running(self, _: FastAPI) -> AsyncIterator[None]:
        settings, jobs = self._settings, [self._uplink.run, self._follower.run]
        if self._webhooks:
            await self._webhooks.join()
            jobs.append(self._webhooks.run)
        async with AsyncExitStack() as stack:
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            for job in jobs:
                stack.callback(tasks.create_task(_keep_up(job)).cancel)
            if self._audiosocket:
                serve = partial(serve_audiosocket, self._board, settings.audiosocket_networks)
                stack.callback((await asyncio.start_server(serve, sock=self._audiosocket)).close)
            self._loop = asyncio.get_running_loop()
            yield


async def _wait_while(holds: Callable[[], Awaitable[bool]]) -> None:
    with suppress(TimeoutError, RedisError):
        async with asyncio.timeout(_SETTLING_SECONDS):
            while await holds():  # noqa: ASYNC110
                await asyncio.sleep(0.05)


async def _keep_up(job: Callable[[], Awaitable[NoReturn]]) -> None:
    """A fault in one job must neither stop the others nor pass unseen."""
    while True:
        try:
            await job()
        except Exception:
            logger.exception("Restarting a part of the gateway")
            await asyncio.sleep(1)
