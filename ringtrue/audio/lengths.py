"""What a file says about its own length.

FFmpeg plays whatever is left of a cut file without complaint, and does not tell a duration that
it has read from one that it has guessed.
"""

import os
import struct
from typing import BinaryIO

from av.container import InputContainer

from ringtrue.errors import RingtrueError

_LONGEST_OGG_PAGE = 65_307
_OGG_HEADER = 27
_MP3_PADDING_FRAMES = 3  # counted in the header, dropped by the decoder


def promised_seconds(file: BinaryIO, container: InputContainer) -> float | None:
    """Return how much audio must come out, if known. Refuse a file that is plainly cut."""
    stream = container.streams.audio[0]
    stated = float((stream.duration or 0) * (stream.time_base or 0)) or None
    size = file.seek(0, os.SEEK_END)
    match container.format.name.split(",")[0]:
        case "wav" if _wav_is_cut(file, size):
            raise _truncated()
        case "ogg" if _ogg_is_cut(file, size):
            raise _truncated()
        case "mov" if any(entry.pos + entry.size > size for entry in stream.index_entries):
            raise _truncated()
        case "flac" | "ogg" | "aiff":
            return stated
        case "mp3" if (frames := _mp3_frame_count(file)) and stream.rate:
            frame_samples = 1152 if stream.rate >= 32_000 else 576
            return (frames - _MP3_PADDING_FRAMES) * frame_samples / stream.rate
    return None


def is_endless_wav(file: BinaryIO) -> bool:
    """Whether this is a WAV whose writer could not go back to fill in the length."""
    data = _wav_data(file)
    return data is not None and _is_placeholder(data[1])


def _is_placeholder(length: int) -> bool:
    # sox, arecord and GStreamer each write their own number close to 2 GiB.
    return length == 0 or 0x7FFF_0000 <= length <= 2**31 or 0xFFFF_0000 <= length < 2**32


def _wav_data(file: BinaryIO) -> tuple[int, int] | None:
    """Return the offset and the stated length of a WAV's samples."""
    file.seek(0)
    if not file.read(12).startswith((b"RIFF", b"RF64")):
        return None
    long_length = None
    while len(header := file.read(8)) == 8 and any(header):
        name, length = struct.unpack("<4sI", header)
        offset = file.tell()
        if name == b"data":
            return offset, long_length or length
        if name == b"ds64":
            long_length = int.from_bytes(file.read(16)[8:], "little")
        file.seek(offset + length + length % 2)
    return None


def _wav_is_cut(file: BinaryIO, size: int) -> bool:
    data = _wav_data(file)
    if data is None:
        return False
    offset, length = data
    # Some writers give the whole file's size as the length of its samples.
    return not _is_placeholder(length) and length not in (size, size - 8) and offset + length > size


def _ogg_is_cut(file: BinaryIO, size: int) -> bool:
    """Ogg states no length for the whole, but each page states its own."""
    file.seek(max(0, size - _LONGEST_OGG_PAGE))
    tail = file.read()
    page = tail[max(0, tail.rfind(b"OggS")) :]
    if len(page) < _OGG_HEADER:
        return True
    segments = page[_OGG_HEADER - 1]
    return len(page) < _OGG_HEADER + segments + sum(page[_OGG_HEADER : _OGG_HEADER + segments])


def _mp3_frame_count(file: BinaryIO) -> int | None:
    """Read the count from the Xing header, which encoders put in place of the first frame."""
    file.seek(0)
    start = 0
    while (tag := file.read(10)).startswith(b"ID3"):
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
        file.seek(start)
    file.seek(start)
    _, found, fields = file.read(48).replace(b"Info", b"Xing").partition(b"Xing")
    has_count = found and int.from_bytes(fields[:4]) & 1
    return int.from_bytes(fields[4:8]) if has_count else None


def _truncated() -> RingtrueError:
    return RingtrueError(
        "the file is truncated: it ends before its header says it does; copy or export it again"
    )
