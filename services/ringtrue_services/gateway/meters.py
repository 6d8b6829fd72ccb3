"""One gateway's own metrics."""

from itertools import product

from prometheus_client import Counter, Gauge

from ringtrue_services.gateway.refusal import Cause
from ringtrue_services.metrics.replica import replica_registry

_SOCKETS = ("twilio", "audiosocket", "stream")


class Meters:
    def __init__(self) -> None:
        self.registry = replica_registry("gateway", backbone="")
        self.open = self._gauge("open_connections", "Sockets open now.", "protocol")
        self.buffered = self._gauge("buffered_bytes", "Audio that Redis has not yet taken.")
        self.connections = self._counter("connections", "Sockets let in.", "protocol")
        self.refusals = self._counter(
            "refusals", "Requests refused, and sockets closed for a fault.", "protocol", "cause"
        )
        self.overflows = self._counter("overflows", "Calls deferred because Redis was away.")
        self.webhooks = self._counter("webhooks", "Attempts to deliver an event.", "result")
        # A series that first appears at 1 shows no increase.
        for protocol in _SOCKETS:
            self.open.labels(protocol)
            self.connections.labels(protocol)
        for protocol, cause in product((*_SOCKETS, "http"), Cause):
            self.refusals.labels(protocol, cause.label)
        for result in ("delivered", "failed"):
            self.webhooks.labels(result)

    def _gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"ringtrue_gateway_{name}", about, labels, registry=self.registry)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"ringtrue_gateway_{name}", about, labels, registry=self.registry)
