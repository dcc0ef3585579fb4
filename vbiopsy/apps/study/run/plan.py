"""What a run will do, settled before any patient is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vbiopsy.apps.study.analysis.applying import require_no_study
from vbiopsy.apps.study.options import RunOptions
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.encoder.manifest import find_model, find_model_pack, read_model_manifest
from vbiopsy.mri.settings import KINETIC_PREFIX
from vbiopsy.packs.digest import pack_digest
from vbiopsy.packs.manifest import find_pack, read_manifest
from vbiopsy.runs.config import Config, resolve_config
from vbiopsy.runs.pack_choice import announce_pack, settle_pack
from vbiopsy.runs.resume import file_stamps, fingerprint, weights_stamp

if TYPE_CHECKING:
    from vbiopsy.encoder.model import Model
    from vbiopsy.packs.pack import Pack

EXTRACTION_SECTIONS = {"mri", "radiomics"}
# These change how a study is repaired, or which features are computed and by what, but not what a feature means.
FREE_UNDER_A_MODEL = {"motion_correction", "engine", "kinetics"}
STUDY_CODE = (
    "apps/study", "core", "encoder", "gan", "histology", "inputs", "learn", "packs", "report",
    "runs", "scoring", "stats",
)  # fmt: skip
"""What a study runs once it has the radiomics."""


@dataclass(frozen=True)
class Plan:
    config: Config
    pack: Path
    model: Path | None
    extrapolate: bool

    @property
    def extraction(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", include=EXTRACTION_SECTIONS)

    @property
    def perturbs(self) -> bool:
        return self.model is None and self.config.encoder.min_stability is not None

    @property
    def networks_key(self) -> str:
        """Changes with the pack, its extractor's weights or the model."""
        manifest = read_manifest(self.pack)
        weights = self.config.histology.extractor_weights or manifest.local_weights(self.pack)
        model = file_stamps([self.model] if self.model else [])
        return fingerprint(pack_digest(self.pack), weights_stamp(manifest.space, weights), model)

    def load_pack(self) -> "Pack":
        from vbiopsy.packs.pack import load_pack

        return load_pack(self.pack, self.config.device, self.config.histology.extractor_weights)

    def load_model(self) -> "Model | None":
        from vbiopsy.encoder.model import load_model

        return load_model(self.model) if self.model else None


def plan_run(options: RunOptions) -> Plan:
    out = options.out
    if options.model is None:
        config = settle_pack(options.config, out)
        return Plan(config, find_pack(config.pack), None, options.extrapolate)
    model = find_model(options.model).resolve()
    require_no_study(out)
    manifest = read_model_manifest(model)
    config = _with_kinetics_for(with_extraction(options.config, dict(manifest.extraction)), manifest.input_names)
    pack = find_model_pack(model, config.pack)
    announce_pack(pack, ", the model's own")
    return Plan(config, pack, model, options.extrapolate)


def with_extraction(config: Config, extraction: dict[str, Any]) -> Config:
    """New patients' radiomics must be made as the training patients' were."""
    if config.radiomics.engine == "pyradiomics" and "engine" not in extraction.get("radiomics", {}):
        extraction.pop("radiomics", None)  # fitted on a table, so only the user knows which engine made that
    chosen = config.model_dump(mode="json", include=EXTRACTION_SECTIONS, exclude_unset=True)
    conflicts = [
        f"{section}.{key} is {value}, not {extraction[section][key]}"
        for section, settings in chosen.items()
        for key, value in settings.items()
        if key not in FREE_UNDER_A_MODEL and value != extraction.get(section, {}).get(key, value)
    ]
    if conflicts:
        raise InputError(
            f"the settings differ from the model's ({some_of(conflicts)}); remove them, since the model brings its own"
        )
    return resolve_config(
        config, **{section: stored | chosen.get(section, {}) for section, stored in extraction.items()}
    )


def _with_kinetics_for(config: Config, input_names: Sequence[str]) -> Config:
    """The columns tell what a model needs, also of one that was fitted on a table or by an earlier release."""
    needed = any(name.startswith(KINETIC_PREFIX) for name in input_names)
    return resolve_config(config, radiomics={"kinetics": needed or bool(config.radiomics.kinetics)})
