"""Gathers many calls' requests into few trips to the backbone."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, NoReturn

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.backbones.protocol import Failed, Request, Result

logger = logging.getLogger(__name__)

Send = Callable[[list[Request]], Awaitable[list[Result]]]

MAX_BATCH_SECONDS = 16
_RETRY_SECONDS = 0.5
_SILENCE_SECONDS = 10


def seconds_of(requests: Iterable[Request]) -> float:
    return sum(len(request.prefix) for request in requests) / SAMPLE_RATE


class _Waiting(NamedTuple):
    request: Request
    result: asyncio.Future[Result]


class Batcher:
    """Never waits to fill a batch: whatever queued during the last trip goes on the next.

    A call has one request out at a time, which bounds the queue.
    """

    def __init__(self, send: Send, in_flight: int = 4, patience_seconds: float = 120) -> None:
        self._send = send
        self._in_flight = in_flight
        self._patience_seconds = patience_seconds
        self._queue: deque[_Waiting] = deque()
        self._queued = asyncio.Event()
        self._trips = 0
        self._heard_at = time.monotonic()

    @property
    def is_unanswered(self) -> bool:
        """No backbone is there, as opposed to too few."""
        return self._trips > 0 and time.monotonic() - self._heard_at > _SILENCE_SECONDS

    @property
    def queued_seconds(self) -> float:
        return seconds_of(waiting.request for waiting in self._queue)

    async def score(self, request: Request) -> Result:
        waiting = _Waiting(request, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        self._queued.set()
        return await waiting.result

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._in_flight):
                tasks.create_task(self._shuttle())

    async def _shuttle(self) -> NoReturn:
        while True:
            while not (batch := self._take()):
                self._queued.clear()
                await self._queued.wait()
            if not self._trips:
                self._heard_at = time.monotonic()
            self._trips += 1
            results = await self._send_patiently([waiting.request for waiting in batch])
            self._trips, self._heard_at = self._trips - 1, time.monotonic()
            for waiting, result in zip(batch, results, strict=True):
                if not waiting.result.cancelled():
                    waiting.result.set_result(result)

    def _take(self) -> list[_Waiting]:
        batch, seconds = [], 0.0
        while self._queue and seconds < MAX_BATCH_SECONDS:
            waiting = self._queue.popleft()
            if not waiting.result.cancelled():
                batch.append(waiting)
                seconds += seconds_of([waiting.request])
        return batch

    async def _send_patiently(self, requests: list[Request]) -> list[Result]:
        """Scoring is stateless, so a trip is simply repeated until a replica is back."""
        try:
            async with asyncio.timeout(self._patience_seconds):
                while True:
                    try:
                        return await self._send(requests)
                    except Exception as error:
                        logger.warning("Retrying the backbone after %s", type(error).__name__)
                        await asyncio.sleep(_RETRY_SECONDS)
        except TimeoutError:
            return [Failed(f"no answer in {self._patience_seconds:g} s")] * len(requests)
