"""Runs a study's jobs on all cores, and remembers their results so that a stopped run resumes."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed

from ringtrue.errors import RingtrueError

T = TypeVar("T")

# Raise this with any change to the samples that a reader, channel or the resampler gives.
_VERSION = 1

Tracker = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Wraps results as they arrive, given a title and their number, to show progress."""


@dataclass(frozen=True)
class Job(Generic[T]):
    key: tuple[object, ...]
    """All that the result depends on. Both must be plain JSON."""

    function: Callable[..., T]
    arguments: tuple[object, ...]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.key).encode()).hexdigest()


@dataclass(frozen=True)
class Runner:
    cache_dir: Path
    workers: int = -1
    track: Tracker = lambda results, _title, _total: results

    def run(self, title: str, jobs: Sequence[Job[T]]) -> list[T | RingtrueError]:
        """Return each job's result, or the fault in its input."""
        with _open_cache(self.cache_dir / f"results-{_VERSION}.sqlite") as cache:
            results: dict[int, T | RingtrueError] = dict(_cached(cache, jobs))
            missing = [index for index in range(len(jobs)) if index not in results]
            if missing:
                parallel = Parallel(self.workers, return_as="generator_unordered")
                arriving = parallel(delayed(_attempt)(index, jobs[index]) for index in missing)
                for index, result in self.track(arriving, title, len(missing)):
                    results[index] = result
                    if not isinstance(result, RingtrueError):
                        row = (jobs[index].digest, json.dumps(result))
                        cache.execute("REPLACE INTO results VALUES (?, ?)", row)
        return [results[index] for index in range(len(jobs))]


@contextmanager
def _open_cache(path: Path) -> Iterator[sqlite3.Connection]:
    remedy = "Remove it, or give another --cache-dir."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RingtrueError(f"Cannot use {path.parent} ({error.strerror}). {remedy}") from error
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as cache:
            cache.execute("PRAGMA journal_mode = WAL")
            cache.execute("PRAGMA synchronous = NORMAL")
            cache.execute(
                "CREATE TABLE IF NOT EXISTS results (digest TEXT PRIMARY KEY, result TEXT)"
            )
            yield cache
    except sqlite3.Error as error:
        raise RingtrueError(f"Cannot use the cache {path} ({error}). {remedy}") from error


def _cached(cache: sqlite3.Connection, jobs: Sequence[Job[T]]) -> Iterator[tuple[int, T]]:
    for index, job in enumerate(jobs):
        query = "SELECT result FROM results WHERE digest = ?"
        if row := cache.execute(query, (job.digest,)).fetchone():
            yield index, json.loads(row[0])


def _attempt(index: int, job: Job[T]) -> tuple[int, T | RingtrueError]:
    try:
        return index, job.function(*job.arguments)
    except RingtrueError as error:
        return index, error
