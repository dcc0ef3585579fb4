"""From a class of options to a command of the command line."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import vbiopsy
from vbiopsy.core.errors import InputError
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import Parameter, parameters_of

CONFIG_HELP = "Settings and options in YAML; those on the command line override it."
_ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", help=CONFIG_HELP)]


def typer_command(kind: type[Options]) -> Callable[..., None]:
    """The function is imported only when its options have been checked, which keeps --help and refusals quick."""
    parameters = {name: each for name, each in parameters_of(kind).items() if not each.option.python_only}

    def invoke(**typed: Any) -> None:
        from vbiopsy.core.progress import signs_of_life

        config = typed.pop("config")
        given = {name: _parsed(parameters[name], value) for name, value in typed.items() if value not in (None, [])}
        options = kind.of(config, **given)
        with signs_of_life(f"vbiopsy {kind.COMMAND}"):
            result = getattr(vbiopsy, kind.function_name()).run(options)
        options.present(result)

    config = inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_ConfigFile)
    vars(invoke)["__signature__"] = inspect.Signature([*map(_declared, parameters.values()), config])
    invoke.__doc__ = kind.__doc__
    return invoke


def metavar_of(parameter: Parameter) -> str:
    if parameter.option.metavar or parameter.value_types == [bool]:
        return parameter.option.metavar
    if parameter.container == "mapping":
        return "COLUMN=VALUE"
    by_type = {int: "N", float: "NUMBER", Path: "PATH", str: "TEXT"}
    return "|".join(map(str, parameter.choices)) or by_type[_typed_as(parameter)]


def default_of(parameter: Parameter) -> str:
    default = parameter.default
    if parameter.option.default or default in (None, "", (), {}):
        return parameter.option.default
    if isinstance(default, bool):
        return "yes" if default else ""
    return ", ".join(map(str, default)) if isinstance(default, tuple) else str(default)


def help_of(parameter: Parameter) -> str:
    repeated = parameter.container and not parameter.option.argument
    return f"{parameter.help} May be repeated." if repeated else parameter.help


def _declared(parameter: Parameter) -> inspect.Parameter:
    """No option has a default here, so that one which was not typed can come from --config."""
    metavar, text = metavar_of(parameter) or None, help_of(parameter)
    must_be_typed = parameter.required and parameter.option.argument
    if parameter.option.argument:
        declaration = typer.Argument(metavar=metavar, help=text)
    else:
        if parameter.required:
            text += "  [required]"
        elif default_of(parameter):
            text += f"  [default: {default_of(parameter)}]"
        declaration = typer.Option(*parameter.flags, metavar=metavar, help=text, show_default=False)
    one: Any = _typed_as(parameter)
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if must_be_typed else None,
        annotation=Annotated[(list[one] if parameter.container else one) | None, declaration],
    )


def _typed_as(parameter: Parameter) -> type:
    kinds = {type(word) for word in parameter.choices} or set(parameter.value_types)
    if parameter.option.parse or str in kinds:
        return str
    return next((kind for kind in (bool, float, int, Path) if kind in kinds), str)


def _parsed(parameter: Parameter, typed: Any) -> object:
    return _by_column(parameter, typed) if parameter.container == "mapping" and not parameter.option.parse else typed


def _by_column(parameter: Parameter, pairs: Sequence[str]) -> dict[str, object]:
    flag = parameter.spelling
    values: dict[str, list[str]] = defaultdict(list)
    for pair in pairs:
        column, _, value = pair.rpartition("=")
        if not column or not value:
            raise InputError(f"{flag} got {pair!r}; write the column and the value, as in {flag} 'grade=3'")
        values[column].append(value)
    if parameter.has_lists:
        return dict(values)
    for column, given in values.items():
        if len(set(given)) > 1:
            raise InputError(f"{flag} gives {column!r} several values ({', '.join(given)}); give it one")
    return {column: given[0] for column, given in values.items()}
