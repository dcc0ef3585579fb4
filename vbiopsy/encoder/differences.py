"""What sets a patient, or a whole cohort, apart from a model's training patients, in plain words."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

UNUSUAL = 3.0
"""Deviations from the training median."""
_MOST_NAMED = 3
_NOTABLE_SHARE = 0.15
# A feature that a radiologist can check on the images: what it is, its words for lower and higher, and its unit.
_PLAIN = {
    "tumor_original_shape_VoxelVolume": ("the tumor", "smaller", "larger", "mm³"),
    "tumor_original_shape_Sphericity": ("the tumor's outline", "less round", "rounder", "in sphericity"),
    "pe_tumor_original_firstorder_Median": ("the tumor's enhancement", "weaker", "stronger", "percent"),
    "pe_rim_original_firstorder_Median": ("enhancement around the tumor", "weaker", "stronger", "percent"),
    "kinetic_Washout": ("the tumor's washout", "weaker", "stronger", "percent"),
    "kinetic_BackgroundEnhancement": ("background enhancement", "weaker", "stronger", "percent"),
    "pre_tumor_original_firstorder_Median": ("the unenhanced tumor", "darker", "brighter", "percent of other tissue"),
}
_FAMILIES = {
    "size and shape": r"shape_",
    "the course of enhancement": r"kinetic",
    "fine detail, which depends on noise and voxel size": r"wavelet-(?!LLL)",
    "brightness": r"firstorder_",
    "texture": r"(glcm|gldm|glrlm|glszm|ngtdm)_",
}


def plain_name(name: str) -> str | None:
    return f"{_PLAIN[name][0]} ({_PLAIN[name][3]})" if name in _PLAIN else None


def patient_differences(
    values: np.ndarray, typical: np.ndarray, deviations: np.ndarray, names: Sequence[str]
) -> list[str]:
    """Clauses on one patient. `deviations` are from `typical`, in units of the training patients' spread."""
    features = pd.DataFrame({"value": values, "typical": typical, "deviation": deviations}, list(names))
    known = features.dropna()
    clauses = []
    if len(known) < len(features):
        clauses.append(f"{len(features) - len(known):,} of {len(features):,} features are missing")
    unusual = known[known["deviation"].abs() > UNUSUAL]
    if len(unusual):
        return clauses + _clauses(known, unusual)
    if len(known):
        furthest = _clause(known.iloc[int(known["deviation"].abs().argmax())])
        clauses.append(f"no feature is extreme by itself, but their combination is unusual; most of all, {furthest}")
    return clauses


def cohort_differences(
    medians: np.ndarray, typical: np.ndarray, deviations: np.ndarray, shifted: np.ndarray, names: Sequence[str]
) -> list[str]:
    """Clauses on a cohort's median patient. `shifted` is a mask of the features in which the cohort has moved."""
    features = pd.DataFrame({"value": medians, "typical": typical, "deviation": deviations}, list(names))
    known = features.dropna()
    # Among thousands of features, a few that hardly vary always seem to have moved.
    return _clauses(known, features[shifted]) if shifted.sum() > 0.01 * len(known) else []


def _clauses(known: pd.DataFrame, unusual: pd.DataFrame) -> list[str]:
    unusual = unusual.sort_values("deviation", key=abs, ascending=False)
    plain = unusual[unusual.index.isin(_PLAIN)]
    families = _families(known, unusual)
    named = plain if len(plain) else unusual.head(1 if families else _MOST_NAMED)
    clauses = [_clause(feature) for _, feature in named.head(_MOST_NAMED).iterrows()]
    if len(clauses) == len(unusual):
        return clauses
    count = f"{len(unusual):,} of {len(known):,} features are unusual"
    return [*clauses, f"{count}, mostly those of {' and of '.join(families)}" if families else count]


def _clause(feature: pd.Series) -> str:
    what, lower, higher, unit = _PLAIN.get(str(feature.name), (feature.name, "lower", "higher", ""))
    here = f"{_number(feature['value'])} {unit}".strip()
    direction = higher if feature["deviation"] > 0 else lower
    typical = _number(feature["typical"])
    return f"{what} is {direction} than usual ({here} here and {typical} in a typical training patient)"


def _families(known: pd.DataFrame, unusual: pd.DataFrame) -> list[str]:
    """The one or two kinds of features of which the largest shares are unusual."""
    family = pd.Series([_family(str(name)) for name in known.index], known.index, object)
    shares = pd.Series(known.index.isin(unusual.index), known.index).groupby(family).mean()
    return [f"{name} ({share:.0%})" for name, share in shares[shares >= _NOTABLE_SHARE].nlargest(2).items()]


def _family(name: str) -> str | None:
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), None)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
