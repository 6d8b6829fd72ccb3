"""Other people's servers, on loopback, for the length of a block."""

import subprocess
import time
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from itertools import chain

import psutil


def ask_each(processes, question):
    """The answers of those that have not ended in the meantime."""
    answers = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            answers.append(question(process))
    return answers


def is_alive(process):
    return any(ask_each([process], lambda p: p.is_running() and p.status() != psutil.STATUS_ZOMBIE))


def hosts_of(processes):
    """Both ends of all their connections."""
    connections = chain.from_iterable(ask_each(processes, psutil.Process.net_connections))
    ends = (end for each in connections for end in (each.laddr, each.raddr) if end)
    return {ip_address(end.ip.removeprefix("::ffff:")) for end in ends}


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
            ask_each([process, *process.children(recursive=True)], psutil.Process.kill)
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
