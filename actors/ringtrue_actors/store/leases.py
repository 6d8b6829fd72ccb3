"""Which decider owns which partition."""

import secrets
import socket
from collections.abc import Iterable
from typing import NamedTuple

from redis.asyncio import Redis

from ringtrue.wire.keys import Keys
from ringtrue_actors.store.scripts import load_script


class Holding(NamedTuple):
    keep: set[int]
    surplus: set[int]
    """Held beyond the fair share, to be handed over."""


class Leases:
    def __init__(self, redis: Redis, keys: Keys, partitions: int, lease_ms: int) -> None:
        # Random, so that no restart and no reset of a counter can make two owners look alike.
        self.token = f"{socket.gethostname()}:{secrets.token_hex(8)}"
        self._redis = redis
        self._keys = keys
        self._partitions = range(partitions)
        self._lease_ms = lease_ms
        self._renew = load_script(redis, "renew")
        self._release = load_script(redis, "release")

    async def renew(self) -> Holding:
        keys = [self._keys.deciders, *map(self._keys.lease, self._partitions)]
        share, held = await self._renew(keys, [self.token, self._lease_ms])
        return Holding(set(held[:share]), set(held[share:]))

    async def release(self, partitions: Iterable[int]) -> None:
        if leases := [self._keys.lease(partition) for partition in partitions]:
            await self._release(leases, [self.token])

    async def leave(self) -> None:
        await self._redis.zrem(self._keys.deciders, self.token)
        await self.release(self._partitions)
