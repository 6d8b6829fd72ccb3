"""A private Redis: on loopback, in memory only."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from redis import RedisError

from ringtrue.errors import RingtrueError
from ringtrue.wire.connection import connect

_START_SECONDS = 20
_MAX_MEMORY = "2gb"


@contextmanager
def private_redis(
    folder: Path, preferred_port: int = 0, options: Sequence[str] = ()
) -> Iterator[str]:
    """Yield the server's URL. If the preferred port is taken, it has another."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise RingtrueError(
            "Neither redis-server nor valkey-server is on PATH. Install one "
            "(apt install redis-server, or brew install redis), or give --redis URL."
        )
    port, log = _free_port(preferred_port), folder / "redis.log"
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)]
    command += ["--save", "", "--maxmemory", _MAX_MEMORY, *options]
    # In a session of its own, Ctrl-C does not reach it before the deciders have handed over.
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as server,
        _watchdog(server.pid) as watchdog,
    ):
        try:
            url = f"redis://127.0.0.1:{port}"
            _wait_for(server, url, log)
            yield url
        finally:
            watchdog.kill()
            server.kill()  # it has nothing to save


def _watchdog(pid: int) -> subprocess.Popen[bytes]:
    """Ends the server, and the voices in it, once this process is gone, however that came about."""
    script = f"read -r _; kill -9 {pid}"
    return subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, start_new_session=True
    )


def _free_port(preferred: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return _free_port(0)


def _wait_for(server: subprocess.Popen[bytes], url: str, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with connect(url) as redis:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(RedisError):
                if redis.info("server")["process_id"] == server.pid:
                    return
            time.sleep(0.05)
    last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise RingtrueError(f"The private Redis did not start ({last_words}). Give --redis URL.")
