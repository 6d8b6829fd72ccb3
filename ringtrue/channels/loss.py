"""Packet loss, as an option that any packet codec can take."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainSerializer


def _read_percent(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        number = float(value.removesuffix("%"))
    except ValueError:
        return value
    if 0 < number <= 1 and not value.endswith("%"):
        raise ValueError(
            f"it could be a share or a percentage; write {100 * number:g}% or {number:g}%"
        )
    return number


LossPercent = Annotated[
    float,
    BeforeValidator(_read_percent),
    PlainSerializer(lambda percent: f"{percent:.12g}%"),
    Field(ge=0, le=100, description="a percentage from 0% to 100%"),
]


def lost_packets(count: int, percent: float, rng: Generator) -> NDArray[np.bool_]:
    """Each packet is lost independently of the others."""
    return rng.random(count) < percent / 100
