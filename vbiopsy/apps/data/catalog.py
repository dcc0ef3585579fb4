"""The cohorts on offer."""

from dataclasses import dataclass
from typing import Literal

from vbiopsy.core.errors import InputError

COMMONS_CITATION = (
    "Fedorov A, et al. (2023). National Cancer Institute Imaging Data Commons: toward transparency, reproducibility, "
    "and scalability in imaging artificial intelligence. RadioGraphics. https://doi.org/10.1148/rg.230180"
)


@dataclass(frozen=True)
class PublicCohort:
    name: str
    collection: str
    """Its name in the Commons."""
    holds: Literal["slides", "threshold masks", "analysis masks"]
    about: str
    licence: str
    citations: tuple[str, ...]

    @property
    def has_slides(self) -> bool:
        return self.holds == "slides"


_COHORTS = (
    PublicCohort(
        "tcga-brca",
        "tcga_brca",
        "slides",
        "DCE-MRI paired with a diagnostic H&E slide, for `run`",
        "CC BY 3.0",
        (
            "Lingle W, et al. (2016). The Cancer Genome Atlas Breast Invasive Carcinoma Collection (TCGA-BRCA). "
            "The Cancer Imaging Archive. https://doi.org/10.7937/K9/TCIA.2016.AB2NAZRP",
            "Clunie D, et al. (2024). DICOM converted Slide Microscopy images for the TCGA-BRCA collection. Zenodo. "
            "https://doi.org/10.5281/ZENODO.12689962",
        ),
    ),
    PublicCohort(
        "ispy1",
        "ispy1",
        "threshold masks",
        "DCE-MRI before treatment with tumor masks, for `train segmenter`",
        "CC BY 3.0",
        (
            "Newitt D, Hylton N (2016). Multi-center breast DCE-MRI data and segmentations from patients in the "
            "I-SPY 1/ACRIN 6657 trials. The Cancer Imaging Archive. https://doi.org/10.7937/K9/TCIA.2016.HDHPGJLK",
        ),
    ),
    PublicCohort(
        "ispy2",
        "ispy2",
        "analysis masks",
        "DCE-MRI before treatment with tumor masks, for `train segmenter`",
        "CC BY 4.0",
        (
            "Li W, et al. (2022). I-SPY 2 Breast Dynamic Contrast Enhanced MRI (I-SPY2 TRIAL). "
            "The Cancer Imaging Archive. https://doi.org/10.7937/TCIA.D8Z0-9T85",
        ),
    ),
    PublicCohort(
        "nact-pilot",
        "breast_mri_nact_pilot",
        "threshold masks",
        "DCE-MRI before treatment with tumor masks, for `train segmenter`",
        "CC BY 3.0",
        (
            "Newitt D, Hylton N (2016). Single site breast DCE-MRI data and segmentations from patients undergoing "
            "neoadjuvant chemotherapy. The Cancer Imaging Archive. https://doi.org/10.7937/K9/TCIA.2016.QHSYHJKY",
        ),
    ),
)
COHORTS = {cohort.name: cohort for cohort in _COHORTS}


def find_cohort(name: str) -> PublicCohort:
    key = name.strip().lower().replace("_", "-")
    if key not in COHORTS:
        raise InputError(f"there is no public cohort {name!r}; give one of {', '.join(COHORTS)}")
    return COHORTS[key]
