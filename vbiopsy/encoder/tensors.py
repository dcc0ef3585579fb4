"""An encoder as named arrays, for a safetensors file."""

from collections.abc import Mapping

import numpy as np

from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.network import Network
from vbiopsy.encoder.preprocessing import Preprocessing
from vbiopsy.encoder.ridge import Reduction
from vbiopsy.encoder.scaling import LinearScaler, RankScaler, Scaler
from vbiopsy.stats.combat import Combat


def encoder_tensors(encoder: Encoder) -> dict[str, np.ndarray]:
    preprocessing = encoder.preprocessing
    return flattened(
        inputs=vars(preprocessing.scaler) | {"columns": preprocessing.columns},
        combat={"gain": preprocessing.combat.gain, "offset": preprocessing.combat.offset},
        reduction=vars(encoder.reduction) if encoder.reduction else {},
        network=vars(encoder.network),
        targets=vars(encoder.target_scaler) | {"mean": encoder.target_mean},
    )


def encoder_of(tensors: Mapping[str, np.ndarray], harmonized_sites: tuple[str, ...]) -> Encoder:
    def scaler(prefix: str) -> Scaler:
        knots = tensors.get(f"{prefix}.knots")
        return LinearScaler(*part(tensors, prefix, "center spread")) if knots is None else RankScaler(knots)

    combat = Combat(harmonized_sites, *part(tensors, "combat", "gain offset"))
    return Encoder(
        Preprocessing(tensors["inputs.columns"], scaler("inputs"), combat),
        Reduction(*part(tensors, "reduction", "center axes")) if "reduction.axes" in tensors else None,
        Network(*part(tensors, "network", "linear hidden_weight hidden_bias output_weight output_bias")),
        scaler("targets"),
        tensors["targets.mean"],
    )


def flattened(**parts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        f"{part}.{name}": np.ascontiguousarray(array)
        for part, arrays in parts.items()
        for name, array in arrays.items()
        if not name.startswith("_")
    }


def part(tensors: Mapping[str, np.ndarray], prefix: str, names: str) -> list[np.ndarray]:
    return [tensors[f"{prefix}.{name}"] for name in names.split()]
