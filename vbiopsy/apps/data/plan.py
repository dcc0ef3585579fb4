"""What to fetch for each patient, from the index alone."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import pandas as pd

from vbiopsy.apps.data.catalog import PublicCohort
from vbiopsy.apps.data.dce_series import analysed_series, dynamic_series
from vbiopsy.apps.data.index import IndexedSeries
from vbiopsy.core.errors import InputError

Study = Sequence[IndexedSeries]

_DIAGNOSTIC_SLIDE = re.compile(r"FFPE HE TP DX\w")
"""Fixed in formalin, and of the primary tumor. The others are frozen, or of normal tissue."""


@dataclass(frozen=True)
class PatientPlan:
    patient: str
    mri: tuple[IndexedSeries, ...]
    slide: IndexedSeries | None = None
    mask: IndexedSeries | None = None
    as_analysed: bool = False
    """The trial's own numbering says that `mri` are the phases, in order. Otherwise they are candidates."""

    @property
    def series(self) -> list[IndexedSeries]:
        return [series for series in (*self.mri, self.mask, self.slide) if series]


@dataclass(frozen=True)
class Plan:
    cohort: PublicCohort
    patients: tuple[PatientPlan, ...]
    left_out: Mapping[str, Sequence[str]]
    """The patients with MRI who were left out for each reason."""

    @property
    def series(self) -> list[IndexedSeries]:
        return [series for patient in self.patients for series in patient.series]

    @property
    def mri_mb(self) -> float:
        """With the masks."""
        return sum(series.size_mb for series in self.series if series.modality != "SM")

    @property
    def whole_slides_mb(self) -> float:
        return sum(series.size_mb for series in self.series if series.modality == "SM")

    def first(self, count: int | None) -> "Plan":
        """In an order that mixes the hospitals, since identifiers begin with theirs."""
        mixed = sorted(self.patients, key=lambda each: hashlib.sha256(each.patient.encode()).digest())
        return replace(self, patients=tuple(sorted(mixed[:count], key=attrgetter("patient"))))

    def table(self, sizes_mb: Mapping[str, float]) -> pd.DataFrame:
        """`sizes_mb` has, by UID, the sizes that are better known than from the index."""
        rows = [
            (each.patient, each.modality, each.uid, each.description, round(sizes_mb.get(each.uid, each.size_mb), 3))
            for each in self.series
        ]
        return pd.DataFrame(rows, columns=["patient", "modality", "series_uid", "description", "size_mb"])


class _LeftOut(Exception):
    """The text is the reason."""


def plan_cohort(cohort: PublicCohort, index: Iterable[IndexedSeries]) -> Plan:
    planner = {"slides": _with_slide, "threshold masks": _with_threshold_mask, "analysis masks": _with_analysis_mask}
    own = (series for series in index if series.collection == cohort.collection)
    patients = []
    left_out = defaultdict(list)
    for patient, series in sorted(_grouped(own, attrgetter("patient")).items()):
        if any(each.modality == "MR" for each in series):
            try:
                patients.append(planner[cohort.holds](patient, series))
            except _LeftOut as reason:
                left_out[str(reason)].append(patient)
    return Plan(cohort, tuple(patients), dict(left_out))


def require_patients(plan: Plan) -> None:
    if not plan.patients:
        raise InputError(f"the index has no usable patient of {plan.cohort.name}; install idc-index again")


def _with_slide(patient: str, series: Sequence[IndexedSeries]) -> PatientPlan:
    slides = [each for each in series if each.modality == "SM" and _DIAGNOSTIC_SLIDE.fullmatch(each.description)]
    if not slides:
        raise _LeftOut("no diagnostic slide of the tumor")
    # Later visits are biopsies under MRI, or follow the operation. One visit may be stored as several studies.
    for visit in _visits(series):
        found = list(filter(None, map(dynamic_series, _grouped(visit, attrgetter("study_uid")).values())))
        if found:
            mri = min(found, key=lambda family: family[0].number)
            return PatientPlan(patient, tuple(mri), slide=min(slides, key=attrgetter("description")))
    raise _LeftOut("no series that seem to be DCE")


def _with_threshold_mask(patient: str, series: Sequence[IndexedSeries]) -> PatientPlan:
    """Of a visit's four segmentations, two are breast tissue. The others are what enhances: in the box, or anywhere."""
    visit = _visits(series)[0]
    masks = [each for each in visit if each.modality == "SEG" and "PE Segmentation" in each.description]
    if not masks:
        raise _LeftOut("no mask of enhancing tissue at the first visit")
    mask = max(masks, key=lambda each: each.description.startswith("VOI"))
    study = [each for each in visit if each.study_uid == mask.study_uid]
    analysed = analysed_series(study, mask)
    mri = analysed or dynamic_series(study)
    if not mri:
        raise _LeftOut("no series that seem to be DCE")
    return PatientPlan(patient, tuple(mri), mask=mask, as_analysed=bool(analysed))


def _with_analysis_mask(patient: str, series: Sequence[IndexedSeries]) -> PatientPlan:
    """I-SPY 2 keeps, beside each mask, the phases that it was made from as one series."""
    visit = [each for each in series if each.study_description.endswith("T0")]
    for mask in (each for each in visit if each.modality == "SEG" and each.description.endswith("Analysis Mask")):
        name = mask.description.replace("Analysis Mask", "original DCE")
        mri = [each for each in visit if each.study_uid == mask.study_uid and each.description == name]
        if mri:
            return PatientPlan(patient, (mri[0],), mask=mask, as_analysed=True)
    raise _LeftOut("no analysed visit before treatment")


def _visits(series: Sequence[IndexedSeries]) -> list[Study]:
    """Those with MRI, the earliest first and any without a date last."""
    by_date = _grouped(series, attrgetter("study_date"))
    dates = {each.study_date for each in series if each.modality == "MR"}
    return [by_date[date] for date in sorted(dates, key=lambda date: (not date, date))]


def _grouped(series: Iterable[IndexedSeries], key: Callable[[IndexedSeries], str]) -> dict[str, list[IndexedSeries]]:
    groups = defaultdict(list)
    for each in series:
        groups[key(each)].append(each)
    return groups
