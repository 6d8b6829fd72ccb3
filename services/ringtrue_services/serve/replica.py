"""What every replica does first."""

from collections.abc import Iterator
from contextlib import contextmanager

import ray
from prometheus_client import CollectorRegistry

from ringtrue_services.logs import start_logging
from ringtrue_services.metrics.replica import expose, replica_registry
from ringtrue_services.serve.binding import bind_to_address
from ringtrue_services.serve.plan import Plan


@contextmanager
def starting_replica(role: str, plan: Plan) -> Iterator[CollectorRegistry]:
    """Yield the registry for its metrics. Their port opens last, and so says that it is ready."""
    host = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
    bind_to_address(host)
    start_logging(plan.log, role)
    registry = replica_registry(role, plan.detector.backbone.label)
    yield registry
    if plan.cluster.replica_metrics_port:
        expose(registry, host, plan.cluster.replica_metrics_port)
