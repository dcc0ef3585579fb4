"""What is said before a download, and kept beside it."""

from vbiopsy.apps.data.catalog import COMMONS_CITATION
from vbiopsy.apps.data.plan import Plan
from vbiopsy.core.errors import some_of

_PAIRED = """\
Next
  vbiopsy run cohort.csv --out results

`site` is TCGA's code for the hospital. There are no masks or outlines: the segmenter finds the tumor in the MRI, and
`auto` has the pack's scores choose the tumor tiles. Look at both in the report.

Only one level of each slide was fetched, and `mpp` is its µm per pixel. For a pack with finer tiles, pull again with
--pack. The published scorers were trained on TCGA-BRCA, so their reading of these slides is not independent of them.

Outcomes and expression
They do not come with it. Download the study "Breast Invasive Carcinoma (TCGA, PanCancer Atlas)" from cBioPortal.
`patient` is the TCGA barcode, by which vbiopsy joins tables, also where theirs name a sample. Then, for example:
  vbiopsy survival results/scores.csv --clinical data_clinical_patient.txt --time OS_MONTHS --event OS_STATUS --out os
  vbiopsy crossval --radiomics results/radiomics.csv --histology expression.csv --cohort cohort.csv --out expression
Give expression.csv one row a patient, and a column a gene or signature. Few of these patients had an event.
"""
_MASKED = """\
Next
  vbiopsy train segmenter cohort.csv --out segmenter

Each mask is the trial's functional tumor volume: what enhances beyond a threshold inside a box that a reader placed.
It is no outline by hand, and leaves out what does not enhance. status.csv says whether its volume could be compared
with the trial's own figure. `site` is the trial's name for the hospital, where the headers give one.

Outcomes and expression
Response and follow-up are in the collection's clinical workbook, at the address cited above. Give its rows the
identifiers of `patient`, then pass it to `vbiopsy survival` as --clinical. Expression does not come with it; a table
of it with the same identifiers goes to `vbiopsy crossval`.
"""


def size_in_words(megabytes: float) -> str:
    return f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{megabytes:,.1f} MB"


def terms(plan: Plan) -> str:
    licences = sorted({series.licence for series in plan.series})
    citations = "\n".join(f"  {citation}" for citation in (*plan.cohort.citations, COMMONS_CITATION))
    return f"Licence: {', '.join(licences)}. Do not try to identify anyone. Cite:\n{citations}"


def overview(plan: Plan) -> str:
    lines = [f"{plan.cohort.name}: {len(plan.patients)} patients, {planned_size(plan)}."]
    for reason, patients in plan.left_out.items():
        lines.append(f"Left out, with {reason}: {some_of(patients, 3)}.")
    return "\n".join([*lines, terms(plan)])


def planned_size(plan: Plan) -> str:
    if not plan.cohort.has_slides:
        return f"{size_in_words(plan.mri_mb)} of MRI and masks"
    return (
        f"{size_in_words(plan.mri_mb)} of MRI, and one level of each slide "
        f"(with all their levels, {size_in_words(plan.whole_slides_mb)})"
    )


def read_me(plan: Plan) -> str:
    title = f"{plan.cohort.name}, from the NCI Imaging Data Commons"
    return f"{title}\n\n{terms(plan)}\n\n{_PAIRED if plan.cohort.has_slides else _MASKED}"
