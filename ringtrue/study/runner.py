"""Runs a study's jobs on all cores, and remembers their results so that a stopped run resumes."""

import hashlib
import json
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed

from ringtrue.errors import RingtrueError

T = TypeVar("T")

# Raise this if a reader, channel or the resampler changes its samples by more than rounding.
_VERSION = 1

Tracker = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Wraps results as they arrive, given a title and their number, to show progress."""


@dataclass(frozen=True)
class Job(Generic[T]):
    key: tuple[object, ...]
    """All that the result depends on. It and the result must be plain JSON."""

    function: Callable[..., T]
    files: tuple[Path, ...]
    """The function's first argument: apart, so that they can be sent to another machine."""

    arguments: tuple[object, ...] = ()

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.key).encode()).hexdigest()

    def attempt(self) -> T | RingtrueError:
        try:
            return self.function(self.files, *self.arguments)
        except RingtrueError as error:
            return error


Pool = Callable[[Mapping[int, Job[Any]]], Iterable[tuple[int, Any]]]
"""Attempts numbered jobs, and yields their results in any order."""


def local_pool(workers: int | None = None) -> Pool:
    def attempt_all(jobs: Mapping[int, Job[Any]]) -> Iterator[tuple[int, Any]]:
        # joblib takes a worker that has loaded a model for a leak, and replaces it, harmlessly.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        parallel = Parallel(workers or -1, return_as="generator_unordered")
        yield from parallel(delayed(_numbered)(number, job) for number, job in jobs.items())

    return attempt_all


@dataclass(frozen=True)
class Runner:
    cache_dir: Path
    pool: Pool
    track: Tracker = lambda results, _title, _total: results

    def run(self, title: str, jobs: Sequence[Job[T]]) -> list[T | RingtrueError]:
        """Return each job's result, or the fault in its input."""
        with _open_cache(self.cache_dir / f"results-{_VERSION}.sqlite") as cache:
            results: dict[int, T | RingtrueError] = dict(_cached(cache, jobs))
            missing = {index: job for index, job in enumerate(jobs) if index not in results}
            if missing:
                for index, result in self.track(self.pool(missing), title, len(missing)):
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


def _numbered(number: int, job: Job[T]) -> tuple[int, T | RingtrueError]:
    return number, job.attempt()
