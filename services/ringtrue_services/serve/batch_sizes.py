"""How much speech goes into a request to a replica, and into one run of its model."""

import math
from collections.abc import Iterable

from ringtrue.backbones.protocol import Request
from ringtrue.batching import BATCH_SECONDS, seconds_of

_WORK_SECONDS = 0.08
_MOST_SECONDS = 64  # about 4 MB, which Ray is told to send within the request
_BATCHES_MERGED = 4


def batch_seconds(speed: float) -> float:
    """Return the size of a decider's batch, if a replica scores `speed` s of speech a second.

    Ray Serve spends some milliseconds on any request, so a GPU would starve on small ones.
    """
    return min(_MOST_SECONDS, max(BATCH_SECONDS, _WORK_SECONDS * speed))


def merged_seconds(speed: float) -> int:
    """Return the most speech that a replica scores at once, as `merged_size` counts it."""
    return round(_BATCHES_MERGED * batch_seconds(speed))


LEAST_MERGED_SECONDS, MOST_MERGED_SECONDS = merged_seconds(0), merged_seconds(math.inf)


def merged_size(batches: Iterable[list[Request]]) -> int:
    """Count seconds. Serve refuses a batch over the limit, so no single one counts for more."""
    return math.ceil(sum(min(seconds_of(batch), LEAST_MERGED_SECONDS) for batch in batches))
