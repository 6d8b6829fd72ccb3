"""Draws one call: its sound and speech, P(spoof) against the thresholds, and its decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from ringtrue.audio.pcm import Floats, no_samples, to_floats
from ringtrue.disk import writing
from ringtrue.engine.rule import Rule
from ringtrue.engine.stream import DecisionTrace
from ringtrue.recordings.sides import Side
from ringtrue.wire.event import Event, Reason, Verdict

_COLOURS = {Verdict.SPOOF: "#c0392b", Verdict.BONAFIDE: "#1e8449", Verdict.DEFERRED: "#b9770e"}
_ENVELOPE_POINTS = 2000


@dataclass(frozen=True)
class DrawnCall:
    title: str
    side: Side
    trace: DecisionTrace
    events: Sequence[Event]


def plot_calls(calls: Sequence[DrawnCall], rule: Rule, path: Path) -> None:
    figure = Figure((9.6, 3.8 * len(calls)), layout="constrained")
    for call, panel in zip(calls, figure.subfigures(len(calls), squeeze=False).flat, strict=True):
        sound, evidence = panel.subplots(2, sharex=True, height_ratios=(1, 3))
        _draw_sound(sound, call)
        _draw_evidence(evidence, call, rule)
    with writing(path) as draft:
        figure.savefig(draft, dpi=130)


def _draw_sound(axis: Axes, call: DrawnCall) -> None:
    closed = call.events[-1]
    envelope = _envelope(call.side, closed.audio_seconds)
    seconds = np.linspace(0, closed.audio_seconds, len(envelope))
    axis.fill_between(seconds, -envelope, envelope, color="#59636e", linewidth=0)
    _shade(axis, call.trace.speech, color="#2e86c1", alpha=0.2)
    axis.set_title(
        f"{call.title}: {closed.verdict} ({closed.reason})", loc="left", parse_math=False
    )
    axis.set_title("shaded: speech that was listened to", loc="right", fontsize=8)
    axis.set_axis_off()


def _draw_evidence(axis: Axes, call: DrawnCall, rule: Rule) -> None:
    for verdict, log_odds, edge in (
        (Verdict.SPOOF, rule.spoof_threshold, 1),
        (Verdict.BONAFIDE, rule.bonafide_threshold, 0),
    ):
        threshold, colour = rule.p_spoof(log_odds), _COLOURS[verdict]
        axis.axhspan(threshold, edge, color=colour, alpha=0.1, linewidth=0)
        axis.axhline(threshold, color=colour, linestyle="--", linewidth=1)
        place = axis.get_yaxis_transform()
        axis.text(1.005, threshold, f"{verdict}\n{threshold:.3f}", transform=place, va="center")
    # NaN breaks the line where a score has no probability.
    times = [score.audio_seconds for score in call.trace.scores]
    p_spoof = np.array([score.decision.p_spoof for score in call.trace.scores], float)
    axis.step(times, p_spoof, "o-", where="post", color="#1c2128", markersize=3)
    _shade_unfamiliar(axis, call)
    for event in (each for each in call.events if each.event == "decision"):
        colour = _COLOURS[event.verdict]
        axis.axvline(event.audio_seconds, color=colour, linewidth=1.5)
        axis.text(
            event.audio_seconds,
            0.5,
            event.verdict,
            color=colour,
            rotation=90,
            ha="right",
            va="center",
        )
    axis.set(ylim=(-0.02, 1.02), ylabel="P(spoof)", xlabel="seconds into the call")
    axis.set_xlim(0, max(call.events[-1].audio_seconds, 0.1) * 1.01)
    axis.spines[["top", "right"]].set_visible(False)


def _shade_unfamiliar(axis: Axes, call: DrawnCall) -> None:
    scores = call.trace.scores
    spans = pairwise([*(score.audio_seconds for score in scores), call.events[-1].audio_seconds])
    unfamiliar = [
        span
        for span, score in zip(spans, scores, strict=True)
        if score.decision.reason is Reason.UNFAMILIAR_AUDIO
    ]
    if unfamiliar:
        shaded = _shade(axis, unfamiliar, color="#59636e", alpha=0.15)
        axis.legend([shaded], ["unfamiliar audio"], loc="center right", fontsize=8)


def _shade(axis: Axes, spans: Iterable[tuple[float, float]], color: str, alpha: float) -> Artist:
    """Shade the axis's whole height. A patch for each span would take seconds on a long call."""
    bars = [[(start, 0), (start, 1), (end, 1), (end, 0)] for start, end in spans]
    place = axis.get_xaxis_transform()
    shaded = PolyCollection(bars, transform=place, color=color, alpha=alpha, linewidth=0)
    return axis.add_collection(shaded, autolim=False)


def _envelope(side: Side, seconds: float) -> Floats:
    span = max(1, int(seconds * side.rate / _ENVELOPE_POINTS))
    peaks, held = [np.zeros(1, np.int16)], no_samples()
    for block in side.blocks():
        held = np.concatenate([held, block])
        whole, held = np.split(held, [len(held) // span * span])
        peaks.append(whole.reshape(-1, span).max(axis=1))
    envelope: Floats = to_floats(np.concatenate(peaks)).clip(min=0)
    return envelope
