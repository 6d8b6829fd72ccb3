"""Times a page of the review queue in a large history: `python -m loadtest.history`.

It fills an empty history by SQL, and then asks the gateway for a page under each filter, for the
overview, and for a random sample.
"""

import json
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Annotated, Any, Literal
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import typer
from sqlalchemy import text

from loadtest.postgresql import private_postgresql
from ringtrue.disk import temporary_folder
from ringtrue_services.gateway.server import running_gateway
from ringtrue_services.history.records import unix_ms
from ringtrue_services.history.settings import HistorySettings
from ringtrue_services.history.store import History
from ringtrue_services.local.redis_server import private_redis
from ringtrue_services.settings import GatewaySettings, HttpSettings, RedisSettings

_LIMIT_MS = 200
_ROUNDS = 5
_DAY_MS = 86_400_000
_DAYS = 100
# These count every call of their period, so the limit is not theirs.
_OTHER_REQUESTS = [
    ("/v1/overview?days=30", None),
    ("/v1/overview?days=366", None),
    ("/v1/samples", {"size": 300}),
    ("/v1/samples", None),
]

_HEX = {"sqlite": "printf('%08x', {})", "postgresql": "lpad(to_hex({}), 8, '0')"}
_JSON = {"sqlite": "TEXT", "postgresql": "JSON"}
# Of all calls 2% are spoof and 15% deferred. Half the flagged ones have a label. The oldest tenth
# have a calibration and a queue of their own, so that a search for those must reach far back.
_FILL = """
INSERT INTO calls (call_id, at, updated_at, is_open, verdict, reason, p_spoof, audio_seconds,
  speech_seconds, backbone, calibration, label, sample, meta, search)
WITH RECURSIVE numbers (n) AS (
  SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < :calls),
made AS (
  SELECT n, :start + n * :step AS at, {hex} AS hex,
    '+1555' || (1000000 + n * 7919 % 9000000) AS caller,
    CASE WHEN n <= :calls / 10 THEN 'pilot' WHEN n % 7 < 2 THEN 'sales' ELSE 'cards' END AS queue,
    CASE WHEN n % 100 < 2 THEN 'spoof' WHEN n % 100 < 17 THEN 'deferred' ELSE 'bonafide' END AS said
  FROM numbers)
SELECT 'CA' || hex, at, at, FALSE, said,
  CASE WHEN said != 'deferred' THEN 'confident' WHEN n % 10000 = 2 THEN 'bad_audio'
    WHEN n % 2 = 0 THEN 'uncertain' ELSE 'too_short' END,
  0.5, 60, 20, 'telephone@0', CASE WHEN queue = 'pilot' THEN 'harsh@0' ELSE 'ours@0' END,
  CASE WHEN n % 10000 = 50 THEN 'unsure' WHEN n % 300 = 0 THEN 'bonafide'
    WHEN n % 100 = 0 THEN 'spoof' END,
  CASE WHEN n % 997 = 0 THEN 1 END,
  CAST('{{"from": "' || caller || '", "queue": "' || queue || '"}}' AS {json}),
  '\n=from=' || caller || '\n=queue=' || queue || '\n ca' || hex || ' ' || caller || ' ' || queue
    || ' '
FROM made
"""
_HEX_PARTS = ("n * 2654435761 % 4294967296", "n * 2246822519 % 4294967291")


