"""The Grafana dashboard."""

from collections.abc import Iterator
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataSourceRef,
    VariableRefresh,
)

from monitoring import queries as q
from monitoring.panels import distribution, figure, graph, shares


def at_a_glance() -> Iterator[Any]:
    yield figure(
        "Deferral rate",
        "Of calls with enough speech, the share that the rule left uncertain.",
        "percentunit",
        {
            "at first decision": q.deferral_rate("first", in_range=True),
            "at close": q.deferral_rate("closed", in_range=True),
        },
    )
    deferred = q.calls("closed", 'verdict="deferred"', by="reason", in_range=True)
    yield shares(
        "Why calls were deferred",
        "As shares of all closed calls. Only `uncertain` counts towards the deferral rate.",
        "reason",
        f"({deferred} > 0) / scalar({q.calls('closed', in_range=True)})",
    )
    flagged = q.calls("closed", 'verdict="spoof"', in_range=True)
    yield figure(
        "Flagged",
        "Calls that closed as spoof, and all that closed.",
        "short",
        {"spoof": f"round({flagged})", "of calls": f"round({q.calls('closed', in_range=True)})"},
    )
    yield figure(
        "Time to decide",
        "The median at a first decision.",
        "s",
        {
            "into the call": q.quantile(0.5, "decision_audio_seconds", in_range=True),
            "of speech": q.quantile(0.5, "decision_speech_seconds", in_range=True),
        },
    )
    yield figure(
        "Keeping up",
        "Now. Each turns red at 1.",
        "none",
        {
            "seconds behind": q.gauge("lag_seconds"),
            "load over limit": f"{q.gauge('load')} / ({q.gauge('load_limit')} > 0)",
            "unowned partitions": q.gauge("unowned_partitions"),
        },
        red_from=1,
    )


def verdicts() -> Iterator[Any]:
    yield graph(
        "Deferral rate by calibration",
        "Of calls with enough speech, the share that the rule left uncertain.",
        "percentunit",
        {
            "first, {{calibration}}": q.deferral_rate("first", by="calibration"),
            "closed, {{calibration}}": q.deferral_rate("closed", by="calibration"),
            "{{stage}}, all calls so far": f"max by (stage) ({q.series('deferral_rate')})",
        },
    )
    yield graph(
        "Unfamiliar audio",
        "The share of closed calls that ended unfamiliar_audio. If it stays high, recalibrate.",
        "percentunit",
        {"{{calibration}}": q.unfamiliar_share(by="calibration")},
    )
    yield graph(
        "Verdicts",
        "Calls closed a second.",
        "short",
        {"{{verdict}}": q.calls("closed", by="verdict")},
    )
    deferred = q.calls("first", 'verdict="deferred"', by="reason")
    yield graph(
        "Deferrals by reason",
        "First decisions a second.",
        "short",
        {"{{reason}}": f"{deferred} > 0"},
    )
    yield distribution(
        "P(spoof)",
        "At first decision. A lasting move means new callers, lines or synthesisers.",
        q.shared_rate("p_spoof_bucket", "le"),
    )
    yield graph(
        "Speech to decide", "Behind a first decision.", "s", _spread("decision_speech_seconds")
    )
    yield graph(
        "Decision latency",
        "From the chunk that led to a decision entering Redis, to its event.",
        "s",
        _spread("decision_latency_seconds"),
    )


