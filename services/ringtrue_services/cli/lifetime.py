"""What the commands that run until they are stopped have in common."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event

from ringtrue_services.cli.output import out, print_json
from ringtrue_services.local.interrupts import interrupt_once
from ringtrue_services.settings import LogSettings, OutputSettings


@contextmanager
def until_interrupted(log: LogSettings, role: str) -> Iterator[None]:
    interrupt_once()
    with suppress(KeyboardInterrupt):
        from ringtrue_services.logs import start_logging

        start_logging(log, role)
        yield


def ready(output: OutputSettings, redis_url: str, http_url: str) -> None:
    """Say so, and wait to be interrupted."""
    from ringtrue.wire.connection import without_secrets

    redis = without_secrets(redis_url)
    if output.json_lines:
        print_json({"event": "ready", "redis": redis, "http": http_url})
    else:
        out.print(f"ready {redis} {http_url}", soft_wrap=True)
    Event().wait()
