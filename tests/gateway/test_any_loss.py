"""Under any pattern of loss, pause and cut, on any way in, the rule for unheard audio holds.

The real parsers, connections and engine run here, but on a simulated clock and with no sockets, so
that a minute's call takes a moment. `test_unheard.py` has the same ways in on real sockets.
"""

import asyncio
import json
import selectors
import uuid
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ringtrue.engine.coverage import STRETCH_SECONDS, TOLERATED_SECONDS, Loss
from ringtrue.engine.stream import StreamCore
from ringtrue.engine.work import run
from ringtrue.wire.chunk import Chunk
from ringtrue_services.gateway.connections import Connections
from ringtrue_services.gateway.metrics import GatewayMetrics
from ringtrue_services.gateway.protocols.audiosocket import AudioSocketParser
from ringtrue_services.gateway.protocols.plain import PlainParser
from ringtrue_services.gateway.protocols.twilio import TwilioParser
from ringtrue_services.settings import GatewaySettings
from tests.support import audiohook, phones
from tests.support.engine import KEY, Session, always, detector

FRAMES_A_SECOND = 10
PCM, MULAW = bytes(1600), b"\xff" * 800
# It has no gate and clears any audio at once, so only the rule can keep a call from `bonafide`.
ENGINE = detector("paper", whole_call=True)


class Call(NamedTuple):
    heard: list[bool]
    """Whether each frame arrives."""

    is_cut: bool = False
    stall: range = range(0)
    """The frames that the network holds back, and then delivers at once."""

    def most_unheard_in(self, seconds):
        stretch = np.ones(round(seconds * FRAMES_A_SECOND))
        return np.convolve(np.logical_not(self.heard), stretch).max() / FRAMES_A_SECOND

    def frames(self):
        """Yield the number of each frame that arrives, and the second at which it does."""
        for n in np.flatnonzero(self.heard).tolist():
            yield n, (self.stall.stop if n in self.stall else n) / FRAMES_A_SECOND

    @property
    def seconds(self):
        return len(self.heard) / FRAMES_A_SECOND


class SimulatedTime(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout):
        self.now += timeout
        return []


class Peer:
    """A transport that delivers each frame at its time. None is a normal close."""

    def __init__(self, script):
        self._script = iter(script)

    async def accept(self):
        pass

    async def receive(self):
        second, frame = next(self._script)
        await asyncio.sleep(second - asyncio.get_running_loop().time())
        if isinstance(frame, Exception):
            raise frame
        return frame

    async def close(self, refusal):
        assert refusal is None


class Chunks(list):
    """A publisher that keeps what it is given."""

    is_full = False
    put = list.append

    def has_room(self, key):
        return True


def through_gateway(parser, script):
    loop, chunks = asyncio.SelectorEventLoop(clock := SimulatedTime()), Chunks()
    loop.time = lambda: clock.now
    connections = Connections(GatewaySettings(), chunks, GatewayMetrics())
    try:
        loop.run_until_complete(connections.serve(Peer(script), parser, lambda: None))
    finally:
        loop.close()
    return chunks


def decided(chunks):
    return Session(always(-9), ENGINE).deliver(*chunks).wait(200).wait(600_000).events[-1]


def plain_chunks(call, first=None, hang_up='{"event": "end"}'):
    script = [(0, first or phones.opening()), *((second, PCM) for _, second in call.frames())]
    script.append((call.seconds, ConnectionAbortedError() if call.is_cut else hang_up))
    return through_gateway(PlainParser(), script)


def by_plain_socket(call, **options):
    return decided(plain_chunks(call, **options))


def by_audiosocket(call):
    script = [(0, phones.frame(0x01, uuid.UUID(int=0).bytes))]
    script += ((second, phones.frame(0x10, PCM)) for _, second in call.frames())
    script.append((call.seconds, phones.frame(0xFF, b"\x02") if call.is_cut else None))
    return decided(through_gateway(AudioSocketParser(), script))


