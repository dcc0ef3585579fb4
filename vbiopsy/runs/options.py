"""A command's options: declared once, and given as keywords, on the command line or in a --config file."""

from collections.abc import Mapping
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import ConfigDict, PrivateAttr, ValidationError

from vbiopsy.core.errors import InputError
from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings, explain
from vbiopsy.report.manuscript.settings import ManuscriptSettings
from vbiopsy.runs.config import Config, ConfigSource, resolve_config
from vbiopsy.runs.parameters import Parameter, option_of, parameters_of
from vbiopsy.runs.present import finish
from vbiopsy.runs.record import chosen_in_record

Out = Annotated[Path, Option("DIR", "Folder for the results.")]
Seed = Annotated[int, Option(sets="seed")]
Device = Annotated[str, Option(sets="device")]
Workers = Annotated[int | None, Option(sets="workers")]
PackName = Annotated[Path | str | None, Option("P", sets="pack")]
Tissue = Annotated[str | None, Option("NAME", sets="tissue")]
Manuscript = Annotated[ManuscriptSettings, Option(sets="manuscript")]


class Options(Settings):
    """Subclass this for each command. The docstring is the command's help, and each field is an option.

    A field whose type is a class of settings gives an option for each of those. `Option` says whatever else is needed.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    COMMAND: ClassVar[str]
    """What is typed after `vbiopsy`."""
    FUNCTION: ClassVar[str] = ""
    """The public function, if it is not the command with underscores."""
    SECTIONS: ClassVar[tuple[str, ...]] = ("histology",)
    """The sections of `Config` that the command uses, which config.yaml records even at their defaults."""
    FITS_IN_MEMORY: ClassVar[bool] = False
    """Whether Python may leave out `out`. The command must then be quick, and its result hold no path but `folder`."""

    config: Config
    """The general settings, with the options that override them."""
    _given: frozenset[str] = PrivateAttr(frozenset())

    @classmethod
    def of(cls, config: ConfigSource = None, **keywords: object) -> Self:
        """Keywords override `config`, that a recipe, and that the defaults. A keyword that is None is not given."""
        parameters = parameters_of(cls)
        general = resolve_config(config)
        given = cls._layer(general.commands.get(cls.function_name()) or {}, f"{config}: ") | cls._layer(keywords, "")
        if isinstance(config, Path | str):
            given |= cls._layer(chosen_in_record(Path(config), cls.COMMAND, parameters, given), f"{config}: ")
        values = {**cls.preset(given), **given}
        overrides = {
            parameters[name].option.sets: values.pop(name) for name in [*values] if parameters[name].option.sets
        }
        # Without `commands`, so that another command's options are in no cache key.
        general = resolve_config(general, overrides).model_copy(update={"commands": {}})
        missing = [each.spelling for each in parameters.values() if each.required and each.name not in values]
        if missing:
            raise InputError(f"give {' and '.join(missing)}; see {cls.where_described()}")
        fields: dict[str, Any] = {each.group: {} for each in parameters.values() if each.group}
        for name, value in values.items():
            group = parameters[name].group
            (fields[group] if group else fields)[name] = value
        try:
            options = cls.model_validate(fields | cls._from_config(general))
        except ValidationError as error:
            groups = {each.group for each in parameters.values()}
            raise InputError(f"{explain(error, groups)}; see {cls.where_described()}") from error
        options._given = frozenset(given)
        return options

    @classmethod
    def function_name(cls) -> str:
        return cls.FUNCTION or cls.COMMAND.replace(" ", "_").replace("-", "_")

    @classmethod
    def where_described(cls) -> str:
        """What errors refer to. Override it for a function that has no command line."""
        return f"`vbiopsy {cls.COMMAND} --help`"

    @classmethod
    def preset(cls, values: Mapping[str, object]) -> Mapping[str, object]:
        """The further options that these stand for, as a recipe does. Those that are given beside it override them."""
        return {}

    def present(self, result: Any) -> None:
        """How the command line ends. Override it where the result is no folder with a report."""
        finish(result)

    def with_config(self, config: Config) -> Self:
        return self.model_copy(update=self._from_config(config))

    def was_given(self, name: str) -> bool:
        """For this command, and not by a general setting, a recipe or a default."""
        return name in self._given

    def value_of(self, parameter: Parameter) -> object:
        return getattr(getattr(self, parameter.group) if parameter.group else self, parameter.name)

    @classmethod
    def _layer(cls, values: Mapping[str, object], source: str) -> dict[str, object]:
        parameters = parameters_of(cls)
        unknown = [name for name in values if name not in parameters]
        if unknown:
            nearest = get_close_matches(str(unknown[0]), parameters, 1)
            remedy = f"the nearest is {nearest[0]}" if nearest else f"see {cls.where_described()}"
            raise InputError(f"{source}{unknown[0]} is not a known key of {cls.function_name()}; {remedy}")
        return {name: parameters[name].taken(value) for name, value in values.items() if value is not None}

    @classmethod
    def _from_config(cls, config: Config) -> dict[str, object]:
        keys = {name: option_of(field).sets for name, field in cls.model_fields.items()}
        return {name: reduce(getattr, key.split("."), config) for name, key in keys.items() if key} | {"config": config}
