import asyncio
import math
from itertools import count

import msgpack
import pytest

from ringtrue.wire.keys import partition_of
from ringtrue_actors import partition_owner
from ringtrue_actors.store.namespace import read_load_reports
from ringtrue_actors.store.position import order_of
from ringtrue_actors.store.progress import Progress
from tests.support.data import needs_prompts
from tests.support.deciders import (
    PARTITIONS,
    VOICES,
    assert_as_if_undisturbed,
    deciding,
    events,
    eventually,
    interleaved,
    owners,
    publish,
    rejections,
    until_closed,
    until_committed,
)
from tests.support.engine import always, checksum, chunks_of, detector, play, silence, speech

pytestmark = needs_prompts


def call_ids_in(partition):
    return (str(n) for n in count() if partition_of(str(n), PARTITIONS) == partition)


async def progress_of(redis, keys, partition):
    return Progress.read(await redis.hgetall(keys.progress(partition)))


async def test_concurrent_calls_get_the_engines_events_and_leave_nothing_behind(redis, keys):
    async with deciding(redis, keys, checksum()):
        await publish(redis, keys, interleaved())
        assert_as_if_undisturbed(await until_closed(redis, keys, len(VOICES)))
        await until_committed(redis, keys)
        assert not await redis.exists(*map(keys.checkpoints, range(PARTITIONS)))
        assert not [task for task in asyncio.all_tasks() if "CallActor" in repr(task)]


async def test_a_new_decider_goes_on_from_checkpoints_alone(redis, keys):
    chunks = interleaved()
    async with deciding(redis, keys, checksum()):
        await publish(redis, keys, chunks[:200])
        await until_committed(redis, keys)
    assert await owners(redis, keys) == [None] * PARTITIONS
    await publish(redis, keys, chunks[200:])
    async with deciding(redis, keys, checksum()):
        assert_as_if_undisturbed(await until_closed(redis, keys, len(VOICES)))


async def test_a_second_decider_takes_half_the_partitions_in_mid_call(redis, keys):
    chunks = interleaved()
    async with deciding(redis, keys, checksum()):
        await publish(redis, keys, chunks[:200])
        async with deciding(redis, keys, checksum()):
            shared = await eventually(
                lambda: owners(redis, keys), lambda found: all(found) and len(set(found)) == 2
            )
            assert shared.count(shared[0]) == 2
            await publish(redis, keys, chunks[200:300])
        await publish(redis, keys, chunks[300:])
        assert_as_if_undisturbed(await until_closed(redis, keys, len(VOICES)))


@pytest.mark.parametrize("cause", ["leaves", "joins"])
async def test_calls_are_saved_before_a_handover(redis, keys, monkeypatch, cause):
    monkeypatch.setattr(partition_owner, "_QUIET_SECONDS", math.inf)
    partition = PARTITIONS - 1  # the first to be given up
    call_ids = call_ids_in(partition)
    async with deciding(redis, keys, always(-9), lease_ms=6000):
        await publish(redis, keys, chunks_of(silence(2), call_id=next(call_ids), end=False))
        [(last, _)] = await redis.xrevrange(keys.audio(partition), count=1)
        await publish(redis, keys, chunks_of(silence(0.1), call_id=next(call_ids)))
        await eventually(
            lambda: progress_of(redis, keys, partition),
            lambda found: order_of(found.heard_to) > order_of(last.decode()),
        )
        assert await redis.xrange(keys.audio(partition), last, last)
        if cause == "joins":
            async with deciding(redis, keys, always(-9)):
                await eventually(lambda: owners(redis, keys), lambda found: len({*found}) == 2)
                assert not await redis.xrange(keys.audio(partition), last, last)
    assert not await redis.xrange(keys.audio(partition), last, last)


