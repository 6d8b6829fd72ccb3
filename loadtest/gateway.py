"""`python -m loadtest.gateway [CALLS]`: what Twilio's 20 ms frames cost a gateway, on loopback."""

import asyncio
import json
import subprocess
import sys
import time
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from websockets.asyncio.client import connect as dial

from loadtest.rig import RINGTRUE
from ringtrue.wire.connection import connect
from ringtrue.wire.keys import DEFAULT_PARTITIONS, Keys
from ringtrue_services.cli.output import print_json
from ringtrue_services.local.redis_server import private_redis

_SECONDS, _FRAME_SECONDS = 15, 0.02
_MOST_CALLS = 900


async def call(url: str, number: int, delay: float) -> None:
    payload = b64encode(bytes(range(160))).decode()
    async with dial(
        url.replace("http", "ws") + "/v1/twilio", proxy=None, open_timeout=60
    ) as socket:
        await socket.send(json.dumps({"event": "start", "start": {"callSid": f"CA{number}"}}))
        began = time.monotonic() + delay
        for frame in range(round(_SECONDS / _FRAME_SECONDS)):
            await asyncio.sleep(began + frame * _FRAME_SECONDS - time.monotonic())
            media = {"track": "inbound", "timestamp": str(20 * frame), "payload": payload}
            await socket.send(json.dumps({"event": "media", "media": media}))


async def measure(gateway: psutil.Popen, url: str, calls: int) -> dict[str, float]:
    cpu, began = sum(gateway.cpu_times()[:2]), time.monotonic()
    await asyncio.gather(*(call(url, number, number / calls / 10) for number in range(calls)))
    spent = sum(gateway.cpu_times()[:2]) - cpu
    return {
        "calls": calls,
        "cores": round(spent / _SECONDS, 2),
        "behind_seconds": round(time.monotonic() - began - _SECONDS, 1),
        "memory_mb": round(gateway.memory_info().rss / 1e6),
    }


def main(calls: int) -> None:
    with TemporaryDirectory() as folder, private_redis(Path(folder)) as url, connect(url) as redis:
        redis.set(Keys().partition_count, DEFAULT_PARTITIONS)  # in place of a cluster
        command = [*RINGTRUE, "gateway", "--port", "0", "--redis", url]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as gateway:
            try:
                http = gateway.stdout.readline().split()[-1]
                print_json(asyncio.run(measure(gateway, http, calls)))
            finally:
                gateway.terminate()


main(min(int(sys.argv[1]), _MOST_CALLS) if len(sys.argv) > 1 else 150)
