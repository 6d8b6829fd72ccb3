"""Counts that are kept in Redis, in the same commit as the events they count.

So a killed decider loses none of them, and any number of exporters report the same totals.
"""

import json
from bisect import bisect_left
from collections import Counter
from typing import Any, NamedTuple

from redis.asyncio import Redis

from ringtrue.wire.entry import Rejection
from ringtrue.wire.event import Event
from ringtrue.wire.keys import Keys

Tally = Counter[tuple[str, ...]]
"""Counts by a name followed by its labels."""


class Histogram(NamedTuple):
    name: str
    bounds: tuple[float, ...]

    def observe(self, tally: Tally, seconds: float) -> None:
        tally[self.name, self.buckets[bisect_left(self.bounds, seconds)]] += 1
        tally[self.name, "sum_ms"] += round(seconds * 1000)

    @property
    def buckets(self) -> list[str]:
        return [*(str(float(bound)) for bound in self.bounds), "+Inf"]


DROPPED = ("dropped",)
LAG = Histogram("lag", (0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30, 60))
SPEECH_TO_DECIDE = Histogram("speech", (0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 10))
AUDIO_TO_DECIDE = Histogram("audio", (1, 2, 3, 4, 5, 6, 8, 10))


def count_event(tally: Tally, event: Event, caused_at_ms: int) -> None:
    outcome = (event.verdict, event.reason, event.calibration)
    if event.event == "closed":
        tally["outcome", "closed", *outcome] += 1
        return
    LAG.observe(tally, max(0, event.at - caused_at_ms) / 1000)
    if event.revision == 1:
        tally["outcome", "first", *outcome] += 1
        SPEECH_TO_DECIDE.observe(tally, event.speech_seconds)
        AUDIO_TO_DECIDE.observe(tally, event.audio_seconds)


def count_rejection(tally: Tally, rejection: Rejection) -> None:
    tally["rejected", rejection.cause] += 1


def field_name(counter: tuple[str, ...]) -> str:
    return json.dumps(counter)


async def read_tally(redis: Redis, keys: Keys) -> Tally:
    stored: Any = await redis.hgetall(keys.counters)
    return Counter({tuple(json.loads(field)): int(count) for field, count in stored.items()})
