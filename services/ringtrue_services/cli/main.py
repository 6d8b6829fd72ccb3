"""The entry point."""

import atexit
import gc
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ringtrue.disk import disk_fault
from ringtrue.errors import RingtrueError
from ringtrue_services.cli.bench import bench
from ringtrue_services.cli.calibrate import calibrate
from ringtrue_services.cli.compare import compare
from ringtrue_services.cli.degrade import degrade
from ringtrue_services.cli.demo import demo
from ringtrue_services.cli.detect import detect, score
from ringtrue_services.cli.download import download
from ringtrue_services.cli.evaluate import evaluate
from ringtrue_services.cli.history import history
from ringtrue_services.cli.options import with_settings
from ringtrue_services.cli.output import print_error
from ringtrue_services.cli.scan import scan
from ringtrue_services.cli.send import send
from ringtrue_services.cli.servers import exporter, gateway, up
from ringtrue_services.cli.status import status
from ringtrue_services.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(detect, scan, score, up, gateway, exporter, status, send, demo),
    *(calibrate, compare, evaluate, train, degrade, bench, download),
):
    app.command()(with_settings(command))
app.add_typer(history, name="history")


def _print_version(asked: bool) -> None:
    if asked:
        print(version("ringtrue"), flush=True)
        raise typer.Exit


@app.callback()
def ringtrue(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Tell whether the voice on a call is synthetic, is human, or cannot be told yet."""


def main() -> None:
    # Our matrix products use one thread. OpenBLAS would start one a core, and each spins a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or Python searches every module for garbage on its way out
    try:
        app()
    except RingtrueError as error:
        print_error(str(error))
        sys.exit(1)
    except Exception as error:
        if (cause := disk_fault(error)) is None:
            raise
        print_error(cause)
        # On its way out, Python would try standard output again, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
