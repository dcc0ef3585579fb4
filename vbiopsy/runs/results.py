"""How every command keeps and ends its results."""

import platform
from collections.abc import Collection, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from vbiopsy.core.files import atomic_file
from vbiopsy.core.settings import Settings
from vbiopsy.report.page import Plot, Section, Text, blocks_in, render_page
from vbiopsy.runs.config import CONFIG_FILE, recorded_settings
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.options import Options
from vbiopsy.runs.parameters import parameters_of
from vbiopsy.runs.record import recorded_option
from vbiopsy.runs.returned import Result as Result
from vbiopsy.runs.status import STATUS_FILE, Status, write_status

if TYPE_CHECKING:
    from vbiopsy.report.saving import FigureFiles

RECORDED_LIBRARIES = (
    "vbiopsy", "torch", "timm", "monai", "SimpleITK", "numba", "numpy", "scipy", "pandas", "scikit-learn",
    "statsmodels", "lifelines",
)  # fmt: skip


class Results(ResultsFolder):
    """The folder `options.out`. It ends with status.csv, config.yaml and the report."""

    def __init__(
        self,
        options: Options,
        *outputs: str,
        path: Path | None = None,
        replaces: Collection[str] = (),
        report: str = "report.html",
        has_statuses: bool = True,
    ) -> None:
        own = (CONFIG_FILE, STATUS_FILE) if has_statuses else (CONFIG_FILE,)
        super().__init__(
            path or vars(options)["out"], options.COMMAND, *outputs, *own, replaces=replaces, report=report
        )
        self._options = options
        self._settled: dict[str, object] = {}

    def settle(self, *groups: Settings, **values: object) -> None:
        """Record what the command worked out for these options. A repeat works them out again."""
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
        """Write the figures that are for a paper, status.csv, config.yaml and, last, the report."""
        for block in blocks_in(sections):
            if isinstance(block, Plot) and block.files:
                self._write_figure(block.files)
        if statuses is not None:
            write_status(self, statuses)
        self.write_config()
        self.write_text(self.report, render_page(title, sections, notices))

    def write_config(self) -> None:
        """Record what ran, in the form that --config takes."""
        options = self._options
        fields: dict[str, Any] = {"command": options.COMMAND, **self._options_record()}
        fields |= recorded_settings(options.config, options.SECTIONS)
        libraries = {name: version(name) for name in RECORDED_LIBRARIES}
        fields["versions"] = {"python": platform.python_version()} | libraries
        self.write_text(CONFIG_FILE, yaml.safe_dump(fields, sort_keys=False, allow_unicode=True))

    def recorded_options(self) -> dict[str, object]:
        """Those that override a general setting are recorded as that setting."""
        values = {}
        for name, parameter in parameters_of(type(self._options)).items():
            value = self._options.value_of(parameter)
            if parameter.names_files and isinstance(value, str):
                value = Path(value)
            if name != "out" and not parameter.option.sets:
                values[name] = recorded_option(value)
        return values

    def _write_figure(self, files: "FigureFiles") -> None:
        self.write_table(f"figures/{files.name}.csv", files.numbers)
        for ending, content in {"svg": files.svg, "pdf": files.pdf}.items():
            with atomic_file(self.claim(f"figures/{files.name}.{ending}")) as temporary:
                temporary.write_bytes(content)

    def _options_record(self) -> dict[str, object]:
        options, values = self._options, self.recorded_options()
        given = [name for name in values if options.was_given(name)]
        worked_out = {name: values[name] for name in options.preset(values) if name not in given}
        for name in values.keys() & self._settled:
            if recorded_option(self._settled[name]) != values[name]:
                worked_out[name] = recorded_option(self._settled[name])
        return {
            "given": given,
            "options": {name: value for name, value in values.items() if name in given or name not in worked_out},
            "worked_out": dict(sorted(worked_out.items())),
        }
