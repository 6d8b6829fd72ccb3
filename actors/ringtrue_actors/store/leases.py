"""Which decider owns which partition."""

import os
import secrets
import socket
import time
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError
from redis.asyncio import Redis

from ringtrue.wire.keys import Keys
from ringtrue_actors.store.counters import LEASES_TAKEN, field_name
from ringtrue_actors.store.position import Position, order_of
from ringtrue_actors.store.scripts import load_script


class LoadReport(BaseModel, frozen=True):
    """What a decider tells the others, and `ringtrue status`, with each heartbeat."""

    v: Literal[1] = 1
    open_calls: int = 0
    load: float = 0.0
    lag_seconds: float = 0.0
    capacity: float | None = None
    """The load that its own cluster can carry."""

    limit: float | None = None
    """The load above which it turns new calls away."""

    backbones: int = 0

    @classmethod
    def read(cls, stored: bytes) -> Self:
        """Parse a report. One in a later format counts as idle, so an upgrade stops nothing."""
        try:
            return cls.model_validate_json(stored)
        except ValidationError:
            return cls()


class Holding(NamedTuple):
    keep: set[int]
    surplus: set[int]
    """The partitions held beyond the fair share, which are to be handed over."""

    positions: dict[int, Position]
    """How far each partition has been committed."""

    others: list[LoadReport]


class Leases:
    def __init__(self, redis: Redis, keys: Keys, partitions: int, lease_ms: int) -> None:
        # Random, so that no restart and no reset of a counter can make two owners look alike.
        self.token = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(8)}"
        self._redis = redis
        self._keys = keys
        self._partitions = range(partitions)
        self._lease_ms = lease_ms
        self._renew = load_script(redis, "renew")
        self._release = load_script(redis, "release")
        self._clock_offset_ms = 1000 * (time.time() - time.monotonic())

    def unix_ms(self) -> float:
        """Return the time by Redis's clock, which makes the entry ids."""
        return 1000 * time.monotonic() + self._clock_offset_ms

    async def renew(self, report: LoadReport) -> Holding:
        keys = self._keys
        leases, progress = map(keys.lease, self._partitions), map(keys.progress, self._partitions)
        share, held, stored, now, others = await self._renew(
            [keys.deciders, keys.standings, keys.counters, *leases, *progress],
            [self.token, self._lease_ms, report.model_dump_json(), field_name(LEASES_TAKEN)],
        )
        self._clock_offset_ms = now - 1000 * time.monotonic()
        reports = list(map(LoadReport.read, others))
        positions = ((order_of(cursor.decode()), commits) for cursor, commits in stored)
        committed = dict(zip(held, positions, strict=True))
        return Holding(set(held[:share]), set(held[share:]), committed, reports)

    async def release(self, partitions: Iterable[int]) -> None:
        if leases := [self._keys.lease(partition) for partition in partitions]:
            await self._release(leases, [self.token])

    async def leave(self) -> None:
        await self._redis.zrem(self._keys.deciders, self.token)
        await self.release(self._partitions)
