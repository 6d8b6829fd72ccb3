"""Holds a run's events against the promise, and measures their lag."""

import math
from collections import defaultdict
from collections.abc import Sequence

from loadtest.scripts import RATE
from loadtest.traffic import PlannedCall
from ringtrue.wire.event import Event, Reason, Verdict

KEPT = "as undisturbed"
TURNED_AWAY = "deferred as overloaded"
_BROKEN = ("never closed", "events doubled or missing", "another outcome")


def by_call(events: Sequence[Event]) -> dict[str, list[Event]]:
    calls = defaultdict(list)
    for event in events:
        calls[event.call_id].append(event)
    return calls


def fate(call: PlannedCall, events: Sequence[Event]) -> str:
    never_closed, miscounted, different = _BROKEN
    closings = sum(event.event == "closed" for event in events)
    if not closings:
        return never_closed
    if closings > 1 or [event.revision for event in events] != list(range(1, len(events) + 1)):
        return miscounted
    closed, expected = events[-1], call.script.closed
    if closed.verdict == Verdict.DEFERRED and closed.reason == Reason.OVERLOADED:
        return TURNED_AWAY + (", in mid-call" if closed.speech_seconds else "")
    fields = {"verdict", "reason", "revision", "audio_seconds", "speech_seconds", "lost_chunks"}
    same = closed.model_dump(include=fields) == expected.model_dump(include=fields)
    return (
        KEPT if same and abs((closed.p_spoof or 0) - (expected.p_spoof or 0)) < 1e-3 else different
    )


def is_broken(told: str) -> bool:
    return told in _BROKEN


def lag_ms(call: PlannedCall, event: Event) -> int:
    """From the chunk that led to the event entering Redis, to the event."""
    seq = math.ceil(round(event.audio_seconds * RATE) / call.chunk_bytes) - 1
    return max(0, event.at - call.entered_ms[max(0, min(seq, call.chunks - 1))])
