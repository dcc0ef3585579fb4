"""Which score tells tumor, where `roi` is `auto`. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import ASSETS
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.packs.manifest import BUNDLED_PACK, SCORERS_FOLDER, find_pack, read_manifest, read_scores
from vbiopsy.packs.published import PUBLISHED
from vbiopsy.scoring.targets import INDEX_FILE

TUMOR_FOLDER, TUMOR_SCORE = "tumor", "tumor"
"""Apart from a pack's scorers: it is no outcome of a study, and no part of the digest that saved models refer to."""


@dataclass(frozen=True)
class TumorScore:
    pack: str
    scorers: Path
    name: str
    space: FeatureSpace
    extractor_weights: Path | None

    def __str__(self) -> str:
        return f"the score `{self.name}` of the pack {self.pack}"


def find_tumor_score(pack: str | Path | None, settings: HistologySettings) -> TumorScore:
    """That of the command's pack, unless the settings name another pack or score."""
    own = read_manifest(pack)
    folder = find_pack(settings.roi_pack or pack)
    if settings.roi_score:
        _require_probability(folder, settings.roi_score)
        scorers = folder / SCORERS_FOLDER
    else:
        folder = _with_tumor_scorer(folder)
        scorers = folder / TUMOR_FOLDER
    manifest = read_manifest(folder)
    weights = manifest.local_weights(folder)
    if manifest.space.weights_digest == own.space.weights_digest:
        weights = settings.extractor_weights or own.local_weights(find_pack(pack)) or weights
    return TumorScore(manifest.name, scorers, settings.roi_score or TUMOR_SCORE, manifest.space, weights)


def _with_tumor_scorer(folder: Path) -> Path:
    """The pack itself; else a bundled one whose features are the same, as those of a pack made from it are."""
    manifest = read_manifest(folder)
    bundled = sorted(path.parent for path in ASSETS.glob(f"*/{TUMOR_FOLDER}"))
    for candidate in folder, *bundled:
        has_scorer = (candidate / TUMOR_FOLDER / INDEX_FILE).is_file()
        if has_scorer and not read_manifest(candidate).space.differences(manifest.space):
            return candidate
    if manifest.name in PUBLISHED:  # Their scorers have seen nothing but tumor.
        return find_pack(BUNDLED_PACK)
    raise InputError(
        f"roi is `auto`, but the pack {manifest.name} has no score that tells tumor from other tissue; set "
        f"histology.roi_pack to {BUNDLED_PACK} to let that pack choose, name a probability of tumor among this pack's "
        "scores in histology.roi_score, or give outlines as roi"
    )


def _require_probability(folder: Path, name: str) -> None:
    probabilities = [score.name for score in read_scores(folder).values() if score.probability]
    if name not in probabilities:
        raise InputError(
            f"histology.roi_score is {name!r}, which is no probability of the pack {read_manifest(folder).name} "
            f"(it has {some_of(probabilities) or 'none'}); name one, or leave the setting out"
        )
