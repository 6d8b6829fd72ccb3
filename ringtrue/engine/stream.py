"""One speaker's audio in, events and scores out. Every way of using ringtrue runs this loop.

    audio ─► AudioFrontend ─► SpeechWindow ─► backbone ─► DecisionPolicy ─► Coverage ─► events
             resamples, and   collects        scores a    turns scores      withholds
             drops pauses     the speech      prefix      into a verdict    `bonafide`
             and echo

A stream listens until it finds a spoof, loses audio that it cannot do without, or makes a first
decision that the rule says is the last. It then forgets the caller's voice and only counts time.
A stream with a `ScoreLog` scores on after a spoof, for the log alone: a stricter calibration can be
replayed on a flagged call only if its scores do not end where the old one stopped.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from ringtrue.audio.blocks import BLOCK
from ringtrue.audio.faint import FaintFilter
from ringtrue.audio.frontend import LEVEL_SPAN, AudioFrontend, Heard, SpeechGate, levelled
from ringtrue.audio.pcm import SAMPLE_RATE, Pcm, no_samples, to_floats
from ringtrue.audio.stored import StoredFloats, StoredPcm
from ringtrue.audio.vad import VadRequest
from ringtrue.backbones.protocol import Failed, Request
from ringtrue.engine.calibration import Calibration
from ringtrue.engine.config import EngineConfig, Provenance
from ringtrue.engine.coverage import RULES, Coverage, Loss
from ringtrue.engine.policy import Decision, DecisionPolicy, Step
from ringtrue.engine.rule import Gate
from ringtrue.engine.score_log import ScoreLog
from ringtrue.engine.work import Work
from ringtrue.wire.chunk import CallKey, Meta
from ringtrue.wire.event import Event, Kind, Reason, Verdict

logger = logging.getLogger(__name__)

FIRST_DECISION_SECONDS = 10.0
"""A call gets its first `decision` event by this time, if only to say that it is deferred."""

_REASONS_FROM_SCORES = {Reason.CONFIDENT, Reason.UNCERTAIN, Reason.UNFAMILIAR_AUDIO}


class Score(NamedTuple):
    """One score from the backbone, and what the rule made of the call with it."""

    audio_seconds: float
    """How far into the call it came."""

    step: Step
    decision: Decision


@dataclass
class DecisionTrace:
    """A record of what a stream heard and scored, for plots and studies."""

    scores: list[Score] = field(default_factory=list)
    speech: list[tuple[float, float]] = field(default_factory=list)
    """When each stretch of speech began and ended, in seconds into the call."""

    speech_samples: int = 0

    def note_speech(self, samples: int, end: float) -> None:
        self.speech_samples += samples
        start = end - samples / SAMPLE_RATE
        if self.speech and start < self.speech[-1][1] + 1 / SAMPLE_RATE:
            start, _ = self.speech.pop()
        self.speech.append((max(0.0, start), end))


@dataclass
class Timeline:
    """How much audio has arrived. It counts whole samples, so the cuts cannot change the sum."""

    rate: int = SAMPLE_RATE
    samples: int = 0
    seconds_at_other_rates: float = 0.0
    omitted_seconds: float = 0.0
    """Time for which the sender sent no audio."""

    @property
    def received_seconds(self) -> float:
        return self.seconds_at_other_rates + self.samples / self.rate

    @property
    def seconds(self) -> float:
        return self.received_seconds + self.omitted_seconds

    def add(self, samples: int, rate: int, offset_ms: float | None) -> None:
        if offset_ms is not None:
            omitted = round(offset_ms / 1000 - self.received_seconds, 3)
            self.omitted_seconds = max(self.omitted_seconds, omitted)
        if rate != self.rate:
            self.seconds_at_other_rates, self.samples, self.rate = self.received_seconds, 0, rate
        self.samples += samples


@dataclass
class SpeechWindow:
    """The speech that the backbone scores next. A step is a prefix length at which it does so."""

    speech: StoredPcm = field(default_factory=no_samples)
    reached: int = 0
    """The latest step that the speech has reached."""

    earlier: int = 0
    """The samples in the windows before this one."""

    # Up to 24 times the size of the speech they come from, so rebuilt rather than stored.
    features: Annotated[tuple[StoredFloats, ...], Field(exclude=True)] = ()

    @property
    def seconds(self) -> float:
        """All the speech so far, in this window and the earlier ones."""
        return (self.earlier + len(self.speech)) / SAMPLE_RATE

    @property
    def has_only_unscored_speech(self) -> bool:
        return not self.reached and len(self.speech) > 0

    def add(self, speech: Pcm, steps: Sequence[int]) -> Iterator[int]:
        """Add speech, and yield each step that it reaches, to be scored before the next.

        A full window makes way for a new one. After the first, only whole windows are yielded.
        """
        if len(speech):
            self.speech = np.concatenate([self.speech, speech])
        while step := next((s for s in steps if self.reached < s <= len(self.speech)), None):
            self.reached = step
            if not self.earlier or step == steps[-1]:
                yield step
            if step == steps[-1]:
                self.speech, self.reached, self.features = self.speech[step:], 0, ()
                self.earlier += step

    def finish(self, *, is_gated: bool) -> list[int]:
        """Return the length of speech that is still to be scored when the audio ends, if any.

        Without the gate, all that is left is scored, even if it ends between two steps. With the
        gate, only whole steps are scored, since the calibration was fitted on no other lengths.
        The first window's steps were scored as they came. A later window is otherwise scored only
        when it is full, so it is scored now at the last step that it reached.
        """
        if not is_gated and len(self.speech) > self.reached:
            self.reached = len(self.speech)
            return [self.reached]
        return [self.reached] if self.earlier and self.reached else []

    def score(self, length: int, *, is_gated: bool) -> Work[Step | Failed]:
        audio = to_floats(self.speech[:length])
        result = yield Request(levelled(audio) if is_gated else audio, self.features)
        assert result
        if isinstance(result, Failed):
            return result
        if not is_gated or length >= LEVEL_SPAN:  # until then each prefix has its own gain
            self.features += (result.features,)
        return Step(length, float(result.score), float(result.novelty), self.earlier)


@dataclass
class StreamState:
    """All that a stream remembers. It may be stored between any two calls to `StreamCore`."""

    key: CallKey
    origin: str
    """Tells this call from earlier ones with the same ids."""

    calibration_name: str | None
    provenance: Provenance
    meta: Meta | None = None
    sends_progress: bool = False
    timeline: Timeline = field(default_factory=Timeline)
    coverage: Coverage = field(default_factory=Coverage)

    is_listening: bool = False
    listening_since: float = 0.0
    frontend: AudioFrontend = field(default_factory=AudioFrontend)
    window: SpeechWindow = field(default_factory=SpeechWindow)
    policy: DecisionPolicy = field(default_factory=DecisionPolicy)

    decision: Decision = field(default_factory=Decision)
    announced: tuple[Verdict, Reason] | None = None
    announced_seconds: float | None = None
    revision: int = 0

    log: ScoreLog | None = None
    scores_on: bool = False
    """Whether speech is still scored for the log, though the call has been found to be a spoof."""

    @property
    def is_scoring(self) -> bool:
        return self.is_listening or self.scores_on

    def stop_listening(self, decision: Decision) -> None:
        """Keep the decision, and drop the caller's voice unless it is still scored."""
        self.decision, self.is_listening = decision, False
        if not self.scores_on:
            self.frontend, self.window = AudioFrontend(), SpeechWindow()

    def stop_scoring_on(self) -> None:
        if self.scores_on:
            self.scores_on = False
            if not self.is_listening:
                self.stop_listening(self.decision)


