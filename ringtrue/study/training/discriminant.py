"""Linear discriminant analysis among the sources of speech.

Telling every corpus and synthesiser from every other keeps far more than telling two labels
apart, and needs no training loop. scikit-learn's has no way to take the kinds of line out of the
covariance, and would hold a 6,140-square matrix for each source.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from ringtrue.audio.pcm import Floats

# Both were chosen on speakers and systems that the head of the time had not met.
_RIDGE = 0.03
_TEMPERATURE = 8


def fit_discriminant(
    features: NDArray[np.float16], source: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """From (draws, kinds of line, features), the weights and bias of each source's logit."""
    values = features.astype(np.float32)
    centre, scale = values.mean((0, 1)), values.std((0, 1)) + 1e-4
    values -= centre
    values /= scale
    counts = np.bincount(source)
    by_line = np.stack([values[source == each].mean(0) for each in range(len(counts))])
    values -= by_line[source]
    residuals, means = values.reshape(-1, len(centre)), by_line.mean(1)
    covariance = residuals.T @ residuals / np.float32(len(residuals))
    covariance[np.diag_indices_from(covariance)] += _RIDGE
    directions = linalg.cho_solve(linalg.cho_factor(covariance), means.T).T / _TEMPERATURE
    weights = directions / scale
    bias = np.log(counts / counts.sum()) - (directions * means).sum(1) / 2 - weights @ centre
    return np.ascontiguousarray(weights, np.float32), bias.astype(np.float32)
