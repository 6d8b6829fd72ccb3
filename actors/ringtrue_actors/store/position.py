"""Puts entry ids, and the commits of a partition, in order."""

Position = tuple[tuple[int, int], int]
"""The order of a partition's cursor, and its count of commits. Every commit makes it greater."""


def order_of(entry_id: str) -> tuple[int, int]:
    """Return a key that sorts entry ids as Redis does."""
    milliseconds, _, sequence = entry_id.partition("-")
    return int(milliseconds), int(sequence)
