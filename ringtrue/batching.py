"""Drives many streams under asyncio, and gathers their VAD and backbone requests into batches.

The cluster's deciders and the Python API's asyncio streams both use this.
"""

import asyncio
import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, NoReturn

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.audio.vad import VadRequest, run_vad
from ringtrue.backbones.protocol import Backbone, Failed, Request, Result, score_each
from ringtrue.engine.work import Done, Work, advance
from ringtrue.errors import RingtrueError

logger = logging.getLogger(__name__)

Send = Callable[[list[Request]], Awaitable[list[Result]]]

BATCH_SECONDS = 16
_RETRY_SECONDS = 0.5
_SILENCE_SECONDS = 10
# Under a tenth of a second's work. Then other tasks get a turn, such as the renewal of the leases.
_MOST_VAD_FRAMES = 1024
_CLOSED = "The detector is closed. Make a new one."


def seconds_of(requests: Iterable[Request]) -> float:
    return sum(len(request.prefix) for request in requests) / SAMPLE_RATE


class _Waiting(NamedTuple):
    request: Request
    result: asyncio.Future[Result]


class BackboneBatcher:
    """Sends the backbone whatever queued up during the last batch. It never waits to fill one.

    A stream has one request out at a time, which bounds the queue.
    """

    def __init__(self, send: Send, in_flight: int = 4, patience_seconds: float = 120) -> None:
        self.batch_seconds: float = BATCH_SECONDS
        """A batch is full once it holds this much speech."""

        self._send = send
        self._in_flight = in_flight
        self._patience_seconds = patience_seconds
        self._queue: deque[_Waiting] = deque()
        self._queued = asyncio.Event()
        self._batches_out = 0
        self._answered_at = time.monotonic()

    @property
    def is_unanswered(self) -> bool:
        """Whether the backbone seems to be gone, and not merely slow."""
        return self._batches_out > 0 and time.monotonic() - self._answered_at > _SILENCE_SECONDS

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
                tasks.create_task(self._send_batches())

    async def _send_batches(self) -> NoReturn:
        while True:
            while not (batch := self._take()):
                self._queued.clear()
                await self._queued.wait()
            if not self._batches_out:
                self._answered_at = time.monotonic()
            self._batches_out += 1
            results = await self._send_with_retries([waiting.request for waiting in batch])
            self._batches_out, self._answered_at = self._batches_out - 1, time.monotonic()
            for waiting, result in zip(batch, results, strict=True):
                if not waiting.result.cancelled():
                    waiting.result.set_result(result)

    def _take(self) -> list[_Waiting]:
        batch, seconds = [], 0.0
        while self._queue and seconds < self.batch_seconds:
            waiting = self._queue.popleft()
            if not waiting.result.cancelled():
                batch.append(waiting)
                seconds += seconds_of([waiting.request])
        return batch

    async def _send_with_retries(self, requests: list[Request]) -> list[Result]:
        """Send the batch again until a replica is back, which is safe as scoring is stateless."""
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


class VadBatcher:
    """Runs the VAD once for all the streams that ask for it in one turn of the event loop."""

    def __init__(self) -> None:
        self._waiting: list[tuple[VadRequest, asyncio.Future[None]]] = []

    async def answer(self, request: VadRequest) -> None:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_some)
        self._waiting.append((request, answered := loop.create_future()))
        await answered

    def _answer_some(self) -> None:
        count = frames = 0
        while count < len(self._waiting) and frames < _MOST_VAD_FRAMES:
            count, frames = count + 1, frames + len(self._waiting[count][0].frames)
        batch = [each for each in self._waiting[:count] if not each[1].cancelled()]
        del self._waiting[:count]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._answer_some)
        try:
            run_vad([request for request, _ in batch])
        except Exception as error:  # otherwise the streams would wait for ever
            for _, answered in batch:
                answered.set_exception(error)
        else:
            for _, answered in batch:
                answered.set_result(None)


class InferenceClients(NamedTuple):
    """The backbone and the VAD, as all the streams on one event loop share them."""

    score: Callable[[Request], Awaitable[Result]]
    vad: VadBatcher

    async def run(self, work: Work[None]) -> None:
        """Drive the work to its end, awaiting an answer to each of its requests."""
        step = advance(work)
        while not isinstance(step, Done):
            if isinstance(step, VadRequest):
                await self.vad.answer(step)
                step = advance(work)
            else:
                step = advance(work, await self.score(step))


class InferenceThread:
    """Runs streams' work on an event loop of its own, so that the caller's loop never waits.

    The thread starts on first use. It ends on `close`, or when this object is collected.
    """

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._lock = threading.Lock()
        self._loop: _InferenceLoop | None = None
        self._is_closed = False

    def submit(self, work: Work[None], turn: asyncio.Lock) -> Future[None]:
        """Queue the work behind all earlier work with the same `turn`. It cannot be cancelled."""
        with self._lock:
            if self._is_closed:
                raise RingtrueError(_CLOSED)
            if self._loop is None:
                self._loop = _InferenceLoop(self._backbone)
                self._stop = weakref.finalize(self, self._loop.stop)
            return self._loop.submit(work, turn)

    def close(self) -> None:
        """Refuse new work. The thread ends once it has finished the work that it has."""
        with self._lock:
            self._is_closed = True
            if self._loop:
                self._stop()


def run_after(earlier: Future[None] | None, work: Work[None]) -> Future[None]:
    """Run work that needs no model as soon as the earlier work is done, on whichever thread."""

    def run(_: object = None) -> None:
        try:
            step = advance(work)
            assert isinstance(step, Done)
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    done = _uncancellable_future()
    if earlier:
        earlier.add_done_callback(run)
    else:
        run()
    return done


def _uncancellable_future() -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


class _InferenceLoop:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        # A second thread, so that the VAD goes on while a batch is being scored.
        self._scoring = ThreadPoolExecutor(1, "ringtrue-backbone")
        self._batcher = BackboneBatcher(self._score, in_flight=1)
        self._clients = InferenceClients(self._batcher.score, VadBatcher())
        threading.Thread(target=self._serve, name="ringtrue-streams", daemon=True).start()

    def submit(self, work: Work[None], turn: asyncio.Lock) -> Future[None]:
        def start() -> None:
            self._tasks.add(task := self._loop.create_task(self._run(work, turn, done)))
            task.add_done_callback(self._tasks.discard)

        done = _uncancellable_future()
        self._loop.call_soon_threadsafe(start)
        return done

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)

    def _serve(self) -> None:
        with self._scoring, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_stopped())

    async def _until_stopped(self) -> None:
        batching = asyncio.create_task(self._batcher.run())
        await self._stopping.wait()
        await asyncio.gather(*self._tasks)
        batching.cancel()

    async def _run(self, work: Work[None], turn: asyncio.Lock, done: Future[None]) -> None:
        async with turn:
            try:
                await self._clients.run(work)
            except Exception as error:
                work.close()
                done.set_exception(error)
            else:
                done.set_result(None)

    async def _score(self, requests: list[Request]) -> list[Result]:
        return await self._loop.run_in_executor(self._scoring, score_each, self._backbone, requests)
