"""Which columns of a window a prefix must compute, and from which samples.

A column is one time step of the fourth encoder block's output. Column c depends on the samples
from 243c − 240 to 243c + 610 and on no others.
"""

import math
from dataclasses import dataclass

WINDOW = 64_600
EARLY_BLOCKS = 4
HOP = 3 ** (1 + EARLY_BLOCKS)
"""Samples to a column: the front end and each block pool three time steps into one."""

COLUMNS = WINDOW // HOP
LOOK_AHEAD = 368
"""How many samples a column sees beyond its own hop."""

STEP = 16 * HOP
"""The whole number of columns that is nearest to a quarter of a second."""

STEPS = (*range(STEP, WINDOW, STEP), WINDOW)

LONGEST_STRETCH = 32
"""Longer stretches fall out of the CPU's cache; shorter ones spend more on their margins."""


@dataclass(frozen=True)
class Stretch:
    """The columns from `start` up to `stop`, to be computed in one pass."""

    start: int
    stop: int

    @property
    def lead_in(self) -> int:
        """Columns to compute first and drop: they see zero padding where the window has audio."""
        return min(self.start, 1)

    @property
    def samples(self) -> slice:
        return slice(HOP * (self.start - self.lead_in), min(HOP * self.stop + LOOK_AHEAD, WINDOW))


@dataclass(frozen=True)
class Plan:
    stretches: list[Stretch]
    sources: list[int]
    """Where each column of the window lies among the cached ones followed by the stretches'."""


def final_columns(prefix_length: int) -> int:
    """How many columns see nothing past the prefix, so that more audio cannot change them."""
    return max(0, (prefix_length - LOOK_AHEAD) // HOP)


def plan_window(prefix_length: int, cached: int) -> Plan:
    """The least work that completes a tile-padded window whose first columns are cached."""
    period = math.lcm(prefix_length, HOP) // HOP
    # The first and last columns see zero padding. Only those between them repeat.
    inner = range(1, COLUMNS - 1)
    if period >= len(inner):
        return Plan(_split(cached, COLUMNS), list(range(COLUMNS)))
    return Plan(
        [*_split(cached, 1 + period), Stretch(COLUMNS - 1, COLUMNS)],
        [0, *(1 + (column - 1) % period for column in inner), 1 + period],
    )


def _split(start: int, stop: int) -> list[Stretch]:
    firsts = range(start, stop, LONGEST_STRETCH)
    return [Stretch(first, min(first + LONGEST_STRETCH, stop)) for first in firsts]
