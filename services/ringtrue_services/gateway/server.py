"""Puts the gateway's parts together, and serves them from a thread."""

import asyncio
import logging
import resource
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from redis import RedisError

from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.verdicts import review
from ringtrue_services.gateway.access import AUDIOHOOK_PATH, TWILIO_PATH, Access
from ringtrue_services.gateway.audiohook.transport import serve_audiohook
from ringtrue_services.gateway.connections import Connections, TcpTransport
from ringtrue_services.gateway.console.routes import console_routes
from ringtrue_services.gateway.events import EventSender, EventSubscriber
from ringtrue_services.gateway.identity import identity_routes
from ringtrue_services.gateway.lookup import verdict_routes
from ringtrue_services.gateway.metrics import GatewayMetrics
from ringtrue_services.gateway.protocols.audiosocket import AudioSocketParser, error_frame
from ringtrue_services.gateway.protocols.plain import PlainParser
from ringtrue_services.gateway.protocols.twilio import TwilioParser
from ringtrue_services.gateway.publisher import ChunkWriter, RedisPublisher
from ringtrue_services.gateway.refusal import RefusedError
from ringtrue_services.gateway.webhooks.receiver import Receiver
from ringtrue_services.gateway.webhooks.service import Webhooks
from ringtrue_services.gateway.websocket import UpgradingHttp, WebSocketServer, WebSocketTransport
from ringtrue_services.history.settings import HistorySettings
from ringtrue_services.local.http_server import listening, serving
from ringtrue_services.settings import GatewaySettings, HttpSettings, RedisSettings
from ringtrue_services.web import build_web_app, unavailable

if TYPE_CHECKING:
    from ringtrue_services.gateway.siprec.server import RecordingServer
    from ringtrue_services.history.store import History

logger = logging.getLogger(__name__)

_FLUSH_SECONDS = 10
_SETTLE_SECONDS = 4


class RunningGateway(NamedTuple):
    url: str
    drain: Callable[[], None]


@contextmanager
def running_gateway(
    store: RedisSettings,
    http: HttpSettings,
    settings: GatewaySettings,
    *,
    is_redis_private: bool = False,
    history: HistorySettings | None = None,
) -> Iterator[RunningGateway]:
    """Serve a gateway for the length of the block, and drain it on the way out."""
    access = Access(http.host, settings)
    max_requests = 2 * settings.max_connections + 1000  # calls' look-ups may wait for a verdict
    call_sockets = (5 if settings.has_siprec else 1) * settings.max_connections
    _raise_open_file_limit(max_requests + call_sockets + 1000)
    with ExitStack() as stack:
        audiosocket = None
        if port := settings.audiosocket_port:
            audiosocket = stack.enter_context(listening(http.host, port, "--audiosocket-port"))
        kept = None
        if history and history.location:  # only then is the database library worth loading
            from ringtrue_services.history.writer import keeping_history

            keeping = keeping_history(history.location, history, store, is_redis_private)
            kept = stack.enter_context(keeping)
        gateway = Gateway(store, settings, access, audiosocket, is_redis_private)
        if settings.has_siprec:
            stack.enter_context(gateway.take_siprec(http.host, settings))
        app, upgrade = gateway.build_app(kept), gateway.websockets.protocol
        server = serving(app, http, UpgradingHttp, limit_concurrency=max_requests, ws=upgrade)
        url = stack.enter_context(server)
        stack.callback(gateway.drain)
        yield RunningGateway(url, gateway.drain)


