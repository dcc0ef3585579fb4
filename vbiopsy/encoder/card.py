"""A model's card: whom it learned from, and how well it did. It names no patient, and gives no one's own value."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from vbiopsy.core.settings import Document, Settings
from vbiopsy.encoder.differences import plain_name
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.scaling import quantiles
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.stats.folds import first_rows

FACTS_FILE = "card.json"
SMALLEST_NAMED_GROUP = 5
"""A site or scanner with fewer patients could point to one of them, and so could a column that holds their names."""
MOST_FEATURES_LISTED = 40


class Groups(Settings):
    """Patients by site or by scanner."""

    named: dict[str, int]
    in_small_groups: int
    unknown: int

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        counts = pd.Series(labels[labels != ""], dtype=object).value_counts().sort_index()
        large = counts[counts >= SMALLEST_NAMED_GROUP].sort_values(ascending=False, kind="stable")
        small = int(counts.sum() - large.sum())
        return cls(named=large.to_dict(), in_small_groups=small, unknown=int((labels == "").sum()))


class ScoreFinding(Settings):
    score: str
    r: float | None
    ci_low: float | None
    ci_high: float | None
    q: float | None


class FeatureRange(Settings):
    feature: str
    low: float
    median: float
    high: float
    """`low` and `high` are the 10th and 90th percentiles, to three digits."""


class CardFacts(Document):
    """What model.json does not say. It is a file of its own, so a model with one also opens in earlier releases."""

    FORMAT: ClassVar[str] = "vbiopsy model card"

    release: str
    rows: int
    design: str
    fdr: float
    sites: Groups
    scanners: Groups
    scores: tuple[ScoreFinding, ...]
    ranges: tuple[FeatureRange, ...]


def card_facts(
    paired: Patients,
    origins: pd.DataFrame,
    input_names: Sequence[str],
    used: np.ndarray,
    evaluation: Evaluation,
    design: ValidationSettings,
) -> CardFacts:
    """`origins` has each row's `site` and `scanner`. `used` holds the positions of the model's radiomics."""
    first = first_rows(paired.persons)
    listed = listed_features(input_names, used)
    levels = quantiles(paired.radiomics[first][:, listed], np.array([0.1, 0.5, 0.9]))
    agreement = evaluation.agreement.rename(columns={"target": "score"})[list(ScoreFinding.model_fields)]
    findings = agreement.astype(object).where(agreement.notna(), None).to_dict("records")
    return CardFacts(
        release=version("vbiopsy"),
        rows=len(paired),
        design=f"{design.folds}-fold" if design.design == "folds" else design.design,
        fdr=design.fdr,
        sites=Groups.of(origins["site"].to_numpy()[first]),
        scanners=Groups.of(origins["scanner"].to_numpy()[first]),
        scores=tuple(map(ScoreFinding.model_validate, findings)),
        ranges=tuple(
            FeatureRange(feature=input_names[column], low=rounded(low), median=rounded(median), high=rounded(high))
            for column, (low, median, high) in zip(listed, levels, strict=True)
        ),
    )


def listed_features(input_names: Sequence[str], used: np.ndarray) -> list[int]:
    """Of thousands, those that can be checked on the images; of a few, all."""
    plain = [int(column) for column in used if plain_name(input_names[column])]
    return plain if plain and len(used) > MOST_FEATURES_LISTED else used[:MOST_FEATURES_LISTED].tolist()


def rounded(value: float) -> float:
    return float(f"{value:.3g}")
