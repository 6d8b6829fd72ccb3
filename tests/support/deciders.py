"""Real deciders on a real Redis, in the test's own event loop."""

import asyncio
from contextlib import asynccontextmanager, suppress

import msgpack

from ringtrue.backbones.isolation import score_each
from ringtrue.decision.line import Waits
from ringtrue.wire.entry import TICK
from ringtrue.wire.event import Event
from ringtrue.wire.keys import partition_of
from ringtrue_actors.batcher import Batcher
from ringtrue_actors.decider import Decider, DeciderConfig
from ringtrue_actors.store.namespace import read_status
from tests.support.engine import detector

PARTITIONS = 4


@asynccontextmanager
async def deciding(redis, keys, backbone, **waits):
    async def send(requests):
        return score_each(backbone, requests)

    config = DeciderConfig(keys, PARTITIONS, lease_ms=2000, waits=Waits(**waits))
    task = asyncio.create_task(Decider(redis, config, detector(), Batcher(send)).run())
    try:
        await eventually(lambda: owners(redis, keys), lambda found: found and all(found))
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def eventually(look, holds=bool):
    async with asyncio.timeout(60):
        while not holds(found := await look()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return found


async def owners(redis, keys):
    return [partition.owner for partition in await read_status(redis, keys)]


async def publish(redis, keys, chunks):
    for chunk in chunks:
        stream = keys.audio(partition_of(chunk.call_id, PARTITIONS))
        await redis.xadd(stream, {"msg": chunk.pack()})


async def events(redis, keys):
    return [Event.unpack(fields[b"msg"]) for _, fields in await redis.xrange(keys.decisions)]


async def rejections(redis, keys):
    return [msgpack.unpackb(fields[b"msg"]) for _, fields in await redis.xrange(keys.rejected)]


async def until_closed(redis, keys, calls=1):
    """All events so far, once that many calls have closed."""
    return await eventually(
        lambda: events(redis, keys), lambda found: sum(e.event == "closed" for e in found) >= calls
    )


async def until_committed(redis, keys):
    """Wait until no audio is left in Redis."""

    async def audio_left():
        streams = [await redis.xrange(keys.audio(partition)) for partition in range(PARTITIONS)]
        return any(fields[b"msg"] != TICK for stream in streams for _, fields in stream)

    await eventually(audio_left, lambda left: not left)