class Gateway:
    def __init__(
        self,
        store: RedisSettings,
        settings: GatewaySettings,
        access: Access,
        audiosocket: socket.socket | None,
        is_redis_private: bool,
    ) -> None:
        self._access = access
        self._audiosocket = audiosocket
        self._redis = redis = connect_async(store.url, store.namespace)
        self._keys = keys = Keys(store.namespace)
        self._metrics = metrics = GatewayMetrics()
        self._publisher = RedisPublisher(redis, keys, metrics)
        self._connections = Connections(settings, self._publisher, metrics)
        self._subscriber = EventSubscriber(redis, keys)
        self._webhooks: Webhooks | None = None
        if settings.webhook_url:
            receiver = Receiver(settings.webhook_url, settings.webhook_secrets, metrics)
            self._webhooks = Webhooks(redis, keys, receiver, is_redis_private=is_redis_private)
        self._siprec: RecordingServer | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self.websockets = WebSocketServer(
            {
                TWILIO_PATH: self._serve_twilio,
                TWILIO_PATH + "/": self._serve_twilio,
                AUDIOHOOK_PATH: self._serve_audiohook,
                "/v1/stream": self._serve_stream,
            }
        )

    @contextmanager
    def take_siprec(self, host: str, settings: GatewaySettings) -> Iterator[None]:
        """Hold SIPREC's ports. It loads FFmpeg, which a gateway otherwise does without."""
        from ringtrue_services.gateway.siprec.listeners import Listeners
        from ringtrue_services.gateway.siprec.server import RecordingServer

        with ExitStack() as stack:
            listeners = Listeners(host, settings, stack)
            self._siprec = RecordingServer(listeners, settings, self._connections)
            yield

    def build_app(self, history: "History | None") -> FastAPI:
        app = build_web_app(self._redis, self._keys, self._metrics.registry)
        app.get("/readyz")(self._readyz)
        needs = self._access.needs
        app.include_router(verdict_routes(self._redis, self._keys, self._subscriber, needs))
        app.include_router(identity_routes(needs, has_history=history is not None))
        if history:
            from ringtrue_services.gateway.history_routes import history_routes

            app.include_router(history_routes(history, needs))
        app.include_router(console_routes(needs))
        app.include_router(APIRouter(lifespan=self._lifespan))
        app.exception_handler(RefusedError)(self._refuse_request)
        return app

    def drain(self) -> None:
        """Block until the open calls have ended and their events are out. Call it off the loop."""
        if loop := self._loop:
            self._loop = None
            asyncio.run_coroutine_threadsafe(self._drain(), loop).result()

    async def _readyz(self) -> Response:
        """200 while this gateway should be sent new calls."""
        cause = self._connections.why_not_ready()
        return unavailable(cause) if cause else JSONResponse({"status": "ok"})

    async def _serve_twilio(self, socket: WebSocketTransport) -> None:
        authorize = partial(self._access.check_twilio, socket.handshake)
        await self._connections.serve(socket, TwilioParser(), authorize)

    async def _serve_audiohook(self, socket: WebSocketTransport) -> None:
        authorize = partial(self._access.check_audiohook, socket.handshake)
        await serve_audiohook(socket, self._connections, authorize)

    async def _serve_stream(self, socket: WebSocketTransport) -> None:
        async def send_events(writer: ChunkWriter) -> None:
            sender = EventSender(writer, socket.send, partial(review, self._redis, self._keys))
            await sender.run(self._subscriber)

        parser = PlainParser(socket.handshake.query_params)
        authorize = partial(self._access.check_sender, socket.handshake)
        await self._connections.serve(socket, parser, authorize, send_events)

    async def _serve_audiosocket(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        authorize = partial(self._access.check_audiosocket, writer.get_extra_info("peername"))
        with closing(writer):
            transport = TcpTransport(reader, writer, error_frame)
            await self._connections.serve(transport, AudioSocketParser(), authorize)

    async def _refuse_request(self, _: Request, refusal: RefusedError) -> Response:
        self._connections.record_refusal("http", refusal)
        return JSONResponse(refusal.body(), refusal.cause.http)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        jobs: list[Callable[[], Awaitable[NoReturn]]] = [self._publisher.run, self._subscriber.run]
        async with AsyncExitStack() as stack:
            if self._webhooks:
                jobs += await stack.enter_async_context(self._webhooks.jobs())
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            for job in jobs:
                stack.callback(tasks.create_task(_supervise(job)).cancel)
            await stack.enter_async_context(self.websockets.serving())
            if self._audiosocket:
                server = await asyncio.start_server(self._serve_audiosocket, sock=self._audiosocket)
                stack.callback(server.close)
            if self._siprec:
                await stack.enter_async_context(self._siprec.serving())
            self._loop = asyncio.get_running_loop()
            yield

    async def _drain(self) -> None:
        await self._connections.drain()
        await self._publisher.flush(_FLUSH_SECONDS)
        # Under `ringtrue up` the deciders stop next, and perhaps Redis too, so let them finish.
        await _wait_while(self._publisher.has_uncommitted_audio)
        if self._webhooks:
            await _wait_while(self._webhooks.is_posting)


async def _wait_while(condition: Callable[[], Awaitable[bool]]) -> None:
    with suppress(TimeoutError, RedisError):
        async with asyncio.timeout(_SETTLE_SECONDS):
            while await condition():  # noqa: ASYNC110
                await asyncio.sleep(0.05)


async def _supervise(job: Callable[[], Awaitable[NoReturn]]) -> None:
    """Run a job for ever. If it fails, log that and restart it, so that the others go on."""
    while True:
        try:
            await job()
        except Exception:
            logger.exception("Restarting a part of the gateway")
            await asyncio.sleep(1)


def _raise_open_file_limit(count: int) -> None:
    """Allow this many open files if the system will. Many start a process with only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard)
            )
