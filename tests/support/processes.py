"""Other people's servers, on loopback, for the length of a block."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil


def free_port(count=1):
    """The first of `count` in a row."""
    while True:
        with suppress(OSError), ExitStack() as held:
            first = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in range(first + 1, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


@contextmanager
def running(command, log, **options):
    with log.open("wb") as output:
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()
        print(log.name, log.read_text(errors="replace")[-2000:])


def wait_until(look, seconds=120):
    """What `look` returns, once that is true. Until then it may also fail to connect."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := look():
                return last
        except OSError as error:
            last = error
        time.sleep(0.25)
    raise AssertionError(f"not in {seconds} s: {last!r}")
