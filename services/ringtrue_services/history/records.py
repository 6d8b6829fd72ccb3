"""What goes into the history's queries, and what comes out. Times are Unix milliseconds."""

from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    InstanceOf,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
    create_model,
)

from ringtrue.wire.attachment import RawScore, Thresholds
from ringtrue.wire.chunk import MAX_ID_LENGTH, MAX_META_BYTES, Meta
from ringtrue.wire.event import Event, Verdict

_MAX_NOTE_LENGTH = 4000

Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
"""ISO 8601, in UTC unless it names a zone, or a Unix time."""

_Name = Annotated[str, StringConstraints(max_length=MAX_ID_LENGTH)]
_Pair = Annotated[str, StringConstraints(max_length=MAX_META_BYTES, pattern="=")]


def unix_ms(moment: datetime | None = None) -> int:
    """Return a moment, or else the present, in Unix milliseconds."""
    return round(1000 * (moment or datetime.now(UTC)).timestamp())


class Label(StrEnum):
    BONAFIDE = "bonafide"
    SPOOF = "spoof"
    UNSURE = "unsure"


class Period(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    since: Moment | None = None
    """Only calls from this time on: ISO 8601, in UTC unless it names a zone."""

    until: Moment | None = None
    """Only calls before this time."""


class CallFilter(Period, frozen=True):
    verdict: Verdict | None = None
    reason: _Name | None = None
    label: Literal["bonafide", "spoof", "unsure", "any", "none"] | None = None
    call_id: _Name | None = None
    calibration: _Name | None = None
    """As events name it: NAME@VERSION."""

    meta: Annotated[list[_Pair], Field(max_length=10)] = []
    """KEY=VALUE, with the keys of nested values joined by dots."""

    q: _Name | None = None
    """Words that must all occur in the call's id, `meta` or note, in any case."""

    sampled: bool | None = None
    """Whether the call was drawn into a random sample."""


class Finding(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    label: Label | None
    """Null takes the label off."""

    note: Annotated[str, StringConstraints(max_length=_MAX_NOTE_LENGTH)] | None = None


class Labelling(BaseModel, frozen=True):
    label: Label | None
    note: str | None
    labelled_by: str | None
    labelled_at: int | None


class _Outcome(BaseModel, frozen=True, use_attribute_docstrings=True):
    call_id: str
    at: int
    """When the call had its first event."""

    updated_at: int
    is_open: bool
    """Whether a stream of the call has had no `closed` event."""

    verdict: Verdict
    reason: str
    p_spoof: float | None
    audio_seconds: float
    speech_seconds: float
    backbone: str
    calibration: str
    meta: Meta | None


class Call(Labelling, _Outcome, frozen=True):
    sample: int | None
    """The random sample that the call was drawn into."""

    has_audio: bool
    recorder_url: str | None


class Page(BaseModel, frozen=True):
    calls: list[Call]
    next: str | None


_SCORE_FIELDS: dict[str, Any] = {
    name: (kind, ...) for name, kind in RawScore.__annotations__.items()
}
Score = Annotated[
    InstanceOf[RawScore],
    PlainSerializer(RawScore._asdict),
    WithJsonSchema(create_model("Score", **_SCORE_FIELDS).model_json_schema()),
]
"""A `RawScore`, with its fields named in JSON."""


class KeptAudio(BaseModel, frozen=True, use_attribute_docstrings=True):
    url: str
    seconds: float
    audio_seconds: float
    """Where in the call it ends."""


class Stream(BaseModel, frozen=True, use_attribute_docstrings=True):
    stream_id: str | None
    events: list[Event]
    scores: list[Score]
    thresholds: Thresholds | None
    is_complete: bool
    """Whether the scores cover the stream from its start to its end."""

    audio: KeptAudio | None


class CallDetail(Call, frozen=True):
    labels: list[Labelling]
    streams: list[Stream]


class Draw(Period, frozen=True):
    size: Annotated[int, Field(ge=1, le=10_000)] = 100


class Sample(BaseModel, frozen=True, use_attribute_docstrings=True):
    id: int
    drawn_at: int
    drawn_by: str
    since: int | None
    until: int | None
    population: int
    """How many calls it was drawn from."""

    size: int
    """How many of its calls the history still holds."""

    labelled: int


class Agreement(BaseModel):
    """A reviewer agrees or disagrees only where both the verdict and the label take a side."""

    reviewed: int = 0
    agreed: int = 0
    disagreed: int = 0


class Day(Agreement):
    day: date
    calls: int = 0
    verdicts: dict[Verdict, int] = dict.fromkeys(Verdict, 0)
    deferrals: dict[str, int] = {}
    sampled: Agreement = Agreement()
