"""The sentences of the methods paragraph that go from the scan to its radiomics."""

from collections import Counter
from collections.abc import Mapping

from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.settings import MriSettings
from vbiopsy.radiomics.settings import RadiomicsSettings
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.words import counted
from vbiopsy.runs.mask_records import Origin
from vbiopsy.runs.standing import Standing

_SEGMENTERS = {
    "bundled": "vbiopsy's bundled MONAI network, which was trained on simulated studies",
    "ftv": "I-SPY's functional tumor volume within a box",
}


def review_methods(standings: Mapping[str, Standing], origins: Mapping[str, Origin]) -> str:
    counts: Counter[str] = Counter()
    for patient, standing in standings.items():
        was_chosen = standing.state == "accepted" and origins[patient] == "chosen"
        counts["chosen" if was_chosen else standing.state] += 1
    outcomes = {
        "accepted": "accepted on review",
        "chosen": "chosen on review in place of the segmenter's",
        "rejected": "rejected on review and left out",
        "needs-review": "withheld as doubtful and not yet reviewed",
        "taken": "used without review despite a doubt",
    }
    parts = [f"{_were(counts[state])} {outcome}" for state, outcome in outcomes.items() if counts[state]]
    if not parts:
        return "Automatic checks raised no doubt about any mask or images, and no review was recorded."
    if counts["undoubted"]:
        parts.append(f"{_were(counts['undoubted'])} used without review, having raised no doubt")
    return f"Masks and images were checked automatically. Of {counted(len(standings), 'mask')}, {'; '.join(parts)}."


def _were(count: int) -> str:
    return "1 was" if count == 1 else f"{count:,} were"


def imaging_methods(
    mri: MriSettings, segmentation: SegmentationSettings, radiomics: RadiomicsSettings, n_segmented: int, review: str
) -> list[Statement]:
    segmenter = _SEGMENTERS.get(segmentation.segmenter, "a network that the study supplied")
    setting = radiomics.parameters.get("setting", {})
    bins = f"{setting['binCount']} bins" if setting.get("binCount") else f"bins {setting.get('binWidth', 25)} wide"
    images = " and ".join(name.lower() for name in radiomics.parameters.get("imageType") or ["Original"])
    classes = ", ".join(radiomics.parameters.get("featureClass") or ["all"])
    masks = (
        f"Tumor masks were segmented for {n_segmented} patients by {segmenter}; any others were supplied."
        if n_segmented
        else "All tumor masks were supplied with the cohort."
    )
    corrections = [
        "Phases were registered rigidly to one another." if mri.motion_correction else "",
        "One N4 bias field was divided out of all phases." if mri.bias_correction else "",
    ]
    return [
        said(masks, Item.SEGMENTATION),
        said(review, Item.SEGMENTATION),
        *(said(text, Item.IMAGE_PREPROCESSING) for text in corrections),
        said(
            "Studies were scaled by one factor from pre-contrast tissue and resampled to "
            f"{mri.spacing_mm:g} mm voxels.",
            Item.IMAGE_PREPROCESSING,
            Item.RESAMPLING,
        ),
        said(
            f"The maps were pre-contrast, post-contrast (the phase nearest {mri.post_time_s:g} s after injection, or "
            "the first where times were unknown), subtraction and percent enhancement.",
            Item.IMAGE_TYPES,
        ),
        said(
            f"The regions were the tumor, the tumor eroded and dilated by {mri.margin_mm:g} mm, and the rim around it.",
            Item.SEGMENTATION,
        ),
        said(
            f"Radiomic features with pyradiomics' definitions (classes: {classes}) were computed on the {images} "
            f"images with {bins}, by the {radiomics.engine} engine.",
            Item.DISCRETIZATION,
            Item.IMAGE_TYPES,
            Item.FEATURE_EXTRACTION,
            Item.FEATURE_CLASSES,
        ),
    ]
