"""Connecting to Redis, and saying what went wrong without saying the password."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio

from ringtrue.errors import RingtrueError

BLOCK_MS = 1000
"""The longest blocking read. It must stay under the socket timeout, which BLOCK does not extend."""

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": 10,
    "socket_connect_timeout": 5,
    "max_connections": 10_000,  # each call that is followed holds one while it waits
}


def connect(url: str) -> redis.Redis:
    with _parsing():
        return redis.Redis.from_url(url, **_OPTIONS)


def connect_async(url: str) -> redis.asyncio.Redis:
    with _parsing():
        return redis.asyncio.Redis.from_url(url, **_OPTIONS)


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turn Redis's errors into one message for the user."""
    try:
        yield
    except redis.AuthenticationError as error:
        raise RingtrueError(
            f"Redis at {without_secrets(url)} refused the login. "
            "Give the address as redis://user:password@host:port."
        ) from error
    except (redis.ConnectionError, redis.TimeoutError, redis.InvalidResponse) as error:
        raise RingtrueError(
            f"Cannot reach Redis at {without_secrets(url)} ({str(error).rstrip('.')}). "
            "Start it, or run `ringtrue up` and use the address that it prints."
        ) from error
    except redis.RedisError as error:
        raise RingtrueError(
            f"Redis at {without_secrets(url)} refused a command ({error}). "
            "It must be version 7.0 or later, writable, and have memory to spare."
        ) from error


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise RingtrueError(
            "The Redis address is not a URL such as redis://host:6379, rediss://host:6380 or "
            "unix:///path. Special characters in a password must be percent-encoded."
        ) from None
