"""The one way to write a channel: `name[:key=value,...]`, with stages joined by `+`."""

import re

from pydantic import ValidationError

from ringtrue.channels.amr_wb import AmrWb
from ringtrue.channels.channel import CLEAN, Channel
from ringtrue.channels.evs import Evs
from ringtrue.channels.g711 import ALaw, MuLaw
from ringtrue.channels.g722 import G722
from ringtrue.channels.gain import Gain
from ringtrue.channels.noise import Noise
from ringtrue.channels.opus import Opus
from ringtrue.channels.speex import Speex
from ringtrue.channels.stage import Stage
from ringtrue.errors import RingtrueError

STAGES: tuple[type[Stage], ...] = (MuLaw, ALaw, G722, Speex, Opus, AmrWb, Evs, Noise, Gain)

_BY_NAME = {name: kind for kind in STAGES for name in (kind.name, *kind.aliases)}
_JOINT = re.compile(r"(?<!=)\+")  # after `=`, a plus is a value's sign


def parse_channel(text: str) -> Channel:
    parts = [part.strip() for part in _JOINT.split(text.lower())]
    try:
        return Channel(tuple(_parse_stage(part) for part in parts if part != CLEAN))
    except RingtrueError as error:
        raise RingtrueError(f"channel {text!r}: {error}") from None


def _parse_stage(text: str) -> Stage:
    name, _, listed = (part.strip() for part in text.partition(":"))
    if name == CLEAN:
        raise RingtrueError(f"{CLEAN} takes no options; write it alone")
    if name not in _BY_NAME:
        names = ", ".join([CLEAN, *(kind.name for kind in STAGES)])
        raise RingtrueError(
            f"unknown stage {name!r}; use {names}, joined by +, as in speex:q=4,loss=20%+mulaw"
        )
    kind = _BY_NAME[name]
    options = _parse_options(listed, kind)
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        remedy = fault.get("ctx", {}).get("error") or f"give {kind.model_fields[key].description}"
        if key not in options:
            raise RingtrueError(f"{kind.name} needs {key}=; {remedy}") from None
        raise RingtrueError(f"cannot use {key}={options[key]}: {remedy}") from None


def _parse_options(text: str, kind: type[Stage]) -> dict[str, str]:
    options: dict[str, str] = {}
    for option in text.split(",") if text else ():
        key, _, value = (part.strip() for part in option.partition("="))
        if key not in kind.model_fields:
            valid = ", ".join(
                f"{name}= ({kind.model_fields[name].description})" for name in kind.options()
            )
            raise RingtrueError(f"unknown option {key!r}; {kind.name} takes {valid}")
        if key in options:
            raise RingtrueError(f"{key} is given twice; keep one")
        options[key] = value
    return options