@pytest.mark.parametrize(("has_ended", "load"), [(False, 1), (True, 0)])
async def test_a_call_that_is_far_behind_is_load_until_it_ends(redis, keys, has_ended, load):
    """Otherwise an overloaded decider would shed no calls, or one that catches up would."""
    chunks, (now, _) = chunks_of(speech(8)), await redis.time()
    stream = keys.audio(partition_of("call", PARTITIONS))
    for chunk in chunks if has_ended else chunks[:-1]:
        await redis.xadd(stream, {"msg": chunk.pack()}, id=f"{1000 * now - 100 * (80 - chunk.seq)}")
    async with deciding(redis, keys, always(-9), speed=1e-6):
        await asyncio.sleep(1)  # until it has read to the end
        reports = await eventually(
            lambda: read_load_reports(redis, keys),
            lambda found: any(each.open_calls and each.lag_seconds > 3 for each in found.values()),
        )
    assert [report.load for report in reports.values()] == [pytest.approx(load, abs=0.3)]


async def test_bad_entries_are_rejected_and_harm_no_other_call(redis, keys):
    bad = {"call_id": "bad", "seq": 0, "audio": b"x", "encoding": "opus", "sample_rate": 8000}
    stream = keys.audio(partition_of("call", PARTITIONS))
    chunks = chunks_of(speech(4))
    async with deciding(redis, keys, always(9)):
        await publish(redis, keys, chunks[:5])
        await redis.xadd(stream, {"msg": b"\xc1"})
        entry_id = await redis.xadd(stream, {"msg": msgpack.packb(bad | {"end": True})})
        await publish(redis, keys, chunks[5:])
        found = await until_closed(redis, keys, 2)
    assert {e.call_id: e.reason for e in found} == {"bad": "bad_audio", "call": "confident"}
    broken, unknown = await rejections(redis, keys)
    assert broken["cause"] == "bad_msgpack"
    assert (unknown["call_id"], unknown["entry_id"]) == ("bad", entry_id.decode())


async def test_a_call_that_waits_holds_no_other_up_and_a_replay_repeats_nothing(redis, keys):
    """The backbone never answers the first decider, and the second call needs none."""
    partition = partition_of("call", PARTITIONS)
    other = next(call_ids_in(partition))
    hasty = chunks_of(speech(8), cuts=range(80, 128_000, 80))  # more than an inbox's own room
    async with deciding(redis, keys, checksum(), speed=1e-6):
        await publish(redis, keys, hasty)
        await redis.xadd(keys.audio(partition), {"msg": b"\xc1"})
        await publish(redis, keys, chunks_of(silence(1), call_id=other))
        first = await until_closed(redis, keys)
    assert {event.call_id for event in first} == {other}
    unheard = f"({(await progress_of(redis, keys, partition)).heard_to}"
    assert len(await redis.xrange(keys.audio(partition), unheard)) > len(hasty) / 2
    async with deciding(redis, keys, checksum()):
        found = await until_closed(redis, keys, 2)
    assert [event for event in found if event.call_id == other] == first
    assert len(await rejections(redis, keys)) == 1
    assert [(e.verdict, e.p_spoof, e.lost_chunks) for e in found if e.call_id == "call"] == [
        (e.verdict, e.p_spoof, 0) for e in play(speech(8), checksum()).events
    ]


async def test_a_missing_chunk_is_given_up_on_though_nothing_more_arrives(redis, keys):
    first, _, *rest = chunks_of(speech(1))
    async with deciding(redis, keys, always(9)):
        await publish(redis, keys, [first, *rest])
        assert (await until_closed(redis, keys))[-1].lost_chunks == 1


async def test_a_call_that_drops_with_no_goodbye_closes_once(redis, keys):
    async with deciding(redis, keys, always(9), idle_ms=300):
        await publish(redis, keys, chunks_of(speech(0.5), cuts=[], end=False))
        await until_closed(redis, keys)
        await until_committed(redis, keys)
    assert [event.event for event in await events(redis, keys)] == ["decision", "closed"]