def by_twilio(call):
    """Each frame stands for five of Twilio's messages."""
    script, numbers, due = [(0, phones.twilio_start("call"))], count(2), 0
    for n, second in [*call.frames(), (len(call.heard), call.seconds)]:
        numbers, due = count(next(numbers) + 5 * (n - due)), n + 1
        if n < len(call.heard):
            script.append((second, phones.twilio_media(MULAW, 100 * n, number=next(numbers))))
    script.append((second, None if call.is_cut else phones.twilio_message("stop", next(numbers))))
    return decided(through_gateway(TwilioParser(), script))


def by_audiohook(call, says="discarded"):
    """Genesys tells of a discard as it ends. It tells of a pause at both ends, and pings in it."""
    client, due = audiohook.Client(), 0
    script = [(0, client.open(media=[audiohook.offer(["external"])]))]
    for n, second in [*call.frames(), (len(call.heard), call.seconds)]:
        if n > due and says == "resumed":
            for at in range(due, n, 50):
                script.append((at / 10, client.say("ping" if at > due else "paused", at / 10)))
        if n > due and n < len(call.heard):
            script.append((second, client.say(says, n / 10, discarded=f"PT{(n - due) / 10}S")))
        script += [(second, MULAW)] * (n < len(call.heard))
        due = n + 1
    script.append((second, client.say("close", second, reason="error" if call.is_cut else "end")))
    return decided(through_gateway(audiohook.parser(), script))


def by_redis(call):
    form = {"call_id": "call", "encoding": "pcm16", "sample_rate": 8000}
    end = [] if call.is_cut else [Chunk(call_id="call", seq=len(call.heard), end=True)]
    return decided([*(Chunk(seq=n, audio=PCM, **form) for n, _ in call.frames()), *end])


def by_a_gateway_whose_redis_loses_chunks(call):
    opening, *audio, end = plain_chunks(Call([True] * len(call.heard)))
    kept = [opening] * call.heard[0] + [audio[n] for n, _ in call.frames()]
    return decided(kept if call.is_cut else [*kept, end])


def by_python(call):
    stream = StreamCore.start(ENGINE, KEY, [])
    for is_heard in call.heard:
        if is_heard:
            run(stream.push(np.frombuffer(PCM, "<i2"), 8000), always(-9))
        else:
            stream.report_gap(1 / FRAMES_A_SECOND)
    stream.lose(Loss.ABANDONED if call.is_cut else None)
    run(stream.end(), always(-9))
    return stream.outbox[-1]


JAMBONZ = json.dumps({"callSid": "call", "sampleRate": 8000})
WAYS = {
    "plain": by_plain_socket,
    "jambonz": partial(by_plain_socket, first=JAMBONZ, hang_up=None),
    "AudioSocket": by_audiosocket,
    "Twilio": by_twilio,
    "AudioHook discards": by_audiohook,
    "AudioHook pauses": partial(by_audiohook, says="resumed"),
    "Redis": by_redis,
    "Redis behind a gateway": by_a_gateway_whose_redis_loses_chunks,
    "Python": by_python,
}
WITHOUT_NUMBERS = {"plain", "jambonz", "AudioSocket"}


def pattern(*runs):
    """Two seconds that clear the call, and then each run of frames lost and heard, repeated."""
    heard = [True] * 20
    for lost, kept, times in runs:
        heard += ([False] * lost + [True] * kept) * times
    return heard


RUNS = st.tuples(st.integers(1, 25), st.integers(0, 40), st.integers(1, 4))
CALLS = st.builds(
    lambda runs, is_cut: Call(pattern(*runs), is_cut),
    st.lists(RUNS, max_size=3),
    st.sampled_from([False, False, False, True]),
)


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=25)
@given(call=CALLS)
@example(call=Call(pattern((19, 1, 5))))
@example(call=Call(pattern((1, 3, 40))))
@example(call=Call(pattern((21, 50, 1))))
@example(call=Call(pattern((23, 50, 1))))
@example(call=Call(pattern((23, 0, 1))))
@example(call=Call(pattern((600, 10, 1))))
def test_a_call_with_more_than_the_stated_share_unheard_is_not_cleared(way, call):
    closed = WAYS[way](call)
    assert closed.event == "closed"
    # The clock measures a pause to within a frame and some jitter, and places it within a second.
    length_error, place_error = (0.2, 1) if way in WITHOUT_NUMBERS else (0, 0)
    unheard = call.most_unheard_in(STRETCH_SECONDS - place_error)
    if call.is_cut or unheard > TOLERATED_SECONDS + length_error:
        assert (closed.verdict, closed.reason) == ("deferred", "bad_audio")
    elif call.most_unheard_in(STRETCH_SECONDS) <= TOLERATED_SECONDS / 2:
        assert closed.verdict == "bonafide"


