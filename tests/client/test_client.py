import asyncio
import random
import socket
import subprocess
import sys
from contextlib import suppress

import msgpack
import pytest

from ringtrue.client import AsyncClient, Client, RingtrueError
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import MAX_AUDIO_BYTES
from tests.support.data import needs_prompts
from tests.support.deciders import deciding, until_closed
from tests.support.engine import always, play, silence, speech

PCM = {"encoding": "pcm16", "sample_rate": 8000}


@needs_prompts
async def test_the_async_client_follows_its_own_call_to_the_close(redis, redis_url, keys):
    async def make_call(client, seconds):
        async with await client.call("same id", meta={"seconds": seconds}, **PCM) as call:
            await call.send(speech(seconds).tobytes())
        return [(e.event, e.reason, e.meta["seconds"]) async for e in call.events(timeout=60)]

    async with deciding(redis, keys, always(9)), AsyncClient(redis_url, keys.namespace) as client:
        everyone = await client.events(timeout=60)
        long, short = await asyncio.gather(make_call(client, 4), make_call(client, 1))
        assert (await anext(everyone)).call_id == "same id"
    assert long == [("decision", "confident", 4), ("closed", "confident", 4)]
    assert short == [("decision", "too_short", 1), ("closed", "too_short", 1)]


@needs_prompts
async def test_the_blocking_client_sees_a_decision_before_the_call_ends(redis, redis_url, keys):
    def make_call():
        with Client(redis_url, keys.namespace) as client:
            everyone = client.events(timeout=60)
            with client.call("a", **PCM) as call:
                call.send(speech(4).tobytes())
                decision = next(call.events(timeout=60))
            return decision, next(everyone), next(everyone)

    async with deciding(redis, keys, always(9)):
        decision, first, second = await asyncio.to_thread(make_call)
    assert (decision.verdict, second.event) == ("spoof", "closed")
    assert decision == first


@needs_prompts
async def test_an_exception_does_not_end_a_call_as_cleared(redis, redis_url, keys):
    def make_call():
        with Client(redis_url, keys.namespace) as client, client.call("a", **PCM) as call:
            call.send(speech(4).tobytes())
            raise OSError

    async with deciding(redis, keys, always(-9)), AsyncClient(redis_url, keys.namespace) as client:
        with suppress(OSError):
            await asyncio.to_thread(make_call)
        with suppress(OSError):
            async with await client.call("b", **PCM) as call:
                await call.send(speech(4).tobytes())
                raise OSError
        found = await until_closed(redis, keys, 2)
    assert [event.reason for event in found if event.event == "closed"] == ["bad_audio"] * 2


async def announce(redis, keys, call, kinds):
    [example, *_] = play(silence(0.2), always(9)).events
    for kind in kinds:
        event = example.model_copy(update=call.key._asdict() | {"event": kind})
        await redis.xadd(keys.decisions, {FIELD: event.pack()})


async def test_each_of_many_calls_gets_its_own_events_whenever_it_reads(redis, redis_url, keys):
    kinds, pause = ["decision", "decision", "closed"], random.Random(0).uniform

    async def decide(call):
        for kind in kinds:
            await asyncio.sleep(pause(0, 0.05))
            await announce(redis, keys, call, [kind])

    async def follow(call):
        await asyncio.sleep(pause(0, 0.1))
        found = []
        async for event in call.events():
            found.append((event.key, event.event))
            await asyncio.sleep(pause(0, 0.03))
        assert found == [(call.key, kind) for kind in kinds]

    await redis.set(keys.partition_count, 1)
    async with AsyncClient(redis_url, keys.namespace) as client, asyncio.timeout(60):
        calls = [await client.call(f"call-{n % 20}", **PCM) for n in range(30)]
        await asyncio.gather(*map(decide, calls), *map(follow, calls))


async def test_a_waiting_call_does_not_read_for_the_events_of_others(redis, redis_url, keys):
    await redis.set(keys.partition_count, 1)
    async with AsyncClient(redis_url, keys.namespace) as client:
        reads, xread = [], client._redis.xread
        client._redis.xread = lambda **read: reads.append(read) or xread(**read)
        busy, *quiet = [await client.call(f"call-{n}", **PCM) for n in range(21)]
        waits = asyncio.gather(
            *(anext(call.events(timeout=0.5)) for call in quiet), return_exceptions=True
        )
        for _ in range(20):
            await announce(redis, keys, busy, ["decision"])
            await asyncio.sleep(0.005)
        assert all(isinstance(each, TimeoutError) for each in await waits)
    assert len(reads) < len(quiet) * 20 / 4


async def test_audio_past_the_chunk_limit_is_split(redis, redis_url, keys):
    await redis.set(keys.partition_count, 1)
    with Client(redis_url, keys.namespace) as client:
        with client.call("a", **PCM) as call:
            call.send(bytearray(MAX_AUDIO_BYTES + 2))
        with pytest.raises(RingtrueError, match="has ended"):
            call.send(b"12")
        with pytest.raises(TimeoutError, match="No event came"):
            next(call.events(timeout=0.05))
        with pytest.raises(RingtrueError, match="encoding"):
            client.call("b", encoding="opus", sample_rate=8000)
    sent = [msgpack.unpackb(fields[b"msg"]) for _, fields in await redis.xrange(keys.audio(0))]
    assert [(m["seq"], len(m["audio"])) for m in sent] == [(0, MAX_AUDIO_BYTES), (1, 2), (2, 0)]


def test_a_namespace_that_no_cluster_has_used_takes_no_audio(redis_url, keys):
    with (
        Client(redis_url, keys.namespace) as client,
        pytest.raises(RingtrueError, match="No cluster"),
    ):
        client.call("a", **PCM)


def test_no_redis_is_one_message_without_the_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"redis://:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(RingtrueError, match=r"Cannot reach Redis at redis://127\.0") as caught:
            Client(url).call("a", **PCM)
    assert "hunter2" not in str(caught.value)


def test_the_client_imports_nothing_heavy():
    code = "import sys, ringtrue.client; print({'torch', 'ray', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
