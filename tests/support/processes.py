"""Other people's servers, on loopback, for the length of a block."""

import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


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
