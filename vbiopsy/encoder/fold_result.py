"""What one fold of a cross-validation gives, and the file in which it waits for the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vbiopsy.core.files import atomic_folder
from vbiopsy.encoder.biopsies import BY_ROW, Biopsies
from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.manifest import Choices
from vbiopsy.encoder.tensors import encoder_of, encoder_tensors, flattened
from vbiopsy.encoder.uncertainty import Uncertainty

_ARRAYS_FILE, _RECORD_FILE = "arrays.safetensors", "record.json"


@dataclass(frozen=True)
class HeldOut:
    """Rows in the order of the patients. Features are on the scale on which errors are measured."""

    truth: np.ndarray
    features: Mapping[str, np.ndarray]
    """By predictor: `encoder`, `constant` and so on."""
    scores: Mapping[str, np.ndarray]
    """By route: `virtual`, `without_generator`, `direct`."""
    covered: np.ndarray
    """Whether each real score is inside its interval."""


class _Record(BaseModel):
    fold: str
    choices: Choices
    harmonized_sites: tuple[str, ...]
    predictors: tuple[str, ...]
    routes: tuple[str, ...]


@dataclass(frozen=True)
class FoldResult:
    held_out: HeldOut
    biopsies: Biopsies
    choices: Choices
    encoder: Encoder

    def write(self, folder: Path) -> None:
        held_out, made = self.held_out, self.biopsies
        arrays = encoder_tensors(self.encoder) | flattened(
            held_out={"truth": held_out.truth, "covered": held_out.covered},
            predictors=held_out.features,
            routes=held_out.scores,
            biopsies={name: getattr(made, name) for name in BY_ROW},
            uncertainty=vars(made.uncertainty),
        )
        record = _Record(
            fold=made.fold,
            choices=self.choices,
            harmonized_sites=self.encoder.preprocessing.combat.sites,
            predictors=tuple(held_out.features),
            routes=tuple(held_out.scores),
        )
        with atomic_folder(folder) as temporary:
            (temporary / _ARRAYS_FILE).write_bytes(save(arrays))
            (temporary / _RECORD_FILE).write_text(record.model_dump_json(), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path, names: np.ndarray) -> "FoldResult | None":
        """`names` are those of the fold's patients. None if it is not there, or damaged, as by a power cut."""
        try:
            arrays = load_file(folder / _ARRAYS_FILE)
            record = _Record.model_validate_json((folder / _RECORD_FILE).read_bytes())
        except (OSError, SafetensorError, ValidationError):
            return None

        def part(prefix: str, keys: tuple[str, ...]) -> dict[str, np.ndarray]:
            return {key: arrays[f"{prefix}.{key}"] for key in keys}

        held_out = HeldOut(
            arrays["held_out.truth"],
            part("predictors", record.predictors),
            part("routes", record.routes),
            arrays["held_out.covered"],
        )
        uncertainty = Uncertainty(**part("uncertainty", ("margin", "compatible", "within_tumor")))
        made = Biopsies(names, record.fold, uncertainty=uncertainty, **part("biopsies", BY_ROW))
        return cls(held_out, made, record.choices, encoder_of(arrays, record.harmonized_sites))
