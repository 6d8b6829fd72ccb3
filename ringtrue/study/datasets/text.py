"""Reading the text files that list clips."""

import re
import unicodedata
from pathlib import Path

from ringtrue.errors import RingtrueError

_NOT_UTF8 = 'this is not UTF-8 text; save the list of clips as UTF-8 ("CSV UTF-8" in Excel)'


def read_lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(file)
    except UnicodeDecodeError:
        raise RingtrueError(_NOT_UTF8) from None
    if any("\0" in line for line in lines):
        raise RingtrueError(_NOT_UTF8)
    return lines


def plain_word(text: str) -> str:
    """Drop case and word breaks: `Bona-fide` is `bonafide`, but `real?` is not `real`."""
    return re.sub(r"[\s_.#-]", "", unicodedata.normalize("NFKC", text).casefold())
