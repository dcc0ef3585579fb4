"""How every command keeps and ends its results."""

import platform
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic_core import to_jsonable_python

from vbiopsy.core.settings import Settings
from vbiopsy.report.page import Section, Text, render_page
from vbiopsy.runs.config import CONFIG_FILE, recorded_settings
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import parameters_of
from vbiopsy.runs.status import STATUS_FILE, Status, write_status

RECORDED_LIBRARIES = (
    "vbiopsy", "torch", "timm", "monai", "SimpleITK", "numba", "numpy", "scipy", "pandas", "scikit-learn",
    "statsmodels", "lifelines",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Result:
    """What a command that writes a results folder returns. Each adds its own tables."""

    folder: Path
    headline: str
    """What came of it, in a sentence or two."""
    failures: tuple[str, ...]
    """A line for each patient or file that could not be done."""


class Results(ResultsFolder):
    """The folder `options.out`. Entering it refuses, before hours of work, if an output could not be written."""

    def __init__(
        self,
        options: Options,
        *outputs: str,
        path: Path | None = None,
        replaces: Collection[str] = (),
        report: str = "report.html",
        has_statuses: bool = True,
    ) -> None:
        super().__init__(path or vars(options)["out"], options.COMMAND, replaces=replaces, report=report)
        self._options = options
        self._expected = (*outputs, CONFIG_FILE, *([STATUS_FILE] if has_statuses else []))
        self._settled: dict[str, object] = {}

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            for name in self._expected:
                self.check(name)
        except BaseException:
            self._held.close()
            raise
        return self

    def settle(self, *groups: Settings, **values: object) -> None:
        """Record what the command worked out for these options, in place of what it was given."""
        for group in groups:
            self._settled |= dict(group)
        self._settled |= values

    def finish(
        self,
        title: str,
        sections: Sequence[Section],
        notices: Sequence[str | Text] = (),
        statuses: Iterable[Status] | None = None,
    ) -> None:
        """Write status.csv, config.yaml and, last, the report."""
        if statuses is not None:
            write_status(self, statuses)
        self.write_config()
        self.write_text(self.report, render_page(title, sections, notices))

    def write_config(self) -> None:
        """Record what ran, in the form that --config takes."""
        options = self._options
        fields: dict[str, Any] = {"command": options.COMMAND, "options": self.recorded_options()}
        fields |= recorded_settings(options.config, options.SECTIONS)
        libraries = {name: version(name) for name in RECORDED_LIBRARIES}
        fields["versions"] = {"python": platform.python_version()} | libraries
        self.write_text(CONFIG_FILE, yaml.safe_dump(fields, sort_keys=False, allow_unicode=True))

    def recorded_options(self) -> dict[str, object]:
        """Those that override a general setting are recorded as that setting."""
        values = {}
        for name, parameter in parameters_of(type(self._options)).items():
            value = self._settled.get(name, self._options.value_of(parameter))
            if parameter.names_files and isinstance(value, str):
                value = Path(value)
            if name != "out" and not parameter.option.sets:
                values[name] = recorded_option(value)
        return values


def recorded_option(value: object) -> object:
    """An option as plain data. A file is given by its name alone, and a network or a table by its type."""
    if isinstance(value, Path):
        return value.absolute().name
    if isinstance(value, Settings | Mapping):
        return {str(name): recorded_option(item) for name, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [recorded_option(item) for item in value]
    return to_jsonable_python(value, fallback=lambda other: type(other).__name__)
