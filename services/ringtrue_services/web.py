"""The HTTP port. It needs only Redis, so it tells the truth when Ray is down."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis import RedisError

from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.namespace import read_status
from ringtrue_services.metrics.committed import Snapshot


def build_web_app(redis_url: str, keys: Keys) -> FastAPI:
    redis = connect_async(redis_url)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await redis.aclose()

    # The stock documentation pages load their scripts from another site.
    app = FastAPI(title="ringtrue", lifespan=lifespan, docs_url=None, redoc_url=None)

    @app.exception_handler(RedisError)
    async def without_redis(_request: Request, _error: RedisError) -> Response:
        return _unavailable("Redis does not answer")

    @app.get("/healthz")
    async def healthz() -> Response:
        """200 while every partition has an owner."""
        partitions = await read_status(redis, keys)
        if not partitions or not all(partition.owner for partition in partitions):
            return _unavailable("not every partition has an owner")
        return JSONResponse({"status": "ok"})

    @app.get("/metrics")
    async def metrics() -> Response:
        snapshot = await Snapshot.read(redis, keys)
        return Response(generate_latest(snapshot), media_type=CONTENT_TYPE_LATEST)

    return app


def _unavailable(cause: str) -> Response:
    return JSONResponse({"status": "unavailable", "cause": cause}, status_code=503)
