"""A class of options as one flat list of parameters, from which the function and the command line are both made."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Number
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from vbiopsy.core.errors import wrong_type
from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings
from vbiopsy.runs.config import Config


@dataclass(frozen=True)
class Parameter:
    name: str
    """Its keyword in Python and its key in a --config file."""
    group: str
    """The field of the options that holds it, or nothing if it is a field itself."""
    field: FieldInfo
    option: Option

    @property
    def help(self) -> str:
        text = self.field.description or self.option.help or self._setting.description or ""
        for words in "If empty,", "Empty:":  # Only a key of a YAML file can be left empty.
            text = text.replace(words, "By default,")
        return " ".join(text.split())

    @property
    def required(self) -> bool:
        return self._setting.is_required()

    @property
    def default(self) -> Any:
        return None if self.required else self._setting.get_default(call_default_factory=True)

    @property
    def flags(self) -> tuple[str, ...]:
        flag = self.name.replace("_", "-")
        return self.option.flags or (f"--{flag}/--no-{flag}" if self.value_types == [bool] else f"--{flag}",)

    @property
    def spelling(self) -> str:
        """In a message."""
        return self.name if self.option.argument or self.option.python_only else self.flags[0]

    @cached_property
    def container(self) -> Literal["sequence", "mapping", ""]:
        origins: list[Any] = [get_origin(member) for member in _members(self.field.annotation)]
        origins = [origin for origin in origins if isinstance(origin, type)]
        if any(issubclass(origin, Mapping) for origin in origins):
            return "mapping"
        is_sequence = any(issubclass(origin, Sequence) for origin in origins)
        return "sequence" if is_sequence and not self.option.one_text else ""

    @cached_property
    def value_types(self) -> list[Any]:
        """What one value may be. Of a sequence, that is one item."""
        members = _members(self.field.annotation)
        if self.container == "sequence":
            return [item for member in members for item in _members((*get_args(member), member)[0])]
        return members

    @property
    def choices(self) -> list[object]:
        return [word for kind in self.value_types if get_origin(kind) is Literal for word in get_args(kind)]

    @property
    def names_files(self) -> bool:
        return Path in self.value_types

    @property
    def table(self) -> str:
        """What kind of table it may name, if any."""
        if self.option.table or not self.names_files:
            return self.option.table
        if self.option.lists_files:
            return "of files"
        return "of values" if {"TABLE", "SCORES"} & set(self.option.metavar.split("|")) else ""

    @property
    def has_lists(self) -> bool:
        """Whether it maps a column to several values."""
        if self.container != "mapping":
            return False
        _, of_a_column = get_args(self.value_types[0])
        return get_origin(_members(of_a_column)[0]) in (list, tuple)

    def taken(self, value: Any) -> object:
        """A value as users write it, in the form that the field validates.

        One value serves where there may be several, a number as a name, and a list of texts as on the command line.
        """
        if self.container == "mapping" and isinstance(value, Mapping):
            return {column: _listed(each) if self.has_lists else each for column, each in value.items()}
        if not self.container:
            return self._one(value)
        items = _listed(value)
        if self.option.parse and all(isinstance(item, str) for item in items):
            return self.option.parse(items)
        return [self._one(item) for item in items]

    def _one(self, value: object) -> object:
        if self.names_files:
            if not isinstance(value, str | os.PathLike):
                if Any in self.value_types and _is_vbiopsys(value):  # a loaded model may stand in for its folder
                    return value
                raise wrong_type(self.name, value, self._allowed)
            expanded = os.path.expanduser(value)  # noqa: PTH111 (Path's raises on a file named ~x)
            return expanded if isinstance(value, str) else Path(expanded)
        return str(value) if self.value_types == [str] and isinstance(value, Number) else value

    @property
    def _allowed(self) -> str:
        one = "a name or a path" if str in self.value_types else "a path"
        one += " or a pandas DataFrame" if self.table else ""
        return f"{one}, or a list of them" if self.container else one

    @cached_property
    def _setting(self) -> FieldInfo:
        """The field that has the default: its own, or that of `Config` which it overrides."""
        kind: Any = Config
        field = self.field
        for key in filter(None, self.option.sets.split(".")):
            field = kind.model_fields[key]
            kind = field.annotation
        return field


@cache
def parameters_of(kind: type[Settings]) -> dict[str, Parameter]:
    """By name. A field whose type is itself a class of settings gives a parameter for each of those."""
    parameters: dict[str, Parameter] = {}
    for parameter in _parameters(kind):
        if parameters.setdefault(parameter.name, parameter) is not parameter:
            raise TypeError(f"{kind.__name__} has two options named {parameter.name}")
    return parameters


def option_of(field: FieldInfo) -> Option:
    options = [marker for marker in field.metadata if isinstance(marker, Option)]
    return Option(**{name: value for option in options for name, value in vars(option).items() if value})


def _parameters(kind: type[Settings]) -> Iterator[Parameter]:
    for name, field in kind.model_fields.items():
        option, group = option_of(field), field.annotation
        if name == "config":
            continue
        if option.python_only or not (isinstance(group, type) and issubclass(group, Settings)):
            yield Parameter(name, "", field, option)
            continue
        for key, member in group.model_fields.items():
            if key not in option.without:
                sets = f"{option.sets}.{key}" if option.sets else ""
                yield Parameter(key, name, member, replace(option_of(member), sets=sets))


def _is_vbiopsys(value: object) -> bool:
    return any(kind.__module__.startswith("vbiopsy.") for kind in type(value).__mro__)


def _listed(value: Any) -> list[Any]:
    is_one = isinstance(value, str | Mapping) or getattr(value, "ndim", 1) != 1  # a table would list its columns
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


def _members(annotation: Any) -> list[Any]:
    """The types of a union, without None and without their annotations."""
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _members(part)]
    return [] if annotation is NoneType else [annotation]
