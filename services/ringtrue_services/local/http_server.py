"""Serves the HTTP port from a thread."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any

import uvicorn
from fastapi import FastAPI

from ringtrue.errors import RingtrueError
from ringtrue_services.local.bounded_http import BoundedHttp
from ringtrue_services.settings import HttpSettings


def listening(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise RingtrueError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another {flag} or --host."
        ) from error


@contextmanager
def serving(
    app: FastAPI, settings: HttpSettings, http: type[BoundedHttp] = BoundedHttp, **options: Any
) -> Iterator[str]:
    """Yield the URL that `app` is served at. `options` are uvicorn's."""
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            http=http,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=2,
            **options,
        )
    )
    with listening(settings.host, settings.port, "--port") as listener:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise RingtrueError("The HTTP server did not start. See the log above.")
                time.sleep(0.01)
            yield url
        finally:
            server.should_exit = True
            thread.join()
