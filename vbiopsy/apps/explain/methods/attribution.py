"""Which radiomic features drove a patient's score: integrated gradients through encoder, generator and model."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.patient import VirtualPatient
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.packs.mosaic import Mosaic
from vbiopsy.radiomics.names import FEATURES

SEGMENTS = 16
MOSAIC_SEGMENTS = 4
"""A mean over many tiles changes far more smoothly than one tile does."""
GROUPINGS = ("map", "region", "class", "filter")
OTHER = "other"


@dataclass(frozen=True, eq=False)
class Attribution:
    score: float
    reference: float
    """The score of the typical training patient, drawn in the same layouts."""
    features: pd.DataFrame
    """`feature, map, region, class, filter, value, attribution`. The last sums to `score - reference`."""
    correction: float
    """What the gradients alone missed of that sum, in the score's units."""

    def by(self, grouping: str) -> pd.DataFrame:
        """`group, features, attribution`, the strongest first."""
        groups = self.features.groupby(grouping)["attribution"].agg(features="size", attribution="sum")
        return groups.sort_values("attribution", key=np.abs, ascending=False).rename_axis("group").reset_index()


def path_from_typical(patient: VirtualPatient, steps: int) -> np.ndarray:
    """[steps, radiomics], scaled. At 0, every feature has the training patients' median (ranks) or mean (z-scores)."""
    return np.linspace(0, 1, steps, dtype=np.float32)[:, None] * patient.scaled


def attribute(patient: VirtualPatient, predictor: Predictor, mosaic: Mosaic | None = None) -> Attribution:
    """A model of features reads the study's `mosaic`, as its scores did. A model of tiles reads the typical tile."""
    mosaic = mosaic if predictor.reads == "features" else None
    segments = SEGMENTS if mosaic is None else MOSAIC_SEGMENTS
    path = path_from_typical(patient, segments + 1)
    vectors = patient.features_at(path)
    if mosaic is None:
        outputs, gradients = predictor.gradients(patient.features, vectors)
    else:
        outputs, gradients = predictor.mosaic_gradients(mosaic, vectors)
    scores = predictor.score(outputs)
    if predictor.probability:
        gradients = gradients * (scores * (1 - scores))[:, None]

    attributions, correction = np.zeros(path.shape[1]), 0.0
    for before, after in pairwise(range(segments + 1)):
        gradient, shift = (gradients[before] + gradients[after]) / 2, (vectors[after] - vectors[before]).astype(float)
        # The discrete gradient (Gonzalez, 1996): the least change that makes it give the segment's true difference.
        missed = scores[after] - scores[before] - gradient @ shift
        gradient = gradient + missed * shift / (shift @ shift or 1)
        slopes = patient.model.pull_back(path[before], path[after], gradient[:, None])[:, 0]
        attributions += slopes * (path[after] - path[before])
        correction += missed

    table = pd.DataFrame(map(parts_of, patient.model.names), columns=list(GROUPINGS))
    table.insert(0, "feature", patient.model.names)
    table = table.assign(value=patient.radiomics, attribution=attributions)
    table = table.sort_values("attribution", key=np.abs, ascending=False, kind="stable", ignore_index=True)
    return Attribution(float(scores[-1]), float(scores[0]), table, float(correction))


def parts_of(feature: str) -> tuple[str, str, str, str]:
    """Map, region, class and filter of `<map>_<region>_<filter>_<class>_<name>`; `other` for what a name lacks."""
    words = feature.split("_")
    if len(words) < 3 or words[-2] not in FEATURES:
        return OTHER, OTHER, OTHER, OTHER
    *before, image_filter, feature_class, _ = words
    map_name = "none (shape)" if feature_class == "shape" else "_".join(before[:-1]) or OTHER
    return map_name, before[-1] if before else OTHER, feature_class, image_filter.split("-")[0]
