"""How open calls and tombstones are stored: as a msgpack array of version, header and body.

The layouts below are the stored schema. On the left is a stored key, which must never change. On
the right is the attribute that it fills, which may be renamed or moved freely. A new key needs no
new version if its attribute has a default, since readers pass over keys that they do not know.
The header and the tombstone must stay at version 1, so that an older cluster can read them.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import msgpack
from pydantic import TypeAdapter

from ringtrue.engine.session import CheckpointHeader, OpenCall, SpoofRecord, Tombstone
from ringtrue.wire.event import Verdict

Layout: TypeAlias = Mapping[str, "str | tuple[str, Layout] | Layout"]
"""Maps each stored key to one of three things.

- An attribute, which may be dotted, is stored as it is.
- An attribute and a layout store an object, or None, as a map of its own.
- A layout alone stores further attributes of the same object in a map of their own.
"""

VERSION = 1


def _same(keys: str) -> Layout:
    """Lay out keys whose attributes happen to have the same names."""
    return {key: key for key in keys.split()}


_DECISION = _same("verdict reason p_spoof speech_seconds")
_RULE = _same("theta k min_speech_seconds prior whole_call theta_spoof theta_bonafide")
_GATE: Layout = {
    "vad": ("vad", _same("context hidden cell")),
    "faint": ("faint", _same("energies lengths blocks_to_pass held")),
    "hushed_blocks": "silent_blocks",
    **_same("in_burst sure_frames held"),
}
_CUTTER: Layout = {
    "resampler": ("cutter.resampler", _same("rate target tail tail_start produced")),
    "pending": "cutter.pending",
}
_ECHO: Layout = {
    "heard": ("heard", _same("levels last_hop")),
    "played": ("played", _same("levels last_hop")),
    # Each path is a map of `start` and `gains`.
    **_same("blocks_since_played echo prompts prompts_label waiting blocks_hidden is_searching"),
}
_FRONTEND: Layout = {
    "gate": ("gate", _GATE),
    "other_side": ("other_side", {"queued": "queued", **_CUTTER}),
    "echo": ("echo", _ECHO),
    "heard": "heard",
    **_CUTTER,
}
_PREFIX: Layout = {
    "listener": ("frontend", _FRONTEND),
    "speech": "window.speech",
    "reached": "window.reached",
    "earlier": "window.earlier",
}
_EVIDENCE: Layout = {
    "prefix": _PREFIX,
    "judge": ("policy.test", _same("verdict log_odds peak trough steps windows windows_heard")),
    "guard": ("policy.guard", _same("steps windows")),
    "finding": ("policy.decision", _DECISION),
    "decided": "policy.decided",
    "final": "policy.final",
}
_STREAM: Layout = {
    "provenance": ("provenance", {"rule": ("rule", _RULE), **_same("backbone gate calibration")}),
    "timeline": ("timeline", _same("rate samples seconds_at_other_rates omitted_seconds")),
    "evidence": _EVIDENCE,  # None once the stream has stopped listening
    "scoring_on": _PREFIX,  # None unless it has stopped, and scores on for the log
    "log": ("log", _same("keeps_audio scores has_gaps speech")),
    "finding": ("decision", _DECISION),
    "tells_progress": "sends_progress",
    "lost_chunks": "coverage.lost_chunks",
    "lost_seconds": "coverage.lost_seconds",
    "unjudged_seconds": "coverage.unjudged_seconds",
    "speech_needed": "coverage.speech_needed",
    "recent_gaps": "coverage.recent_gaps",
    "skipping_since": "coverage.skipping_since",
    "never_cleared": "coverage.reason_to_withhold",
    **_same(
        "key origin calibration_name meta listening_since announced announced_seconds revision"
    ),
}
_LOSSES: Layout = {
    **_same("chunks_heard seconds_heard unmeasured_chunks reported_ms"),
    **_same("dropping_since seconds_dropped last_dropped"),
}
_OPEN_CALL: Layout = {
    "sequencer": ("reorder", _same("next_seq held")),  # held chunks are as on the wire
    "decoder": ("decoder", _same("half_sample splits_samples")),
    "call": ("stream", _STREAM),
    "losses": ("losses", _LOSSES),
    **_same("origin idle_at is_promised_more has_ended"),
}
_HEADER: Layout = {
    "spoof": ("spoof", _same("p_spoof speech_seconds backbone calibration")),
    **_same("origin next_seq revision meta"),
}
_TOMBSTONE = _same("unix_ms next_seq is_final")

_CALLS = TypeAdapter(OpenCall)
_HEADERS: TypeAdapter[CheckpointHeader | None] = TypeAdapter(CheckpointHeader | None)
_TOMBSTONES = TypeAdapter(Tombstone)
_DAMAGE = (ValueError, TypeError, KeyError, msgpack.UnpackException)


class UnreadableCheckpointError(ValueError):
    """The checkpoint is damaged, or was written by a later version."""

    def __init__(self, cause: str, header: CheckpointHeader | None = None) -> None:
        super().__init__(cause)
        self.header = header


def pack_checkpoint(call: OpenCall) -> bytes:
    body = _to_stored(_CALLS.dump_python(call), _OPEN_CALL)
    if call.stream and not call.stream.is_listening:
        body["call"]["evidence"] = None
    if call.stream and not call.stream.scores_on:
        body["call"]["scoring_on"] = None
    header = _to_stored(_HEADERS.dump_python(_header_of(call)), _HEADER)
    packed: bytes = msgpack.packb([VERSION, header, body])
    return packed


def unpack_checkpoint(packed: bytes) -> OpenCall:
    header = None
    try:
        version, stored_header, body = msgpack.unpackb(packed)
        header = _HEADERS.validate_python(_from_stored(stored_header, _HEADER))
        if version == VERSION:
            call = _CALLS.validate_python(_from_stored(body, _OPEN_CALL))
            if call.stream:
                call.stream.is_listening = body["call"]["evidence"] is not None
                call.stream.scores_on = body["call"].get("scoring_on") is not None
            return call
    except _DAMAGE:
        # The cause would quote the state, which holds a voice.
        raise UnreadableCheckpointError("it is damaged", header) from None
    raise UnreadableCheckpointError(f"its format is {version}, not {VERSION}", header)


def pack_tombstone(tombstone: Tombstone) -> bytes:
    body = _to_stored(_TOMBSTONES.dump_python(tombstone), _TOMBSTONE)
    packed: bytes = msgpack.packb([1, None, body])
    return packed


def unpack_tombstone(packed: bytes) -> Tombstone | None:
    """Return None if it cannot be read, so that the ids count as unused."""
    try:
        version, _, body = msgpack.unpackb(packed)
        return _TOMBSTONES.validate_python(_from_stored(body, _TOMBSTONE)) if version == 1 else None
    except _DAMAGE:
        return None


def _header_of(call: OpenCall) -> CheckpointHeader | None:
    if (stream := call.stream) is None:
        return None
    found, by, spoof = stream.decision, stream.provenance, None
    if found.verdict == Verdict.SPOOF:
        spoof = SpoofRecord(found.p_spoof, found.speech_seconds, by.backbone, by.calibration)
    next_seq = call.reorder.next_seq
    return CheckpointHeader(stream.origin, next_seq, stream.revision, stream.meta, spoof)


def _to_stored(attributes: Any, layout: Layout) -> Any:
    if attributes is None:
        return None
    stored = {}
    for key, place in layout.items():
        if isinstance(place, str):
            stored[key] = attributes[place] if place in attributes else _nested(attributes, place)
        elif isinstance(place, tuple):
            stored[key] = _to_stored(_nested(attributes, place[0]), place[1])
        else:
            stored[key] = _to_stored(attributes, place)
    return stored


def _nested(attributes: Any, dotted: str) -> Any:
    for name in dotted.split("."):
        attributes = attributes[name]
    return attributes


def _from_stored(stored: Any, layout: Layout, attributes: Any = None) -> Any:
    if stored is None:
        return None
    attributes = {} if attributes is None else attributes
    for key in layout.keys() & stored:
        place = layout[key]
        if isinstance(place, str):
            owner, name = _owner(attributes, place)
            owner[name] = stored[key]
        elif isinstance(place, tuple):
            owner, name = _owner(attributes, place[0])
            owner[name] = _from_stored(stored[key], place[1])
        else:
            _from_stored(stored[key], place, attributes)
    return attributes


def _owner(attributes: dict[str, Any], dotted: str) -> tuple[dict[str, Any], str]:
    """Return the map that holds a dotted attribute, and the attribute's name in it."""
    *parents, name = dotted.split(".")
    for parent in parents:
        attributes = attributes.setdefault(parent, {})
    return attributes, name
