"""Serves the HTTP port from a thread."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn
from fastapi import FastAPI

from ringtrue.errors import RingtrueError
from ringtrue_services.settings import HttpSettings


@contextmanager
def serving(app: FastAPI, settings: HttpSettings) -> Iterator[str]:
    """Yield the URL that `app` is served at."""
    is_v6 = ":" in settings.host
    try:
        family = socket.AF_INET6 if is_v6 else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise RingtrueError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        host = f"[{settings.host}]" if is_v6 else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