async def test_an_outage_is_not_idleness(redis, keys):
    stream = keys.audio(partition_of("call", PARTITIONS))
    for hour, chunk in enumerate(chunks_of(speech(4), cuts=[16_000]), 1):
        await redis.xadd(stream, {"msg": chunk.pack()}, id=f"{hour * 3_600_000}-0")
    async with deciding(redis, keys, always(9)):
        found = await until_closed(redis, keys)
    assert [event.verdict for event in found] == ["spoof", "spoof"]


async def test_a_closed_call_stays_closed_under_the_next_owner(redis, keys):
    chunks = chunks_of(speech(1))
    async with deciding(redis, keys, always(9)):
        await publish(redis, keys, chunks)
        await until_closed(redis, keys)
    async with deciding(redis, keys, always(9)):
        await publish(redis, keys, [*chunks, chunks[0].model_copy(update={"seq": 99})])
        [rejection] = await eventually(lambda: rejections(redis, keys))
    assert rejection["cause"] == "call_closed"
    assert len(await events(redis, keys)) == 2


@pytest.mark.parametrize("checkpoint", [b"damaged", msgpack.packb([99, None, {}])])
async def test_a_call_whose_checkpoint_cannot_be_read_is_deferred(redis, keys, checkpoint):
    hash_key = keys.checkpoints(partition_of("call", PARTITIONS))
    await redis.hset(hash_key, msgpack.packb(["call", None]), checkpoint)
    async with deciding(redis, keys, always(-9)):
        await eventually(lambda: events(redis, keys))
        await publish(redis, keys, chunks_of(speech(4))[10:])
        found = await until_closed(redis, keys)
    assert [event.reason for event in found] == ["internal_error"] * 2


@pytest.mark.parametrize(
    ("score", "reasons"),
    [(9, ["confident"] * 2), (-9, ["confident", "internal_error", "internal_error"])],
)
async def test_a_later_versions_checkpoint_keeps_its_spoof_and_count(redis, keys, score, reasons):
    chunks = chunks_of(speech(5))
    chunks[0] = chunks[0].model_copy(update={"meta": {"agent": 7}})
    async with deciding(redis, keys, always(score)):
        await publish(redis, keys, chunks[:40])
        await until_committed(redis, keys)
    hash_key = keys.checkpoints(partition_of("call", PARTITIONS))
    [(field, packed)] = (await redis.hgetall(hash_key)).items()
    await redis.hset(hash_key, field, msgpack.packb([99, msgpack.unpackb(packed)[1], "new"]))
    async with deciding(redis, keys, always(-9)):
        await publish(redis, keys, chunks[40:])
        found = await until_closed(redis, keys)
    assert [(event.revision, event.reason) for event in found] == list(enumerate(reasons, 1))
    assert (found[-1].meta, found[-1].lost_chunks) == ({"agent": 7}, 0)


async def test_other_settings_withdraw_a_clearance_though_nothing_more_arrives(redis, keys):
    async with deciding(redis, keys, always(-9)):
        await publish(redis, keys, chunks_of(speech(4), end=False))
        await until_committed(redis, keys)
    async with deciding(redis, keys, always(-9), detector(theta=0.91)):
        found = await eventually(lambda: events(redis, keys), lambda found: len(found) > 1)
    assert [event.reason for event in found] == ["confident", "model_changed"]


async def test_a_full_redis_is_drained_and_its_calls_still_close(redis, keys):
    await redis.set(keys.partition_count, PARTITIONS)
    await publish(redis, keys, chunks_of(speech(1), end=False))
    await redis.config_set("maxmemory", 1)
    try:
        async with deciding(redis, keys, always(9), idle_ms=1500):
            await until_closed(redis, keys)
            await until_committed(redis, keys)
    finally:
        await redis.config_set("maxmemory", 0)
    assert (await events(redis, keys))[-1].audio_seconds == 1
