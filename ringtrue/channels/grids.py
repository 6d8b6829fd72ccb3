"""Lists of channels, as commands take them."""

from collections.abc import Iterable

from ringtrue.channels.channel import Channel
from ringtrue.channels.spelling import parse_channel

PAPER = "paper"
_PAPER_CODECS = (
    *(f"opus:kbps={kbps}" for kbps in (8, 12, 24)),
    *(f"speex:q={quality}" for quality in (3, 4, 7)),
    *(f"evs:kbps={kbps}" for kbps in (9.6, 13.2, 24.4)),
    *(f"amr-wb:kbps={kbps}" for kbps in (8.85, 12.65, 23.85)),
)
_PAPER_GRID = ("clean", *(f"{c},loss={loss}%" for c in _PAPER_CODECS for loss in (0, 10, 20)))


def usable_channels(spellings: Iterable[str]) -> tuple[Channel, ...]:
    """Parse channels and prove that they run here. `paper` stands for the paper's four codecs."""
    spelt = (each for s in spellings for each in (_PAPER_GRID if s == PAPER else (s,)))
    channels = tuple(dict.fromkeys(map(parse_channel, spelt)))
    for channel in channels:
        channel.check()
    return channels
