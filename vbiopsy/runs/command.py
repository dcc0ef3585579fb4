"""From a function of a command's options to the public function, which takes them as keywords."""

import inspect
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol, TypeVar, cast

from vbiopsy.runs.arguments import Arguments
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.invocation import invoked
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import Parameter, parameters_of

Given = TypeVar("Given", bound=Options, contravariant=True)
Outcome = TypeVar("Outcome", covariant=True)


class Command(Protocol[Given, Outcome]):
    def __call__(self, *arguments: Any, **keywords: Any) -> Outcome: ...

    def run(self, options: Given) -> Outcome:
        """With options that are made already."""


def command(function: Callable[[Given], Outcome]) -> Command[Given, Outcome]:
    """The class of options is the annotation of the function's one parameter, `options`."""
    kind: type[Given] = function.__annotations__["options"]
    signature = _signature(kind).replace(return_annotation=function.__annotations__["return"])
    positional = [name for name, each in signature.parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]

    def run(options: Given) -> Outcome:
        with invoked(options):
            outcome = function(options)
            if hasattr(outcome, "in_memory"):  # a `Result`, told so because its module loads pandas
                _conclude(outcome)
            return outcome

    def public(*arguments: Any, **keywords: Any) -> Outcome:
        signature.bind_partial(*arguments, **{name: keywords[name] for name in positional if name in keywords})
        given = dict(zip(positional, arguments, strict=False)) | keywords
        with Arguments() as held:
            for name, parameter in parameters_of(kind).items():
                if name in given:
                    given[name] = held.path_for(parameter, given[name])
            if kind.FITS_IN_MEMORY and not _has_out(kind, given):
                return _in_memory(run(kind.of(**given | {"out": held.temporary_folder() / "results"})))
            return run(kind.of(**given))

    for name in "__module__", "__name__", "__qualname__":
        setattr(public, name, getattr(function, name))
    public.__doc__ = _manual(kind, function)
    vars(public).update(run=run, options=kind, __signature__=signature)
    return cast(Command[Given, Outcome], public)


def _has_out(kind: type[Options], given: Mapping[str, Any]) -> bool:
    in_config = resolve_config(given.get("config")).commands.get(kind.function_name()) or {}
    return given.get("out") is not None or in_config.get("out") is not None


def _conclude(result: Any) -> None:
    from vbiopsy.runs.returned import link_tables, record_ending

    record_ending(result)
    link_tables(result, result.files)


def _in_memory(result: Any) -> Any:
    from vbiopsy.runs.folder import PRIVATE
    from vbiopsy.runs.kept import Files
    from vbiopsy.runs.returned import link_tables

    shutil.rmtree(result.folder / PRIVATE / "cache", ignore_errors=True)  # Nothing can resume from memory.
    files = Files.taken_from(result.folder)
    link_tables(result, files)
    return replace(result, folder=None, in_memory=files)


def _signature(kind: type[Options]) -> inspect.Signature:
    parameters = sorted(map(_in_python, parameters_of(kind).values()), key=lambda each: each.kind)
    if kind.FITS_IN_MEMORY:
        parameters = [each.replace(default=None) if each.name == "out" else each for each in parameters]
    config = inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=ConfigSource)
    return inspect.Signature([*parameters, config])


def _in_python(parameter: Parameter) -> inspect.Parameter:
    by_position = parameter.option.argument or parameter.option.positional
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD if by_position else inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if parameter.required else parameter.default,
        annotation=parameter.field.annotation,
    )


def _manual(kind: type[Options], function: Callable[..., object]) -> str:
    keywords = "\n".join(f"{name}: {_help(kind, parameter)}" for name, parameter in parameters_of(kind).items())
    return "\n\n".join(filter(None, [inspect.getdoc(kind), inspect.getdoc(function), keywords])).replace("\b\n", "")


def _help(kind: type[Options], parameter: Parameter) -> str:
    if parameter.name == "out" and kind.FITS_IN_MEMORY:
        return f"{parameter.help} Without one, they are kept in memory."
    return f"{parameter.help} A DataFrame will do." if parameter.table else parameter.help
