"""Prometheus metrics, made from what the deciders have committed to Redis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from ringtrue.wire.event import Reason
from ringtrue_actors.store.counters import (
    AUDIO_TO_DECIDE,
    DROPPED,
    LAG,
    SPEECH_TO_DECIDE,
    Histogram,
    Tally,
)
from ringtrue_actors.store.namespace import PartitionStatus


@dataclass(frozen=True)
class Snapshot(Collector):
    tally: Tally
    partitions: Sequence[PartitionStatus]

    def collect(self) -> Iterator[Metric]:
        yield self._counter(
            "outcome",
            "ringtrue_outcomes",
            "Calls, by what their first decision and their closing event said.",
            ["stage", "verdict", "reason", "calibration"],
        )
        yield self._deferral_rate()
        yield self._histogram(
            LAG,
            "ringtrue_decision_latency_seconds",
            "From the chunk that led to a decision entering Redis, to the decision leaving.",
        )
        yield self._histogram(
            SPEECH_TO_DECIDE, "ringtrue_decision_speech_seconds", "Speech behind a first decision."
        )
        yield self._histogram(
            AUDIO_TO_DECIDE, "ringtrue_decision_audio_seconds", "Call time at a first decision."
        )
        yield self._counter("rejected", "ringtrue_rejected", "Entries refused.", ["cause"])
        yield CounterMetricFamily(
            "ringtrue_decisions_dropped",
            "Decisions trimmed for their age before every consumer group had read them.",
            self.tally[DROPPED],
        )
        yield GaugeMetricFamily(
            "ringtrue_open_calls",
            "Calls open at their partition's last commit.",
            sum(partition.open_calls for partition in self.partitions),
        )
        yield GaugeMetricFamily(
            "ringtrue_backlog_entries",
            "Audio entries that no commit has covered yet.",
            sum(partition.backlog for partition in self.partitions),
        )
        yield GaugeMetricFamily(
            "ringtrue_unowned_partitions",
            "Partitions that no decider holds.",
            sum(partition.owner is None for partition in self.partitions),
        )

    def _rows(self, counter: str) -> list[tuple[list[str], int]]:
        return [(labels, n) for (name, *labels), n in sorted(self.tally.items()) if name == counter]

    def _counter(self, counter: str, name: str, about: str, labels: list[str]) -> Metric:
        family = CounterMetricFamily(name, about, labels=labels)
        for values, count in self._rows(counter):
            family.add_metric(values, count)
        return family

    def _histogram(self, histogram: Histogram, name: str, about: str) -> Metric:
        counts = accumulate(self.tally[histogram.name, bucket] for bucket in histogram.buckets)
        buckets = list(zip(histogram.buckets, counts, strict=True))
        return HistogramMetricFamily(
            name, about, buckets, sum_value=self.tally[histogram.name, "sum_ms"] / 1000
        )

    def _deferral_rate(self) -> Metric:
        family = GaugeMetricFamily(
            "ringtrue_deferral_rate",
            "Of all calls so far with enough speech, the share that the rule left uncertain.",
            labels=["stage"],
        )
        for stage in ("first", "closed"):
            uncertain, confident = (
                sum(
                    n
                    for (at, _, why, _), n in self._rows("outcome")
                    if (at, why) == (stage, reason)
                )
                for reason in (Reason.UNCERTAIN, Reason.CONFIDENT)
            )
            if uncertain or confident:
                family.add_metric([stage], uncertain / (uncertain + confident))
        return family
