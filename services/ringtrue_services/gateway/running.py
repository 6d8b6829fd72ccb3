"""Starts a gateway in a thread, once its settings are shown to be safe."""

import resource
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from ringtrue.errors import RingtrueError
from ringtrue_services.gateway import liveness
from ringtrue_services.gateway.access import Access, is_loopback
from ringtrue_services.gateway.gateway import Gateway
from ringtrue_services.gateway.switchboard import MAX_FRAME_BYTES
from ringtrue_services.local.http_server import listening, serving
from ringtrue_services.settings import GatewaySettings, HttpSettings, RedisSettings


class RunningGateway(NamedTuple):
    url: str
    drain: Callable[[], None]


@contextmanager
def running_gateway(
    store: RedisSettings, http: HttpSettings, settings: GatewaySettings, *, with_page: bool
) -> Iterator[RunningGateway]:
    access = Access(http.host, settings)
    _check_secrets(http, settings, access)
    connections = 2 * settings.max_connections + 1000  # with look-ups, and those being refused
    _allow_open_files(connections + 1000)
    with ExitStack() as stack:
        audiosocket = None
        if port := settings.audiosocket_port:
            audiosocket = stack.enter_context(listening(http.host, port, "--audiosocket-port"))
        gateway = Gateway(store, settings, access, audiosocket)
        server = serving(
            gateway.app(with_page=with_page),
            http,
            limit_concurrency=connections,
            ws_max_size=MAX_FRAME_BYTES,
            ws=liveness.WatchedWebSocket,
            ws_ping_interval=liveness.PROBE_SECONDS,
            ws_ping_timeout=None,
            ws_per_message_deflate=False,  # dear for each socket, and audio gains little
        )
        url = stack.enter_context(server)
        stack.callback(gateway.drain)
        yield RunningGateway(url, gateway.drain)


def _check_secrets(http: HttpSettings, settings: GatewaySettings, access: Access) -> None:
    if bool(settings.webhook_url) != bool(settings.webhook_secret):
        raise RingtrueError(
            "Webhooks need both RINGTRUE_WEBHOOK_URL and RINGTRUE_WEBHOOK_SECRET. "
            "Make the secret with: echo whsec_$(openssl rand -base64 32)"
        )
    if settings.audiosocket_port and not (settings.audiosocket_allow or is_loopback(http.host)):
        raise RingtrueError(
            "AudioSocket has no authentication. Name the addresses that may connect, "
            "with --audiosocket-allow."
        )
    uses = (settings.api_token, settings.twilio_auth_token, settings.audiosocket_port)
    if not (access.is_private or any(uses) or settings.webhook_url):
        raise RingtrueError(
            "Other machines could send audio and read verdicts. Set RINGTRUE_API_TOKEN or "
            "RINGTRUE_TWILIO_AUTH_TOKEN. For metrics alone, run `ringtrue exporter`."
        )


def _allow_open_files(count: int) -> None:
    """Many systems start a process with 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard)
            )
