"""From a function of a command's options to the public function, which takes them as keywords."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from vbiopsy.runs.config import ConfigSource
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
            return function(options)

    def public(*arguments: Any, **keywords: Any) -> Outcome:
        signature.bind_partial(*arguments, **{name: keywords[name] for name in positional if name in keywords})
        return run(kind.of(**dict(zip(positional, arguments, strict=False)), **keywords))

    for name in "__module__", "__name__", "__qualname__":
        setattr(public, name, getattr(function, name))
    public.__doc__ = _manual(kind, function)
    vars(public).update(run=run, options=kind, __signature__=signature)
    return cast(Command[Given, Outcome], public)


def _signature(kind: type[Options]) -> inspect.Signature:
    parameters = sorted(map(_in_python, parameters_of(kind).values()), key=lambda each: each.kind)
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
    keywords = "\n".join(f"{name}: {parameter.help}" for name, parameter in parameters_of(kind).items())
    return "\n\n".join(filter(None, [inspect.getdoc(kind), inspect.getdoc(function), keywords])).replace("\b\n", "")
