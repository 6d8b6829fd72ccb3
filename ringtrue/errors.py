"""The one exception that is meant for users' eyes."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_FAULTS_SHOWN = 3


class RingtrueError(Exception):
    """A fault the user can mend. Its message names the cause and the remedy."""


def require_extra(extra: str, use: str, *modules: str) -> None:
    """Refuse a use whose modules are missing, with a command that also works outside a clone."""
    if not all(map(find_spec, modules)):
        raise RingtrueError(f'{use} needs the `{extra}` extra: pip install "ringtrue[{extra}]"')


def explain(error: ValidationError) -> str:
    """Say in one line which fields are wrong, without quoting anything that they hold."""
    faults = (
        "".join(f"{name}: " for name in fault["loc"][:1])
        + fault["msg"].removeprefix("Value error, ")
        for fault in error.errors()
    )
    return "; ".join(list(dict.fromkeys(faults))[:_FAULTS_SHOWN])
