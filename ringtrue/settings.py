"""The detector's settings, and the one function that reads any group of settings.

A field `some_name` is the flag `--some-name`, the variable `RINGTRUE_SOME_NAME`, the Serve
argument `some_name` and the keyword `Detector(some_name=...)`. Its docstring is its help text.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic.fields import FieldInfo

from ringtrue.defaults import DEFAULT_BACKBONE
from ringtrue.errors import RingtrueError


class Settings(
    BaseModel,
    frozen=True,
    extra="forbid",
    use_attribute_docstrings=True,
    allow_inf_nan=False,
    defer_build=True,  # so that --help is quick
):
    pass


class WeightsSettings(Settings, frozen=True):
    backbone: str = DEFAULT_BACKBONE
    """What scores speech: telephone[:FILE], aasist, aasist-l, rawnet2:PATH, hf:MODEL, onnx:PATH,
    or a backbone from a package that you installed."""

    model_dir: Path | None = None
    """Where to look for weights before the user's cache."""


class ModelSettings(WeightsSettings, frozen=True):
    device: str = "auto"
    """cpu, cuda or cuda:N. auto takes a GPU, except for the default model outside a cluster."""


class DetectorSettings(Settings, frozen=True):
    preset: Literal["safe", "paper"] = "safe"
    """safe gates speech and waits for 1.5 s of it; paper scores all audio from the first step."""

    theta: float = Field(default=0.9, gt=0.5, lt=1)
    """A step needs P(spoof) of at least θ, or at most 1 − θ. A calibration may ask more."""

    k: int = Field(default=2, ge=1)
    """How many steps in a row must agree."""

    min_speech: float | None = Field(default=None, ge=0)
    """Seconds of speech before a step counts. Default: the preset's."""

    prior: float = Field(default=0.5, gt=0, lt=1)
    """The share of calls expected to be spoof. It can withhold a verdict, never make one."""

    stop_at_first_decision: bool = False
    """Listen no further, to save compute. A voice that changes later is then missed."""

    calibration: str | None = None
    """A calibration's name or file. Default: the preset's; evaluate fits its own."""

    calibration_dir: Path | None = None
    """A folder of your own calibrations, which flags and calls may then name."""

    prompts: Path | None = None
    """A folder of your own recorded prompts and hold messages, which are then not scored."""

    @field_validator("calibration", mode="before")
    @classmethod
    def _may_be_a_path(cls, given: object) -> object:
        return os.fspath(given) if isinstance(given, os.PathLike) else given


S = TypeVar("S", bound=Settings)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return f"RINGTRUE_{name.upper()}"


def fields_of(group: type[Settings]) -> dict[str, FieldInfo]:
    """Return a group's fields by the names that users know them by."""
    return {field.alias or name: field for name, field in group.model_fields.items()}


def read_settings(
    group: type[S], given: Mapping[str, object], spell: Callable[[str], str] = flag_of
) -> S:
    """Take each setting from `given`, else from its variable, else from its default.

    `spell` writes a setting's name in an error message as the user would have written it. A value
    that came from a variable is named by that variable.
    """
    fields = fields_of(group)
    if unknown := given.keys() - fields.keys():
        known = ", ".join(map(spell, fields))
        raise RingtrueError(f"There is no setting {spell(min(unknown))!r}. Choose from: {known}.")
    values = {name: _from_variable(name, field) for name, field in fields.items()}
    values |= {name: value for name, value in given.items() if value is not None}
    try:
        return group.model_validate({n: value for n, value in values.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        is_from_variable = given.get(name) is None and values.get(name) is not None
        source = variable_of(name) if is_from_variable else spell(name)
        raise RingtrueError(f"{source}: {fault['msg']}.") from None


def _from_variable(name: str, field: FieldInfo) -> object:
    """Read a variable. A list of paths is split as `PATH` is, and any other list at spaces."""
    if not (text := os.environ.get(variable_of(name))):
        return None
    kinds = get_args(field.annotation)
    if list[Path] in kinds:
        return text.split(os.pathsep)
    return text.split() if list[str] in kinds else text
