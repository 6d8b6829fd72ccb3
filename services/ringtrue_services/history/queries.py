"""Reads calls: a page of those that pass a filter, and all that is stored of each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, and_, select, tuple_

from ringtrue.wire.attachment import Attachment
from ringtrue.wire.event import Event, Reason, Verdict
from ringtrue_services.history.records import (
    Call,
    CallDetail,
    CallFilter,
    KeptAudio,
    Labelling,
    Period,
    Stream,
    unix_ms,
)
from ringtrue_services.history.schema import audio, calls, events, labels
from ringtrue_services.history.search import search
from ringtrue_services.history.streams import StoredEvent, streams_of, with_most_scores

AUDIO_PATH = "/v1/audio"
CURSOR_PATTERN = r"^[0-9]{1,18}-[0-9]{1,18}$"

_NEWEST_FIRST = (calls.c.at.desc(), calls.c.id.desc())
_RECENT_CALLS = 20_000
_BY_RARITY = ("reason", "verdict", "calibration")
_USUAL = (Verdict.BONAFIDE, Reason.CONFIDENT)


def cursor_after(row: Row[Any]) -> str:
    return f"{row.at}-{row.id}"


def find_calls(
    db: Connection, wanted: CallFilter, limit: int, cursor: str | None = None
) -> Sequence[Row[Any]]:
    """Return rows of `calls`, newest first. A cursor holds while newer calls are added."""
    period = list(within(wanted))
    if cursor:
        period.append(tuple_(calls.c.at, calls.c.id) < tuple(map(int, cursor.split("-"))))
    found = search(db, wanted.q or "", wanted.meta)
    query = select(calls).where(*period, *_conditions(db, wanted, found.few)).limit(limit)
    if db.dialect.name == "sqlite" or not found.checks:
        return db.execute(query.where(*found.checks).order_by(*_NEWEST_FIRST)).all()
    # PostgreSQL would walk back through every call for a word that only old ones have. So it gets
    # to walk the recent ones, and must then gather all matches and sort them. IS TRUE keeps it off
    # the search index, and the sum keeps it off the index by time.
    edge = select(calls.c.at).where(*period).order_by(*_NEWEST_FIRST).offset(_RECENT_CALLS).limit(1)
    recent = query.where(calls.c.at >= (db.scalar(edge) or 0), and_(*found.checks).is_(True))
    if len(rows := db.execute(recent.order_by(*_NEWEST_FIRST)).all()) == limit:
        return rows
    by_sorting = ((calls.c.at + 0).desc(), calls.c.id.desc())
    return db.execute(query.where(*found.checks).order_by(*by_sorting)).all()


def within(period: Period) -> Iterator[ColumnElement[bool]]:
    if period.since:
        yield calls.c.at >= unix_ms(period.since)
    if period.until:
        yield calls.c.at < unix_ms(period.until)


def in_detail(db: Connection, found: dict[int, Call]) -> Iterator[CallDetail]:
    """Add its streams and labels to each call. The calls are given by their rows' ids.

    All rows are read at once, but each call is built only when it is asked for. Hundreds of whole
    calls held together would keep the garbage collector busier than the reading.
    """

    def by_call(table: Table, order: str, *columns: str) -> dict[int, list[Row[Any]]]:
        query = select(*table.c["call", *columns]).where(table.c.call.in_(found))
        rows = defaultdict(list)
        for row in db.execute(query.order_by(table.c[order])):
            rows[row.call].append(row)
        return rows

    stored = by_call(events, "id", "event", "scores")
    labelled = by_call(labels, "id", *Labelling.model_fields)
    clips = by_call(audio, "at", "event_id", "seconds")
    return (
        CallDetail(
            **vars(call),
            labels=[Labelling(**row._asdict()) for row in labelled[row_id]],
            streams=list(_streams(stored[row_id], clips[row_id])),
        )
        for row_id, call in found.items()
    )


def _conditions(
    db: Connection, wanted: CallFilter, few: Sequence[ColumnElement[bool]]
) -> list[ColumnElement[bool]]:
    conditions = [*few, *_rarest_first(wanted)]
    if db.dialect.name == "sqlite":
        # Its planner knows nothing of how common a value is, so it is offered only one index.
        conditions[1:] = [condition.is_(True) for condition in conditions[1:]]
    if wanted.label == "none":
        conditions.append(calls.c.label.is_(None))
    if wanted.sampled is False:
        conditions.append(calls.c.sample.is_(None))
    return conditions


def _rarest_first(wanted: CallFilter) -> Iterator[ColumnElement[bool]]:
    """Yield the conditions that have an index, beginning with those that few calls meet."""
    if wanted.call_id is not None:
        yield calls.c.call_id == wanted.call_id
    if wanted.sampled:
        yield calls.c.sample.is_not(None)
    if wanted.label not in (None, "none"):
        yield calls.c.label.is_not(None) if wanted.label == "any" else calls.c.label == wanted.label
    values = wanted.model_dump(include={"reason", "verdict", "calibration"}, exclude_none=True)
    for name in sorted(values, key=lambda name: (values[name] in _USUAL, _BY_RARITY.index(name))):
        yield calls.c[name] == values[name]


def _streams(rows: list[Row[Any]], clips: list[Row[Any]]) -> Iterator[Stream]:
    seconds = {clip.event_id: clip.seconds for clip in clips}
    stored = (StoredEvent(Event.model_validate_json(row.event), row.scores) for row in rows)
    for stream in streams_of(stored):
        scored = with_most_scores(stream)
        kept = Attachment.unpack(scored.scores) if scored and scored.scores else None
        clip = (_audio(e, seconds[e.event_id]) for e, _ in stream if e.event_id in seconds)
        yield Stream(
            stream_id=stream[0].event.stream_id,
            events=[each.event for each in stream],
            scores=list(kept.scores) if kept else [],
            thresholds=kept.thresholds if kept else None,
            is_complete=bool(kept and kept.is_complete),
            audio=next(clip, None),
        )


def _audio(event: Event, seconds: float) -> KeptAudio:
    url = f"{AUDIO_PATH}/{event.event_id}"
    return KeptAudio(url=url, seconds=seconds, audio_seconds=event.audio_seconds)