def fill(history: History, calls: int) -> None:
    """Add calls with no events, which a page does not read."""
    with history.database.writing() as db:
        kind = db.dialect.name
        digits = " || ".join(_HEX[kind].format(part) for part in _HEX_PARTS)
        db.execute(text("INSERT INTO samples (drawn_at, drawn_by, population) VALUES (0, '', 0)"))
        span = {"start": unix_ms() - _DAYS * _DAY_MS, "step": _DAYS * _DAY_MS // calls}
        db.execute(text(_FILL.format(hex=digits, json=_JSON[kind])), span | {"calls": calls})
        if kind == "postgresql":  # as autovacuum would have
            db.execute(text("SELECT gin_clean_pending_list('calls_search')"))
            db.execute(text("ANALYZE"))


def queries() -> list[Mapping[str, object]]:
    long_ago = unix_ms() - _DAYS * _DAY_MS // 2
    call_id = f"CA{2654435761:08x}{2246822519:08x}"  # the oldest
    return [
        {},
        {"cursor": f"{long_ago}-0"},
        *({"verdict": verdict} for verdict in ("spoof", "bonafide", "deferred")),
        *({"reason": reason} for reason in ("uncertain", "bad_audio", "overloaded")),
        *({"label": label} for label in ("none", "any", "spoof", "unsure")),
        {"verdict": "spoof", "label": "none"},
        {"verdict": "bonafide", "label": "unsure"},
        {"verdict": "bonafide", "label": "spoof"},
        {"verdict": "bonafide", "reason": "uncertain"},
        {"sampled": "true", "label": "none"},
        {"since": long_ago, "until": long_ago + _DAY_MS},
        {"since": long_ago, "verdict": "spoof"},
        {"calibration": "harsh@0"},
        {"calibration": "ours@0", "reason": "bad_audio"},
        {"call_id": call_id},
        *({"meta": pair} for pair in ("from=+15551007919", "queue=sales", "queue=pilot", "a=b")),
        {"meta": "queue=sales", "verdict": "spoof", "label": "none"},
        {"meta": "queue=cards", "label": "unsure"},
        *({"q": words} for words in (call_id, call_id[5:11], "+1555", "7919", "pilot", "absent")),
        {"q": "sales 7919"},
        {"q": "zz"},
        {"q": "sales pilot"},
        {"q": "pilot", "verdict": "spoof"},
        {"q": "pilot", "verdict": "bonafide", "label": "none"},
        {"q": "7919", "verdict": "bonafide"},
    ]


def time_request(url: str, body: object = None) -> tuple[float, float, Any]:
    """Return the median time and the mean CPU time in ms, and the last answer."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json"})
    opener, times, cpu = build_opener(ProxyHandler({})), [], _cpu_seconds()
    for _ in range(_ROUNDS):
        began = time.perf_counter()
        with opener.open(request) as reply:
            answer = json.load(reply)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), 1000 * (_cpu_seconds() - cpu) / _ROUNDS, answer


def _cpu_seconds() -> float:
    """Return the CPU time of this process and its servers, with that of workers that have ended."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def served(database: str, calls: int) -> Iterator[str]:
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        address = str(folder / "history.sqlite")
        if database == "postgresql":
            address = stack.enter_context(private_postgresql()).new_database()
        with closing(History(address)) as history:
            fill(history, calls)
        store = RedisSettings(redis=stack.enter_context(private_redis(folder)))
        gateway = running_gateway(
            store,
            HttpSettings(port=0),
            GatewaySettings(),
            history=HistorySettings(history=address),
        )
        yield stack.enter_context(gateway).url


def main(
    database: Literal["sqlite", "postgresql"],
    calls: Annotated[int, typer.Option(min=1)] = 1_000_000,
) -> None:
    """Print the time of each request. The exit status is 1 if any page took 200 ms."""
    slowest = 0.0
    with served(database, calls) as http:
        for query in queries():
            milliseconds, cpu, page = time_request(f"{http}/v1/history?{urlencode(query)}")
            asked, found = urlencode(query, safe="=@+"), len(page["calls"])
            print(f"{milliseconds:5.0f} ms ({cpu:3.0f} of CPU) {found:3} calls  {asked}")
            slowest = max(slowest, milliseconds)
        for path, body in _OTHER_REQUESTS:
            milliseconds, cpu, _ = time_request(http + path, body)
            print(f"{milliseconds:5.0f} ms ({cpu:3.0f} of CPU) {path} {body or ''}")
    print(f"The slowest page of {calls:,} calls in {database} took {slowest:.0f} ms.")
    raise typer.Exit(slowest >= _LIMIT_MS)


if __name__ == "__main__":
    typer.run(main)
