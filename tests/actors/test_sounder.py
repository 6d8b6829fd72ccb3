import asyncio

import numpy as np
import pytest

from ringtrue.audio import vad
from ringtrue.audio.vad import Sounding, Vad
from ringtrue_actors.sounder import Sounder


def sounding(frames=4, width=512):
    return Sounding(Vad(), np.ones((frames, width), np.int16))


async def test_calls_that_ask_together_share_one_run_and_a_cancelled_one_harms_none(monkeypatch):
    batches, answer = [], vad._answer
    monkeypatch.setattr(vad, "_answer", lambda batch: batches.append(len(batch)) or answer(batch))
    sounder, soundings = Sounder(), [sounding() for _ in range(9)]
    gone, *tasks = (asyncio.create_task(sounder.answer(each)) for each in soundings)
    await asyncio.sleep(0)
    gone.cancel()
    await asyncio.gather(*tasks)
    assert batches == [8]
    assert [len(each.probabilities) for each in soundings] == [0] + [4] * 8


async def test_more_than_one_turns_work_is_all_answered():
    sounder, soundings = Sounder(), [sounding(64) for _ in range(20)]
    await asyncio.gather(*map(sounder.answer, soundings))
    assert {len(each.probabilities) for each in soundings} == {64}


async def test_a_failure_reaches_the_call_instead_of_hanging_it():
    with pytest.raises((ValueError, IndexError)):
        await Sounder().answer(sounding(width=7))
