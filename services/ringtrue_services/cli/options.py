"""Makes command-line options out of settings classes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ringtrue.errors import RingtrueError
from ringtrue_services.settings import Settings, variable_of


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter that is a settings class by one option for each of its fields."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Settings)
    }

    @wraps(command)
    def wrapper(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = _build(group, {f: given.pop(f"{name}_{f}") for f in _fields(group)})
        command(**given)

    plain = [parameter for name, parameter in parameters.items() if name not in groups]
    options = [
        _option(f"{name}_{field}", field, info)
        for name, group in groups.items()
        for field, info in _fields(group).items()
    ]
    wrapper.__signature__ = inspect.Signature(plain + options)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {option.name: option.annotation for option in plain + options}
    return wrapper


def _fields(group: type[Settings]) -> dict[str, FieldInfo]:
    return {info.alias or name: info for name, info in group.model_fields.items()}


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _option(parameter: str, field: str, info: FieldInfo) -> inspect.Parameter:
    option = typer.Option(_flag(field), envvar=variable_of(field), help=info.description)
    return inspect.Parameter(
        parameter,
        inspect.Parameter.KEYWORD_ONLY,
        default=info.default,
        annotation=Annotated[info.annotation, option],
    )


def _build(group: type[Settings], values: dict[str, Any]) -> Settings:
    try:
        return group.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise RingtrueError(f"{_flag(str(fault['loc'][0]))}: {fault['msg']}.") from None
