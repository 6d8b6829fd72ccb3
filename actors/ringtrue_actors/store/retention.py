"""How long decisions stay in Redis."""

from dataclasses import dataclass

from redis.asyncio import Redis

from ringtrue.wire.keys import Keys
from ringtrue_actors.store.counters import DROPPED, field_name
from ringtrue_actors.store.scripts import load_script

_HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Retention:
    hours: float = 24
    unread_hours: float = 7 * 24
    """For those that a consumer group has not yet read and acknowledged."""

    @property
    def keep_ms(self) -> int:
        return max(1, round(self.hours * _HOUR_MS))

    async def trim(self, redis: Redis, keys: Keys) -> int:
        """Return how many decisions were dropped unread."""
        ages = (
            round(hours * _HOUR_MS) for hours in (self.hours, max(self.hours, self.unread_hours))
        )
        script = load_script(redis, "trim")
        return int(await script([keys.decisions, keys.counters], [*ages, field_name(DROPPED)]))