def new_frontend(gate: Gate) -> AudioFrontend:
    return AudioFrontend(SpeechGate(FaintFilter()) if gate is Gate.SPEECH else None)


class StreamCore:
    """Moves a `StreamState` forward. It adds events to `outbox`, and scores to any `trace`."""

    def __init__(self, engine: EngineConfig, state: StreamState, outbox: list[Event]) -> None:
        self._engine = engine
        self.state = state
        self.outbox = outbox
        self.trace: DecisionTrace | None = None

    @classmethod
    def start(
        cls,
        engine: EngineConfig,
        key: CallKey,
        outbox: list[Event],
        *,
        origin: str = "",
        calibration: str | None = None,
        log: ScoreLog | None = None,
    ) -> Self:
        state = StreamState(key, origin, calibration, engine.provenance(calibration), log=log)
        state.is_listening, state.frontend = True, new_frontend(engine.gate)
        return cls(engine, state, outbox)

    @classmethod
    def resume(cls, engine: EngineConfig, state: StreamState, outbox: list[Event]) -> Self:
        """Go on from stored state. Under another model or rule, only `spoof` or a fault stands."""
        stream, provenance = cls(engine, state, outbox), engine.provenance(state.calibration_name)
        may_change = state.decision.verdict != Verdict.SPOOF and (
            state.is_listening or state.decision.reason in _REASONS_FROM_SCORES
        )
        if provenance != state.provenance and may_change:
            stream._start_again(provenance)
        elif provenance != state.provenance:
            state.stop_scoring_on()
        return stream

    def push(
        self, samples: Pcm, rate: int, offset_ms: float | None = None, other_side: Pcm | None = None
    ) -> Work[None]:
        """Hear more audio. `offset_ms` says where it begins, if the sender leaves silence out.

        `other_side` is what the speaker is played, from now or from when the last has run out.
        """
        state = self.state
        state.timeline.add(len(samples), rate, offset_ms)
        if state.is_scoring and (calibration := self._calibration()):
            blocks = state.frontend.push(samples, rate, other_side, self._engine.prompts)
            yield from self._listen(blocks, calibration)

    def report_gap(self, seconds: float) -> None:
        """Note that this much audio went unheard before the next that is pushed."""
        timeline = self.state.timeline
        timeline.omitted_seconds += seconds
        self.lose(self.state.coverage.gap(seconds, timeline.received_seconds))

    def lose(self, loss: Loss | None) -> None:
        """Apply the rule for a loss of audio. A stream that has stopped listening needs none."""
        state = self.state
        if loss:
            state.stop_scoring_on()
        if loss is None or not state.is_listening:
            return
        position = state.timeline.seconds
        if reason := state.coverage.record(loss, state.timeline.received_seconds):
            self._stop(state.decision.deferred(reason), position)
        else:
            self._withdraw_bonafide(position)

    def repeat_deferral(self) -> None:
        """Say again that the call is deferred, if it is and could until now have been cleared."""
        state = self.state
        is_deferred = state.announced and state.announced[0] == Verdict.DEFERRED
        if is_deferred and state.is_listening and not state.coverage.reason_to_withhold:
            self._announce(state.timeline.seconds, even_if_same=True)

    def end(self) -> Work[None]:
        """Score what is left, and emit `closed`."""
        state = self.state
        if state.is_scoring and (calibration := self._calibration()):
            yield from self._listen(state.frontend.finish(self._engine.prompts), calibration)
            if state.is_scoring:
                yield from self._score_remainder(calibration)
        self._emit("closed", state.timeline.seconds)

    def _listen(self, blocks: Iterable[Heard | VadRequest], calibration: Calibration) -> Work[None]:
        state = self.state
        for heard in blocks:
            if isinstance(heard, VadRequest):
                yield heard
            elif state.is_listening:
                yield from self._judge(heard, calibration)
            else:
                steps = state.window.add(heard.speech, calibration.lengths)
                yield from self._score_steps(steps, calibration)
            if not state.is_scoring:
                return

    def _judge(self, heard: Heard, calibration: Calibration) -> Work[None]:
        state, policy = self.state, self.state.policy
        position, (speech, unjudged), window = self._position(), heard, state.window
        if len(speech) or unjudged:
            seconds = len(speech) / SAMPLE_RATE
            state.coverage.note_speech(seconds, unjudged / SAMPLE_RATE, window.seconds)
        if len(speech):
            policy.note_speech()
            if self.trace:
                self.trace.note_speech(len(speech), position)
        # When the evidence starts again, the speech that was kept may already reach a step.
        if len(speech) or window.has_only_unscored_speech:
            yield from self._score_steps(window.add(speech, calibration.lengths), calibration)
        has_new_score = policy.decision.speech_seconds > state.decision.speech_seconds
        state.decision = policy.decision
        if has_new_score and state.sends_progress:
            self._emit("progress", position)
        is_overdue = position + BLOCK / SAMPLE_RATE > FIRST_DECISION_SECONDS
        if policy.final:
            self._stop(policy.decision, position)
        elif policy.decided or (is_overdue and not state.announced):
            self._announce(position)

    def _score_remainder(self, calibration: Calibration) -> Work[None]:
        state = self.state
        yield from self._score_steps(state.window.finish(is_gated=self._is_gated), calibration)
        if state.is_listening:
            if state.window.reached and state.policy.needs_fallback_score:
                yield from self._score(state.window.reached, calibration)
            self._stop(state.policy.decision, state.timeline.seconds)
        if state.log:
            state.log.finish(state.coverage)

    def _score_steps(self, lengths: Iterable[int], calibration: Calibration) -> Work[None]:
        state, rule = self.state, self.state.provenance.rule
        for length in lengths:
            if state.is_listening and state.policy.wants(length, rule):
                yield from self._score(length, calibration)
            elif state.log and state.scores_on and rule.counts(length):
                step = yield from state.window.score(length, is_gated=self._is_gated)
                state.log.note(self._position(), step)
                if state.log.has_gaps:
                    state.stop_scoring_on()

    def _score(self, length: int, calibration: Calibration) -> Work[None]:
        state, rule = self.state, self.state.provenance.rule
        step = yield from state.window.score(length, is_gated=self._is_gated)
        if isinstance(step, Failed):
            self._backbone_failed(step.cause)
        else:
            state.policy.weigh(step, calibration, rule)
            if self.trace:
                self.trace.scores.append(Score(self._position(), step, state.policy.decision))
        if log := state.log:
            is_spoof = state.policy.decision.verdict == Verdict.SPOOF
            log.note(self._position(), step, state.policy.decision.p_spoof)
            if is_spoof or length == calibration.lengths[-1]:
                log.note_speech(state.window.speech[:length], is_spoof=is_spoof)
            state.scores_on = is_spoof and rule.whole_call and not log.has_gaps

    def _backbone_failed(self, cause: str) -> None:
        """End through the policy, so that the event is placed at the block that failed."""
        logger.error("The backbone failed: %s", cause)
        _, reason = RULES[Loss.BACKBONE_FAILED]
        self.state.policy.give_up(reason)

    def _calibration(self) -> Calibration | None:
        """Return the call's calibration. If it names an unknown one, stop listening."""
        calibration = self._engine.calibration(self.state.calibration_name)
        if calibration is None:
            self._stop(Decision(reason=Reason.UNKNOWN_CALIBRATION), self._position())
        return calibration

    @property
    def _is_gated(self) -> bool:
        return self.state.frontend.gate is not None

    def _position(self) -> float:
        """Return the call time at the end of the latest block."""
        state = self.state
        heard = state.frontend.heard / SAMPLE_RATE
        return state.listening_since + heard + state.timeline.omitted_seconds

    def _start_again(self, provenance: Provenance) -> None:
        """Discard the evidence. The unscored speech is kept, unless the gate has changed."""
        state = self.state
        if state.is_listening and provenance.gate == state.provenance.gate:
            state.window = SpeechWindow(state.window.speech)
        else:
            if len(state.window.speech):
                state.coverage.record(Loss.GATE_CHANGED, state.timeline.received_seconds)
            state.frontend, state.window = new_frontend(self._engine.gate), SpeechWindow()
            state.is_listening, state.listening_since = True, state.timeline.received_seconds
        state.coverage.count_speech_from(state.window.seconds)
        state.provenance, state.decision = provenance, Decision(reason=Reason.MODEL_CHANGED)
        state.policy = DecisionPolicy(decision=state.decision)
        state.log = state.log and ScoreLog(state.log.keeps_audio, has_gaps=True)
        self._withdraw_bonafide(state.timeline.seconds)

    def _withdraw_bonafide(self, position: float) -> None:
        if self.state.announced == (Verdict.BONAFIDE, Reason.CONFIDENT):
            self._announce(position)

    def _stop(self, decision: Decision, position: float) -> None:
        self.state.stop_listening(decision)
        self._announce(position)
        if self.state.log:
            self.state.log.forget_speech()

    def _announce(self, position: float, *, even_if_same: bool = False) -> None:
        """Emit a `decision` event if the verdict or its reason has changed."""
        decision = self.state.coverage.limit(self.state.decision)
        if has_changed := (decision.verdict, decision.reason) != self.state.announced:
            self.state.announced = (decision.verdict, decision.reason)
            self.state.announced_seconds = round(position, 3)
        if has_changed or even_if_same:
            self._emit("decision", position)

    def _emit(self, kind: Kind, position: float) -> None:
        state, coverage = self.state, self.state.coverage
        decision = coverage.limit(state.decision)
        state.revision += kind != "progress"
        identity = repr((*state.key, state.origin, state.revision))
        identity += repr(position) if kind == "progress" else ""
        event = Event(
            event=kind,
            event_id=hashlib.sha256(identity.encode()).hexdigest()[:32],
            revision=state.revision,
            call_id=state.key.call_id,
            stream_id=state.key.stream_id,
            meta=state.meta,
            verdict=decision.verdict,
            leaning=decision.leaning,
            p_spoof=decision.p_spoof,
            reason=decision.reason,
            audio_seconds=round(position, 3),
            decided_seconds=state.announced_seconds,
            speech_seconds=round(decision.speech_seconds, 3),
            skipped_seconds=round(coverage.skipped_seconds(state.timeline.received_seconds), 3),
            lost_seconds=round(coverage.lost_seconds, 3),
            lost_chunks=coverage.lost_chunks,
            backbone=state.provenance.backbone,
            calibration=state.provenance.calibration,
            rule=asdict(state.provenance.rule) | {"gate": str(state.provenance.gate)},
        )
        if state.log and kind != "progress":
            event = state.log.attached_to(event, state.provenance.rule)
        self.outbox.append(event)