def cluster() -> Iterator[Any]:
    yield graph(
        "Calls",
        "Load and capacity count calls that never stop speaking.",
        "short",
        {name: q.gauge(name) for name in ("open_calls", "load", "load_limit", "capacity")},
    )
    yield graph(
        "Lag",
        "How long audio waits to be heard, and to be committed. Up to 7 s is normal for a commit.",
        "s",
        {"slowest decider": q.gauge("lag_seconds"), "oldest entry": q.gauge("backlog_seconds")},
    )
    yield graph(
        "Backlog",
        "Entries that no commit has covered. Up to 7 s of them is normal.",
        "short",
        {"entries": q.gauge("backlog_entries")},
    )
    yield graph(
        "Redis memory",
        "The share of maxmemory in use. A full Redis takes no audio.",
        "percentunit",
        {"used": q.gauge("redis_memory_ratio")},
    )
    yield graph(
        "Replicas and leases",
        "Leases change hands when a decider joins, leaves or fails.",
        "short",
        {
            "{{role}}s": f"count by (role) ({q.series('replica_info')})",
            "deciders that reach Redis": q.gauge("deciders"),
            "lease changes a minute": f"60 * {q.shared_rate('lease_changes_total', '')}",
        },
    )
    yield graph(
        "Refused and dropped",
        "Entries rejected, and decisions trimmed unread, a second.",
        "short",
        {
            "{{cause}}": q.shared_rate("rejected_total", "cause"),
            "decisions dropped": q.shared_rate("decisions_dropped_total", ""),
        },
    )
    yield graph(
        "Backbone time",
        "The 99th percentile. The gap between the two is queueing.",
        "s",
        {
            "scoring a batch": q.replica_quantile(0.99, "backbone_seconds"),
            "there and back": q.replica_quantile(0.99, "backbone_trip_seconds"),
        },
    )
    requests, batches = (q.rate(f"backbone_batch_size_{part}") for part in ("sum", "count"))
    yield graph(
        "Batch size", "Requests in a batch.", "short", {"mean": f"sum({requests}) / sum({batches})"}
    )
    each = "{{role}} {{instance}}"
    busy = q.by_role(q.rate("process_cpu_seconds_total"))
    yield graph("CPU", "Of one core, by replica.", "percentunit", {each: busy})
    held = q.by_role(q.series("process_resident_memory_bytes"))
    yield graph("Memory", "Resident, by replica.", "bytes", {each: held})


def gateways() -> Iterator[Any]:
    opened = f"sum by (protocol) ({q.rate('gateway_connections_total')})"
    yield graph(
        "Connections",
        "Sockets that carry audio: open now, and new ones a minute.",
        "short",
        {
            "open, {{protocol}}": f"sum by (protocol) ({q.series('gateway_open_connections')})",
            "new, {{protocol}}": f"60 * {opened}",
        },
    )
    refused = f"sum by (protocol, cause) ({q.rate('gateway_refusals_total')})"
    yield graph(
        "Refusals",
        "A second: requests refused, sockets closed for a fault, and calls given up for Redis.",
        "short",
        {
            "{{protocol}}, {{cause}}": f"{refused} > 0",
            "buffer overflows": f"sum({q.rate('gateway_overflows_total')})",
        },
    )
    attempts = f"sum by (result) ({q.rate('gateway_webhooks_total')})"
    stopped = f"sum({q.series('gateway_webhooks_stopped')})"
    yield graph(
        "Webhooks",
        "Attempts a second, and gateways that post no more because the receiver answered 410.",
        "short",
        {"{{result}}": attempts, "gateways stopped": stopped},
    )
    yield graph(
        "History lag",
        "The age of the oldest event that the history lacks. It grows while the database is away.",
        "s",
        {"oldest event": q.gauge("history_lag_seconds")},
    )
    yield graph(
        "Buffered audio",
        "What Redis has not yet taken. It grows while Redis is away.",
        "bytes",
        {"{{instance}}": q.series("gateway_buffered_bytes")},
    )


def dashboard_json() -> str:
    job = (
        dashboard.QueryVariable("job")
        .label("Installation")
        .datasource(DataSourceRef(type_val="prometheus", uid="${datasource}"))
        .query("label_values(ringtrue_deciders, job)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    )
    board = (
        dashboard.Dashboard("ringtrue")
        .uid("ringtrue")
        .refresh("30s")
        .time("now-1h", "now")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(job)
    )
    rows = {
        "At a glance": at_a_glance,
        "Verdicts": verdicts,
        "Cluster": cluster,
        "Gateways": gateways,
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for panel in panels():
            board.with_panel(panel)
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"


def _spread(histogram: str) -> dict[str, str]:
    return {"median": q.quantile(0.5, histogram), "99th percentile": q.quantile(0.99, histogram)}
