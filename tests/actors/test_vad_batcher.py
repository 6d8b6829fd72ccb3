import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from ringtrue.audio import vad
from ringtrue.audio.vad import Vad, VadRequest
from ringtrue.batching import InferenceClients, VadBatcher
from ringtrue.engine.session import CallSession, PartitionTime, Timeouts
from ringtrue_actors.call_actor import CallActor, Message
from ringtrue_actors.store.partition import Changes
from tests.support.engine import KEY, chunks_of, detector, silence


def request(frames=4, width=512):
    return VadRequest(Vad(), np.ones((frames, width), np.int16))


async def test_calls_that_ask_together_share_one_run_and_a_cancelled_one_harms_none(monkeypatch):
    batches, answer = [], vad._answer
    monkeypatch.setattr(vad, "_answer", lambda batch: batches.append(len(batch)) or answer(batch))
    batcher, requests = VadBatcher(), [request() for _ in range(9)]
    gone, *tasks = (asyncio.create_task(batcher.answer(each)) for each in requests)
    await asyncio.sleep(0)
    gone.cancel()
    await asyncio.gather(*tasks)
    assert batches == [8]
    assert [len(each.probabilities) for each in requests] == [0] + [4] * 8


async def test_more_than_one_turns_work_is_spread_over_turns():
    batcher, requests = VadBatcher(), [request(64) for _ in range(20)]
    answering, seen = asyncio.gather(*map(batcher.answer, requests)), set()
    while not answering.done():
        await asyncio.sleep(0)
        seen.add(sum(len(each.probabilities) == 64 for each in requests))
    assert seen == {0, 16, 20}


@pytest.mark.parametrize("cuts", [[], None], ids=["in bulk", "as a backlog"])
async def test_a_call_with_much_silence_to_hear_gives_others_turns(cuts):
    owner = SimpleNamespace(changes=Changes(), commit_soon=lambda: None, note_turn=lambda *_: None)
    session, now = CallSession(KEY, detector(), Timeouts()), PartitionTime("0-0", 0)
    actor = CallActor(session, InferenceClients(None, VadBatcher()), owner)
    for chunk in chunks_of(silence(50), cuts):
        actor.tell(Message(chunk, now, now))
    running, turns = asyncio.create_task(actor.run()), 0
    while actor.playing:
        turns = await asyncio.sleep(0, turns + 1)
    running.cancel()
    assert turns >= 25


async def test_a_failure_reaches_the_call_instead_of_hanging_it():
    with pytest.raises((ValueError, IndexError)):
        await VadBatcher().answer(request(width=7))
