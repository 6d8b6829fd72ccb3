"""The shape of a study's results: tables of plain values and estimates."""

from typing import Any

Row = dict[str, Any]
"""Text, numbers, None or an `Estimate`, by column."""

Tables = dict[str, list[Row]]
