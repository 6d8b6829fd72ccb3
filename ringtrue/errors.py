"""The one exception that is meant for users' eyes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_FAULTS_SHOWN = 3


class RingtrueError(Exception):
    """A fault the user can mend. Its message names the cause and the remedy."""


def explain(error: ValidationError) -> str:
    """Say in one line which fields are wrong, without quoting anything that they hold."""
    faults = (
        "".join(f"{name}: " for name in fault["loc"][:1])
        + fault["msg"].removeprefix("Value error, ")
        for fault in error.errors()
    )
    return "; ".join(list(dict.fromkeys(faults))[:_FAULTS_SHOWN])
