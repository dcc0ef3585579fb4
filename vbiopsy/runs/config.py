"""All settings, from a YAML file and the command's options."""

import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, PositiveInt, ValidationError, field_validator

import vbiopsy
from vbiopsy.core.errors import InputError
from vbiopsy.core.places import alias_of, place_of
from vbiopsy.core.settings import Settings, explain
from vbiopsy.encoder.settings import EncoderSettings, ValidationSettings
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.settings import MriSettings
from vbiopsy.packs.manifest import named_packs
from vbiopsy.packs.published import PUBLISHED
from vbiopsy.radiomics.settings import RadiomicsSettings
from vbiopsy.report.manuscript.settings import ManuscriptSettings
from vbiopsy.runs.executors.settings import ExecutorSettings
from vbiopsy.scoring.settings import ScorerSettings
from vbiopsy.stats.settings import SurvivalSettings

CONFIG_FILE = "config.yaml"
RECORD_KEYS = ("command", "given", "options", "worked_out", "versions")
"""What a results folder's config.yaml says besides the settings."""
PLACE_SETTINGS = (
    ("", "pack"),
    ("segmentation", "segmenter"),
    ("histology", "extractor_weights"),
    ("histology", "roi_pack"),
)
NAMED_SEGMENTERS = ("bundled", "ftv")
SECTIONS_WITH_NAMES = ("commands", "options", "survival", "manuscript")
"""They may name patients, classes and the values of columns."""
_AS_PYTHON_WRITES_IT = re.compile(r"0|-?[1-9][0-9]*|true|false")


def command_functions() -> list[str]:
    """The public names, but for the classes, the loaders and the one module."""
    return [name for name in dir(vbiopsy) if name.islower() and not name.startswith("load_") and name != "radiomics"]


class Config(Settings):
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed gives the same result, except in training on a GPU."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """auto, cpu, cuda or cuda:N; auto takes CUDA where there is one."""
    workers: PositiveInt | None = None
    """Patients worked on at once. Empty: from the machine's cores and memory."""
    pack: str | None = None
    """A pack's name or folder. Empty: the folder's earlier one, histoxgan-ctranspath if installed, or pancancer."""
    tissue: str | None = None
    """Whose scores a study uses, if the pack has several tissues': breast, colorectal or all. Empty: breast."""
    mri: MriSettings = MriSettings()
    segmentation: SegmentationSettings = SegmentationSettings()
    radiomics: RadiomicsSettings = RadiomicsSettings()
    histology: HistologySettings = HistologySettings()
    encoder: EncoderSettings = EncoderSettings()
    validation: ValidationSettings = ValidationSettings()
    scorers: ScorerSettings = ScorerSettings()
    survival: SurvivalSettings = SurvivalSettings()
    manuscript: ManuscriptSettings = ManuscriptSettings()
    executor: ExecutorSettings = ExecutorSettings()
    commands: dict[str, dict[str, Any] | None] = Field(default={})
    """Any option of any command, by their names in Python, as in {train_ensemble: {members: 3}}."""

    @field_validator("commands")
    @classmethod
    def _are_commands(cls, commands: dict[str, Any]) -> dict[str, Any]:
        known = command_functions()
        for name in sorted(commands.keys() - known):
            (nearest,) = [each for each in known if each.endswith(f"_{name}")][:1] or get_close_matches(
                name, known, 1, 0
            )
            raise ValueError(f"{name} is not a command's name in Python (the nearest is {nearest})")
        return commands

    @field_validator("device", mode="before")
    @classmethod
    def _not_apples_gpu(cls, device: object) -> object:
        if device == "mps":
            raise ValueError("Apple's GPU lacks float64 and some operations that vbiopsy needs, so use cpu")
        return device


ConfigSource = Config | Path | str | None

SECTIONS = tuple(name for name, value in Config() if isinstance(value, Settings))


def resolve_config(config: ConfigSource = None, dotted: Mapping[str, object] = {}, /, **overrides: object) -> Config:
    """Settings from an object, a YAML file or the defaults. A dict overrides keys of a section; None is ignored.

    `dotted` overrides keys at any depth, as `segmentation.training.steps`.
    """
    fields = _settings_in(read_yaml(Path(config))) if isinstance(config, Path | str) else {}
    if isinstance(config, Config):
        fields = config.model_dump(exclude_unset=True)
    elif not isinstance(config, Path | str | None):
        raise InputError(f"config is a {type(config).__name__}; give a YAML file's path, or vbiopsy.Config(**settings)")
    changes = dict(dotted)
    for key, value in overrides.items():
        changes |= {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
    for key, value in changes.items():
        if value is not None:
            _override(fields, key.split("."), _plain(value))
    try:
        return Config.model_validate(fields)
    except ValidationError as error:
        source = f"{config}: " if isinstance(config, Path | str) else ""
        raise InputError(f"{source}{explain(error)}; `vbiopsy config` lists the settings") from error


def _override(fields: dict[str, Any], keys: Sequence[str], value: object) -> None:
    first, *rest = keys
    if not rest:
        fields[first] = value
    elif isinstance(fields.setdefault(first, {}), dict):  # Anything else is refused when the fields are validated.
        _override(fields[first], rest, value)


def read_recorded_config(path: Path) -> Config:
    """A results folder's settings, but for the device, which was another machine's."""
    return resolve_config(path, device="auto")


def recorded_settings(config: Config, used: Collection[str]) -> dict[str, Any]:
    """A section that the command does not use is left out, unless it differs from its default."""
    default = Config()
    idle = {name for name in SECTIONS if name not in used and getattr(config, name) == getattr(default, name)}
    fields = config.model_dump(mode="json", exclude={*idle, "commands"})
    names = {*named_packs(), *PUBLISHED, *NAMED_SEGMENTERS}
    return _with_places(fields, lambda text: text if text in names else alias_of(text))


def _with_places(fields: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """The fields, with each setting that can name a file or folder changed."""
    for section, key in PLACE_SETTINGS:
        holder = fields.get(section) if section else fields
        if isinstance(holder, dict) and isinstance(holder.get(key), str):
            holder[key] = change(holder[key])
    return fields


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would let a second `encoder:` silently discard the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        names = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in names[:position]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        for key, section in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value in SECTIONS_WITH_NAMES:
                _keep_names(section)
        return super().construct_document(node)


def _keep_names(node: yaml.Node) -> None:
    """YAML would read the patient 010 as 8, and the class yes as True. As text, they can still set a number."""
    if isinstance(node, yaml.MappingNode):
        for part in chain.from_iterable(node.value):
            _keep_names(part)
    elif isinstance(node, yaml.SequenceNode):
        for part in node.value:
            _keep_names(part)
    elif node.tag.endswith((":int", ":bool", ":timestamp")) and not _AS_PYTHON_WRITES_IT.fullmatch(node.value):
        node.tag = "tag:yaml.org,2002:str"


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.expanduser().open("rb") as file:
            fields = yaml.load(file, _UniqueKeyLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read as YAML ({' '.join(str(error).split())}); correct it") from error
    if not isinstance(fields, dict):
        raise InputError(f"{path} does not hold `key: value` settings; `vbiopsy config` shows the form")
    return fields


def _settings_in(fields: dict[str, Any]) -> dict[str, Any]:
    # A section whose lines are all commented out reads as None.
    settings = {
        key: value
        for key, value in fields.items()
        if key not in RECORD_KEYS and (value is not None or key not in Config.model_fields)
    }
    return _with_places(settings, place_of)
