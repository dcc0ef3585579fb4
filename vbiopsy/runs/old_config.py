"""config.yaml for commands that have no class of options."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from vbiopsy.core.settings import Settings
from vbiopsy.runs.config import SECTIONS, Config, recorded_settings
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import current_invocation

RECORDED_LIBRARIES = (
    "vbiopsy", "torch", "timm", "monai", "SimpleITK", "numba", "numpy", "scipy", "pandas", "scikit-learn",
    "statsmodels", "lifelines",
)  # fmt: skip
SHOWN_AS_SETTINGS = ("seed", "device", "workers")
SECTIONS_USED = {
    "run": set(SECTIONS) - {"scorers"},
    "segment": {"mri", "segmentation", "executor"},
    "radiomics": {"mri", "segmentation", "radiomics", "executor"},
    "crossval": {"encoder", "validation"},
    "survival": {"survival"},
    "embed": {"histology", "executor"},
    "train scorers": {"histology", "scorers"},
    "train segmenter": {"mri", "segmentation", "executor"},
    "train generator": {"histology", "executor"},
}
"""By command. Any other uses `histology` at most."""


def write_config(folder: ResultsFolder, config: Config, *own: Settings, **settled: object) -> None:
    """Record what ran: the settings, which --config takes as they are, and the command's options.

    `own` are the command's own settings, which also have the values that its options did not give.
    `settled` are options whose value the command worked out.
    """
    fields: dict[str, Any] = {"command": folder.command, "options": _options(own, settled)}
    fields |= recorded_settings(config, SECTIONS_USED.get(folder.command, {"histology"}))
    fields["versions"] = {"python": platform.python_version()} | {name: version(name) for name in RECORDED_LIBRARIES}
    folder.write_text("config.yaml", yaml.safe_dump(fields, sort_keys=False, allow_unicode=True))


def _options(own: Sequence[Settings], settled: Mapping[str, object]) -> dict[str, Any]:
    given = current_invocation().options
    options = {name: value for name, value in given.items() if value is not None and name not in SHOWN_AS_SETTINGS}
    for settings in own:
        options |= dict(settings)
    options |= settled
    return {name: recorded_option(value) for name, value in options.items()}


def recorded_option(value: object) -> object:
    """An option as plain data. A file is given by its name alone, and a network or a table by its type."""
    if isinstance(value, Path):
        return value.absolute().name
    if isinstance(value, Settings | Mapping):
        return {str(name): recorded_option(item) for name, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [recorded_option(item) for item in value]
    return to_jsonable_python(value, fallback=lambda other: type(other).__name__)
