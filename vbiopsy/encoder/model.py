"""What a study learns, and its folder: model.json, weights.safetensors, its card, and a copy of a bundled pack."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import atomic_folder, file_digest
from vbiopsy.encoder.card import FACTS_FILE, CardFacts
from vbiopsy.encoder.card_words import model_card
from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.manifest import MANIFEST_FILE, PACK_FOLDER, ModelManifest, find_model, read_model_manifest
from vbiopsy.encoder.novelty import RangeGuard, UsualRange
from vbiopsy.encoder.patients import Patients, fingerprints
from vbiopsy.encoder.tensors import encoder_of, encoder_tensors, flattened, part
from vbiopsy.encoder.uncertainty import Uncertainty
from vbiopsy.packs.manifest import CARD_FILE, is_bundled
from vbiopsy.packs.mosaic import Mosaic

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Model:
    manifest: ModelManifest
    encoder: Encoder
    uncertainty: Uncertainty
    guard: RangeGuard
    mosaic: Mosaic | None = None
    """Empty for a model that draws one tile, or none."""
    facts: CardFacts | None = None
    """Empty for a model from before there were cards."""

    @property
    def used_names(self) -> list[str]:
        return [self.manifest.input_names[column] for column in self.encoder.preprocessing.columns]

    def require_inputs(self, columns: Collection[str]) -> None:
        given = set(columns)
        missing = [name for name in self.used_names if name not in given]
        if missing:
            raise InputError(
                f"the model needs {len(missing)} radiomic features that these patients lack ({some_of(missing, 3)}); "
                "extract them with the settings of its training cohort"
            )

    def objections(self, patients: Patients) -> dict[str, str]:
        """Why each patient who is outside the training cohort is so."""
        found = self.guard.objections(patients.radiomics[:, self.encoder.preprocessing.columns], self.used_names)
        return {str(patients.names[row]): why for row, why in found.items()}

    def shift(self, patients: Patients) -> str:
        """How these patients as a whole differ from the training cohort, if they do."""
        return self.guard.shift(patients.radiomics[:, self.encoder.preprocessing.columns], self.used_names)

    def trained_on(self, patients: Patients) -> np.ndarray:
        """Every row of each person whose radiomics or histology the model has seen."""
        known = self.manifest.training_fingerprints
        seen = np.isin(fingerprints(patients.radiomics), known)
        seen |= np.isin(fingerprints(patients.radiomics[:, self.encoder.preprocessing.columns]), known)
        seen |= np.isin(fingerprints(patients.histology), known) & patients.paired
        return np.isin(patients.persons, patients.persons[seen])


def save_model(model: Model, folder: Path, pack: Pack | None) -> None:
    tensors = encoder_tensors(model.encoder) | flattened(
        uncertainty=vars(model.uncertainty),
        range=vars(model.guard.usual) | {"limits": model.guard.limits},
        mosaic={} if model.mosaic is None else vars(model.mosaic),
    )
    with atomic_folder(folder) as temporary:
        (temporary / WEIGHTS_FILE).write_bytes(save(tensors))
        digest = file_digest(temporary / WEIGHTS_FILE)
        model.manifest.model_copy(update={"weights_digest": digest}).write(temporary / MANIFEST_FILE)
        if model.facts is not None:
            model.facts.write(temporary / FACTS_FILE)
        (temporary / CARD_FILE).write_text(model_card(model).markdown(), encoding="utf-8")
        if pack is not None and is_bundled(pack.folder):
            # File by file: copytree would carry over the permissions of a read-only installation.
            for source in filter(Path.is_file, pack.folder.rglob("*")):
                copy = temporary / PACK_FOLDER / source.relative_to(pack.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)


def load_model(folder: str | Path) -> Model:
    """Open a model's folder, or the results folder that holds one."""
    manifest, path = read_model_manifest(folder), find_model(folder) / WEIGHTS_FILE
    try:
        if file_digest(path) != manifest.weights_digest:
            raise InputError(f"{path} is not the file that was saved with {MANIFEST_FILE}; copy the model again")
        facts = path.with_name(FACTS_FILE)
        return _assemble(manifest, load_file(path), CardFacts.read(facts) if facts.is_file() else None)
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(f"{path} cannot be read ({error}); copy the model again") from error


def _assemble(manifest: ModelManifest, tensors: Mapping[str, np.ndarray], facts: CardFacts | None) -> Model:
    uncertainty = Uncertainty(*part(tensors, "uncertainty", "margin compatible within_tumor"))
    guard = RangeGuard(UsualRange(*part(tensors, "range", "median below above axes")), tensors["range.limits"])
    mosaic = Mosaic(*part(tensors, "mosaic", "offsets layouts")) if manifest.mosaic_tiles > 1 else None
    return Model(manifest, encoder_of(tensors, manifest.harmonized_sites), uncertainty, guard, mosaic, facts)
