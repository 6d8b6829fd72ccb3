"""Makes labelled calls stand for all of a period's calls, by stratified sampling weights.

The flagged calls are one stratum, and the rest another. If reviewers have been through a stratum,
its labels are used as they are. Otherwise only a random sample speaks for it, since calls that
reviewers picked are unlike those that they passed over.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ringtrue.engine.calibration import Period
from ringtrue.errors import RingtrueError
from ringtrue.study.stored import StoredCall

REVIEWED_SHARE = 0.95
"""A stratum counts as reviewed from this share on, since new calls arrive all the time."""


@dataclass(frozen=True)
class Stratum:
    name: str
    calls: int
    is_sampled: bool
    reviewed: list[StoredCall]
    """The calls that stand for it."""

    @property
    def weight(self) -> float:
        return self.calls / len(self.reviewed)


@dataclass(frozen=True)
class Weighted:
    strata: list[Stratum]
    unfinished_samples: list[int]
    """These are not used, since the calls that were labelled first may be the easy ones."""

    period: Period | None
    """That of all the calls, if there are any."""

    @classmethod
    def of(cls, calls: Iterable[StoredCall]) -> Self:
        sizes, reviewed, unfinished = Counter[bool](), [], set()
        first, last = math.inf, -math.inf
        for call in calls:
            first, last = min(first, call.at), max(last, call.at)
            sizes[call.was_flagged] += 1
            if call.label:
                reviewed.append(call)
            elif call.sample is not None:
                unfinished.add(call.sample)
        strata = []
        for was_flagged, size in sorted(sizes.items(), reverse=True):
            name = "flagged" if was_flagged else "unflagged"
            own = [call for call in reviewed if call.was_flagged == was_flagged]
            drawn = [call for call in own if call.sample not in (None, *unfinished)]
            is_sampled = len(own) < REVIEWED_SHARE * size
            if is_sampled and not drawn:
                raise RingtrueError(
                    f"Labels cover {len(own)} of {size} {name} calls, and calls that "
                    "reviewers picked do not stand for the rest. "
                    + _remedy(was_flagged, sorted(unfinished))
                )
            strata.append(Stratum(name, size, is_sampled, drawn if is_sampled else own))
        period = Period(first=int(first), last=int(last)) if strata else None
        return cls(strata, sorted(unfinished), period)

    @property
    def calls(self) -> list[StoredCall]:
        """The calls that have a known label."""
        return [call for each in self.strata for call in each.reviewed if call.label != "unsure"]

    @property
    def repeats(self) -> NDArray[np.intp]:
        """How many calls each of `calls` stands for, in whole numbers that keep the sum."""
        weights = [s.weight for s in self.strata for call in s.reviewed if call.label != "unsure"]
        return np.array(np.diff(np.floor(np.cumsum([0.5, *weights]))), np.intp)

    @property
    def fair_spoofs(self) -> int:
        """How many spoofs were found whether or not the detector had flagged them."""
        is_census = not any(each.is_sampled for each in self.strata)
        unusable = (None, *self.unfinished_samples)
        spoofs = (call for call in self.calls if call.label == "spoof")
        return sum(is_census or call.sample not in unusable for call in spoofs)

    @property
    def unsure_passes(self) -> int:
        """How many calls were scored, not flagged, and labelled `unsure`, as a good clone is."""
        reviewed = (call for each in self.strata for call in each.reviewed)
        unsure = (call for call in reviewed if call.label == "unsure" and not call.was_flagged)
        return sum(any(stream.trace.steps for stream in call.streams) for call in unsure)


def _remedy(was_flagged: bool, unfinished: list[int]) -> str:
    if was_flagged:
        return "Label them, or give --until a time up to which they are."
    if unfinished:
        return f"Finish labelling random sample {unfinished[0]}."
    return "Draw a random sample with `ringtrue history sample 300`, and label all of it."
