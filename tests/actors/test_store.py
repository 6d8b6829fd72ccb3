import asyncio

import pytest
from redis import ResponseError

from ringtrue.engine.session import PartitionTime
from ringtrue.errors import RingtrueError
from ringtrue.wire.chunk import CallKey
from ringtrue_actors.store.counters import read_tally
from ringtrue_actors.store.leases import Leases, LoadReport
from ringtrue_actors.store.namespace import claim_namespace
from ringtrue_actors.store.partition import (
    Changes,
    FencedError,
    PartitionStore,
    PendingEvent,
    Retention,
)
from ringtrue_actors.store.progress import Progress
from ringtrue_actors.store.verdicts import read_verdict
from tests.support.data import needs_prompts
from tests.support.engine import always, play, silence, speech

START, LATER, HEARD = Progress(), PartitionTime("5-0", 40), "5-1"
OPEN = CallKey("open", "stream")


@pytest.fixture
async def store(redis, keys):
    leases = Leases(redis, keys, 1, 60_000)
    await leases.renew(LoadReport())
    for entry_id in ("4-0", "5-0", "5-1"):
        await redis.xadd(keys.audio(0), {"msg": b""}, id=entry_id)
    return PartitionStore(redis, keys, 0, leases.token, Retention())


@pytest.fixture
def changes():
    events = [PendingEvent(event, LATER) for event in play(silence(0.1), always(0)).events]
    return Changes(events, checkpoints={OPEN: b"state"}, tombstones={CallKey("call"): b"closure"})


async def everything(redis, keys):
    return {key: await redis.dump(key) for key in await redis.keys(f"*{keys.namespace}*")}


async def test_a_commit_writes_it_all_and_frees_the_audio_up_to_its_cursor(
    redis, keys, store, changes
):
    await store.commit(changes, START, LATER, HEARD)
    assert await store.load() == (Progress(LATER, 1, {}, HEARD), {OPEN: b"state"})
    assert await store.tombstones([CallKey("call"), OPEN]) == [b"closure", None]
    assert await redis.xlen(keys.decisions) == 2
    assert (
        sum(n for (name, *_), n in (await read_tally(redis, keys)).items() if name == "outcome")
        == 2
    )
    assert [entry_id for entry_id, _ in await redis.xrange(keys.audio(0))] == [b"5-1"]


async def test_an_owner_that_lost_its_lease_writes_nothing(redis, keys, store, changes):
    await redis.set(keys.lease(0), "another")
    before = await everything(redis, keys)
    with pytest.raises(FencedError, match="lease"):
        await store.commit(changes, START, LATER, HEARD)
    with pytest.raises(FencedError, match="lease"):
        await store.tick()
    assert await everything(redis, keys) == before


@pytest.mark.parametrize("cursor", [LATER, START.cursor])
async def test_a_repeated_commit_writes_nothing(redis, keys, store, changes, cursor):
    await store.commit(changes, START, cursor, HEARD)
    with pytest.raises(FencedError):
        await store.commit(changes, START, cursor, HEARD)
    assert await redis.xlen(keys.decisions) == 2


async def test_a_mark_is_kept_until_the_cursor_reaches_it(store):
    first = await store.commit(
        Changes(marks={OPEN: "5-1", None: "5-0"}), START, START.cursor, HEARD
    )
    assert (await store.load())[0].marks == {OPEN: "5-1", None: "5-0"}
    await store.commit(Changes(), first, LATER, HEARD)
    assert (await store.load())[0] == Progress(LATER, 2, {OPEN: "5-1"}, HEARD)


async def test_a_commit_follows_on_from_the_progress_that_the_release_stored(redis, keys, store):
    await redis.hset(keys.progress(0), mapping={"cursor": "4-0", "clock": 39})
    progress, _ = await store.load()
    assert progress == Progress(PartitionTime("4-0", 39))
    await store.commit(Changes(), progress, LATER, HEARD)
    assert await redis.hmget(keys.progress(0), "v", "cursor") == [b"2", b"5-0"]


@needs_prompts
@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.parametrize(
    ("saved_ago", "heard_ago", "reason"),
    [(15, 3, "confident"), (15, 15, "stale"), (3, 15, "confident")],
    ids=["heard and not saved", "not heard", "saved by the release"],
)
async def test_a_clearance_is_stale_by_what_was_heard(
    redis, keys, store, is_open, saved_ago, heard_ago, reason
):
    now, _ = await redis.time()
    ids = {ago: f"{1000 * (now - ago)}-0" for ago in range(15, -1, -1)}
    for entry_id in ids.values():
        await redis.xadd(keys.audio(0), {"msg": b""}, id=entry_id)
    events = play(speech(4), always(-9), end=not is_open).events
    changes = Changes([PendingEvent(event, LATER) for event in events])
    await store.commit(changes, START, PartitionTime(ids[saved_ago], 0), ids[heard_ago])
    assert (await read_verdict(redis, keys, "call")).reason == reason


async def test_a_commit_that_would_fail_midway_does_not_begin(redis, keys, store, changes):
    await redis.set(keys.checkpoints(0), "not a hash")
    before = await everything(redis, keys)
    with pytest.raises(ResponseError, match="WRONGTYPE"):
        await store.commit(changes, START, LATER, HEARD)
    assert await everything(redis, keys) == before


async def test_a_commit_runs_when_memory_is_full(redis, keys, store, changes):
    await redis.config_set("maxmemory", 1)
    try:
        await store.commit(changes, START, LATER, HEARD)
        assert await store.load() == (Progress(LATER, 1, {}, HEARD), {OPEN: b"state"})
    finally:
        await redis.config_set("maxmemory", 0)


async def test_partitions_spread_evenly_and_never_have_two_owners(redis, keys):
    deciders = [Leases(redis, keys, 64, 60_000) for _ in range(10)]
    kept = {}
    for decider in deciders * 3:
        kept[decider], surplus, *_ = await decider.renew(LoadReport())
        await decider.release(surplus)
        held = [partition for each in kept.values() for partition in each]
        assert len(held) == len(set(held))
    assert sorted(map(len, kept.values())) == [6] * 6 + [7] * 4


async def test_a_lease_that_runs_out_is_taken_and_its_old_owner_cannot_free_it(redis, keys):
    old, new = Leases(redis, keys, 2, 50), Leases(redis, keys, 2, 60_000)
    await old.renew(LoadReport())
    await asyncio.sleep(0.1)
    assert (await new.renew(LoadReport())).keep == {0, 1}
    await old.leave()
    assert await redis.mget(map(keys.lease, (0, 1))) == [new.token.encode()] * 2


async def test_a_namespace_keeps_its_partition_count(redis, keys):
    await claim_namespace(redis, keys, 8)
    await claim_namespace(redis, keys, 8)
    with pytest.raises(RingtrueError, match="Use --partitions 8"):
        await claim_namespace(redis, keys, 64)
