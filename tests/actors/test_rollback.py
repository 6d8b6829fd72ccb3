"""Redis fails over to a replica that lacks the last seconds, and with them events already sent."""

import asyncio
from contextlib import asynccontextmanager, closing
from itertools import permutations

import pytest

from loadtest.managed_redis import ManagedRedis
from loadtest.promise import Rollback, fate
from loadtest.receiver import receive
from loadtest.scripts import Script
from loadtest.traffic import PlannedCall
from ringtrue.batching import BackboneBatcher
from ringtrue.wire.connection import connect_async
from ringtrue.wire.keys import partition_of
from ringtrue_actors.reader import Reader
from tests.support.data import needs_prompts
from tests.support.deciders import (
    PARTITIONS,
    deciding,
    events,
    eventually,
    publish,
    until_closed,
    until_committed,
)
from tests.support.engine import Scripted, Session, always, chunks_of, speech

pytestmark = needs_prompts


@pytest.fixture
def managed(tmp_path):
    with closing(ManagedRedis(tmp_path)) as managed:
        yield managed


@pytest.fixture
async def redis(managed):
    async with connect_async(managed.url) as client:
        yield client


@asynccontextmanager
async def rolled_back(managed, redis):
    """Redis forgets all that happens in the block."""
    await asyncio.to_thread(managed.promote_replica)
    with managed.taking_doomed_writes():
        yield
    managed.move_address()
    await redis.connection_pool.disconnect(inuse_connections=False)


def assert_every_order_ends_on(lost, kept, verdict):
    sent = {event.pack(): event for event in lost + kept}.values()
    assert len({event.event_id for event in sent}) == len(sent)
    for order in permutations(sent):
        assert receive([*order, *order]) == (kept[-1], verdict)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [(-9, 9, "spoof"), (9, -9, "spoof"), (-9, -9, "bonafide")],
    ids=["cleared, then flagged", "flagged, then cleared", "the same again"],
)
async def test_a_receiver_ends_on_the_right_verdict(managed, redis, keys, first, second, verdict):
    chunks, score = chunks_of(speech(4)), [first]
    async with deciding(redis, keys, Scripted(lambda _: score[0])):
        await publish(redis, keys, chunks[:1])
        async with rolled_back(managed, redis):
            await publish(redis, keys, chunks[1:])
            lost = await until_closed(redis, keys)
            score[0] = second
        # A connection that the decider was using may still lead to the old primary.
        async with connect_async(managed.url) as fresh:
            await publish(fresh, keys, chunks[1:])
            kept = await until_closed(fresh, keys)
    assert [event.revision for event in lost] == [event.revision for event in kept]
    assert_every_order_ends_on(lost, kept, verdict)


async def test_a_call_whose_end_was_lost_closes_on_a_quiet_partition(managed, redis, keys):
    chunks = chunks_of(speech(4))
    promise = chunks[0].model_copy(update={"next_within_ms": 3000})
    async with deciding(redis, keys, always(-9)):
        await publish(redis, keys, [promise])
        await eventually(lambda: redis.keys(keys.verdict("*")))
        async with rolled_back(managed, redis):
            await publish(redis, keys, chunks[1:])
            lost = await until_closed(redis, keys)
        async with asyncio.timeout(15), connect_async(managed.url) as fresh:
            kept = await until_closed(fresh, keys)
    assert (lost[-1].verdict, kept[-1].reason) == ("bonafide", "bad_audio")
    assert_every_order_ends_on(lost, kept, "deferred")


@pytest.mark.parametrize(
    ("read", "ending"),
    [
        (0, ("deferred", 3, "lost audio, and deferred")),
        (9, ("deferred", 2.1, "lost audio, and deferred")),
        (28, ("bonafide", 0.2, "lost audio, with the same verdict")),
    ],
)
async def test_a_late_decider_scores_what_it_read_before_redis_lost_it(
    managed, redis, keys, monkeypatch, read, ending
):
    """Redis loses 3 s while the decider waits for the backbone, and reads the first chunks."""
    chunks = chunks_of(speech(8), encoding="mulaw")
    undisturbed = Session(always(-9)).deliver(*chunks).events[-1]
    is_asked, may_answer, reading = asyncio.Event(), asyncio.Event(), asyncio.Lock()
    score, read_on, read_to = BackboneBatcher.score, Reader._read, {}

    async def late_score(batcher, request):
        is_asked.set()
        await may_answer.wait()
        return await score(batcher, request)

    async def read_in_turn(reader):
        async with reading:
            await read_on(reader)
            read_to.update({stream: inbox.read_to for stream, inbox in reader.inboxes.items()})

    async def all_is_read():
        stream = keys.audio(partition_of("call", PARTITIONS))
        return (await redis.xrevrange(stream, count=1))[0][0] == read_to[stream]

    monkeypatch.setattr(BackboneBatcher, "score", late_score)
    monkeypatch.setattr(Reader, "_read", read_in_turn)
    async with deciding(redis, keys, always(-9), lease_ms=30_000):
        await publish(redis, keys, chunks[:40])
        await is_asked.wait()
        async with rolled_back(managed, redis):
            await publish(redis, keys, chunks[40 : 40 + read])
            await eventually(all_is_read)
            await reading.acquire()
            await publish(redis, keys, chunks[40 + read : 70])
        reading.release()
        may_answer.set()
        await publish(redis, keys, chunks[70:])
        kept = await until_closed(redis, keys)
    call = PlannedCall("call", Script(bytes(64_000), undisturbed), 0, 800, 0, [*range(80)])
    told = fate(call, kept, [Rollback(39, 70, [])])
    assert (kept[-1].verdict, kept[-1].lost_seconds, told) == ending


@pytest.mark.long
async def test_a_clearance_that_redis_lost_is_withdrawn_while_the_call_goes_on(
    managed, redis, keys
):
    """The deciders know nothing of that clearance, and find the call as uncertain as before."""
    chunks, score = chunks_of(speech(25)), [0]
    async with deciding(redis, keys, Scripted(lambda _: score[0])):
        await publish(redis, keys, chunks[:60])
        await until_committed(redis, keys)
        async with rolled_back(managed, redis):
            score[0] = -9
            await publish(redis, keys, chunks[60:240])
            lost = await eventually(lambda: events(redis, keys), lambda found: len(found) > 1)
            await until_committed(redis, keys)
            score[0] = 0
        await publish(redis, keys, chunks[240:-1])
        await until_committed(redis, keys)
        kept = await events(redis, keys)
    assert [event.verdict for event in lost] == ["deferred", "bonafide"]
    assert_every_order_ends_on(lost, kept, "deferred")


async def test_a_new_primarys_slow_clock_does_not_put_events_out_of_order(redis, keys, monkeypatch):
    chunks, true_time = chunks_of(speech(4)), redis.time

    async def slow_time():
        seconds, microseconds = await true_time()
        return seconds - 60, microseconds

    async with deciding(redis, keys, always(-9)):
        await publish(redis, keys, chunks[:-1])
        await eventually(lambda: events(redis, keys))
    monkeypatch.setattr(redis, "time", slow_time)
    async with deciding(redis, keys, always(-9)):
        await publish(redis, keys, chunks[-1:])
        found = await until_closed(redis, keys)
    assert receive(found)[0].event == "closed"
