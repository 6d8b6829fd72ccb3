"""Decoding a file to FFmpeg's frames, refusing the damage that a player would skip over."""

from collections.abc import Generator, Iterator
from pathlib import Path

import av
from av.container import InputContainer

from ringtrue.audio.containers import open_container
from ringtrue.errors import RingtrueError

_SLACK_SECONDS = 0.02  # codecs disagree with containers about their priming samples
_TAGS = (b"ID3", b"TAG")  # found midway in MP3s that were joined end to end


def read_frames(path: Path) -> Generator[av.AudioFrame, None, None]:
    """Yield at least one frame, and all in one rate, layout and sample format."""
    with open_container(path) as (container, promised):
        # FLAC numbers its frames, so a jump in time is a frame that failed its checksum.
        gapless = container.format.name == "flac"
        seconds = 0.0
        first = None
        try:
            for frame in _decode(container):
                first = first or frame
                if _form(frame) != _form(first):
                    raise RingtrueError(
                        f"the audio changes from {_form(first)} to {_form(frame)} at "
                        f"{seconds:.1f} s; split the file there, or convert it to one format"
                    )
                if gapless and (frame.time or 0) - (first.time or 0) > seconds + _SLACK_SECONDS:
                    raise _damaged_at(seconds)
                seconds += frame.samples / frame.rate
                yield frame
        except (av.FFmpegError, OSError):
            raise _damaged_at(seconds) from None
    if promised and seconds < promised - _SLACK_SECONDS:
        raise RingtrueError(
            f"the file is truncated or damaged: it holds {seconds:.2f} s of the {promised:.2f} s "
            "that it declares; copy or export it again"
        )
    if first is None:
        raise RingtrueError("the file holds no samples; record or export it again")


def _decode(container: InputContainer) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    decoder = stream.codec_context
    if decoder is None or decoder.name.startswith("pcm_s64"):  # PyAV has no array for 64 bits
        raise RingtrueError("the file's codec is not supported; convert it to 16-bit WAV or FLAC")
    decoder.options = {"err_detect": "crccheck+explode"}
    failure = None
    for packet in container.demux(stream):
        # A bad last packet is no damage: it is padding, or where a recorder was stopped.
        if failure and packet.size:
            raise failure
        try:
            yield from packet.decode()
        except av.FFmpegError as error:
            if not bytes(packet).startswith(_TAGS):
                failure = error


def _form(frame: av.AudioFrame) -> str:
    return f"{frame.rate} Hz {frame.layout.name} ({frame.format.name})"


def _damaged_at(seconds: float) -> RingtrueError:
    return RingtrueError(
        f"the file is damaged at {seconds:.1f} s, or was joined there from unlike parts; "
        "copy or export it again"
    )
