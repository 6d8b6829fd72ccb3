"""`python -m loadtest.gateway`: what a call of each protocol costs a gateway, on loopback.

Calls send 20 ms frames in real time, and are spread evenly in time. A run fails unless all their
audio reaches Redis unchanged. A frame's delay runs from its sending to its arrival in Redis.
"""

import argparse
import asyncio
import random
import socket
import statistics
import subprocess
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from itertools import count, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgpack
import psutil
from redis import Redis

from loadtest import phone_systems
from loadtest.phone_systems import FRAME_MS, HOST, Ports, Send, Sender
from loadtest.rig import RINGTRUE
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import Chunk
from ringtrue.wire.connection import connect
from ringtrue.wire.entry import unix_ms_of
from ringtrue.wire.keys import DEFAULT_PARTITIONS, Keys
from ringtrue_services.cli.output import print_json
from ringtrue_services.local.redis_server import private_redis

_MOST_CALLS, _MOST_SECONDS = 2000, 600
_SPREAD_MS = 100  # a chunk's length, so that neither frames nor chunks come in step
_SETTLE_SECONDS = 0.5


class Way(NamedTuple):
    sender: Callable[..., Sender]
    sides: int = 1
    frame_bytes: int = 160
    port: str | None = None
    """Which of `Ports` the gateway must be asked to open."""


_WAYS = {
    "twilio": Way(phone_systems.Twilio),
    "twilio-both": Way(phone_systems.Twilio, sides=2),
    "websocket": Way(phone_systems.PlainWebSocket, frame_bytes=320),
    "audiosocket": Way(phone_systems.AudioSocket, frame_bytes=320, port="audiosocket"),
    "audiohook": Way(phone_systems.AudioHook, sides=2),
    "siprec": Way(phone_systems.Siprec, sides=2, port="siprec"),
    "siprec-srtp": Way(partial(phone_systems.Siprec, key=bytes(30)), sides=2, port="siprec"),
}


class Gateway(NamedTuple):
    process: psutil.Popen
    ports: Ports

    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))


@contextmanager
def running(command: list[str], url: str, port_name: str | None) -> Iterator[Gateway]:
    with socket.create_server((HOST, 0)) as probe:  # `reserve_port` would hold SIP's UDP port
        port = probe.getsockname()[1]
    flags = [f"--{port_name}-port", str(port)] if port_name else []
    command = [*command, "gateway", "--port", "0", "--redis", url, *flags]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            http = int(process.stdout.readline().rpartition(":")[2])
            yield Gateway(process, Ports(http, port, port))
        finally:
            process.terminate()


class Call(NamedTuple):
    send: Send
    hang_up: AsyncExitStack
    delay_ms: int


class Played(NamedTuple):
    calls: dict[str, Call]
    began: float
    audio: bytes
    cost: dict[str, float]


async def play(calls: Iterable[Call], frames: int) -> float:
    """Send each frame on time, and hang up. Return the Unix time at which the first was sent."""
    due = defaultdict(list)
    for call in calls:
        due[call.delay_ms % FRAME_MS].append(call)
    began = time.time()
    async with asyncio.TaskGroup() as tasks:
        for ms in range(FRAME_MS * frames + _SPREAD_MS):
            await asyncio.sleep(began + ms / 1000 - time.time())
            for call in due[ms % FRAME_MS]:
                if (n := (ms - call.delay_ms) // FRAME_MS) == frames:
                    tasks.create_task(call.hang_up.aclose())
                elif 0 <= n < frames:
                    call.send(n)
    return began


def arrivals(redis: Redis) -> dict[str, list[tuple[int, Chunk]]]:
    """Return each call's chunks, with the Unix milliseconds at which Redis took them."""
    found = defaultdict(list)
    for partition in range(DEFAULT_PARTITIONS):
        entries: Any = redis.xrange(Keys().audio(partition))
        for entry_id, fields in entries:
            chunk = Chunk.model_validate(msgpack.unpackb(fields[FIELD]))
            found[chunk.call_id].append((unix_ms_of(entry_id.decode()), chunk))
    return found


def check(redis: Redis, played: Played) -> dict[str, float]:
    """Raise unless each call reached Redis whole, and say how long its frames took."""
    arrived, with_loss = arrivals(redis), 0
    delays: list[float] = []
    for call_id, call in played.calls.items():
        chunks = [chunk for _, chunk in arrived[call_id]]
        if b"".join(chunk.audio or b"" for chunk in chunks) != played.audio or not chunks[-1].end:
            raise SystemExit(f"The call {call_id} did not reach Redis whole.")
        with_loss += bool(chunks[-1].lost_ms or chunks[-1].unusable)
        sent_at = count(1000 * played.began + call.delay_ms, FRAME_MS)
        for at, chunk in arrived[call_id]:
            frames = round(1000 * chunk.seconds / FRAME_MS)
            delays += (at - each for each in islice(sent_at, frames))
    percentiles = statistics.quantiles(delays, n=100)
    return {
        "delay_ms_p50": round(percentiles[49]),
        "delay_ms_p99": round(percentiles[98]),
        "calls_reported_lossy": with_loss,
    }


async def measure(gateway: Gateway, way: Way, number: int, seconds: int) -> Played:
    frames = 1000 * seconds // FRAME_MS
    sides = [[random.randbytes(way.frame_bytes) for _ in range(frames)] for _ in range(way.sides)]
    sender, calls, idle = way.sender(*sides), {}, gateway.cpu_seconds()
    for n in range(number):
        call_id, hang_up = uuid.uuid4(), AsyncExitStack()
        send = await hang_up.enter_async_context(sender.call(gateway.ports, call_id))
        calls[str(call_id)] = Call(send, hang_up, n * _SPREAD_MS // number)
    opened = gateway.cpu_seconds()
    began = await play(calls.values(), frames)
    await asyncio.sleep(_SETTLE_SECONDS)
    cores = (gateway.cpu_seconds() - opened) / seconds
    cost = {
        "cores": round(cores, 3),
        "calls_per_core": round(number / cores),
        "opening_cpu_ms": round(1000 * (opened - idle) / number, 1),
        "memory_mb": round(gateway.process.memory_info().rss / 1e6),
    }
    return Played(calls, began, b"".join(sides[0]), cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=int, nargs="?", default=150)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=_WAYS, default=list(_WAYS))
    parser.add_argument("--beside", help="another version's `ringtrue`, to measure in turn")
    given = parser.parse_args()
    if not (0 < given.calls <= _MOST_CALLS and 0 < given.seconds <= _MOST_SECONDS):
        parser.error(f"give up to {_MOST_CALLS} calls, and up to {_MOST_SECONDS} seconds")
    commands = {"this": list(RINGTRUE)} | ({given.beside: [given.beside]} if given.beside else {})
    with TemporaryDirectory() as folder, private_redis(Path(folder)) as url, connect(url) as redis:
        for name, (version, command) in product(given.only, commands.items()):
            redis.flushall()
            redis.set(Keys().partition_count, DEFAULT_PARTITIONS)  # in place of a cluster
            with running(command, url, _WAYS[name].port) as gateway:
                played = asyncio.run(measure(gateway, _WAYS[name], given.calls, given.seconds))
            head = {"protocol": name, "version": version, "calls": given.calls}
            print_json(head | played.cost | check(redis, played))


if __name__ == "__main__":
    main()
