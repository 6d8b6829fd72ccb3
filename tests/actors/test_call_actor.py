import asyncio
from types import SimpleNamespace

from ringtrue.backbones.protocol import score_each
from ringtrue.batching import InferenceClients, VadBatcher
from ringtrue.engine.session import CallSession, PartitionTime, Timeouts
from ringtrue_actors.call_actor import CallActor, Message
from ringtrue_actors.store.partition import Changes
from tests.support.data import needs_prompts
from tests.support.engine import KEY, always, chunks_of, detector, speech


@needs_prompts
async def test_steady_speech_is_saved_between_windows_when_a_checkpoint_is_small():
    async def score(request):
        return score_each(always(-9), [request])[0]

    owner = SimpleNamespace(commit_soon=lambda: None, note_turn=lambda *_: None)
    session = CallSession(KEY, detector(), Timeouts())
    actor = CallActor(session, InferenceClients(score, VadBatcher()), owner)
    running, sizes = asyncio.create_task(actor.run()), []
    for number, chunk in enumerate(chunks_of(speech(20), end=False)):
        owner.changes, now = Changes(), PartitionTime(f"{100 * number}-0", 100 * number)
        actor.tell(Message(chunk, now, now))
        while actor.playing:  # noqa: ASYNC110
            await asyncio.sleep(0)
        if not (owner.changes.events or owner.changes.openings):
            sizes += map(len, owner.changes.checkpoints.values())
    running.cancel()
    assert len(sizes) >= 3
    assert max(sizes) < 20_000  # a window of speech takes about 130,000
