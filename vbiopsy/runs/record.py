"""The options in a results folder's config.yaml: how they are written, and which of them a repeat takes back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.runs.config import read_yaml
from vbiopsy.runs.parameters import Parameter


def recorded_option(value: object) -> object:
    """An option as plain data. A file is given by its name alone, and a network or a table by its type."""
    if isinstance(value, Path):
        return value.absolute().name
    if isinstance(value, Settings | Mapping):
        return {str(name): recorded_option(item) for name, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [recorded_option(item) for item in value]
    return to_jsonable_python(value, fallback=lambda other: type(other).__name__)


def chosen_in_record(
    path: Path, command: str, parameters: Mapping[str, Parameter], given_now: Mapping[str, object]
) -> dict[str, Any]:
    """The options that this command was given then, and any that the user has since changed in the file.

    Defaults are not taken back, or they would override a recipe or a starting model. Nor can files be, since the record
    has only their names; but to go on without one would be another analysis.
    """
    fields = read_yaml(path)
    options = fields.get("options") or {}
    if options and not (isinstance(options, dict) and "command" in fields):
        raise InputError(f"{path} has `options` of no `command`; put them under `commands:`, as `vbiopsy config` shows")
    if fields.get("command") != command or "given" not in fields:
        return {}
    chosen = {}
    for name, value in options.items():
        parameter = parameters.get(name)
        if name in given_now:
            continue
        if parameter and (parameter.names_files or parameter.option.python_only):
            if value and not parameter.required:
                raise InputError(
                    f"the run in {path} had {parameter.spelling} ({value}), of which it keeps only the name",
                    f"give {parameter.spelling} again, or delete that line to do without",
                )
        elif not parameter or name in (fields["given"] or ()) or value != recorded_option(parameter.default):
            chosen[name] = value
    return chosen
