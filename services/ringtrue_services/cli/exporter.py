"""`ringtrue exporter`."""

from ringtrue_services.cli.lifetime import ready, until_interrupted
from ringtrue_services.settings import HttpSettings, LogSettings, OutputSettings, RedisSettings


def exporter(
    output: OutputSettings, store: RedisSettings, http: HttpSettings, log: LogSettings
) -> None:
    """Serve /metrics and /healthz for a cluster that runs elsewhere. Needs Redis, not Ray."""
    with until_interrupted(log, "exporter"):
        from ringtrue.wire.connection import connect_async
        from ringtrue.wire.keys import Keys
        from ringtrue_services.local.http_server import serving
        from ringtrue_services.web import build_web_app

        with serving(build_web_app(connect_async(store.url), Keys(store.namespace)), http) as url:
            ready(output, store.url, url)
