"""pyradiomics' parameter files and dicts, as plain JSON data that both engines take."""

import json
import re
from pathlib import Path

import yaml
from pydantic import JsonValue, TypeAdapter, ValidationError

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.settings import explain

Parameters = dict[str, dict[str, JsonValue]]

SECTIONS = ("setting", "imageType", "featureClass", "voxelSetting")
_EXPONENT = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+")


def read_parameters(given: object) -> Parameters:
    """A copy of a parameter dict, or the content of a YAML or JSON parameter file, without its empty entries."""
    content = _read_file(Path(given)) if isinstance(given, str | Path) else given
    if not isinstance(content, dict):
        raise InputError(f"the radiomics parameters are {content!r:.80}; give the sections {some_of(SECTIONS)}")
    if strays := [key for key in content if key not in SECTIONS]:
        raise InputError(
            f"the radiomics parameters have the unknown section {some_of(strays)}; "
            "settings such as binWidth go under `setting`, beside `imageType` and `featureClass`"
        )
    try:
        plain = json.loads(
            json.dumps({name: section for name, section in content.items() if section}), object_hook=_with_numbers
        )
        parameters: Parameters = TypeAdapter(Parameters).validate_python(plain)
    except (TypeError, ValueError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise InputError(f"the radiomics parameters are malformed ({cause}); see docs/reference/mri.md") from error
    # A key without a value keeps its default, but an empty interpolator is pyradiomics' way to turn resampling off.
    setting = parameters.get("setting", {})
    if setting.get("interpolator", "default") is None:
        setting.pop("resampledPixelSpacing", None)
    for name in [name for name, value in setting.items() if value is None]:
        del setting[name]
    return parameters


def _with_numbers(section: dict[str, object]) -> dict[str, object]:
    """PyYAML reads `1e-4` as text, where pyradiomics' YAML reader gives a number."""
    return {
        name: float(value) if isinstance(value, str) and _EXPONENT.fullmatch(value) else value
        for name, value in section.items()
    }


def _read_file(path: Path) -> object:
    try:
        return (json.loads if path.suffix.lower() == ".json" else yaml.safe_load)(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read as a pyradiomics parameter file ({error}); check it") from error
