"""Owners of one partition, on a real Redis, under seeded crashes, freezes and delays.

Entry ids are given and lie in the future, so the test is the clock, and ticks do not move it.
"""

import asyncio
import random
from contextlib import suppress
from functools import partial

import pytest
from redis import ConnectionError as RedisConnectionError

from ringtrue.backbones.protocol import score_each
from ringtrue.batching import InferenceClients, VadBatcher
from ringtrue.engine.session import CallSession, PartitionTime, Timeouts
from ringtrue.engine.work import run
from ringtrue.wire.entry import TICK
from ringtrue_actors.partition_owner import PartitionOwner
from ringtrue_actors.reader import Inbox
from ringtrue_actors.store.partition import FencedError, PartitionStore, Retention
from tests.support.data import needs_prompts
from tests.support.deciders import events
from tests.support.engine import checksum, chunks_of, detector, speech

pytestmark = needs_prompts
TIMEOUTS = Timeouts(idle_ms=3000)
EPOCH_MS = 4_000_000_000_000


def traffic(rng):
    """(entry id, chunk or None): chunks repeated, late, lost and after the end; ids used again."""
    timed = []
    for number in range(6):
        at, voice = (
            rng.randrange(3000),
            speech(20)[rng.randrange(80_000) :][: rng.randrange(4000, 60_000)],
        )
        for _ in range(rng.choice([1, 1, 2])):
            cuts = range(4000, 2 * len(voice), 4000)
            for chunk in chunks_of(voice, cuts, call_id=f"call-{number}", end=rng.random() < 0.7):
                at += 250
                copies = rng.choices([0, 1, 2], [1, 15, 2])[0]
                timed += [(at + rng.choice([0, 0, 0, 300, 900]), chunk) for _ in range(copies)]
            at += 5000
    last = max(at for at, _ in timed)
    timed += [(at, None) for at in range(0, last + 5000, 1000)]
    timed.sort(key=lambda each: each[0])
    return [(f"{EPOCH_MS + at}-{n * 10_000}", chunk) for n, (at, chunk) in enumerate(timed)]


def undisturbed(entries):
    lines = {}
    for entry_id, chunk in entries:
        now = PartitionTime(entry_id, PartitionTime(entry_id, 0).unix_ms - EPOCH_MS)
        if chunk:
            line = lines.setdefault(chunk.key, CallSession(chunk.key, detector(), TIMEOUTS))
            run(line.deliver(chunk, now), checksum())
        for line in lines.values():
            run(line.advance(now), checksum())
    return [event for line in lines.values() for event in line.events]


class Unreliable(PartitionStore):
    """A commit may be slow, be lost, or go through and have its reply lost."""

    async def commit(self, *arguments):
        await asyncio.sleep(self.rng.choice([0, 0, 0.002, 0.03]))
        if self.rng.random() < 0.1:
            raise RedisConnectionError
        progress = await super().commit(*arguments)
        if self.rng.random() < 0.1:
            raise RedisConnectionError
        return progress


async def own(redis, keys, token, rng):
    async def score(request):
        await asyncio.sleep(rng.choice([0, 0, 0.001, 0.01]))
        return score_each(checksum(), [request])[0]

    store, inbox = Unreliable(redis, keys, 0, token, Retention()), Inbox()
    store.rng = rng
    owner = PartitionOwner(
        store,
        inbox,
        partial(CallSession, engine=detector(), timeouts=TIMEOUTS),
        InferenceClients(score, VadBatcher()),
        lambda: 0,
    )
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(owner.run())
            while True:
                await asyncio.sleep(0.002)
                if inbox.read_to:
                    reply = await redis.xread({store.stream: inbox.read_to}, rng.randint(1, 30))
                    for _, entries in reply:
                        inbox.put(entries)
    except* (FencedError, RedisConnectionError):
        pass


def told(found):
    in_order = sorted(found, key=lambda event: event.call_id)
    return [event.model_dump(exclude={"at", "event_id"}) for event in in_order]


async def simulate(redis, keys, seed):
    rng = random.Random(seed)
    entries = traffic(rng)
    expected, owners, unsent = undisturbed(entries), [], list(entries)
    try:
        async with asyncio.timeout(120):
            while unsent or await redis.xlen(keys.decisions) < len(expected):
                for entry_id, chunk in (unsent.pop(0) for _ in range(min(len(unsent), 8))):
                    message = {"msg": chunk.pack() if chunk else TICK}
                    await redis.xadd(keys.audio(0), message, id=entry_id)
                is_handover = unsent and (len(unsent) // 8 % 3 == 0 or rng.random() < 0.1)
                if not owners or owners[-1].done() or is_handover:
                    if owners and rng.random() < 0.5:  # or it goes on, not knowing of the next
                        owners[-1].cancel()
                    token = rng.choice(["one", "other"])
                    await redis.set(keys.lease(0), token)
                    owners.append(
                        asyncio.create_task(own(redis, keys, token, random.Random(rng.random())))
                    )
                await asyncio.sleep(0.03)
            await asyncio.sleep(0.1)
    finally:
        for owner in owners:
            owner.cancel()
            with suppress(asyncio.CancelledError):
                await owner
    assert told(await events(redis, keys)) == told(expected)
    assert len(owners) > 3


@pytest.mark.parametrize("seed", range(4))
async def test_the_events_are_those_of_an_undisturbed_run(redis, keys, seed):
    await simulate(redis, keys, seed)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4, 40))
async def test_under_many_more_seeds(redis, keys, seed):
    await simulate(redis, keys, seed)
