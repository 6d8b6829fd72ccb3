"""Scoring in which one bad request cannot fail its batch mates."""

import math
from collections.abc import Sequence

from ringtrue.backbones.protocol import Backbone, Failed, Request, Result


def score_each(backbone: Backbone, requests: Sequence[Request]) -> list[Result]:
    """Score a batch, halving it on an error until the request at fault stands alone."""
    try:
        results = backbone.score(requests)
    except Exception as error:
        if len(requests) <= 1:
            return [Failed(f"{type(error).__name__}: {error}") for _ in requests]
        half = len(requests) // 2
        return score_each(backbone, requests[:half]) + score_each(backbone, requests[half:])
    return [
        result if math.isfinite(result.score) else Failed(f"the score was {result.score}")
        for result in results
    ]
