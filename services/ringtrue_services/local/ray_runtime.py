"""A private Ray that listens on loopback, contacts nothing else, and leaves nothing behind."""

import logging
import secrets
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from ringtrue.environment import temporary_variables
from ringtrue_services.local.descendants import killing_leftovers
from ringtrue_services.local.interrupts import ignore_interrupts, interrupt_once

_OBJECT_STORE_BYTES = 512 << 20
_SYSTEM_CONFIG = {
    "enable_metrics_collection": False,  # nothing reads Ray's own
    "max_direct_call_object_size": 9_000_000,  # a batch travels in its request, which is cheaper
}


@contextmanager
def confined(folder: Path) -> Iterator[None]:
    """Any Ray that is started within keeps to loopback, and its processes end with the block."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its environment on import, so it must not be imported yet")
    with (
        temporary_variables(confining_environment(folder)),
        redirect_stdout(sys.stderr),
        killing_leftovers(),
    ):
        yield


@contextmanager
def private_ray(folder: Path, cpus: int, gpus: int) -> Iterator[None]:
    with confined(folder):
        import ray

        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus or None,
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                logging_level=logging.ERROR,
                _system_config=_SYSTEM_CONFIG,
                _temp_dir=str(folder / "ray"),
            )
            interrupt_once()  # Ray has put in a handler of its own
        except SystemExit:  # which is what that handler makes of a SIGTERM
            raise KeyboardInterrupt from None
        else:
            yield
        finally:
            ignore_interrupts()
            ray.shutdown()


def confining_environment(folder: Path) -> dict[str, str]:
    # Without this file in its home, Ray asks cloud metadata addresses where it is running.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise move with the home
        "PYTHONWARNINGS": "ignore::DeprecationWarning",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_DEDUP_LOGS": "0",  # this and the next keep the replicas' log lines JSON
        "RAY_DISABLE_WORKER_LOG_PREFIX": "1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: bind to loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    }