ORDINARY = {
    "whole": Call(pattern()),
    "5% lost at random": Call(pattern() + (np.random.default_rng(0).random(400) > 0.05).tolist()),
    "a dropout of 1.5 s": Call(pattern((15, 50, 1))),
    "a hang-up half a second after the audio": Call(pattern((5, 0, 1))),
    "a network that stalls for 4 s": Call(pattern((0, 100, 1)), stall=range(30, 70)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("call", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_call_stays_cleared(way, call):
    assert WAYS[way](call).verdict == "bonafide"


@pytest.mark.parametrize("way", ["Twilio", "AudioHook discards", "AudioHook pauses"])
def test_a_loss_that_both_the_clock_and_the_peer_report_is_counted_once(way):
    assert WAYS[way](Call(pattern((300, 50, 1)))).lost_seconds == pytest.approx(30, abs=0.2)


@pytest.mark.parametrize("way", sorted(WITHOUT_NUMBERS))
@pytest.mark.parametrize("stall", [range(50), range(30, 75)], ids=["at the start", "later"])
@pytest.mark.parametrize(("paused", "verdict"), [(15, "bonafide"), (25, "deferred")])
def test_audio_that_caught_up_does_not_hide_a_later_pause(way, stall, paused, verdict):
    call = Call(pattern((0, 200, 1), (paused, 50, 1)), stall=stall)
    assert WAYS[way](call).verdict == verdict


@pytest.mark.parametrize(
    "audio",
    [[(0, 100 * PCM)], [(at, 50 * PCM) for at in range(0, 30, 5)]],
    ids=["a file at once", "frames of 5 s"],
)
def test_a_sender_of_long_frames_may_wait_for_as_long_as_they_last(audio):
    script = [(0, phones.opening()), *audio, (audio[-1][0] + 5, None)]
    closed = decided(through_gateway(PlainParser(), script))
    assert (closed.verdict, closed.lost_seconds) == ("bonafide", 0)


@pytest.mark.parametrize(("seconds", "verdict"), [(9, "bonafide"), (20, "deferred")])
@pytest.mark.parametrize("resumes", [False, True])
def test_twilio_may_leave_out_ten_seconds_of_silence(seconds, verdict, resumes):
    script = [(0, phones.twilio_start("call")), (0, phones.twilio_media(20 * MULAW, 0, number=2))]
    at = 2 + seconds
    script += [(at, phones.twilio_media(MULAW, 1000 * at, number=3))] * resumes
    script.append((at, phones.twilio_message("stop", 3 + resumes)))
    assert decided(through_gateway(TwilioParser(), script)).verdict == verdict


@pytest.mark.parametrize("way", ["Twilio", "plain"])
def test_a_clearance_is_withdrawn_during_a_pause_and_not_only_at_its_end(way):
    if way == "Twilio":
        parser, limit = TwilioParser(), 15
        frames = [phones.twilio_start("call"), phones.twilio_media(20 * MULAW, 0)]
    else:
        parser, limit, frames = PlainParser(), 7, [phones.opening(), 20 * PCM]
    chunks = through_gateway(parser, [*((0, frame) for frame in frames), (2 + limit, None)])
    before_the_end = [chunk for chunk in chunks if not (chunk.end or chunk.unusable)]
    assert Session(always(-9), ENGINE).deliver(*before_the_end).story == [
        ("decision", "bonafide", "confident"),
        ("decision", "deferred", "bad_audio"),
    ]
