"""Opening an audio file by its content, without letting FFmpeg reach anything else."""

import io
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from ringtrue.audio import lengths
from ringtrue.errors import RingtrueError

# Playlists and concat scripts name other files and addresses, so demuxers are admitted by name.
_DEMUXERS = "wav,w64,flac,mp3,ogg,mov,aac,matroska,aiff,au,caf,amr,asf,nistsphere"
_CONFINED = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
_AUDIO_SIGNATURE = re.compile(rb"(RIFF|RF64)....WAVE|fLaC|OggS|ID3[\2-\4]|....ftypM4A", re.DOTALL)
_BROKEN_HEADER = "the file is truncated or damaged before its first sample; copy or export it again"


@contextmanager
def open_container(path: Path) -> Iterator[tuple[InputContainer, float | None]]:
    """Yield a container that has an audio stream, and the seconds of it that the file promises."""
    with _open_file(path) as file, _demux(file) as container:
        if not container.streams:
            raise RingtrueError(_BROKEN_HEADER)
        if not container.streams.audio:
            raise RingtrueError("the file has no audio track; give a recording with sound")
        resume_at = file.tell()
        promised = lengths.promised_seconds(file, container)
        file.seek(resume_at)
        yield container, promised


def _open_file(path: Path) -> BinaryIO:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise RingtrueError("this is a folder; name the audio files inside it")
        if not stat.S_ISREG(status.st_mode):
            raise RingtrueError("this is a pipe or a device; save the audio to a file first")
        if not status.st_size:
            raise RingtrueError("the file is empty; record or copy it again")
        file = io.FileIO(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise RingtrueError("no such file; check the path") from None
    except OSError as error:
        raise RingtrueError(
            f"the file cannot be opened ({error.strerror}); check its path and permissions"
        ) from None
    file.name = ""  # or FFmpeg would take the suffix as a hint
    return file


def _demux(file: BinaryIO) -> InputContainer:
    looks_like_audio = _AUDIO_SIGNATURE.match(file.read(12))
    options = _CONFINED | {"ignore_length": str(int(lengths.is_endless_wav(file)))}
    file.seek(0)
    try:
        return av.open(file, "r", container_options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError):
        if looks_like_audio:
            raise RingtrueError(_BROKEN_HEADER) from None
        raise RingtrueError(
            "the file is not audio in a known format; convert it to WAV, FLAC, MP3, Ogg or M4A"
        ) from None
