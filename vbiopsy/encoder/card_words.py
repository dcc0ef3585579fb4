"""A model's card, for people to read."""

from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.core.display import Description
from vbiopsy.core.errors import some_of
from vbiopsy.encoder.card import SMALLEST_NAMED_GROUP, Groups, listed_features, rounded
from vbiopsy.encoder.differences import plain_name
from vbiopsy.encoder.manifest import ModelManifest
from vbiopsy.encoder.novelty import FLAG_RATE
from vbiopsy.encoder.settings import SIMULATED_MODEL

if TYPE_CHECKING:
    from vbiopsy.encoder.model import Model

SCORES_TABLE = "Scores in cross-validation"
RANGE_TABLE = "Range of the training patients"
_BEFORE_CARDS = "Not recorded: this model was saved before models had cards."


def model_card(model: "Model") -> Description:
    manifest, facts = model.manifest, model.facts
    rows = f", in {facts.rows} rows" if facts and facts.rows != manifest.choices.patients else ""
    validated = f"It was tested by {facts.design} cross-validation on that cohort alone. " if facts else ""
    entries = {
        "Cohort": f"{manifest.choices.patients} patients with both MRI and histology{rows}.",
        "Sites": _groups(facts.sites, "a column `site`") if facts else _BEFORE_CARDS,
        "Scanners": _groups(facts.scanners, "DICOM or a column `scanner`") if facts else _BEFORE_CARDS,
        "Input": _input(manifest),
        "Pack": _pack(manifest),
        "Validation": validated + manifest.verdict,
        "Scores": _scores(manifest),
        "Range": (
            "A patient whose radiomics lie far from the training patients' gets no result, unless you extrapolate. "
            f"The limit is set to flag about {FLAG_RATE:.0%} of patients like them. "
            "Being in range does not show that the model works at another site: validate it there."
        ),
        "Release": f"Fitted with vbiopsy {facts.release}." if facts else _BEFORE_CARDS,
        "Use": "For research, not diagnosis.",
    }
    tables = {RANGE_TABLE: _range_table(model)}
    if manifest.score_names:
        tables[SCORES_TABLE] = score_table(model)
    return Description("Model card", [SIMULATED_MODEL] if manifest.simulated else [], entries, tables)


def score_table(model: "Model") -> pd.DataFrame:
    """Those that passed come first. The figures are there if the model has recorded them."""
    names = pd.Series(model.manifest.score_names, dtype=object)
    table = pd.DataFrame({"score": names, "passed": ~names.isin(model.manifest.failed_scores)})
    if model.facts is None or not model.facts.scores:
        return table.sort_values("passed", ascending=False, kind="stable", ignore_index=True)
    figures = pd.DataFrame([one.model_dump() for one in model.facts.scores]).set_index("score").astype(float)
    return table.join(figures, on="score").sort_values(["passed", "r"], ascending=False, ignore_index=True)


def _groups(groups: Groups, source: str) -> str:
    if not groups.named and not groups.in_small_groups:
        return f"Not known: the training cohort did not say, as it can with {source}."
    parts = [f"{name} ({count})" for name, count in groups.named.items()]
    if groups.in_small_groups:
        parts.append(f"those with under {SMALLEST_NAMED_GROUP} patients each ({groups.in_small_groups})")
    if groups.unknown:
        parts.append(f"not known ({groups.unknown})")
    return f"With their numbers of patients: {'; '.join(parts)}."


def _input(manifest: ModelManifest) -> str:
    count = f"{manifest.choices.features:,} radiomic features"
    combat = f" ComBat adjusts the sites {some_of(manifest.harmonized_sites)}." if manifest.harmonized_sites else ""
    if manifest.extraction:
        return f"{count} of DCE-MRI, which `vbiopsy run --model` extracts with the model's own settings.{combat}"
    return (
        f"{count} from a table ({some_of(manifest.input_names, 3)}). How they were made is not recorded, and a new "
        f"patient's must be made the same way.{combat}"
    )


def _pack(manifest: ModelManifest) -> str:
    pack = manifest.pack
    if pack is None:
        return f"None. The model predicts {len(manifest.feature_names):,} columns of a table, and draws no tiles."
    drawn = f"a mosaic of {manifest.mosaic_tiles} tiles" if manifest.mosaic_tiles > 1 else "one tile"
    return (
        f"{pack.name} (digest {pack.digest[:12]}), with {pack.space.feature_dim} features from "
        f"{pack.space.extractor}. Scores are read from {drawn} of {pack.space.tile_um:g} µm."
    )


def _scores(manifest: ModelManifest) -> str:
    passed = [name for name in manifest.score_names if name not in manifest.failed_scores]
    count = f"{len(passed)} of {len(manifest.score_names)} agreed with real histology in cross-validation"
    rest = " Do not rely on the others." if manifest.failed_scores else ""
    return f"{count}: {some_of(passed, 10)}.{rest}" if passed else f"{count}, so none should be relied on."


def _range_table(model: "Model") -> pd.DataFrame:
    if model.facts is None:
        used = model.encoder.preprocessing.columns
        medians = dict(zip(used.tolist(), model.guard.usual.median, strict=True))
        listed = listed_features(model.manifest.input_names, used)
        rows = [(model.manifest.input_names[column], rounded(medians[column])) for column in listed]
        table = pd.DataFrame(rows, columns=["feature", "median"])
    else:
        table = pd.DataFrame([one.model_dump() for one in model.facts.ranges])
        table = table.rename(columns={"low": "10th percentile", "high": "90th percentile"})
    return table.assign(feature=[plain_name(name) or name for name in table["feature"]])
